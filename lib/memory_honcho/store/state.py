"""What a home keeps about its own running: small documents, and Honcho's cached profiles. No backup has them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from ..errors import BusyError, StorageError
from .database import BUSY_SECONDS, Database

M = TypeVar("M", bound=BaseModel)

MOMENT_SECONDS = 0.02  # what a turn can spare
CACHE_SECONDS = 2
_DOCUMENT = "SELECT document FROM state WHERE name = ?"


class StoredDocument(Generic[M]):
    """One row of `state`. A change that the archive will not take holds in this process, and is saved with the next."""

    def __init__(self, database: Database, name: str, model: type[M], *, durable: bool = False) -> None:
        self._database = database
        self._name = name
        self._model = model
        self._durable = durable
        self._last_read = "{}"
        self._unsaved: deque[Callable[[M], object]] = deque()
        self._saving = threading.Lock()

    def read(self) -> M:
        """Raises if the archive cannot be read. It never creates one."""
        if self._database.has_contents():
            self._note_read(self._database.rows(_DOCUMENT, self._name))
        return self._with_unsaved()

    def read_at_once(self) -> M:
        """For a turn. What was last read stands in for an archive that is damaged, or has yet to be upgraded."""
        with suppress(StorageError):
            if self._database.has_contents():
                with self._database.connect(patience=MOMENT_SECONDS, may_upgrade=False) as db:
                    self._note_read(db.execute(_DOCUMENT, (self._name,)).fetchall())
        return self._with_unsaved()

    def change(self, apply: Callable[[M], object], patience: float = MOMENT_SECONDS) -> None:
        """Never raises."""
        self.change_later(apply)
        with suppress(StorageError):
            self.save(patience)

    def change_later(self, apply: Callable[[M], object]) -> None:
        self._unsaved.append(apply)

    def save(self, patience: float) -> None:
        if self._unsaved:
            with self.edit(patience):
                pass

    @contextmanager
    def edit(self, patience: float = BUSY_SECONDS) -> Iterator[M]:
        """Lend the document under the archive's lock. If it cannot be saved this raises, and the edit is undone."""
        if not self._saving.acquire(timeout=patience):
            raise BusyError(self._database.path)
        taken = []
        may_upgrade = patience > MOMENT_SECONDS
        try:
            with self._database.transaction(durable=self._durable, patience=patience, may_upgrade=may_upgrade) as db:
                self._note_read(db.execute(_DOCUMENT, (self._name,)).fetchall())
                document = self._parse()
                while self._unsaved:
                    taken.append(self._unsaved.popleft())
                    taken[-1](document)
                yield document
                saved = document.model_dump_json()
                db.execute("REPLACE INTO state VALUES (?, ?)", (self._name, saved))
            self._last_read = saved
        except BaseException:
            self._unsaved.extendleft(reversed(taken))
            raise
        finally:
            self._saving.release()

    def _note_read(self, rows: list[tuple[str]]) -> None:
        self._last_read = rows[0][0] if rows else "{}"

    def _parse(self) -> M:
        try:
            return self._model.model_validate_json(self._last_read)
        except ValidationError:  # An upgrade takes in an earlier release's file as it is.
            return self._model()

    def _with_unsaved(self) -> M:
        document = self._parse()
        for apply in self._unsaved.copy():
            apply(document)
        return document


class CachedProfile(NamedTuple):
    reader: str
    person: str  # empty for a mirror's summary, which is for everybody who speaks in that group
    conversation: str
    profile: str  # JSON


@dataclass(frozen=True)
class CachedProfiles:
    """The rows of `honcho/cache.py`."""

    database: Database

    def read(self, server: str, reader: str | None = None) -> list[CachedProfile]:
        """The newest comes last."""
        if not self.database.has_contents():
            return []
        query = """SELECT reader, person, conversation, profile FROM cached_profiles
                   WHERE server = ?1 AND reader = ifnull(?2, reader) ORDER BY rowid"""
        return [CachedProfile(*row) for row in self.database.rows(query, server, reader)]

    def put(self, server: str, cached: CachedProfile, most: int, is_current: Callable[[], bool]) -> None:
        """`is_current` is asked under the archive's lock, so that no erasure can come between it and the write."""
        with self.database.transaction(durable=False, patience=CACHE_SECONDS) as db:
            if is_current():
                db.execute("REPLACE INTO cached_profiles VALUES (?, ?, ?, ?, ?)", (server, *cached))
                db.execute(
                    """DELETE FROM cached_profiles WHERE server != ?
                       OR rowid NOT IN (SELECT rowid FROM cached_profiles ORDER BY rowid DESC LIMIT ?)""",
                    (server, most),
                )

    def rewrite(self, new_profile: Callable[[CachedProfile], str | None]) -> None:
        """One for which `new_profile` gives None is removed."""
        if not self.database.has_contents():
            return
        with self.database.transaction() as db:
            query = "SELECT rowid, reader, person, conversation, profile FROM cached_profiles"
            for rowid, *row in db.execute(query).fetchall():
                profile = new_profile(CachedProfile(*row))
                if profile is None:
                    db.execute("DELETE FROM cached_profiles WHERE rowid = ?", (rowid,))
                else:
                    db.execute("UPDATE cached_profiles SET profile = ? WHERE rowid = ?", (profile, rowid))


def compact(database: Database) -> None:
    """Leave no trace of these tables' earlier rows. Emptying a table zeroes its pages, which deleting a row may not."""
    with database.transaction() as db:
        for table in ("state", "cached_profiles", "blocks"):
            rows = db.execute(f"SELECT * FROM {table} ORDER BY rowid").fetchall()
            db.execute(f"DELETE FROM {table}")
            for row in rows:
                db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
    database.empty_log()
