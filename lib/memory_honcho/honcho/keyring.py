"""The keys with which the journal's tombstones of text are sealed."""

import hashlib
import hmac
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from pydantic import TypeAdapter

from ..base.sealing import seal, unseal
from ..errors import HonchoError
from ..model.tombstones import Tombstone
from ..settings.route import NO_KEY, Server
from ..store.archive import Archive
from ..store.bookmarks import Bookmark
from .wire import JournalEntry

KEY_BYTES = 32
_KEYS = "the journal's keys"


class LockedError(HonchoError):
    """It is no outage: what this machine says and forgets is still sent."""

    cause = "Another machine's erasures are sealed with a key that this one has not had, so Honcho is not read."
    fix = (
        "Run `memory-honcho config set journal_secret` with one value on every machine, and then `sync` on each. "
        "If that machine is gone, set journal_secret to its api_key for one `sync`."
    )

    def __init__(self) -> None:
        super().__init__(f"{self.cause} {self.fix}", passing=True)


@dataclass(frozen=True)
class Opened:
    entries: list[JournalEntry]  # with the tombstones that could be opened
    is_whole: bool
    handover: JournalEntry | None  # that a machine with only today's key would need, and the journal lacks


@dataclass(frozen=True)
class Keyring:
    """Seals the tombstones of text, since whoever reads one can guess a short text.

    The key is stretched from what the machines share and Honcho's database lacks. When that changes, a machine that
    had the earlier keys hands them over in the journal, sealed with the new one.
    """

    archive: Archive
    server: Server

    @property
    def name(self) -> str:
        """It changes with the key, and does not give that away."""
        return hmac.new(self.archive.secret, self._shared.encode(), "sha256").hexdigest()[:16]

    def entry(self, stones: Sequence[Tombstone]) -> JournalEntry:
        entry, of_text = JournalEntry(), []
        for stone in stones:
            if stone.of_text or stone.length:
                of_text.append(stone._replace(of_text=True))
            else:
                entry.tombstones.append(stone)
        if of_text:
            self._keep([self._key])
            entry.sealed = seal(self._key, _tombstones().dump_json(of_text))
        return entry

    def open(self, entries: Sequence[JournalEntry]) -> Opened:
        if not any(entry.sealed for entry in entries):
            return Opened(list(entries), True, None)
        keys = self._kept() | {self._key}
        within_reach = {self._key}  # of a machine that has had no other key
        for entry in reversed(entries):  # Each key opens those that came before it.
            if entry.earlier_keys:
                key, earlier = _open_with(keys, entry.earlier_keys)
                keys |= _split(earlier)
                if key in within_reach:
                    within_reach |= _split(earlier)
        self._keep(keys)

        opened, used = [], set()
        for entry in entries:
            stones = entry.tombstones
            if entry.sealed:
                key, data = _open_with(keys, entry.sealed)
                used.add(key)
                stones = stones + _tombstones().validate_json(data or b"[]")
            opened.append(entry.model_copy(update={"tombstones": stones}))

        needed = (used & keys) - within_reach
        handover = None
        if needed and self._shared != NO_KEY:  # Anybody could open what is sealed with that.
            handover = JournalEntry(earlier_keys=seal(self._key, _joined(needed)))
        return Opened(opened, used <= keys, handover)

    @property
    def _shared(self) -> str:
        return self.server.journal_secret or self.server.key

    @property
    def _key(self) -> bytes:
        return _stretch(self._shared, self.server.workspace)

    def _kept(self) -> set[bytes]:
        kept = self.archive.bookmarks.get(self.server.id, _KEYS).last
        return _split(unseal(self.archive.secret, kept) or b"")

    def _keep(self, keys: Collection[bytes]) -> None:
        kept = self._kept()
        if not kept.issuperset(keys):
            sealed = seal(self.archive.secret, _joined(kept.union(keys)))
            self.archive.bookmarks.put(self.server.id, {_KEYS: Bookmark(last=sealed)})


@lru_cache(maxsize=8)
def _stretch(shared: str, workspace: str) -> bytes:
    salt = f"memory-honcho journal of {workspace}".encode()
    return hashlib.scrypt(shared.encode(), salt=salt, n=2**14, r=8, p=1, dklen=KEY_BYTES)


@lru_cache(maxsize=1)
def _tombstones() -> TypeAdapter[list[Tombstone]]:
    return TypeAdapter(list[Tombstone])


def _open_with(keys: Iterable[bytes], sealed: str) -> tuple[bytes, bytes]:
    """The key that opens it, and the data. Both are empty if none does."""
    for key in keys:
        data = unseal(key, sealed)
        if data is not None:
            return key, data
    return b"", b""


def _joined(keys: Iterable[bytes]) -> bytes:
    return b"".join(sorted(keys))


def _split(joined: bytes) -> set[bytes]:
    return {joined[start : start + KEY_BYTES] for start in range(0, len(joined), KEY_BYTES)}
