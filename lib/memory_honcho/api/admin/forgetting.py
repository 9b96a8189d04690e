"""Erases on the operator's request: here at once, and in Honcho as far as Honcho allows."""

from dataclasses import replace

from ...erasing.plan import Choice, Plan
from ...erasing.planner import Planner
from ...errors import PlanChangedError
from ...model.records import Terms
from ...store.database import BUSY_SECONDS
from .basis import Basis


class Forgetting(Basis):
    def plan_forgetting(
        self,
        *,
        id: str | None = None,
        text: str | None = None,
        chat: str | None = None,
        conversation: str | None = None,
        peer: str | None = None,
        summary: str | None = None,
        line: str | None = None,
        word: bool | None = None,
        with_sources: bool = False,
        until: str | None = None,
    ) -> Plan:
        """What `forget` would erase.

        `until` is the last date or time. `summary` is the id of a summary, and `line` is one line of `peer`'s card.
        """
        choice = Choice(id, text, chat, conversation, peer, summary, line, word, with_sources, until)
        return self._plan(choice)

    def _plan(self, choice: Choice) -> Plan:
        self._parts.turns.save(BUSY_SECONDS)
        honcho = self._client if self.configuration.route else None
        return Planner(self._archive, self._parts.outbox, self.configuration.settings, honcho, choice).plan()

    def forget(self, plan: Plan) -> None:
        """Erase for good, and leave the bytes in no file. Honcho's part is queued; `flush` sends it now.

        It refuses if the same choice would now take anything else than the plan shows.
        """
        parts, route = self._parts, self.configuration.route
        # A write that is on its way must have its receipt first, and a download that is must be stored.
        with parts.sync.exchanging(-1), parts.outbox.draining(-1):
            current = self._plan(plan.choice)
            if current.version != plan.version:
                raise PlanChangedError
            change = current.change(self._archive, route.server_id)
            parts.writer.commit(replace(change, as_shown=True, terms=Terms.on(route)))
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
