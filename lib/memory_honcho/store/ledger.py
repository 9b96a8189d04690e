"""`synced_turns.json`: what one server has confirmed lately, and which writes may or may not have landed."""

import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from ..base.files import Document, JsonFile
from ..base.waits import Moment, seconds_until
from ..config.paths import Paths
from ..model.records import Record

MAX_TURNS = 500
MAX_MEMBERS = 2_000


class Ledger(Document):
    server: str = ""
    # Turn id to its messages' ids.
    turns: dict[str, list[str]] = {}
    # Record id to the time after which a request for it can no longer commit.
    doubts: dict[str, float] = {}
    # The ledger was lost, so everything that waits is in doubt.
    doubt_all: bool = False
    # "workspace/session/peer" to the observation flags that Honcho was given.
    members: dict[str, tuple[bool, bool]] = {}
    # Lanes whose last write failed. They go last, so that none can keep the others from their turn.
    stuck: list[str] = []
    saved: Moment | None = None

    def confirm(self, records: Iterable[Record]) -> None:
        for record in records:
            self.doubts.pop(record.id, None)
            if record.turn:
                self.turns[record.turn] = [*self.turns.pop(record.turn, [])[-7:], record.id]
        _keep_newest(self.turns, MAX_TURNS)
        _keep_newest(self.members, MAX_MEMBERS)

    def has_confirmed(self, record: Record) -> bool:
        return record.id in self.turns.get(record.turn, ())


def _keep_newest(entries: dict[str, Any], count: int) -> None:
    for key in list(islice(entries, max(len(entries) - count, 0))):
        del entries[key]


class LedgerFile:
    def __init__(self, paths: Paths) -> None:
        self._file = JsonFile(paths.ledger, Ledger, durable=True)

    def begin(self) -> None:
        """From here on, a missing ledger is a lost one."""
        if not self._file.path.exists():
            self._file.write(Ledger())

    def open(self, server: str, longest_doubt: float) -> Ledger:
        """Its doubts are on the monotonic clock until it is saved."""
        saved = self._file.find() or Ledger(doubt_all=True)
        left = {
            name: min(seconds_until(at, saved.saved, longest_doubt), longest_doubt) for name, at in saved.doubts.items()
        }
        # Doubts carry over, as a new address may be the old server's. They only ever cause a lookup.
        ledger = (
            saved.model_copy(deep=True) if saved.server == server else Ledger(server=server, doubt_all=saved.doubt_all)
        )
        ledger.doubts = {name: time.monotonic() + seconds for name, seconds in left.items()}
        return ledger

    def save(self, ledger: Ledger) -> None:
        now = Moment.now()
        doubts = {name: now.wall + at - now.steady if at > now.steady else 0.0 for name, at in ledger.doubts.items()}
        self._file.write(ledger.model_copy(update={"doubts": doubts, "saved": now}))
