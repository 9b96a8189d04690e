"""Files that only their owner can read, that are replaced whole, and that processes take turns on."""

import json
import os
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from copy import copy
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

from pydantic import BaseModel

from ..errors import BusyError, NewerFormatError, NoLockError, StorageError, storage_errors
from .threads import blocked, watch_forks

FORMAT_VERSION = 1
WINDOWS = os.name == "nt"
_PAUSES = (0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.1, 0.2, 0.5)

T = TypeVar("T")


def patiently(use_file: Callable[[], T]) -> T:
    """Windows refuses to replace or remove a file while it is read, and to open one while it is replaced."""
    for pause in _PAUSES if WINDOWS else ():
        try:
            return use_file()
        except PermissionError:
            time.sleep(pause)
    return use_file()


def remove_file(path: Path) -> None:
    patiently(lambda: path.unlink(missing_ok=True))


def find_program(name: str, path: str | None = None) -> str | None:
    """A bare name is never taken from the working folder, where Windows looks first: it may be anybody's repository."""
    found = shutil.which(name, path=path)
    is_bare = not os.path.dirname(name)  # noqa: PTH120 - `Path` would drop a leading `./`.
    return None if found and is_bare and not Path(found).is_absolute() else found


def make_folder(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def open_to_append(path: Path) -> BinaryIO:
    make_folder(path.parent)
    # Unbuffered, so that a failed write leaves nothing behind for `close` to retry.
    return open(path, "a+b", buffering=0, opener=lambda name, flags: patiently(lambda: os.open(name, flags, 0o600)))


def replace_file(path: Path, chunks: Iterable[bytes], *, durable: bool = True) -> None:
    with storage_errors(path):
        make_folder(path.parent)
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".draft")
        try:
            with os.fdopen(handle, "wb") as file:
                file.writelines(chunks)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            put_in_place(Path(draft), path, durable=durable)
        finally:
            remove_file(Path(draft))


def put_in_place(draft: Path, path: Path, *, durable: bool = True) -> None:
    patiently(lambda: draft.replace(path))
    if durable and os.name == "posix":  # The new name is durable only once its folder is.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def remove_drafts(path: Path) -> None:
    """Remove the copies that a process killed in `replace_file` left. Call it under the file's lock."""
    for draft in path.parent.glob(f".{path.name}.*.draft"):
        remove_file(draft)


def lock_file(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")


# Once filelock has prepared for a fork, no thread can release a lock, and so none can come to rest.
_prepare_before_filelock = cache(watch_forks)


@contextmanager
def lock(path: Path, timeout: float, *, optional: bool = False) -> Iterator[None]:
    """Keep other threads and processes off `path`. An `optional` lock is done without if a host has lost filelock."""
    with ExitStack() as held:
        try:
            import filelock
        except ImportError:
            if not optional:
                raise NoLockError from None
        else:
            _prepare_before_filelock()
            file_lock = filelock.FileLock(lock_file(path), mode=0o600)
            with storage_errors(path):
                make_folder(path.parent)
                try:
                    with blocked():
                        held.enter_context(file_lock.acquire(timeout=timeout, poll_interval=0.005))
                except filelock.Timeout:
                    raise BusyError(path) from None
        yield


@dataclass
class DataFolder:
    """Once seen, it is never made anew: whoever moved it away would lose the new one by putting it back."""

    path: Path
    _seen: bool = False

    def require(self) -> None:
        with storage_errors(self.path):
            is_there = self.path.is_dir()
        if self._seen and not is_there:
            raise StorageError(f"{self.path} is gone. Turns wait until it is put back, or the host is restarted.")
        self._seen = is_there


def refuse_newer(document: object, name: object) -> None:
    version = document.get("version") if isinstance(document, dict) else None
    if str(version).isdecimal() and int(str(version)) > FORMAT_VERSION:
        raise NewerFormatError(name)


class Document(BaseModel):
    version: int = FORMAT_VERSION


D = TypeVar("D", bound=Document)


class JsonFile(Generic[D]):
    """A small document that can be rebuilt, so a damaged one reads as a missing one."""

    def __init__(self, path: Path, model: type[D], *, durable: bool = False) -> None:
        self.path = path
        self._model = model
        self._durable = durable
        self._threads = threading.Lock()
        self._parsed: tuple[bytes, D] | None = None

    def find(self) -> D | None:
        """The document, to be read only, or None when it is missing or damaged."""
        with storage_errors(self.path):
            try:
                raw = patiently(self.path.read_bytes)
            except FileNotFoundError:
                return None
        parsed = self._parsed
        if not parsed or parsed[0] != raw:
            try:
                fields = json.loads(raw)
                refuse_newer(fields, self.path)
                parsed = self._parsed = raw, self._model.model_validate(fields)
            except (ValueError, RecursionError):
                return None
        return parsed[1]

    def read(self) -> D:
        return self.find() or self._model()

    def write(self, document: D) -> bytes:
        raw = document.model_dump_json().encode() + b"\n"
        replace_file(self.path, [raw], durable=self._durable)
        return raw

    @contextmanager
    def edit(self) -> Iterator[D]:
        """Lend a copy whose fields may be changed. What they hold is shared with readers, and is never parsed again."""
        with self._threads, lock(self.path, timeout=2, optional=True):
            current = self.read()
            document = current.model_copy(update={name: copy(value) for name, value in current})
            yield document
            self._parsed = self.write(document), document


@contextmanager
def drafting(notes: Path, target: Path) -> Iterator[Path]:
    """Lend a private folder beside `target`, for the draft of a backup, an export or a restore.

    A draft is a copy of the memory, so it must not outlive a killed process. A file in `notes` says where it is, and
    is locked while it is in use.
    """
    remove_abandoned(notes)
    note = notes / secrets.token_hex(8)
    folder = target.with_name(f".{note.name}.draft")
    try:
        with lock(note, 0), storage_errors(target):
            replace_file(note, [os.fsencode(folder)])
            make_folder(folder)
            yield folder
    finally:
        remove_abandoned(notes)


def remove_abandoned(notes: Path) -> None:
    for note in notes.glob("[0-9a-f]*"):
        with suppress(StorageError, OSError):  # It is in use, or out of reach. The next command tries again.
            with lock(note, 0):
                folder = Path(os.fsdecode(note.read_bytes())).parent / f".{note.name}.draft"
                if folder in folder.parent.iterdir():  # This raises while its disk is unplugged.
                    shutil.rmtree(folder)
                remove_file(note)
            remove_file(lock_file(note))
