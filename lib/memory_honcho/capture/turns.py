"""Makes turns durable: first in the archive, then in the outbox."""

import threading
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from ..api.parts import Stores
from ..errors import BusyError, StorageError
from ..model.identity import Origin, Viewer
from ..model.records import Record, Write
from ..store.archive.owed import Terms
from ..store.ledger import Ledger, ledger_file

MAX_UNSAVED_TURNS = 10_000
HAND_OVER_CHUNK = 500


def _append(stores: Stores, writes: Iterable[Write]) -> None:
    if not stores.paths.ledger.exists() and stores.outbox.is_empty():
        ledger_file(stores.paths).write(Ledger())  # From here on, a missing ledger is a lost one.
    stores.outbox.append(writes)


def hand_over(stores: Stores, fresh: Collection[Record] = ()) -> None:
    """Move what the archive owes Honcho into the outbox.

    Any debt but a `fresh` one may have been moved before, by a process that died before clearing it.
    """
    table, fresh = stores.archive.owed, set(fresh)
    while table.oldest(1):
        with stores.outbox.appending():
            if owed := table.oldest(HAND_OVER_CHUNK):
                _append(stores, (w if w.item in fresh else replace(w, check=True) for w in owed.values()))
                table.clear_through(max(owed))


def offer(stores: Stores, fresh: Collection[Record] = ()) -> None:
    """Hand over now if the outbox can be locked. If not, the owed are safe and the worker will."""
    with suppress(ImportError, BusyError):
        hand_over(stores, fresh)


@dataclass
class Turn:
    origin: Origin
    viewer: Viewer
    records: list[Record]
    debt: Terms | None


class Keeper:
    """Turns wait here, in order, for as long as the disk will not take them."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._unsaved: deque[Turn] = deque()
        self._saving = threading.Lock()

    @property
    def unsaved(self) -> int:
        return len(self._unsaved)

    def take(self, turn: Turn) -> None:
        if len(self._unsaved) >= MAX_UNSAVED_TURNS:
            raise StorageError(f"{MAX_UNSAVED_TURNS:,} turns are waiting for the disk, so new ones are being lost.")
        self._unsaved.append(turn)

    def save(self) -> None:
        archive = self._stores.archive
        with self._saving:
            fresh: list[Record] = []
            while self._unsaved:
                turn = self._unsaved.popleft()  # Taken off first, so that no fault of its own holds up the rest.
                try:
                    if archive.sessions.admit(turn.origin, turn.viewer):
                        added = archive.add(turn.records, turn.debt)
                        fresh += added if turn.debt else []
                except StorageError:
                    self._unsaved.appendleft(turn)
                    with suppress(ImportError, StorageError):
                        self._bypass_archive()
                    raise
            if fresh:
                offer(self._stores, fresh)

    def _bypass_archive(self) -> None:
        """A broken archive need not keep turns from Honcho."""
        turns = list(self._unsaved)
        writes = [Write(record, turn.debt.workspace) for turn in turns if turn.debt for record in turn.records]
        if writes:
            with self._stores.outbox.appending():
                _append(self._stores, writes)
            for turn in turns:
                turn.debt = None
