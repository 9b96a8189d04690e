"""`WorkingMemory`: for a host that tells us what its agent did in a turn."""

from collections.abc import Callable, Sequence
from functools import partial

from ..base.repositories import branch_of
from ..base.text import safe_id
from ..capture.steps import summary_text, worklog_text
from ..cleaning.redaction import Redactor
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
        """In place of those that the turn has had. With no `reply`, it was cut off.

        Call it before `remember`, since a command's output may show that a word of the reply is a secret.
        """
        branch = branch_of(origin.directory) if branch is None else branch

        def text(redactor: Redactor) -> str:
            settings, folder = self.settings, origin.directory
            return worklog_text(steps, settings, redactor, prompt=prompt, reply=reply, branch=branch, folder=folder)

        self._keep_worklog(origin, safe_id(turn), text, at)

    def keep_summary(self, origin: Origin, summary: str, at: float) -> None:
        self._keep_worklog(origin, SUMMARY_TURN, partial(summary_text, summary, self.settings), at)

    def _keep_worklog(self, origin: Origin, turn: str, write: Callable[[Redactor], str], at: float | None) -> None:
        wiring, configuration = self._wiring, self._configuration()
        context = self._context(origin, configuration, storing=True) if configuration.settings.capture else None
        if not (context and context.person.operator):
            return
        person = context.person
        with wiring.secrets.of(person) as redactor:
            text = write(redactor)
        if text and wiring.archive.chats.admit(context.claim):
            name = worklog_id(person.chat, turn)
            worklog = person.record(name, "worklog", "assistant", text, at=at or None, turn=turn)
            wiring.writer.keep_worklog(worklog, PATIENCE_SECONDS)
