"""What has been redacted in each chat, so that a later turn cannot store it bare. Salted digests, and never a value."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..base.containers import keep_last
from ..base.files import remove_file, replace_file
from ..base.text import digest
from ..cleaning.redaction import Redactor
from ..errors import StorageError, storage_errors
from ..model.people import Person
from ..model.records import Record
from ..settings.paths import Paths

KEPT_SECONDS = 30 * 86_400  # after a chat's last turn: as long as a host commonly keeps it for resuming
MAX_VALUES = 2_000  # the last of a chat
MAX_IN_MEMORY = 1_000  # chats


class ChatSecrets:
    """A guess can be tried against a digest. So only the operator's are written, whose hosts may end with each turn."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._folder = paths.data / "redacted"
        self._in_memory: dict[Path, bytes] = {}
        self._writing = threading.Lock()

    @contextmanager
    def of(self, person: Person) -> Iterator[Redactor]:
        """What it is shown within is known for the rest of the chat."""
        redactor = self._redactor(person)
        known = redactor.size
        try:
            yield redactor
        finally:
            if person.chat and redactor.size > known:
                self._keep(person, redactor)

    def inherit(self, person: Person) -> None:
        """A forked chat knows its parent's secrets, and is not told which chat that is."""
        with self.of(person) as redactor:
            for path in self._folder.glob("*.json"):
                redactor.add(self._read(path)[0])

    def expire(self) -> None:
        with storage_errors(self._folder):
            for path in self._folder.glob("*"):
                with suppress(FileNotFoundError):
                    if time.time() - path.stat().st_mtime > KEPT_SECONDS:
                        remove_file(path)

    def scrub(self, survivors: Callable[[Sequence[Record]], list[Record]]) -> None:
        """They go with their conversation and with their person."""
        with self._writing, storage_errors(self._folder):
            for path in {*self._in_memory, *self._folder.glob("*")}:
                place = self._read(path)[1]
                if not (place and survivors([Record(**place)])):
                    self._in_memory.pop(path, None)
                    remove_file(path)

    def _redactor(self, person: Person) -> Redactor:
        path = self._path(person)
        redactor = self._read(path)[0]
        with suppress(OSError):
            if redactor.seen:
                os.utime(path)
            elif person.operator:  # With one salt for all, a fork can take over another chat's.
                redactor.salt = self._read(next(self._folder.glob("*.json"), path))[0].salt
        return redactor

    def _keep(self, person: Person, redactor: Redactor) -> None:
        path = self._path(person)
        with self._writing:
            redactor.add(self._read(path)[0])
            seen = dict(list(redactor.seen.items())[-MAX_VALUES:])
            place = asdict(person.record(path.stem, "message", "user", ""))
            self._in_memory[path] = json.dumps([redactor.salt, seen, place]).encode()
            if person.operator:
                with suppress(StorageError):
                    self._paths.folder.require()
                    replace_file(path, [self._in_memory[path]], durable=False)
                    del self._in_memory[path]
                    self.expire()
            keep_last(self._in_memory, MAX_IN_MEMORY)

    def _read(self, path: Path) -> tuple[Redactor, dict[str, Any]]:
        """With the fields of a record that has its chat's place, and no text."""
        with suppress(OSError, ValueError, TypeError):
            salt, seen, place = json.loads(self._in_memory.get(path) or path.read_bytes())
            return Redactor(salt, seen), place
        return Redactor(), {}

    def _path(self, person: Person) -> Path:
        return self._folder / f"{digest(person.chat, person.id)}.json"
