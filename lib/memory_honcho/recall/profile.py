"""Which card is the current one: ours or Honcho's."""

from dataclasses import replace

from ..honcho.cache import Profile
from ..model.people import Person
from ..model.records import Record, Role
from ..store.archive import Archive


def current_card(archive: Archive, person: Person, role: Role, profile: Profile | None) -> list[Record]:
    """The card's lines. Honcho adds to a card, so its copy wins once it has had ours."""
    ours = archive.card(person, person.peer_of(role))
    if profile and profile.has_card and (not ours or profile.after_card == ours.id):
        return profile.of_kind("card")
    return [replace(ours, text=line) for line in ours.text.splitlines()] if ours else []
