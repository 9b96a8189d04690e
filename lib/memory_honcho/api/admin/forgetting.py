"""Erases on the operator's request: here at once, and in Honcho as far as Honcho allows."""

from dataclasses import replace

from ...base.clock import typed_time
from ...erasing.plan import Plan
from ...erasing.planner import Planner
from ...erasing.relay import covered
from ...errors import InputError
from ...model.records import Terms
from ...store.archive.database import BUSY_SECONDS
from .basis import Basis


class Forgetting(Basis):
    def plan_forgetting(
        self,
        *,
        id: str | None = None,
        text: str | None = None,
        conversation: str | None = None,
        peer: str | None = None,
        word: bool = False,
        until: str | None = None,
    ) -> Plan:
        """What `forget` would erase. `until` is the last date or time, and goes alone or with any but `id`."""
        chosen = [value for value in (id, text, conversation, peer) if value is not None]
        if len(chosen) > 1 or not (chosen[0].strip() if chosen else until):
            raise InputError("Give exactly one of --id, --text, --conversation and --peer, or --until alone.")
        if (word and not text) or (until is not None and id):
            raise InputError("--word goes only with --text, and --until does not go with --id.")
        last = None if until is None else typed_time(until, "--until", end=True) - 1e-6
        self._parts.turns.save(BUSY_SECONDS)
        honcho = self._client if self.configuration.route else None
        planner = Planner(self._archive, self._parts.outbox, self.configuration.settings, honcho, last)
        if id:
            plan = planner.by_id(id)
        elif text:
            plan = planner.by_text(text, whole_word=word)
        elif conversation:
            plan = planner.by_conversation(conversation)
        else:
            plan = planner.by_peer(peer) if peer else planner.everything()
        plan.include_learned(self._archive)
        return plan

    def forget(self, plan: Plan) -> None:
        """Erase for good, and leave the bytes in no file. Honcho's part is queued; `flush` sends it now."""
        parts, route = self._parts, self.configuration.route
        # A write that is on its way must have its receipt first, and a download that is must be stored.
        with parts.sync.exchanging(-1), parts.outbox.draining(-1):
            self._commit(plan)
            if plan.last_row is not None and self.configuration.settings.mirror:
                # The mirror has gone on while the operator read the preview.
                marks = [*plan.burial.marks, *(phrase.mark for phrase in plan.burial.phrases)]
                stones = self._archive.tombstones.named(marks)
                for late in covered(self._archive, stones, route.server_id, after=plan.last_row):
                    if late.ids:
                        self._commit(late)
        parts.purging.finish(wait=-1)

    def what_remains(self, plan: Plan) -> list[str]:
        """Where what was erased may still be found."""
        remains = ["In the host's own chat history and logs, and in any session that is still open."]
        copies = "exports and backups, those in the data folder's `backups` too"
        if not self.configuration.route:
            return [*remains, f"In {copies}, and on any Honcho server that this home was once connected to."]
        if not plan.sessions or plan.conversations - plan.sessions:
            remains.append(
                "In Honcho, the messages themselves: it deletes only whole sessions, which `forget --conversation` "
                "does. No machine of yours will recall them again."
            )
        remains += [f"In Honcho, {left}." for left in plan.left_in_honcho]
        remains.append("In Honcho, whatever it has inferred in other words. See `show conclusions` and `show cards`.")
        return [*remains, f"On your other machines until their next contact with Honcho, and in {copies}."]

    def _commit(self, plan: Plan) -> None:
        route = self.configuration.route
        self._parts.writer.commit(replace(plan.change(self._archive, route.server_id), terms=Terms.on(route)))
