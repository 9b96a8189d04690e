"""What learning has cost and yielded, in one file for all of a home's processes."""

import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ..base.clock import MAX_RETRY_AFTER_SECONDS, seconds_until, today
from ..base.files import Document, JsonFile
from ..base.text import count_tokens
from ..errors import ModelError
from .models import CALL_SECONDS, LanguageModel

FIRST_REST_SECONDS = 5.0


class Tally(Document):
    day: str = ""
    tokens: int = 0  # on that day
    calls: int = 0
    kept: int = 0
    dropped: dict[str, int] = {}
    problem: str = ""
    failures: int = 0  # in a row
    failed_model: str = ""
    failed_at: dict[str, float] = {}  # by agent
    rests_until: float = 0

    @property
    def spent_today(self) -> int:
        return self.tokens if self.day == today() else 0

    def rest(self, model: LanguageModel) -> float:
        """The seconds until a model that has failed is tried again."""
        left = seconds_until(self.rests_until, None, MAX_RETRY_AFTER_SECONDS)
        return max(left, 0) if self.failed_model == model.id else 0


class Spending:
    def __init__(self, path: Path) -> None:
        self._file = JsonFile(path, Tally, durable=True)

    def read(self) -> Tally:
        return self._file.read()

    def allows(self, model: LanguageModel) -> bool:
        return self.read().spent_today < model.settings.learn_daily_tokens

    def call(self, model: LanguageModel, system: str, prompt: str, seconds: float = CALL_SECONDS) -> str:
        """The prompt is charged first, so that a process that is killed has not called for free."""
        if not self.allows(model):
            raise ModelError("Today's learn_daily_tokens are spent. Raise them, or wait for tomorrow.", outage=True)
        asked = round(count_tokens(system) + count_tokens(prompt))
        self._charge(asked, calls=1)
        try:
            completion = model.complete(system, prompt, seconds)
        except ModelError as error:
            if error.outage:
                self._charge(-asked, calls=-1)
            self._note_failure(model, error)
            raise
        spent = completion.tokens or asked + round(count_tokens(completion.text))
        self._charge(spent - asked, answered=True)
        return completion.text

    def count(self, kept: int, dropped: Mapping[str, int]) -> None:
        with self._file.edit() as tally:
            tally.kept, tally.dropped = tally.kept + kept, dict(Counter(tally.dropped) + Counter(dropped))

    def _charge(self, tokens: int, *, calls: int = 0, answered: bool = False) -> None:
        with self._file.edit() as tally:
            tally.tokens, tally.day, tally.calls = max(tally.spent_today + tokens, 0), today(), tally.calls + calls
            if answered:
                tally.problem, tally.failures, tally.rests_until = "", 0, 0

    def _note_failure(self, model: LanguageModel, error: ModelError) -> None:
        with self._file.edit() as tally:
            failures = tally.failures if tally.failed_model == model.id else 0
            rest = min(max(FIRST_REST_SECONDS * 2 ** min(failures, 20), error.retry_after), MAX_RETRY_AFTER_SECONDS)
            tally.problem, tally.failures, tally.failed_model = str(error), failures + 1, model.id
            tally.failed_at = tally.failed_at | {model.agent: time.time()}
            tally.rests_until = time.time() + rest
