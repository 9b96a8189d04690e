"""Turns under way in a host whose prompt, tools and reply each come to a process of their own. One file a turn."""

import json
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..base.files import lock, patiently, remove_drafts, remove_file, replace_file
from ..base.text import digest, fingerprint
from ..errors import storage_errors
from ..model.records import Record
from ..model.steps import RUNNING_SECONDS, Reading

KEPT_SECONDS = 30 * 86_400  # A turn may wait for approval through a holiday. After this, its host was killed.
LOCK_SECONDS = 2


@dataclass
class PendingTurn:
    prompt: Record  # Its text is empty once it is stored or erased, and if it is not to be stored.
    directory: str
    marks: dict[str, Any]  # an `OpenTurn`, which holds no text
    stores: bool  # whether its replies are stored
    replies: list[str] = field(default_factory=list)  # fingerprints of those that have been


class HookTurns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def locked(self) -> AbstractContextManager[None]:
        """For whoever writes back what they have read, which must not undo an erasure."""
        return lock(self._folder, LOCK_SECONDS, optional=True)

    def read(self, chat: str, turn: str) -> PendingTurn | None:
        return _parse(self._path(chat, turn))

    def write(self, pending: PendingTurn) -> None:
        path = self._path(pending.prompt.session, pending.prompt.turn)
        # A power cut ends the turn too, so there is nothing to wait for the disk for.
        replace_file(path, [json.dumps(asdict(pending), ensure_ascii=False).encode()], durable=False)

    def link(self, chat: str, turn: str, call: str) -> None:
        """Note the turn of a tool call, for the process that will know only the call's id."""
        replace_file(self._path(chat, call, "call"), [self._path(chat, turn).name.encode()], durable=False)

    def of_call(self, call: str) -> PendingTurn | None:
        """A note serves once. A call may be known only by its arguments, and another chat's may have the same."""
        for link in self._files(f"*.{digest(call)}.call"):
            with storage_errors(link), suppress(FileNotFoundError):
                name = link.read_text(encoding="ascii")
                remove_file(link)
                return _parse(link.with_name(name))
        return None

    def note_scheduled(self, chat: str, prompts: Iterable[str]) -> None:
        """These, and no others, will come to this chat as if they were typed."""
        for path in self._files(f"{digest(chat)}.*.scheduled"):
            remove_file(path)
        for prompt in prompts:
            self._touch(self._path(chat, fingerprint(prompt), "scheduled").name)

    def is_scheduled(self, chat: str, prompt: str) -> bool:
        with storage_errors(self._folder):
            return self._path(chat, fingerprint(prompt), "scheduled").exists()

    def prompts(self) -> list[Record]:
        """Those that wait for their replies."""
        turns = map(_parse, self._files("*.json"))
        return [turn.prompt for turn in turns if turn and turn.prompt.text]

    def note_reading(self, reading: Reading) -> None:
        replace_file(self._path(reading.chat, "", "reading"), [json.dumps(asdict(reading)).encode()], durable=False)

    def readings(self, chat: str | None = None) -> list[Reading]:
        readings = []
        for path in self._files("*.reading") if chat is None else [self._path(chat, "", "reading")]:
            with storage_errors(path), suppress(FileNotFoundError, ValueError, TypeError):
                readings.append(Reading(**json.loads(patiently(path.read_bytes))))
        return readings

    def is_running(self, chat: str) -> bool:
        """A long turn has no events, but its transcript grows."""
        for reading in self.readings(chat):
            last = reading.active
            with suppress(OSError, ValueError):
                if last and reading.transcript:
                    last = max(last, Path(reading.transcript).stat().st_mtime)
            return time.time() - last < RUNNING_SECONDS
        return False

    def end_session(self, chat: str) -> None:
        for path in self._files(f"{digest(chat)}.*"):
            remove_file(path)

    def expire(self) -> None:
        for path in self._files("*"):
            with storage_errors(path), suppress(FileNotFoundError):
                if abs(time.time() - path.stat().st_mtime) > KEPT_SECONDS:
                    remove_file(path)

    def scrub(self, survivors: Callable[[Sequence[Record]], list[Record]]) -> None:
        """Take out the prompts that hold something forgotten. Their replies would repeat it, so those go too."""
        if self._files("*"):
            with self.locked():
                remove_drafts(self._folder / "*")
                for path in self._files("*.json"):
                    pending = _parse(path)
                    if not pending:
                        remove_file(path)
                    elif pending.prompt.text and not survivors([pending.prompt]):
                        self.write(replace(pending, prompt=replace(pending.prompt, text=""), stores=False))

    def _touch(self, name: str) -> None:
        """A full disk still takes an empty file."""
        with storage_errors(self._folder):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            (self._folder / name).touch(mode=0o600)

    def _files(self, pattern: str) -> list[Path]:
        with storage_errors(self._folder):
            return list(self._folder.glob(pattern))

    def _path(self, chat: str, name: str, ending: str = "json") -> Path:
        return self._folder / f"{digest(chat)}.{digest(name)}.{ending}"


def _parse(path: Path) -> PendingTurn | None:
    with storage_errors(path), suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        fields = json.loads(patiently(path.read_bytes))
        return PendingTurn(**fields | {"prompt": Record(**fields["prompt"])})
    return None
