"""Which card is the current one: ours or Honcho's."""

from dataclasses import replace

from ..model.identity import Viewer
from ..model.records import Record, Role
from ..store.archive import Archive
from ..store.cache import Profile


def current_card(archive: Archive, viewer: Viewer, role: Role, profile: Profile | None) -> list[Record]:
    """The card's lines. Honcho adds to a card, so its copy wins once it has had ours."""
    ours = archive.card(viewer, viewer.peer_of(role))
    if profile and profile.has_card and (not ours or profile.after_card == ours.id):
        return profile.of_kind("card")
    return [replace(ours, text=line) for line in ours.text.splitlines()] if ours else []
