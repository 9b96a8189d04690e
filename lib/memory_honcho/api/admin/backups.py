"""Backups, and restoring one without bringing back what has been forgotten since."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...base.clock import local_time
from ...base.files import drafting, lock, make_folder, put_in_place, replace_file
from ...base.guard import Guard
from ...base.text import counted
from ...capture.turns import TurnQueue
from ...errors import InputError, StorageError, storage_errors
from ...model.plan import Plan
from ...model.records import Write
from ...model.tombstones import NewTombstones
from ...settings import editing
from ...settings.definitions import SECRETS, Settings
from ...settings.paths import Paths
from ...settings.sources import Configuration, checked
from ...store import backups
from ...store.archive import Archive
from ...store.counters import LINEAGE
from ...store.database import BUSY_SECONDS
from ...store.health import Health
from ...store.reach import covered
from ...store.writer import Writer

if TYPE_CHECKING:
    from ...honcho.link import Honcho

# A key of this home's must not go to an address that a backup names, so each group is kept or restored whole.
_CONNECTIONS = (("base_url", "api_key", "headers", "workspace"), ("learn_base_url", "learn_api_key", "learn_with"))


@dataclass(frozen=True)
class Restoration:
    """A backup that has been checked, and is ready to take the archive's place."""

    made_at: float
    counts: dict[str, int]  # of what it brings
    forgotten: int  # its records that this home has forgotten since, which stay out
    replaces: dict[str, int] | None  # None for an archive that is damaged
    settings: dict[str, Any]  # those that it changes; None unsets
    keys: list[str]  # the secrets that were set when it was made, and are not now
    archive: Archive
    revision: int | None  # None if it cannot be read


@dataclass
class Backups:
    paths: Paths
    writer: Writer
    configuration: Configuration
    turns: TurnQueue
    health: Health
    guard: Guard
    honcho: "Honcho | None"

    def __post_init__(self) -> None:
        self.archive = self.writer.archive

    def backup(self, path: Path) -> Path:
        """Write one consistent file, while hosts run. It replaces only a backup, and only if nothing has been lost."""
        target = path.expanduser().resolve()
        if target.is_relative_to(self.paths.data.parent.resolve()):
            raise InputError(f"{path} is among memory_honcho's own files. Give a path somewhere else.")
        if target.exists() and not backups.is_backup(target):
            raise InputError(f"{path} exists and is not a backup. Give the name of a new file.")
        if not self.archive.exists():
            unused = f"There is no memory in {self.paths.data} yet. Check --home, --core and --host."
            raise InputError(self.archive.loss() or unused)
        self.turns.save(BUSY_SECONDS)
        self._write(target, self._pending)
        return target

    def keep_copy(self, target: Path) -> None:
        """A backup that nobody asked for, which may be among our own files."""
        self._write(target, self._pending)

    @contextmanager
    def checked_backup(self, path: Path) -> Iterator[Restoration]:
        """What `restore` would do. It changes nothing."""
        if not path.expanduser().is_file():
            raise InputError(f"{path} is not a file. Give one that `memory-honcho backup` wrote.")
        home = self.paths
        with lock(home.backups / "restoring", 0), ExitStack() as stack:
            folder = stack.enter_context(drafting(home.drafts, home.backups / "restoring"))
            paths = Paths(folder, "backup")
            make_folder(paths.data)
            paths.archive.touch(0o600)
            shutil.copyfile(path.expanduser(), paths.archive)
            label = backups.unpack(paths.archive, path)
            staged, current = self._beside(paths), self.archive
            stack.callback(staged.database.close)
            if label.secret not in (b"", current.secret):
                staged.tombstones.reseal(label.secret)
            revision = self._revision()
            if backups.is_damaged(home.archive):
                self.archive.database.close()
                current = self._beside(Paths(folder, "salvage"))
                stack.callback(current.database.close)
                backups.salvage(home.archive, current.database)
                backups.inherit(staged.database, current.database)
            yield self._prepared(staged, current, revision, label)

    def restore(self, restoration: Restoration) -> Path:
        """Returns where what it has replaced is kept."""
        archive = self.archive
        kept = self.paths.backups / f"before-restore-{local_time(time.time()):%Y%m%d-%H%M%S-%f}"
        editing.edited(self.paths, restoration.settings)  # Raises now, if it ever will.

        def refuse_if_stale() -> None:
            if self._revision() not in (restoration.revision, None):
                raise StorageError("Something has been forgotten since the backup was checked. Run `restore` again.")

        def keep_a_copy() -> None:
            refuse_if_stale()
            self._write(kept, lambda: pending)

        staged = restoration.archive
        if restoration.replaces is None:
            refuse_if_stale()
            self._set_aside(kept, staged)
        with self.honcho.frozen() if self.honcho else nullcontext(list[Write]()) as pending:
            backups.inherit(staged.database, archive.database)
            staged.counters.advance(LINEAGE, time.time_ns())
            backups.swap(staged.database, archive.database, bool if kept.exists() else keep_a_copy)
        archive.note_use()
        editing.save(self.paths, restoration.settings)
        self.health.clear_recall()
        return kept

    def _beside(self, paths: Paths) -> Archive:
        """A scratch archive that seals its tombstones as this home does."""
        replace_file(paths.secret, [self.archive.secret], durable=False)
        return Archive(paths, self.guard.log)

    def _pending(self) -> list[Write]:
        return self.honcho.undelivered_writes() if self.honcho else []

    def _revision(self) -> int | None:
        with suppress(StorageError):
            return self.archive.counters.revision().anybody
        return None

    def _set_aside(self, kept: Path, staged: Archive) -> None:
        stones = staged.tombstones.all()
        self.archive.database.close()
        with storage_errors():
            for ending in ("-wal", "-shm", ""):
                damaged = Path(f"{self.paths.archive}{ending}")
                if damaged.exists():
                    put_in_place(damaged, Path(f"{kept}{ending}"), durable=False)
        # Were this restore killed, the next one would need them.
        Writer(self.archive).erase(Plan(tombstones=NewTombstones(copies=stones)), is_news=False)

    def _write(self, target: Path, pending: Callable[[], list[Write]]) -> None:
        configuration = self.configuration
        values = configuration.settings.model_dump(mode="json", include=set(configuration.sources))
        settings = {name: None if name in SECRETS else value for name, value in values.items()}
        with drafting(self.paths.drafts, target) as folder:
            draft = folder / "backup"
            draft.touch(0o600)
            backups.write(self.archive.database, draft, pending, settings)
            if target.exists():
                self._refuse_to_lose(target, draft)
            put_in_place(draft, target)

    def _refuse_to_lose(self, earlier: Path, draft: Path) -> None:
        missing = backups.unexplained(earlier, draft)
        lost = len(missing) - len(self.archive.tombstones.among(missing))
        if lost:
            raise InputError(
                f"{earlier} holds {counted(lost, 'record')} that this memory lacks and nobody erased, so it is left "
                "as it is. Bring them back with `memory-honcho restore`, or give the name of a new file."
            )

    def _prepared(self, staged: Archive, current: Archive, revision: int | None, label: backups.Label) -> Restoration:
        saved = label.settings or {}
        before = sum(_counts(staged).values())
        replaces = _counts(current) if current is self.archive else None
        self._forget_again(staged, current)
        counts, sources = _counts(staged), self.configuration.sources
        kept = {name for group in _CONNECTIONS if sources.keys() & set(group[:2]) for name in group}
        for name in saved.keys() & Settings.model_fields.keys() - {*SECRETS}:
            checked(name, saved[name])
        now = self.configuration.settings.model_dump(mode="json", include=set(sources))
        settings = {
            name: saved.get(name)
            for name in Settings.model_fields
            if label.settings is not None and name not in (*kept, *SECRETS) and saved.get(name) != now.get(name)
        }
        keys = [name for name in SECRETS if name in saved and name not in sources]
        forgotten = before - sum(counts.values())
        return Restoration(label.made_at, counts, forgotten, replaces, settings, keys, staged, revision)

    def _forget_again(self, staged: Archive, current: Archive) -> None:
        server = self.configuration.route.server_id
        own = staged.tombstones.all()
        if own and not current.tombstones.lacking(own):
            backups.drop_made_erasures(staged.database)
        stones = staged.tombstones.lacking(current.tombstones.all())
        if stones:
            writer = Writer(staged)
            cards = staged.inventory.cards()
            named, others = covered(staged, stones, server, spared=current.known)
            # A card that was replaced has a tombstone too, so the one that took its place is kept.
            peers = {card.peer for card in cards if card.id in named.ids}
            newer = [card for card in current.inventory.cards() if card.peer in peers]
            going = Plan(ids=named.ids + others.ids, moved=others.moved, cards=others.cards)
            writer.erase(going, is_news=False)
            writer.add_records(newer, None)
            writer.erase(Plan(tombstones=NewTombstones(copies=stones)), is_news=False)
            staged.learning.scrub()
            staged.inventory.compact()


def _counts(archive: Archive) -> dict[str, int]:
    counts = {name: count for name, count in archive.inventory.counts().items() if name != "conversations"}
    return counts | {"worklogs": archive.worklogs.count()}
