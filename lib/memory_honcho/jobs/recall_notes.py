"""Notes the last block and the misses for `show recall` and `status`, a moment after the turn has moved on."""

import threading
from collections import deque

from ..api.parts import Stores
from ..base.threads import Worker
from ..recall.block import Recall

# Written at once, a note would compete for the interpreter with the host, which is busy with the same turn.
DELAY_SECONDS = 0.25


class RecallNotes:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._unwritten: deque[tuple[Recall, float]] = deque()
        self._worker = Worker(self._write)
        self._closed = threading.Event()

    def add(self, recall: Recall, began: float) -> None:
        if (recall or recall.degraded) and not self._closed.is_set():
            self._unwritten.append((recall, began))
            self._worker.wake()

    def close(self, timeout: float) -> None:
        """Write what waits now, and take no more."""
        self._closed.set()
        self._worker.stop(timeout)

    def _write(self) -> None:
        self._closed.wait(DELAY_SECONDS)
        if not (notes := [self._unwritten.popleft() for _ in range(len(self._unwritten))]):
            return
        block, began = next(((recall.text, began) for recall, began in reversed(notes) if recall), ("", 0))
        with self._stores.guard("noting a recall"):
            self._stores.health.note_recall(
                block,
                misses=sum(bool(recall.degraded) for recall, _ in notes),
                still_true=lambda: self._stores.archive.tombstones.latest() < began,
            )
