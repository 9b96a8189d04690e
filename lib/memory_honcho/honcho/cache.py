"""The last profile and summary from Honcho, per person and conversation."""

import time
from contextlib import suppress

from pydantic import BaseModel, ValidationError

from ..model.people import Person
from ..model.records import Kind, Record
from ..store.archive import Archive
from ..store.state import CachedProfile

STALE_SECONDS = 24 * 3600
MAX_PROFILES = 100
REASONED = "what Honcho has reasoned"  # stands for a conversation, and can be none's id
LEARNED = "what was learned in "  # So does this, before the place that another machine's learner has summarised.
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


class Cache:
    def __init__(self, archive: Archive) -> None:
        self._rows = archive.cached_profiles
        self._tombstones = archive.tombstones
        self._counters = archive.counters
        self._has_sealed_peer = archive.has_sealed_peer

    def get(self, server: str, person: Person) -> Profile | None:
        """This conversation's profile, or else the person's newest without its summary."""
        own = [
            (row.conversation, profile)
            for row, profile in self._fresh(server, person.key)
            if row.person in (person.id, "") and not row.conversation.startswith((REASONED, LEARNED))
        ]
        if not own:
            return None
        _, newest = own[-1]
        records = [record for record in newest.records if record.kind != "summary"]
        for conversation, profile in own:
            if conversation == person.conversation:
                records += profile.of_kind("summary")
        return newest.holding(self._tombstones.survivors(records))

    def under(self, server: str, person: Person, name: str) -> list[Record]:
        """What is kept for this person under a name that stands for a conversation."""
        own = [profile for row, profile in self._fresh(server, person.key) if row.conversation == name]
        return self._tombstones.survivors([record for profile in own for record in profile.records])

    def put(self, server: str, person: Person, profile: Profile, *, for_all: bool = False, name: str = "") -> None:
        kinds: tuple[Kind, ...] = ("card", "conclusion", "summary")
        bounded = profile.holding([record for kind in kinds for record in profile.of_kind(kind)[:MAX_RECORDS]])
        text = self._remaining(bounded).model_dump_json()
        row = CachedProfile(person.key, "" if for_all else person.id, name or person.conversation, text)
        is_of_whole_peer = profile.has_card or name == REASONED

        def may_be_kept() -> bool:
            # While Honcho was answering, it may have turned out that others spoke under this name.
            if is_of_whole_peer and self._has_sealed_peer(person.id):
                return False
            return self._is_current(profile, person.key)

        self._rows.put(server, row, MAX_PROFILES, may_be_kept)

    def profiles(self, server: str) -> list[Profile]:
        return [self._remaining(profile) for _, profile in self._fresh(server)]

    def scrub(self) -> None:
        """A reader who has had something erased loses all, since Honcho may have put it in other words."""

        def scrubbed(row: CachedProfile) -> str | None:
            profile = _parse(row)
            if profile and self._is_current(profile, row.reader):
                return self._remaining(profile).model_dump_json()
            return None

        self._rows.rewrite(scrubbed)

    def clear(self, *, but_summaries: bool = False) -> None:
        self._rows.rewrite(lambda row: row.profile if but_summaries and not row.person else None)

    def _fresh(self, server: str, reader: str | None = None) -> list[tuple[CachedProfile, Profile]]:
        fresh = []
        for row in self._rows.read(server, reader):
            profile = _parse(row)
            if profile and (profile.lasts or 0 <= time.time() - profile.asked_at < STALE_SECONDS):
                fresh.append((row, profile))
        return fresh

    def _is_current(self, profile: Profile, reader: str) -> bool:
        """False if something of theirs has been erased since Honcho was asked."""
        return profile.revision == self._counters.revision(reader).own

    def _remaining(self, profile: Profile) -> Profile:
        return profile.holding(self._tombstones.survivors(profile.records))


def _parse(row: CachedProfile) -> Profile | None:
    with suppress(ValidationError):
        return Profile.model_validate_json(row.profile)
    return None
