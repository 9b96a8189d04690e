"""`cache.json`: the last profile and summary from Honcho, per person and conversation."""

import time

from pydantic import BaseModel

from ..base.files import Document, JsonFile, remove_drafts
from ..config.paths import Paths
from ..model.identity import Viewer
from ..model.records import Kind, Record
from .archive.tombstones import Tombstones

STALE_SECONDS = 24 * 3600
MAX_PROFILES = 100
MAX_RECORDS = 60  # of one kind in one profile


class Profile(BaseModel):
    """What Honcho knows of a peer: card lines, conclusions and a summary."""

    asked_at: float
    records: list[Record] = []
    has_card: bool = False  # Honcho was asked for the card, so no lines mean that it has none.

    def of_kind(self, kind: Kind) -> list[Record]:
        return [record for record in self.records if record.kind == kind]

    def holding(self, records: list[Record]) -> "Profile":
        return Profile(asked_at=self.asked_at, records=records, has_card=self.has_card)


class _Entry(BaseModel):
    reader: str
    peer: str
    conversation: str
    profile: Profile


class _Cache(Document):
    server: str = ""
    entries: list[_Entry] = []  # the newest last


class Cache:
    def __init__(self, paths: Paths, tombstones: Tombstones) -> None:
        self._file = JsonFile(paths.cache, _Cache)
        self._tombstones = tombstones

    def get(self, server: str, viewer: Viewer) -> Profile | None:
        """This conversation's profile, or else the speaker's newest without its summary."""
        own = [entry for entry in self._fresh(server) if (entry.reader, entry.peer) == (viewer.key, viewer.peer)]
        if not own:
            return None
        newest = own[-1].profile
        records = [record for record in newest.records if record.kind != "summary"]
        for entry in own:
            if entry.conversation == viewer.conversation:
                records += entry.profile.of_kind("summary")
        return newest.holding(self._tombstones.survivors(records))

    def put(self, server: str, viewer: Viewer, profile: Profile) -> None:
        kinds: tuple[Kind, ...] = ("card", "conclusion", "summary")
        bounded = profile.holding([record for kind in kinds for record in profile.of_kind(kind)[:MAX_RECORDS]])
        key = (viewer.key, viewer.peer, viewer.conversation)
        with self._file.edit() as cache:
            if profile.asked_at <= self._tombstones.latest():
                return  # Something was forgotten while Honcho was answering.
            kept = [entry for entry in self._fresh(server) if (entry.reader, entry.peer, entry.conversation) != key]
            kept.append(_Entry(reader=key[0], peer=key[1], conversation=key[2], profile=bounded))
            cache.server = server
            cache.entries = sorted(kept, key=lambda entry: entry.profile.asked_at)[-MAX_PROFILES:]

    def profiles(self, server: str) -> list[Profile]:
        fresh = (entry.profile for entry in self._fresh(server))
        return [profile.holding(self._tombstones.survivors(profile.records)) for profile in fresh]

    def clear(self) -> None:
        with self._file.edit() as cache:
            remove_drafts(self._file.path)
            cache.entries = []

    def _fresh(self, server: str) -> list[_Entry]:
        cache, oldest = self._file.read(), time.time() - STALE_SECONDS
        return [entry for entry in cache.entries if cache.server == server and entry.profile.asked_at > oldest]
