"""Takes over what Demiurge's built-in package left undelivered. A turn's own id keeps it from being taken twice."""

from dataclasses import dataclass

from ..capture.builtin_outbox import adopt_pending_turns, outbox_signature
from ..config.paths import Paths
from ..config.sources import Configuration
from ..store.writer import Writer
from .scheduler import Job, Stopping


@dataclass
class Adoption(Job):
    doing = "taking over the built-in package's turns"

    paths: Paths
    writer: Writer
    _adopted: object = None

    def is_due(self) -> bool:
        return outbox_signature(self.paths) != self._adopted

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        if not configuration.closed and (signature := outbox_signature(self.paths)) != self._adopted:
            adopt_pending_turns(self.paths, configuration.settings, self.writer)
            self._adopted = signature
