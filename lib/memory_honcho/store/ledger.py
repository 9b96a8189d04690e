"""`synced_turns.json`: what one server has confirmed lately, and which writes may or may not have landed."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from ..base.files import Document, JsonFile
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


def ledger_file(paths: Paths) -> JsonFile[Ledger]:
    return JsonFile(paths.ledger, Ledger, durable=True)


def open_ledger(file: JsonFile[Ledger], server: str) -> Ledger:
    saved = file.find() or Ledger(doubt_all=True)
    if saved.server == server:
        return saved
    # Doubts carry over, as the new address may be the old server's. They only ever cause a lookup.
    return Ledger(server=server, doubts=saved.doubts, doubt_all=saved.doubt_all)
