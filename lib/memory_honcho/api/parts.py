"""Everything that one core keeps, opened together. Nothing touches the disk until it is used."""

from contextlib import suppress

from ..base.guard import Guard
from ..config.paths import Paths
from ..config.sources import Configuration, load
from ..errors import StorageError
from ..honcho.server import Link
from ..store.archive import Archive
from ..store.cache import Cache
from ..store.health import Health
from ..store.outbox import Outbox


class Stores:
    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.guard = Guard(paths.log)
        self.archive = Archive(paths.archive)
        self.outbox = Outbox(paths)
        self.cache = Cache(paths, self.archive.tombstones)
        self.health = Health(paths)
        self.link = Link(paths)

    def configuration(self) -> Configuration:
        return load(self.paths)

    def pending(self) -> int:
        """Writes that Honcho has not confirmed. Those in the outbox can be counted without the archive."""
        pending = self.outbox.pending()
        with suppress(StorageError):
            pending += self.archive.owed.count()
        return pending

    def close(self) -> None:
        self.link.close()
        self.archive.close()
