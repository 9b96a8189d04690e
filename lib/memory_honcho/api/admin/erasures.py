"""Erases on the operator's request: here at once, and in Honcho as far as Honcho allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...capture.turns import TurnQueue
from ...erasing.eraser import Eraser
from ...erasing.planner import Planner
from ...model.plan import Choice, Plan
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.database import BUSY_SECONDS

if TYPE_CHECKING:
    from ...honcho.link import Honcho


@dataclass
class Erasures:
    archive: Archive
    configuration: Configuration
    turns: TurnQueue
    eraser: Eraser
    honcho: "Honcho | None"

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
        more_ids: Sequence[str] = (),
    ) -> Plan:
        """What `forget` would erase.

        `until` is the last date or time. `summary` is the id of a summary, and `line` is one line of `peer`'s card.
        """
        choice = Choice(id, text, chat, conversation, peer, summary, line, word, with_sources, until, tuple(more_ids))
        return self._plan(choice)

    def _plan(self, choice: Choice) -> Plan:
        self.turns.save(BUSY_SECONDS)
        open_prompts = self.eraser.hook_turns.prompts()
        return Planner(self.archive, self.configuration, self.honcho, choice, open_prompts).plan()

    def forget(self, plan: Plan) -> None:
        """Erase for good, and leave the bytes in no file. Honcho's part is queued; `flush` sends it now.

        It refuses if the same choice would now take anything else than the plan shows.
        """
        self.eraser.erase(plan, lambda: self._plan(plan.choice), self.configuration)

    def what_remains(self, plan: Plan) -> list[str]:
        """Where what was erased may still be found."""
        remains = ["In the host's own chat history and logs, and in any session that is still open."]
        remains += [f"In {path}, until you delete it." for path in self.archive.backups_holding(plan.ids)]
        copies = "exports and backups"
        if not self.configuration.route:
            return [*remains, f"In {copies}, and on any Honcho server that this home was once connected to."]
        if not plan.whole_conversations or plan.conversations - plan.whole_conversations:
            remains.append(
                "In Honcho, the messages themselves: it deletes only whole sessions, which `forget --conversation` "
                "does. No machine of yours will recall them again."
            )
        remains += [f"In Honcho, {left}." for left in plan.left_in_honcho]
        remains.append("In Honcho, whatever it has inferred in other words. See `show conclusions` and `show cards`.")
        return [*remains, f"On your other machines until their next contact with Honcho, and in {copies}."]
