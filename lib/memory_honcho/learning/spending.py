"""What learning has cost and yielded, for all of a home's processes. No call is made unless it can be charged."""

import time
from collections import Counter
from collections.abc import Mapping

from pydantic import BaseModel

from ..base.clock import MAX_RETRY_AFTER_SECONDS, seconds_until, today
from ..base.text import count_tokens
from ..errors import ModelError
from ..store.database import BUSY_SECONDS, Database
from ..store.state import StoredDocument
from .models import CALL_SECONDS, LanguageModel

FIRST_REST_SECONDS = 5.0


class Tally(BaseModel):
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

    def charge(self, tokens: int, calls: int = 0) -> None:
        self.tokens = max(self.spent_today + tokens, 0)
        self.day = today()
        self.calls += calls

    def note_answer(self, more_tokens: int) -> None:
        self.charge(more_tokens)
        self.problem = ""
        self.failures = 0
        self.rests_until = 0

    def note_failure(self, model: LanguageModel, error: ModelError, at: float) -> None:
        earlier = self.failures if self.failed_model == model.id else 0
        rest = max(FIRST_REST_SECONDS * 2 ** min(earlier, 20), error.retry_after)
        self.problem = str(error)
        self.failures = earlier + 1
        self.failed_model = model.id
        self.failed_at[model.agent] = at
        self.rests_until = at + min(rest, MAX_RETRY_AFTER_SECONDS)

    def count(self, kept: int, dropped: Mapping[str, int]) -> None:
        self.kept += kept
        self.dropped = dict(Counter(self.dropped) + Counter(dropped))

    def rest(self, model: LanguageModel) -> float:
        """The seconds until a model that has failed is tried again."""
        left = seconds_until(self.rests_until, None, MAX_RETRY_AFTER_SECONDS)
        return max(left, 0) if self.failed_model == model.id else 0


class Spending:
    def __init__(self, database: Database) -> None:
        self._tally = StoredDocument(database, "spending", Tally, durable=True)

    def read(self) -> Tally:
        return self._tally.read()

    def allows(self, model: LanguageModel) -> bool:
        return self.read().spent_today < model.settings.learn_daily_tokens

    def call(self, model: LanguageModel, system: str, prompt: str, seconds: float = CALL_SECONDS) -> str:
        """The prompt is charged first, so that a process that is killed has not called for free."""
        if not self.allows(model):
            raise ModelError("Today's learn_daily_tokens are spent. Raise them, or wait for tomorrow.", outage=True)
        asked = round(count_tokens(system) + count_tokens(prompt))
        with self._tally.edit() as tally:
            tally.charge(asked, calls=1)
        try:
            completion = model.complete(system, prompt, seconds)
        except ModelError as error:
            self._note_failure(model, error, asked)
            raise
        spent = completion.tokens or asked + round(count_tokens(completion.text))
        self._tally.change(lambda tally: tally.note_answer(spent - asked), BUSY_SECONDS)
        return completion.text

    def count(self, kept: int, dropped: Mapping[str, int]) -> None:
        self._tally.change(lambda tally: tally.count(kept, dropped), BUSY_SECONDS)

    def _note_failure(self, model: LanguageModel, error: ModelError, asked: int) -> None:
        at = time.time()
        if error.outage:  # A call that reached no model has cost nothing.
            self._tally.change_later(lambda tally: tally.charge(-asked, calls=-1))
        self._tally.change(lambda tally: tally.note_failure(model, error, at), BUSY_SECONDS)
