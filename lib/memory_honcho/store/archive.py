"""The one SQLite file that has all of a memory, and its tables by subject. Only `Writer` changes a record."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from ..base.files import lock, remove_file
from ..base.sealing import secret_at
from ..errors import StorageError, storage_errors
from ..model.people import Person
from ..model.records import Record
from ..settings.paths import Paths
from . import backups, upgrade
from .bookmarks import Bookmarks
from .chats import Chats
from .counters import LINEAGE, Counters
from .database import LISTED, Database, listed
from .expiry import Expiry
from .facts import Facts
from .given import GivenBlocks
from .index import Filters, Search
from .inventory import Inventory
from .learning import LearningLog
from .owed import News, OwedWrites
from .state import CachedProfiles
from .steps import Worklogs
from .tidying import TidyingLog
from .tombstones import Tombstones
from .vectors import Vectors


class Archive:
    def __init__(self, paths: Paths, on_swap: Callable[[str], object]) -> None:
        self._paths = paths
        self.database = Database(paths, on_swap)
        self.bookmarks = Bookmarks(self.database)
        self.expiry = Expiry(self.database)
        self.news = News(self.database)
        self.cached_profiles = CachedProfiles(self.database)
        self.counters = Counters(self.database)
        self.inventory = Inventory(self.database)
        self.facts = Facts(self.database)
        self.given = GivenBlocks(self.database)
        self.learning = LearningLog(self.database)
        self.tidying = TidyingLog(self.database)
        self.owed = OwedWrites(self.database)
        self.chats = Chats(self.database)
        self.tombstones = Tombstones(self.database)
        self.vectors = Vectors(self.database)
        self.worklogs = Worklogs(self.database)

    @property
    def secret(self) -> bytes:
        """The home's own. It is kept outside the archive, so that a copy of that gives no forgotten text away."""
        self._paths.folder.require()
        return secret_at(self._paths.secret)

    def exists(self) -> bool:
        """Any other use creates it, which a preview must not."""
        return self.database.path.exists()

    def note_use(self) -> None:
        """A file beside the archive says that there was one, so that a lost archive can be told from a new one."""
        with suppress(StorageError, OSError):  # The next write tries again.
            if not self._paths.witness.exists():
                self.counters.advance(LINEAGE, time.time_ns())
                self._paths.witness.touch(0o600)

    def loss(self) -> str:
        """What to tell the operator if the archive has been emptied or removed, and otherwise nothing."""
        if not self._paths.witness.exists() or (self.exists() and any(self.counters.read(LINEAGE))):
            return ""
        return (
            f"{self._paths.archive} was emptied or removed, and what it held is missing. Bring it back with "
            f"`memory-honcho restore`. To go on without it, or after importing it again, delete {self._paths.witness}."
        )

    def remove_what_the_upgrade_left(self) -> None:
        """After an erasure. Nobody asked for those copies, so they must not keep what has been forgotten."""
        upgrade.remove_files(self._paths.data)
        with storage_errors(self._paths.backups):
            remove_file(self._paths.backups / upgrade.BACKUP)

    def backups_holding(self, ids: Sequence[str]) -> list[Path]:
        """Among those that `restore` has left in the data folder."""
        return backups.holding(self._paths.backups, ids) if ids else []

    def compacting(self, timeout: float) -> AbstractContextManager[None]:
        return lock(self.database.path, timeout, optional=True)

    def search(self, keys: Sequence[str], filters: Filters, deadline: float | None = None) -> Search:
        return Search(self.database, keys, filters, deadline)

    def find(self, record_id: str) -> Record | None:
        """A record by our id for it, or by Honcho's."""
        where = "id = ?1 OR id IN (SELECT record FROM receipts WHERE remote_id = ?1 AND remote_id != '')"
        return self.database.record(where, record_id)

    def known(self, ids: Iterable[str]) -> set[str]:
        names = listed(ids)
        query = f"SELECT id FROM records WHERE id IN {LISTED} UNION SELECT id FROM worklogs WHERE id IN {LISTED}"
        return set(self.database.column(query, names, names))

    def card(self, person: Person, peer: str) -> Record | None:
        cards = self.database.records("kind != 'message' AND kind = 'card' AND peer = ?", peer)
        return next(filter(person.sees, cards), None)

    def private_conversations(self, person: str) -> list[str]:
        """Those in which nothing is anybody else's."""
        query = """SELECT id FROM (SELECT conversation AS id, person, audience FROM conversations
                                   UNION SELECT * FROM dropped_conversations)
                   GROUP BY id HAVING min(person = ? AND audience = 'private')"""
        return self.database.column(query, person)

    def former_names(self, person: str) -> list[str]:
        return self.database.column("SELECT name FROM former_names WHERE person = ? ORDER BY name", person)

    def has_sealed_peer(self, peer: str) -> bool:
        """Whether other people may have spoken under this name."""
        return bool(self.database.rows("SELECT 1 FROM records WHERE audience = 'sealed' AND peer = ? LIMIT 1", peer))

    def has_sealed_conversation(self, conversation: str) -> bool:
        query = "SELECT 1 FROM conversations WHERE conversation = ? AND audience = 'sealed'"
        return bool(self.database.rows(query, conversation))
