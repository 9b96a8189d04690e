"""Learning on the operator's request: what is due, or all of history."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ...base.clock import typed_time
from ...base.text import count_tokens
from ...errors import Check, InputError, ModelError
from ...learning import prompts
from ...learning.learner import BATCH_TURNS, KNOWN_SHARE, LINE_TOKENS, TRIES, Learner
from ...learning.models import LanguageModel
from ...learning.spending import PROMPT_TOKENS
from ...scheduler import Progress, unwatched
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.learning import Backlog

MAX_FAILURES = 5  # in a row
MAX_PAUSE_SECONDS = 120
TYPICAL_REPLY_TOKENS = 250
LOOK_AHEAD = 50  # chats, for those that can share a call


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
    problem: str  # why the last try failed, if it did
    failing: bool  # It is down, or has failed at more than one chat, or has never worked.
    advice: str
    spent_by_day: dict[str, int]  # tokens, for the last 30 days


@dataclass(frozen=True)
class Estimate:
    turns: int
    calls: int
    tokens: int


@dataclass
class History:
    archive: Archive
    configuration: Configuration
    learner: Learner
    read_again: Callable[[], Configuration]

    def learning(self) -> LearningStatus:
        settings, tally = self.configuration.settings, self.learner.spending.read()
        address = "" if settings.learn_with in ("off", "host") else settings.learn_base_url or ""
        model = LanguageModel(settings, None)
        problem = tally.problem if tally.failed_model == model.id else ""
        only_fails = tally.is_outage or tally.failures > TRIES or tally.working_model != model.id
        return LearningStatus(
            settings.learn_with,
            address,
            *self.archive.learning.counts(),
            tally.spent_today,
            settings.learn_daily_tokens,
            tally.calls,
            tally.kept,
            tally.dropped,
            problem,
            bool(problem) and only_fails,
            tally.room_of(model).advice,
            tally.by_day,
        )

    def learn_due(self, *, ended: str = "") -> float | None:
        """Do now what the background job would, for a process that is too short-lived to run it.

        The session that has `ended` is due at once. Returns the seconds until more is due, or None if nothing waits.
        Raises BusyError if another process is at it.
        """
        while True:
            seconds = self.learner.step(self.read_again().settings, ended)
            if seconds != 0:
                return seconds

    def estimate_learning(self, since: str | None = None) -> Estimate:
        """What `learn` would read and spend."""
        if not self.archive.exists():
            return Estimate(0, 0, 0)
        start = _start(since)
        backlogs = self.archive.learning.backlogs(start)
        limits = {role: 4 * most for role, most in prompts.MESSAGE_TOKENS.items()}
        by_circle = Counter[tuple[str, ...]]()
        for backlog in backlogs:
            by_circle[backlog.circle] += backlog.turns
        turns = by_circle.total()
        calls = sum(math.ceil(count / BATCH_TURNS) for count in by_circle.values())
        each_call = count_tokens(prompts.LEARN) + PROMPT_TOKENS * KNOWN_SHARE / 2 + TYPICAL_REPLY_TOKENS
        chats = self.archive.learning.unread_size(start, limits) / 4 + 2 * turns * LINE_TOKENS
        return Estimate(turns, calls, round(chats + calls * each_call))

    def learn(self, since: str | None = None, progress: Progress = unwatched) -> bool:
        """Work through all that is unread, oldest first. It may be stopped at any point, and called again.

        False if only a host has the model for some of it: that is left waiting for its host.
        """
        settings, start = self.configuration.settings, _start(since)
        if not settings.learns:
            raise InputError("Learning is off. Choose a model with `memory-honcho config set learn_with host`.")
        learner = self.learner
        backlogs = self.archive.learning.backlogs(start)
        ours = [backlog for backlog in backlogs if learner.model_for(settings, backlog)]
        all_ours = bool(learner.model(settings)) and ours == backlogs
        self.archive.learning.take_up(start, history=not all_ours)
        for number, backlog in enumerate(ours, 1):
            self._work_through(backlog, ours[number : number + LOOK_AHEAD], progress)
        return all_ours

    def _work_through(self, backlog: Backlog, later: list[Backlog], progress: Progress) -> None:
        learner = self.learner
        while self.archive.learning.batch(backlog, 1).messages:
            try:
                with learner.alone(-1):
                    model = learner.model_for(self.read_again().settings, backlog)
                    if not model:
                        raise InputError("Learning has been turned off, so it stops here.")
                    progress(learner.learn(model, backlog, later))
            except ModelError as error:
                tally = learner.spending.read()
                pause = tally.rests_until - time.time()
                hopeless = error.outage and not error.retry_after
                if hopeless or tally.failures >= MAX_FAILURES or pause > MAX_PAUSE_SECONDS:
                    raise ModelError(f"{error} Run `memory-honcho learn` again to go on from here.") from None
                time.sleep(max(pause, 0))

    def checks(self) -> Iterator[Check]:
        state = self.learning()
        if state.model == "off":
            fix = "Run `memory-honcho config set learn_with host`."
            yield Check("learning", "note", "Off. No model reads the chats for facts.", fix)
            return
        settings = self.configuration.settings
        model = self.learner.model(settings)
        is_spent = state.spent_today >= state.daily_tokens
        if model and not is_spent:
            self.learner.ask(model, prompts.TRIAL)
            if self.learner.spending.read().is_outage:
                self.learner.spending.note_recovery()
            state = self.learning()
        if state.failing:
            fix = "Then `memory-honcho learn` tries again."
            yield Check("learning", "failed", f"It is failing. {state.problem}", fix)
        elif is_spent:
            yield Check("learning", "note", "Today's learn_daily_tokens are spent, so the model was not tried.")
        elif model:
            yield Check("learning", "ok", f"{state.model} answered in the form that is needed.")
        else:
            detail = f"Only the running host can try its model. It has been called {state.calls:,} times."
            has_worked = self.learner.spending.read().working_model == LanguageModel(settings, None).id
            yield Check("learning", "ok" if has_worked else "note", detail)
        if state.advice and state.advice != state.problem:
            yield Check("learning", "note", state.advice)
        if state.set_aside:
            detail = f"{state.set_aside:,} turns got no usable reply."
            yield Check("learning", "note", detail, "`memory-honcho learn` tries them again.")


def _start(since: str | None) -> float:
    return -math.inf if since is None else typed_time(since, "--since")
