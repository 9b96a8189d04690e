"""Learning on the operator's request: what is due, or all of history."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...base.clock import typed_time
from ...base.text import count_tokens
from ...errors import Check, InputError, ModelError
from ...learning import prompts
from ...learning.learner import BATCH_TURNS, KNOWN_TOKENS, LINE_TOKENS, Learner
from ...learning.models import LanguageModel
from ...learning.prompts import read_reply
from ...scheduler import Progress, unwatched
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.learning import Backlog

MAX_FAILURES = 5  # in a row
MAX_PAUSE_SECONDS = 120
TYPICAL_REPLY_TOKENS = 250


@dataclass(frozen=True)
class LearningStatus:
    model: str  # `off`, `host` or a name
    address: str
    waiting: int  # turns
    set_aside: int  # turns
    spent_today: int  # tokens
    daily_tokens: int
    calls: int
    kept: int
    dropped: dict[str, int]  # by reason
    problem: str


@dataclass(frozen=True)
class Estimate:
    turns: int
    calls: int
    tokens: int


class History:
    def __init__(
        self,
        archive: Archive,
        configuration: Configuration,
        learner: Learner,
        read_again: Callable[[], Configuration],
    ) -> None:
        self._archive = archive
        self._configuration = configuration
        self._learner = learner
        self._read_again = read_again

    def learning(self) -> LearningStatus:
        settings, tally = self._configuration.settings, self._learner.spending.read()
        address = "" if settings.learn_with in ("off", "host") else settings.learn_base_url or ""
        return LearningStatus(
            settings.learn_with,
            address,
            *self._archive.learning.counts(),
            tally.spent_today,
            settings.learn_daily_tokens,
            tally.calls,
            tally.kept,
            tally.dropped,
            tally.problem if tally.failed_model == LanguageModel(settings, None).id else "",
        )

    def learn_due(self, *, ended: str = "") -> float | None:
        """Do now what the background job would, for a process that is too short-lived to run it.

        The session that has `ended` is due at once. Returns the seconds until more is due, or None if nothing waits.
        Raises BusyError if another process is at it.
        """
        while (seconds := self._learner.step(self._read_again().settings, ended)) == 0:
            pass
        return seconds

    def estimate_learning(self, since: str | None = None) -> Estimate:
        """What `learn` would read and spend."""
        if not self._archive.exists():
            return Estimate(0, 0, 0)
        lessons, start = self._archive.learning, _start(since)
        backlogs, limits = lessons.backlogs(start), {role: 4 * most for role, most in prompts.MESSAGE_TOKENS.items()}
        turns, calls = sum(one.turns for one in backlogs), sum(math.ceil(one.turns / BATCH_TURNS) for one in backlogs)
        each_call = count_tokens(prompts.LEARN) + KNOWN_TOKENS / 2 + TYPICAL_REPLY_TOKENS
        chats = lessons.unread_size(start, limits) / 4 + 2 * turns * LINE_TOKENS
        return Estimate(turns, calls, round(chats + calls * each_call))

    def learn(self, since: str | None = None, progress: Progress = unwatched) -> bool:
        """Work through all that is unread, oldest first. It may be stopped at any point, and called again.

        False if only a host has the model for some of it: that is left waiting for its host.
        """
        settings, start = self._configuration.settings, _start(since)
        if not settings.learns:
            raise InputError("Learning is off. Choose a model with `memory-honcho config set learn_with host`.")
        learner, lessons = self._learner, self._archive.learning
        backlogs = lessons.backlogs(start)
        ours = [backlog for backlog in backlogs if learner.model(settings, backlog.session)]
        all_ours = bool(learner.model(settings)) and ours == backlogs
        lessons.take_up(start, history=not all_ours)
        for backlog in ours:
            self._work_through(backlog, progress)
        return all_ours

    def _work_through(self, backlog: Backlog, progress: Progress) -> None:
        learner = self._learner
        while self._archive.learning.batch(backlog, 1).messages:
            try:
                with learner.alone(-1):
                    if not (model := learner.model(self._read_again().settings, backlog.session)):
                        raise InputError("Learning has been turned off, so it stops here.")
                    progress(learner.learn(model, backlog))
            except ModelError as error:
                tally = learner.spending.read()
                pause, hopeless = tally.rests_until - time.time(), error.outage and not error.retry_after
                if hopeless or tally.failures >= MAX_FAILURES or pause > MAX_PAUSE_SECONDS:
                    raise ModelError(f"{error} Run `memory-honcho learn` again to go on from here.") from None
                time.sleep(max(pause, 0))

    def checks(self) -> Iterator[Check]:
        learner, state = self._learner, self.learning()
        if state.model == "off":
            yield Check("learning", "note", "Off. No model reads the chats for facts.")
        elif state.spent_today >= state.daily_tokens:
            yield Check("learning", "note", "Today's learn_daily_tokens are spent, so the model was not tried.")
        elif model := learner.model(self._configuration.settings):
            if read_reply(learner.spending.call(model, prompts.LEARN, prompts.TRIAL)):
                yield Check("learning", "ok", f"{state.model} answered in the form that is needed.")
            else:
                yield Check("learning", "failed", f"{state.model} did not answer in JSON.", "Choose a larger model.")
        elif state.problem:
            yield Check("learning", "failed", f"The host's last call failed: {state.problem}", "Check its model.")
        else:
            detail = f"Only the running host can try its model. It has been called {state.calls:,} times."
            yield Check("learning", "ok" if state.calls else "note", detail)
        if state.set_aside:
            detail = f"{state.set_aside:,} turns got no usable reply."
            yield Check("learning", "note", detail, "`memory-honcho learn` tries them again.")


def _start(since: str | None) -> float:
    return -math.inf if since is None else typed_time(since, "--since")
