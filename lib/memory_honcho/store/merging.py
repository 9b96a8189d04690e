"""Copies all of one archive into another. Every step can be repeated, so it is safe to kill."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from ..base.text import digest, fingerprint
from ..model.records import Record, Terms, Write, message_id, new_id
from ..model.tombstones import (
    EVERYTHING_MARK,
    NewTombstones,
    Sieve,
    Tombstone,
    conversation_mark,
    peer_mark,
    text_mark,
)
from . import owed, tombstones
from .archive import Archive
from .database import PAGE
from .writer import Writer

# What hangs on a record or stands beside it: how each table is read there, and written here. Rows have other numbers
# here, so they are found by id. A column's name in the first query says what it is to be translated as.
_CARRIED = {
    "SELECT message AS id, quote, id FROM sources JOIN records ON row = fact WHERE quote != ''": (
        "UPDATE sources SET quote = ?2 WHERE message = ?1 AND fact = (SELECT row FROM records WHERE id = ?3)"
    ),
    "SELECT id, done, strikes FROM learning JOIN records USING (row)": (
        """INSERT INTO learning SELECT row, ?2, ?3 FROM records WHERE id = ?1
           ON CONFLICT DO UPDATE SET done = max(done, excluded.done)"""
    ),
    "SELECT id, model, vector FROM vectors JOIN records USING (row) WHERE kind = 'message'": (
        "INSERT OR IGNORE INTO vectors SELECT row, ?2, ?3 FROM records WHERE id = ?1"
    ),
    "SELECT record AS id, server, remote_id, at FROM receipts": (
        "INSERT OR IGNORE INTO receipts SELECT id, ?2, ?3, ?4 FROM records WHERE id = ?1"
    ),
    "SELECT session, place, sender, peer AS person_digest FROM chat_audiences": (
        "INSERT OR IGNORE INTO chat_audiences VALUES (?, ?, ?, ?)"
    ),
    "SELECT id AS conversation, person, audience FROM dropped_conversations": (
        "INSERT OR IGNORE INTO dropped_conversations VALUES (?, ?, ?)"
    ),
    """SELECT record AS id, substr(name, length(record) + 1), project, substr(reader, 8) AS person,
       iif(reader GLOB 'room:*', substr(reader, 6), NULL) AS conversation FROM unwanted""": (
        "INSERT OR IGNORE INTO unwanted VALUES (?1, ?1 || ?2, ifnull('room:' || ?5, 'person:' || ?4), ?3)"
    ),
    "SELECT id AS name_of, name FROM names": (
        """INSERT OR IGNORE INTO names SELECT ?1, ?2
           WHERE EXISTS (SELECT 1 FROM conversations WHERE person = ?1 OR conversation = ?1)"""
    ),
    "SELECT * FROM bookmarks": "INSERT OR IGNORE INTO bookmarks VALUES (?, ?, ?, ?, ?)",
    "SELECT * FROM downloads": "INSERT OR IGNORE INTO downloads VALUES (?, ?, ?, ?)",
    "SELECT name AS id FROM news WHERE kind = 'record'": "INSERT INTO news (kind, name) VALUES ('record', ?)",
}


@dataclass
class Translation:
    """What things of the other archive are called in this one. The rest keep their names."""

    people: dict[str, str] = field(default_factory=dict)
    projects: dict[str, str] = field(default_factory=dict)
    conversations: dict[str, str] = field(default_factory=dict)
    ids: dict[str, str] = field(default_factory=dict)

    def record(self, record: Record) -> Record:
        person = self.people.get(record.person, record.person)
        is_theirs = record.peer == record.person and record.audience != "sealed"
        traits = record.traits
        if traits:
            traits = replace(
                traits,
                scope=self.projects.get(traits.scope, traits.scope),
                source=self.ids.get(traits.source, traits.source),
                more_sources=tuple(self.ids.get(source, source) for source in traits.more_sources),
            )
        return replace(
            record,
            id=self.ids.get(record.id, record.id),
            person=person,
            peer=person if is_theirs else record.peer,
            project=self.projects.get(record.project, record.project),
            conversation=self.conversations.get(record.conversation, record.conversation),
            traits=traits,
        )

    def rows(self, archive: Archive, query: str) -> Iterator[list[object]]:
        by_column = {
            "id": self.ids,
            "person": self.people,
            "person_digest": {digest(old): digest(new) for old, new in self.people.items()},
            "project": self.projects,
            "conversation": self.conversations,
        }
        with archive.database.connect() as db:
            rows = db.execute(query)
            names = [by_column.get(column[0], {}) for column in rows.description]
            for row in rows:
                yield [new.get(value, value) for new, value in zip(names, row, strict=True)]


@dataclass
class ArchiveMerge:
    """A phrase, a text or a record that one side forgot goes from both. A conversation, a person or "everything" of one
    side is not the other's just for having the same name, so the other's records are spared from those tombstones.
    """

    source: Archive
    writer: Writer
    names: Translation
    same_people: Collection[str]  # by their names here: those whom both sides know by one sender
    same_workspace: bool  # Then equal names are the same thing.
    began: float

    def __post_init__(self) -> None:
        self._target = self.writer.archive

    def new_tombstones(self) -> tuple[list[Tombstone], list[Tombstone]]:
        """The other's that are news here: those that erase here too, and those that only keep copies out."""
        stones = {stone.mark: stone for stone in self.source.tombstones.all()}
        renamed = [(old, new) for old, new in self.names.people.items() if old != new]
        for old, new in renamed if stones else ():
            marks = {peer_mark(old): peer_mark(new)}
            for record in self._target.inventory.records(person=new):
                if record.peer == new:
                    marks[text_mark(replace(record, peer=old))] = text_mark(record)
            for theirs in marks.keys() & stones.keys():
                stones.setdefault(marks[theirs], stones[theirs]._replace(mark=marks[theirs]))
        lacking = self._target.tombstones.lacking(list(stones.values()))
        of_names = self._marks_of_names(self._target, Translation()) if lacking else set()
        return [one for one in lacking if one.mark not in of_names], [one for one in lacking if one.mark in of_names]

    def count_kept_out(self) -> int:
        """How many of the other's records hold what was forgotten here."""
        of_names = self._marks_of_names(self.source, self.names)
        sieve = Sieve.of(stone for stone in self._target.tombstones.all() if stone.mark not in of_names)
        pages = ([self.names.record(record) for record in page] for page in _pages(self.source))
        return sum(len(page) - len(sieve.survivors(page)) for page in pages)

    def copy(self, unsent: Sequence[Write], terms: Terms | None) -> list[str]:
        """Returns the ids of all that the other archive need no longer keep. `terms` are for a card of two joined."""
        erasing, others = self.new_tombstones()
        self._spare(Sieve.of(others), _pages(self._target) if others else ())
        of_names = self._marks_of_names(self.source, self.names)
        own = [one for one in self._target.tombstones.named(of_names) if one.at < self.began]
        copied = []
        for page in _pages(self.source):
            self._rename_clashing(page)
            copied += [record.id for record in page]
        for page in _pages(self.source):
            records = [self.names.record(record) for record in page]
            self._spare(Sieve.of(own), [records] if own else ())
            self.writer.copy_in([one for one in records if not self._join_card(one, terms)], None)
        self._carry(unsent, [*erasing, *others])
        if not terms:  # Otherwise Honcho and other machines may know a fact by the id that it has there.
            self.writer.join_twins(copied)
        return copied

    def note_former_names(self, taken: Collection[str]) -> None:
        """For a memory whose people Honcho knows. A name that is `taken` here must not lead to them."""
        pairs = [(new, old) for old, new in self.names.people.items()]
        pairs += [(str(person), str(name)) for person, name in self.names.rows(self.source, _FORMER_NAMES)]
        free = [(person, name) for person, name in pairs if name != person and name not in taken]
        with self._target.database.transaction() as db:
            db.executemany("REPLACE INTO former_names VALUES (?, ?)", free)

    def _marks_of_names(self, archive: Archive, names: Translation) -> set[str]:
        if self.same_workspace:
            return set()
        marks = {EVERYTHING_MARK}
        query = """SELECT conversation, person, peer AS person FROM records
                   UNION SELECT conversation, person, peer FROM worklogs"""
        for conversation, *people in names.rows(archive, query):
            marks.add(conversation_mark(conversation))
            marks.update(peer_mark(person) for person in people if person not in self.same_people)
        return marks

    def _spare(self, sieve: Sieve, pages: Iterator[list[Record]] | Sequence[list[Record]]) -> None:
        for page in pages:
            marks = [mark for marks in sieve.sparing(page).values() for mark in marks]
            if marks:
                with self._target.database.transaction() as db:
                    tombstones.spare(db, marks)

    def _rename_clashing(self, page: Sequence[Record]) -> None:
        """Two programs may number their chats and turns alike."""
        ours = {one.id: one.text for one in self._target.inventory.with_ids(record.id for record in page)}
        for record in page:
            if record.kind == "message" and not self.same_workspace and ours.get(record.id, record.text) != record.text:
                self.names.ids[record.id] = message_id(record.id, record.text)

    def _join_card(self, card: Record, terms: Terms | None) -> bool:
        """A person has one card. False if this is none, or if they have none here."""
        where = "kind != 'message' AND kind = 'card' AND peer = ? AND audience = ?"
        ours = self._target.database.records(where, card.peer, card.audience) if card.kind == "card" else []
        if not ours:
            return False
        lines = {fingerprint(line): line for line in ours[0].text.splitlines()}
        theirs = [replace(card, text=line) for line in card.text.splitlines() if fingerprint(line) not in lines]
        more = [line.text for line in self._target.tombstones.survivors(theirs)]
        if more:
            joined = replace(ours[0], id=new_id("card"), text="\n".join([*lines.values(), *more]))
            self.writer.add_records([joined], terms)
        return True

    def _carry(self, unsent: Sequence[Write], stones: Sequence[Tombstone]) -> None:
        """The other's tombstones come last, since what it chose to keep need not pass them."""
        source, names = self.source, self.names
        summaries = [names.record(summary) for summary in source.learning.summaries()]
        kept = {summary.text for summary in self._target.tombstones.survivors(summaries)}
        untold = {stone.mark for stone in source.tombstones.named(source.news.about("tombstone").values())}
        here = self._target.known(names.record(one.item).id for one in unsent if isinstance(one.item, Record))
        with self._target.database.transaction() as db:
            for read, store in _CARRIED.items():
                db.executemany(store, names.rows(source, read))
            db.executemany(_STORE_SUMMARY, (row for row in names.rows(source, _SUMMARIES) if row[-1] in kept))
            for write in unsent:
                item = names.record(write.item) if isinstance(write.item, Record) else write.item
                if not isinstance(item, Record) or item.id in here:
                    owed.note(db, [item], Terms(write.workspace, check=True))
            tombstones.add(db, NewTombstones(copies=[one for one in stones if one.mark in untold]))
            tombstones.add(db, NewTombstones(copies=[one for one in stones if one.mark not in untold]), is_news=False)


_FORMER_NAMES = "SELECT person, name FROM former_names"
_SUMMARIES = "SELECT conversation, session, project, message AS id, text FROM summaries"
_STORE_SUMMARY = "INSERT OR IGNORE INTO summaries SELECT ?1, ?2, ?3, id, ?5 FROM records WHERE id = ?4"


def is_empty(archive: Archive) -> bool:
    return not archive.exists() or not archive.database.rows(
        "SELECT 1 FROM records UNION ALL SELECT 1 FROM worklogs LIMIT 1"
    )


def _pages(archive: Archive) -> Iterator[list[Record]]:
    records = chain(archive.inventory.records(), archive.worklogs.all())
    while page := list(islice(records, PAGE)):
        yield page
