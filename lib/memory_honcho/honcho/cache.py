"""`cache.json`: the last profile and summary from Honcho, per person and conversation."""

import time

from pydantic import BaseModel

from ..base.files import Document, JsonFile, remove_drafts
from ..model.people import Person
from ..model.records import Kind, Record
from ..settings.paths import Paths
from ..store.archive import Archive

STALE_SECONDS = 24 * 3600
MAX_PROFILES = 100
REASONED = "what Honcho has reasoned"  # stands for a conversation, and can be none's id
MAX_RECORDS = 60  # of one kind in one profile


class Profile(BaseModel):
    """What Honcho knows of a peer: card lines, conclusions and a summary."""

    asked_at: float
    records: list[Record] = []
    has_card: bool = False  # Honcho was asked for the card, so no lines mean that it has none.
    after_card: str = ""  # the id of our own card, if Honcho had got that before it was asked
    revision: int = 0  # the reader's, when it was asked
    lasts: bool = False  # No turn asks for it again, so it stands until a job replaces it.

    def of_kind(self, kind: Kind) -> list[Record]:
        return [record for record in self.records if record.kind == kind]

    def outranks(self, our_card: Record | None) -> bool:
        """Honcho adds to a card, so its copy is the current one once it has had ours."""
        return self.has_card and (not our_card or self.after_card == our_card.id)

    def holding(self, records: list[Record]) -> "Profile":
        return self.model_copy(update={"records": records})


class _CacheEntry(BaseModel):
    reader: str
    peer: str  # empty for a mirror's summary, which is for all of the reader's speakers
    conversation: str
    profile: Profile


class _Cache(Document):
    server: str = ""
    entries: list[_CacheEntry] = []  # the newest last


class Cache:
    def __init__(self, paths: Paths, archive: Archive) -> None:
        self._file = JsonFile(paths.cache, _Cache)
        self._tombstones, self._counters = archive.tombstones, archive.counters

    def get(self, server: str, person: Person) -> Profile | None:
        """This conversation's profile, or else the speaker's newest without its summary."""
        own = [entry for entry in self._fresh(server) if entry.reader == person.key and entry.peer in (person.id, "")]
        if not (own := [entry for entry in own if entry.conversation != REASONED]):
            return None
        newest = own[-1].profile
        records = [record for record in newest.records if record.kind != "summary"]
        for entry in own:
            if entry.conversation == person.conversation:
                records += entry.profile.of_kind("summary")
        return newest.holding(self._tombstones.survivors(records))

    def reasoned(self, server: str, person: Person) -> list[Record]:
        """What Honcho last said when it was asked about this person."""
        own = (one for one in self._fresh(server) if (one.reader, one.conversation) == (person.key, REASONED))
        return self._tombstones.survivors([record for entry in own for record in entry.profile.records])

    def put(self, server: str, person: Person, profile: Profile, *, for_all: bool = False) -> None:
        kinds: tuple[Kind, ...] = ("card", "conclusion", "summary")
        bounded = profile.holding([record for kind in kinds for record in profile.of_kind(kind)[:MAX_RECORDS]])
        key = (person.key, "" if for_all else person.id, person.conversation)
        with self._file.edit() as cache:
            if profile.revision != self._counters.revision(person.key).own:
                return  # Something of theirs was forgotten while Honcho was answering.
            kept = [entry for entry in self._fresh(server) if (entry.reader, entry.peer, entry.conversation) != key]
            kept.append(_CacheEntry(reader=key[0], peer=key[1], conversation=key[2], profile=self._remaining(bounded)))
            cache.server = server
            cache.entries = kept[-MAX_PROFILES:]

    def profiles(self, server: str) -> list[Profile]:
        return [self._remaining(entry.profile) for entry in self._fresh(server)]

    def scrub(self) -> None:
        """A reader who has had something erased loses all, since Honcho may have put it in other words."""
        with self._file.edit() as cache:
            remove_drafts(self._file.path)
            cache.entries = [
                entry.model_copy(update={"profile": self._remaining(entry.profile)})
                for entry in cache.entries
                if entry.profile.revision == self._counters.revision(entry.reader).own
            ]

    def clear(self, *, but_summaries: bool = False) -> None:
        with self._file.edit() as cache:
            remove_drafts(self._file.path)
            cache.entries = [entry for entry in cache.entries if but_summaries and not entry.peer]

    def _fresh(self, server: str) -> list[_CacheEntry]:
        cache, now = self._file.read(), time.time()
        entries = cache.entries if cache.server == server else []
        return [one for one in entries if one.profile.lasts or 0 <= now - one.profile.asked_at < STALE_SECONDS]

    def _remaining(self, profile: Profile) -> Profile:
        return profile.holding(self._tombstones.survivors(profile.records))
