"""Which card is the current one: ours or Honcho's."""

from dataclasses import replace

from ..model.identity import Viewer
from ..model.records import Record, Role
from ..store.archive import Archive
from ..store.cache import Profile


def current_card(archive: Archive, viewer: Viewer, role: Role, server: str, profile: Profile | None) -> list[Record]:
    """The card's lines. Honcho adds to a card, so its copy wins once it has had ours."""
    ours = archive.card(viewer, viewer.peer_of(role))
    if profile and profile.has_card:
        delivered_at = archive.owed.delivered_at(server, ours.id) if ours else 0
        if delivered_at is not None and delivered_at < profile.asked_at:
            return profile.of_kind("card")
    return [replace(ours, text=line) for line in ours.text.splitlines()] if ours else []
