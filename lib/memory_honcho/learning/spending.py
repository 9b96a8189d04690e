"""What learning has cost and yielded, for all of a home's processes. No call is made unless it can be charged."""

import time
from collections import Counter
from collections.abc import Mapping
from datetime import date, timedelta

from pydantic import BaseModel

from ..base.clock import MAX_RETRY_AFTER_SECONDS, seconds_until, today
from ..base.text import count_tokens
from ..errors import ModelError
from ..store.database import BUSY_SECONDS, Database
from ..store.state import StoredDocument
from .models import CALL_SECONDS, CUT_PROMPT, REPLY_TOKENS, Completion, LanguageModel, Request

FIRST_REST_SECONDS = 5.0
DAYS_KEPT = 30
# With the instructions and a reply, this fits a context of 8,000 tokens.
PROMPT_TOKENS = 5_500


class Room(BaseModel):
    """What a model has turned out to need. It holds for a day, so that a server that was put right is noticed."""

    model: str = ""
    day: str = ""
    prompt_tokens: int = PROMPT_TOKENS
    reply_tokens: int = REPLY_TOKENS
    advice: str = ""


class Tally(BaseModel):
    day: str = ""
    tokens: int = 0  # on that day
    other_days: dict[str, int] = {}
    calls: int = 0
    kept: int = 0
    dropped: dict[str, int] = {}
    problem: str = ""
    is_outage: bool = False  # or else the problem is with some chats
    failures: int = 0  # in a row
    failed_model: str = ""
    failed_at: dict[str, float] = {}  # by agent
    rests_until: float = 0
    working_model: str = ""  # the last from which a batch was learned
    room: Room = Room()

    @property
    def by_day(self) -> dict[str, int]:
        """The tokens of the last 30 days."""
        before = str(date.fromisoformat(today()) - timedelta(DAYS_KEPT))
        days = self.other_days | {self.day: self.tokens}
        return {day: tokens for day, tokens in sorted(days.items()) if day > before and tokens}

    @property
    def spent_today(self) -> int:
        return self.by_day.get(today(), 0)

    def charge(self, tokens: int, calls: int = 0) -> None:
        self.other_days = self.by_day
        self.day = today()
        self.tokens = max(self.other_days.pop(self.day, 0) + tokens, 0)
        self.calls += calls

    def note_recovery(self) -> None:
        self.problem = ""
        self.failures = 0
        self.rests_until = 0

    def note_failure(self, model: LanguageModel, error: ModelError, at: float) -> None:
        """A model that is down or slow is given a rest. One that failed at a single chat goes on."""
        is_the_same = self.failed_model == model.id and self.is_outage == error.outage
        earlier = self.failures if is_the_same else 0
        rest = max(FIRST_REST_SECONDS * 2 ** min(earlier, 20), error.retry_after)
        self.problem = str(error)
        self.is_outage = error.outage
        self.failures = earlier + 1
        self.failed_model = model.id
        self.failed_at[model.agent] = at
        self.rests_until = 0 if error.refusal else at + min(rest, MAX_RETRY_AFTER_SECONDS)

    def rest(self, model: LanguageModel) -> float:
        """The seconds until a model that has failed is tried again."""
        left = seconds_until(self.rests_until, None, MAX_RETRY_AFTER_SECONDS)
        return max(left, 0) if self.failed_model == model.id else 0

    def room_of(self, model: LanguageModel) -> Room:
        is_current = (self.room.model, self.room.day) == (model.id, today())
        return self.room if is_current else Room(model=model.id, day=today())


class Spending:
    def __init__(self, database: Database) -> None:
        self._tally = StoredDocument(database, "spending", Tally, durable=True)

    def read(self) -> Tally:
        return self._tally.read()

    def allows(self, model: LanguageModel) -> bool:
        return self.read().spent_today < model.settings.learn_daily_tokens

    def call(self, model: LanguageModel, system: str, prompt: str, seconds: float = CALL_SECONDS) -> str:
        """For an answer in plain text."""
        completion = self.complete(model, Request(system, prompt, seconds=seconds))
        if completion.missed_part_of(system + prompt):
            raise ModelError(CUT_PROMPT.format(completion.prompt_tokens))
        return completion.text

    def complete(self, model: LanguageModel, request: Request) -> Completion:
        """The prompt is charged first, so that neither a killed process nor two at once get a call for free."""
        asked = round(count_tokens(request.system) + count_tokens(request.prompt))
        with self._tally.edit() as tally:
            if tally.spent_today >= model.settings.learn_daily_tokens:
                raise SpentError
            tally.charge(asked, calls=1)
        try:
            completion = model.complete(request)
        except ModelError as error:
            if not error.paid:
                self._tally.change(lambda tally: tally.charge(-asked, calls=-1), BUSY_SECONDS)
            raise
        spent = completion.tokens or asked + round(count_tokens(completion.text))
        self._tally.change(lambda tally: tally.charge(spent - asked), BUSY_SECONDS)
        return completion

    def count(self, kept: int, dropped: Mapping[str, int]) -> None:
        def add(tally: Tally) -> None:
            tally.kept += kept
            tally.dropped = dict(Counter(tally.dropped) + Counter(dropped))

        self._tally.change(add, BUSY_SECONDS)

    def note_success(self, model: LanguageModel) -> None:
        self._tally.change_later(lambda tally: setattr(tally, "working_model", model.id))
        self.note_recovery()

    def note_recovery(self) -> None:
        self._tally.change(Tally.note_recovery, BUSY_SECONDS)

    def note_failure(self, model: LanguageModel, error: ModelError) -> None:
        at = time.time()
        self._tally.change(lambda tally: tally.note_failure(model, error, at), BUSY_SECONDS)

    def note_room(self, room: Room) -> None:
        self._tally.change(lambda tally: setattr(tally, "room", room), BUSY_SECONDS)


class SpentError(ModelError):
    def __init__(self) -> None:
        super().__init__("Today's learn_daily_tokens are spent. Raise them, or wait for tomorrow.", outage=True)
