"""A file beside the archive that says there was one, so that a later process can tell a lost archive from a new one."""

import time
from contextlib import suppress
from dataclasses import dataclass

from ..config.paths import Paths
from ..errors import StorageError
from .archive import Archive

LINEAGE = "lineage"  # A counter that tells archives apart. Each gets its own, and a new one when it is restored.


@dataclass(frozen=True)
class Witness:
    paths: Paths
    archive: Archive

    def note_use(self) -> None:
        with suppress(StorageError, OSError):  # The next commit tries again.
            if not self.paths.witness.exists():
                self.archive.counters.advance(LINEAGE, time.time_ns())
                self.paths.witness.touch(0o600)

    def loss(self) -> str:
        """What to tell the operator, if the archive is not the one that was in use."""
        if not self.paths.witness.exists():
            return ""
        if self.archive.exists() and any(self.archive.counters.read(LINEAGE)):
            return ""
        return (
            f"{self.paths.archive} was emptied or removed, and what it held is missing. Bring it back with "
            f"`memory-honcho restore`. To go on without it, or after importing it again, delete {self.paths.witness}."
        )
