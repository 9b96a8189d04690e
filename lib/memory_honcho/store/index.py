"""The word index. Each entry lists its record's readers, so a search never meets another audience's words."""

import json
import re
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ..base.text import UNSPACED, digest
from ..language.spelling import searchable
from ..model.match import Match
from ..model.records import FIELDS, Kind, Record, Role, readers_of
from .database import LISTED, Database, listed
from .schema import TOKENIZER

MAX_PERIOD_ROWS = 10_000
FEW_READABLE = 10  # A reader has few of the rows if there are this many times more.
PREVIEW_CHARS = 1_200


def _tokens(text: str) -> str:
    # One token a character: a phrase query then finds a word of any length, with no dictionary.
    return text if text.isascii() else re.sub(f"([{UNSPACED}])", r" \1 ", text)


@lru_cache(maxsize=1024)
def reader_token(key: str) -> str:
    return f"r{digest(key)}0"  # The last digit keeps the stemmer off it.


def _any_of(forms: Sequence[str]) -> str:
    """An FTS5 expression in which every form is only text. A form that ends in `*` is a prefix."""
    phrases = []
    for form in forms:
        form = form.replace("y*", "*")  # The stemmer would make an "i" of it.
        text = _tokens(form.rstrip("*")).replace('"', " ")
        phrases.append(f'"{text}"*' if form.endswith("*") else f'"{text}"')
    return f"text : ({' OR '.join(phrases)})"


def all_of(words: Sequence[str]) -> str:
    """A run without spaces may be several words, so each of its characters need only be beside a neighbour."""
    wanted = []
    for word in map(searchable, words):
        if len(word) > 3 and re.fullmatch(f"[{UNSPACED}]+", word):
            pairs = [word[start : start + 2] for start in range(len(word) - 1)]
            wanted += [pairs[max(place - 1, 0) : place + 1] for place in range(len(word))]
        else:
            wanted.append([word])
    return " AND ".join(map(_any_of, wanted))


def entry_of(record: Record) -> tuple[str, str]:
    """Its readers and its text, as they are indexed."""
    return " ".join(map(reader_token, record.readers)), _tokens(searchable(record.text))


def update(db: sqlite3.Connection, records: Sequence[tuple[int, Record]], *, remove: bool = False) -> None:
    """A fact is indexed with its stored cues, so that an entry is removed with the words that it was made of."""
    facts = [row for row, record in records if record.kind == "conclusion"]
    query = f"SELECT row, cues FROM facts WHERE row IN {LISTED} AND cues != ''"
    cues = dict(db.execute(query, (listed(facts),))) if facts else {}
    entries = []
    for row, record in records:
        if row in cues:
            record = replace(record, text=f"{record.text}\n{cues[row]}")
        if record.kind != "card" and record.readers:
            entries.append(("delete" if remove else None, row, *entry_of(record)))
    counts = Counter(token for _, _, readers, _ in entries for token in readers.split())
    db.executemany("INSERT INTO words (words, rowid, readers, text) VALUES (?, ?, ?, ?)", entries)
    db.executemany(
        "INSERT INTO readers VALUES (?, ?) ON CONFLICT DO UPDATE SET records = records + excluded.records",
        [(token, -count if remove else count) for token, count in counts.items()],
    )
    if remove:
        db.execute("DELETE FROM readers WHERE records <= 0")


def match_texts(terms: Sequence[Sequence[str]], texts: Sequence[str]) -> list[set[int]]:
    """For each term, the positions of the texts that hold it, by the same rules as the archive's index."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = '{TOKENIZER}')")
        entries = [(position, _tokens(searchable(text))) for position, text in enumerate(texts)]
        db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", entries)
        return [{row for (row,) in db.execute("SELECT rowid FROM words(?)", (_any_of(forms),))} for forms in terms]


@dataclass(frozen=True)
class Filters:
    kind: Kind | None = None
    role: Role | None = None
    conversation: str | None = None
    since: float | None = None
    until: float | None = None

    def allow(self, record: Record) -> bool:
        return (
            self.kind in (None, record.kind)
            and self.role in (None, record.role)
            and self.conversation in (None, record.conversation)
            and (self.since is None or record.at >= self.since)
            and (self.until is None or record.at < self.until)
        )

    def as_sql(self) -> dict[str, object]:
        tests = {
            "kind = ?": self.kind,
            "role = ?": self.role,
            "conversation = ?": self.conversation,
            "at >= ?": self.since,
            "at < ?": self.until,
        }
        return {test: value for test, value in tests.items() if value is not None}


class Header(NamedTuple):
    """Enough of a record to order it roughly and to skip repeats, without reading its text."""

    mark: str  # the same for repeats
    at: float
    role: Role
    size: int
    project: str


_PREVIEW = ", ".join(f"substr(text, 1, {PREVIEW_CHARS})" if name == "text" else name for name in FIELDS)


@dataclass(frozen=True)
class Search:
    """The index as the holders of `keys` see it."""

    database: Database
    keys: Sequence[str]
    filters: Filters
    deadline: float | None

    def size(self) -> int:
        tokens = listed(map(reader_token, self.keys))
        return self.database.number(f"SELECT total(records) FROM readers WHERE token IN {LISTED}", tokens)

    @cached_property
    def _readers_clause(self) -> str:
        """It triples the cost of a lookup, and is not needed in an archive that is all one person's."""
        tokens = [reader_token(key) for key in self.keys]
        others = self.database.rows(f"SELECT 1 FROM readers WHERE token NOT IN {LISTED} LIMIT 1", listed(tokens))
        return f" AND readers : ({' OR '.join(tokens)})" if others else ""

    def postings(self, forms: Sequence[str], limit: int) -> list[int]:
        """The newest rows that hold any of a term's forms, the newest first."""
        tests = self.filters.as_sql()
        join = f"CROSS JOIN records ON row = words.rowid WHERE {' AND '.join(tests)}" if tests else ""
        [(rows,)] = self.database.rows(
            f"""SELECT json_group_array(found) FROM (
                SELECT words.rowid AS found FROM words(?) {join} ORDER BY words.rowid DESC LIMIT ?)""",
            _any_of(forms) + self._readers_clause,
            *tests.values(),
            limit,
            deadline=self.deadline,
        )
        return list(json.loads(rows))

    def rows_between(self, start: float, end: float) -> list[int]:
        """The newest readable rows of a period, by whichever walk is shorter: the period's rows, or the reader's."""
        tests: dict[str, object] = {"at >= ?": start, "at < ?": end}
        source, order = "records", "at"
        if self._readers_clause and self.size() * FEW_READABLE < self.database.last_row():
            source, order = "words CROSS JOIN records ON row = words.rowid", "words.rowid"
            tests["words MATCH ?"] = self._readers_clause.removeprefix(" AND ")
        query = f"SELECT row, audience, person, conversation FROM {source} WHERE {' AND '.join(tests)}"
        keys = set(self.keys)
        with self.database.connect(self.deadline) as db, closing(db.cursor()) as found:
            found.execute(f"{query} ORDER BY {order} DESC", tuple(tests.values()))
            readable = (row for row, *origin in found if not keys.isdisjoint(readers_of(*origin)))
            return list(islice(readable, MAX_PERIOD_ROWS))

    def headers(self, rows: Collection[int]) -> dict[int, Header]:
        found = self._readable("row, role || fingerprint, at, role, size, project", f"row IN {LISTED}", listed(rows))
        return {row: Header(*header) for row, *header in found}

    def texts(self, matches: Collection[Match], limit: int) -> dict[int, str]:
        """By row, more of these matches' text than they hold: up to `limit` characters."""
        if not matches:
            return {}
        query = f"SELECT row, substr(text, 1, ?) FROM records WHERE row IN {LISTED}"
        rows = listed(match.row for match in matches)
        return dict(self.database.rows(query, limit, rows, deadline=self.deadline))

    def matches(self, rows: Collection[int]) -> list[Match]:
        return self._matches(f"row IN {LISTED}", listed(rows))

    def messages_at(self, positions: Mapping[str, list[int]]) -> list[Match]:
        """The messages at these positions, by conversation."""
        # Given `(conversation, position) IN (...)`, SQLite would walk each whole conversation.
        rows = """SELECT row FROM json_each(?) AS named CROSS JOIN json_each(named.value) AS wanted CROSS JOIN records
                  ON conversation = named.key AND position = wanted.value"""
        return self._matches(f"row IN ({rows})", json.dumps(positions))

    def _matches(self, test: str, value: str) -> list[Match]:
        columns = f"row, ifnull(position, 0), size, fingerprint, {_PREVIEW}"
        found = self._readable(columns, f"{test} AND kind != 'card'", value)
        return [
            Match(Record(*fields), row=row, position=position, size=size, stored_fingerprint=fingerprint)
            for row, position, size, fingerprint, *fields in found
        ]

    def _readable(self, columns: str, test: str, value: str) -> list[Any]:
        """These columns of the records that pass the test and the filters, and that the keys may read."""
        tests = {test: value, **self.filters.as_sql()}
        query = f"SELECT audience, person, conversation, {columns} FROM records WHERE {' AND '.join(tests)}"
        found = self.database.rows(f"{query} ORDER BY row", *tests.values(), deadline=self.deadline)
        keys = set(self.keys)
        readable = {origin for origin in {row[:3] for row in found} if not keys.isdisjoint(readers_of(*origin))}
        return [row[3:] for row in found if row[:3] in readable]
