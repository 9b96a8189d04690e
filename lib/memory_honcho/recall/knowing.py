"""What a turn is given whatever its words are, and which of the things that were found still hold here."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from ..base.text import fingerprint
from ..model.identity import Viewer
from ..model.records import ItemKind, Record
from ..store.archive import Archive
from .block import STANDING_SHARE, LeftOut
from .ranking import Hit

# No more of one kind are read than the budget could hold if each took this many tokens.
LEAST_ITEM_TOKENS = 8
CLOSING_MESSAGES = 4


def standing(archive: Archive, viewer: Viewer, kind: ItemKind, tokens: int) -> list[Hit]:
    limit = int(tokens * STANDING_SHARE / LEAST_ITEM_TOKENS) + 1
    return [Hit(item, 1, "archive", ("standing",)) for item in archive.items.standing(viewer, kind, limit)]


def left_off(archive: Archive, viewer: Viewer, *, picks_up: bool) -> list[Hit]:
    """This person's last session in this project or chat: its summary, and for a message that `picks_up` the
    closing turns that no summary covers. The last comes first."""
    messages = archive.sessions.closing_messages(viewer, CLOSING_MESSAGES)
    summary = archive.lessons.summary(messages[0]) if messages else None
    if summary and archive.items.has_changed_since(summary):
        summary = None
    later = takewhile(lambda one: not summary or one.id != summary.id, messages if picks_up else ())
    records = [*archive.items.annotate(list(later)), *([summary] if summary else ())]
    return [Hit(record, 1, "archive", ("left off",)) for record in records]


def still_true(
    archive: Archive, viewer: Viewer, hits: Sequence[Hit], *, history: bool = False
) -> tuple[list[Hit], list[LeftOut]]:
    """Without what holds only in another project and, unless `history` is wanted, what no longer holds."""
    kept, left_out = [], []
    # The words in which another project's rule was stated would read as a rule here too.
    drawn = archive.items.from_messages(hit.record.id for hit in hits if hit.record.project not in ("", viewer.project))
    elsewhere = {
        traits.source
        for item in drawn
        if (traits := item.traits) and traits.kind == "instruction" and traits.scope not in ("", viewer.project)
    }
    for hit, record in zip(hits, own_copies(archive, viewer, [hit.record for hit in hits]), strict=True):
        hit = hit if record is hit.record else replace(hit, record=record)
        if record.id in elsewhere or (record.traits and record.traits.scope not in ("", viewer.project)):
            left_out.append(LeftOut(hit, "another project's"))
        elif record.traits and record.outdated and not history:
            left_out.append(LeftOut(hit, "no longer true"))
        else:
            kept.append(hit)
    return kept, left_out


def own_copies(archive: Archive, viewer: Viewer, records: Sequence[Record]) -> list[Record]:
    """Annotated. Honcho keeps no traits, so where it gives back one of our items, ours takes its place."""
    records = archive.items.annotate(records)
    if not (theirs := [record.text for record in records if record.kind == "conclusion" and not record.traits]):
        return records

    def holds(item: Record) -> bool:
        return not item.outdated and bool(item.traits and item.traits.scope in ("", viewer.project))

    ours = {
        (item.peer, fingerprint(item.text)): item for item in sorted(archive.items.saying(viewer, theirs), key=holds)
    }
    return [
        ours.get((record.peer, fingerprint(record.text)), record)
        if record.kind == "conclusion" and not record.traits
        else record
        for record in records
    ]
