"""`WorkingMemory`: for a host that tells us what its agent did in a turn."""

from collections.abc import Sequence

from ..base.repositories import branch_of
from ..base.text import safe_id
from ..capture.steps import summary_text, worklog_text
from ..model.people import Origin
from ..model.steps import SUMMARY_TURN, Step, worklog_id
from .memory import Memory

PATIENCE_SECONDS = 0.4


class WorkingMemory(Memory):
    """Call these within `guard`. Only the operator's steps are kept, since nobody else was shown a tool's output."""

    def keep_steps(
        self,
        origin: Origin,
        turn: str,
        steps: Sequence[Step],
        prompt: str,
        reply: str,
        *,
        at: float | None,
        branch: str | None = None,
    ) -> None:
        """In place of those that the turn has had. With no `reply`, it was cut off."""
        branch = branch_of(origin.directory) if branch is None else branch
        text = worklog_text(steps, self.settings, prompt=prompt, reply=reply, branch=branch, folder=origin.directory)
        self._keep_worklog(origin, safe_id(turn), text, at)

    def keep_summary(self, origin: Origin, summary: str, at: float) -> None:
        self._keep_worklog(origin, SUMMARY_TURN, summary_text(summary, self.settings), at)

    def _keep_worklog(self, origin: Origin, turn: str, text: str, at: float | None) -> None:
        wiring, configuration = self._wiring, self._configuration()
        if not (text and configuration.settings.capture):
            return
        context = self._context(origin, configuration, storing=True)
        if context and context.person.operator and wiring.archive.chats.admit(context.claim):
            person = context.person
            worklog = person.record(
                worklog_id(person.chat, turn), "worklog", "assistant", text, at=at or None, turn=turn
            )
            wiring.writer.keep_worklog(worklog, PATIENCE_SECONDS)
