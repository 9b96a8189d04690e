"""Notes the last block and the misses for `show recall` and `status`, a moment after the turn has moved on."""

from collections import deque
from dataclasses import dataclass, field

from ..config.sources import Configuration
from ..recall.block import Recall
from ..store.archive.counters import Counters
from ..store.health import Health
from .scheduler import Job, Stopping


@dataclass
class RecallNotes(Job):
    doing = "noting a recall"

    health: Health
    counters: Counters
    _last: deque[Recall] = field(default_factory=lambda: deque(maxlen=1))

    def add(self, recall: Recall) -> None:
        self._last.extend([recall] if recall else [])
        if recall.degraded:
            self.health.count("recall_misses", now=False)

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        if self._last:
            recall = self._last.pop()
            self.health.note_recall(recall.text, lambda: self.counters.revision().anybody == recall.revision)
        self.health.save_counts()
