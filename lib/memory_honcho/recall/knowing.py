"""What a turn is given whatever its words are, and which of the things that were found still hold here."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

from ..base.text import fingerprint
from ..model.answers import Answer, Answers
from ..model.people import Person
from ..model.records import FactKind, Record, Role
from ..store.archive import Archive
from .block import STANDING_SHARE, LeftOut
from .ranking import Match

if TYPE_CHECKING:
    from ..honcho.cache import Profile

# No more of one kind are read than the budget could hold if each took this many tokens.
LEAST_ITEM_TOKENS = 8
CLOSING_MESSAGES = 4


def standing(archive: Archive, person: Person, kind: FactKind, tokens: int) -> list[Match]:
    limit = int(tokens * STANDING_SHARE / LEAST_ITEM_TOKENS) + 1
    return [Match(item, 1, "archive", ("standing",)) for item in archive.facts.standing(person, kind, limit)]


def left_off(archive: Archive, person: Person, *, picks_up: bool) -> list[Match]:
    """This person's last session in this project or chat: its summary, and for a message that `picks_up` the
    closing turns that no summary covers. The last comes first."""
    messages = archive.chats.closing_messages(person, CLOSING_MESSAGES)
    summary = archive.learning.summary(messages[0]) if messages else None
    if summary and archive.facts.has_changed_since(summary):
        summary = None
    later = takewhile(lambda one: not summary or one.id != summary.id, messages if picks_up else ())
    records = [*archive.facts.annotate(list(later)), *([summary] if summary else ())]
    return [Match(record, 1, "archive", ("left off",)) for record in records]


def still_true(
    archive: Archive, person: Person, matches: Sequence[Match], *, history: bool = False
) -> tuple[list[Match], list[LeftOut]]:
    """Without what holds only in another project and, unless `history` is wanted, what no longer holds."""
    kept, left_out = [], []
    # The words in which another project's rule was stated would read as a rule here too.
    drawn = archive.facts.from_messages(
        match.record.id for match in matches if match.record.project not in ("", person.project)
    )
    elsewhere = {
        traits.source
        for item in drawn
        if (traits := item.traits) and traits.kind == "instruction" and traits.scope not in ("", person.project)
    }
    for match, record in zip(matches, own_copies(archive, person, [match.record for match in matches]), strict=True):
        match = match if record is match.record else replace(match, record=record)
        if record.id in elsewhere or (record.traits and record.traits.scope not in ("", person.project)):
            left_out.append(LeftOut(match, "another project's"))
        elif record.traits and record.outdated and not history:
            left_out.append(LeftOut(match, "no longer true"))
        else:
            kept.append(match)
    return kept, left_out


def own_copies(archive: Archive, person: Person, records: Sequence[Record]) -> list[Record]:
    """Annotated. Honcho keeps no traits, so where it gives back one of our items, ours takes its place."""
    records = archive.facts.annotate(records)
    if not (theirs := [record.text for record in records if record.kind == "conclusion" and not record.traits]):
        return records

    def holds(item: Record) -> bool:
        return not item.outdated and bool(item.traits and item.traits.scope in ("", person.project))

    ours = {
        (item.peer, fingerprint(item.text)): item for item in sorted(archive.facts.saying(person, theirs), key=holds)
    }
    return [
        ours.get((record.peer, fingerprint(record.text)), record)
        if record.kind == "conclusion" and not record.traits
        else record
        for record in records
    ]


def current_card(archive: Archive, person: Person, role: Role, profile: "Profile | None" = None) -> list[Record]:
    """The card's lines."""
    ours = archive.card(person, person.peer_of(role))
    if profile and profile.outranks(ours):
        return profile.of_kind("card")
    return [replace(ours, text=line) for line in ours.text.splitlines()] if ours else []


def card_matches(archive: Archive, person: Person, answers: Answers) -> list[Match]:
    if answers.card is None:
        return [Match(line, 1, "archive") for line in current_card(archive, person, "user")]
    return from_honcho(answers.card)


def from_honcho(answers: Sequence[Answer]) -> list[Match]:
    return [Match(answer.record, 1, answer.source) for answer in answers]
