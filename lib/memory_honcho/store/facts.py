"""Facts: each is a record with its traits, and with the messages that it rests on."""

import json
import math
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

from ..base.clock import today
from ..base.text import fingerprint
from ..model.people import Person
from ..model.records import FIELDS, FactKind, Record, Traits
from . import counters, owed, tombstones
from .database import COLUMNS, LISTED, Connection, Database, listed

_SOURCES = "SELECT json_group_array(json_array(rowid, message, quote)) FROM sources WHERE fact = row"
_SELECT = f"""SELECT {COLUMNS}, facts.kind, scope, until, author, replaced_by, ended_at, essential, cues,
    ({_SOURCES}), form, grounds, run, set_aside
    FROM facts CROSS JOIN records USING (row)"""
CURRENT = "ended_at IS NULL AND (until = '' OR until >= ?)"
_RANK = "author = 'operator' DESC, confirmed DESC"
_ROW = "(SELECT row FROM records WHERE id = ?)"
_FROM_MESSAGES = f"row IN (SELECT fact FROM sources WHERE message IN {LISTED})"
# A result of tidying goes with its grounds, and a file's fact with its line, so neither can stand for another.
_JOINABLE = "ended_at IS NULL AND form = '' AND session NOT GLOB 'file:*'"


def read(db: sqlite3.Connection, where: str, *values: object) -> list[Record]:
    return [_fact(row) for row in db.execute(f"{_SELECT} WHERE {where}", values)]


def _fact(row: Sequence[Any]) -> Record:
    kind, scope, until, author, replaced_by, ended_at, essential, cue_lines, listed_sources = row[len(FIELDS) : -4]
    sources = sorted(json.loads(listed_sources))
    _, source, quote = sources[0] if sources else (0, "", "")
    more_sources = tuple(message for _, message, _ in sources[1:])
    cues = tuple(cue_lines.splitlines())
    traits = Traits(
        kind, scope, until, author, source, quote, replaced_by, ended_at, more_sources, bool(essential), cues
    )
    form, grounds, run, set_aside = row[-4:]
    if form or set_aside:
        traits = replace(traits, form=form, grounds=tuple(json.loads(grounds)), run=run, set_aside=set_aside)
    outdated = ended_at is not None or "" < until < today()
    return Record(*row[: len(FIELDS)], traits, outdated)  # type: ignore[call-arg]


def _of_reader(person: Person) -> tuple[str, str]:
    """The visibility rule, in the form that the indexes have."""
    return ("reader = ?", person.id) if person.private else ("room != '' AND room = ?", person.conversation)


def describe(db: Connection, fact: Record) -> None:
    """Give a stored fact its traits, add to its sources, and count it as just confirmed.

    It keeps the cues that it first got, since they are in the index: `records.set_cues` changes both.
    """
    traits = fact.traits or Traits()
    kind = traits.kind
    # Whatever a file or a model says, only a one-to-one chat can hold a standing request.
    if kind == "instruction" and (fact.audience, fact.role) != ("private", "user"):
        kind = "profile"
    counters.raise_by_one(db, [counters.CONFIRMATIONS])
    values = kind, traits.scope, traits.until, traits.author, traits.replaced_by, traits.ended_at, traits.essential
    tidied = traits.form, listed(traits.grounds), traits.run, traits.set_aside
    db.execute(
        """INSERT INTO facts
           SELECT row, iif(audience = 'sealed', '', person), iif(audience = 'shared', conversation, ''), fingerprint,
           (SELECT value FROM counters WHERE name = ?), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0
           FROM records WHERE id = ?
           ON CONFLICT DO UPDATE SET reader = excluded.reader, room = excluded.room, confirmed = excluded.confirmed,
           kind = excluded.kind, scope = excluded.scope, until = excluded.until, author = excluded.author,
           replaced_by = excluded.replaced_by, ended_at = excluded.ended_at, essential = excluded.essential,
           run = excluded.run, set_aside = excluded.set_aside""",
        (counters.CONFIRMATIONS, *values, "\n".join(traits.cues), *tidied, fact.id),
    )
    add_sources(db, fact.id, traits)


def add_sources(db: Connection, fact_id: str, traits: Traits) -> None:
    erased = tombstones.erased_ids(db, traits.sources)
    for source in traits.sources:
        if source not in erased:
            quote = traits.quote if source == traits.source else ""
            db.execute(f"INSERT OR IGNORE INTO sources VALUES ({_ROW}, ?, ?)", (fact_id, source, quote))


def confirm_twin(db: Connection, new: Record) -> Record | None:
    """If a current fact says the same to the same readers, count it as said again, and return it."""
    old = _twin_of(db, new)
    if not (old and old.traits and new.traits):
        return None
    traits = old.traits
    stays_as_it_is = traits.author == "operator" or new.traits.author == "learner" or old.readers != new.readers
    if new.traits.author == "operator":
        traits = replace(traits, kind=new.traits.kind, until=new.traits.until, author="operator")
    elif not stays_as_it_is:
        kind = "instruction" if traits.kind == "instruction" else new.traits.kind
        traits = replace(traits, kind=kind, until=new.traits.until, author=new.traits.author)
    if new.traits.author == "operator":
        traits = replace(traits, essential=new.traits.essential)
    elif new.traits.essential and traits.author != "operator" and old.readers == new.readers:
        traits = replace(traits, essential=True)
    describe(db, replace(old, traits=traits))
    owed.note_changed_facts(db, [old.id])
    # One that was known without any message must not go with a message that only repeated it.
    if old.traits.rests_on_sources:
        add_sources(db, old.id, new.traits)
        if new.traits.author == "model":
            await_source(db, old.id, new)
    return read(db, f"row = {_ROW}", old.id)[0]


def _twin_of(db: Connection, new: Record) -> Record | None:
    traits = new.traits or Traits()
    where = f"facts.fingerprint = ? AND {CURRENT} AND scope = ?"
    for old in read(db, where, fingerprint(new.text), today(), traits.scope):
        has_its_readers = old.peer == new.peer and set(new.readers) <= set(old.readers)
        if has_its_readers and (traits.kind != "instruction" or old.audience == new.audience):
            return old
    return None


def join_twins(db: Connection, copied: Collection[str]) -> list[str]:
    """Where a copied fact repeats one of ours, ours takes over all that hangs on it. Returns the copies' ids.

    One that Honcho has or is owed stays, since only its own id can erase it there.
    """
    where = f"""row IN (SELECT row FROM records WHERE id IN {LISTED} AND kind = 'conclusion') AND {_JOINABLE}
                AND NOT EXISTS (SELECT 1 FROM receipts WHERE record = id)
                AND NOT EXISTS (SELECT 1 FROM owed WHERE record = id)"""
    joined = []
    for copy in read(db, where, listed(copied)):
        alike = read(db, f"facts.fingerprint = ? AND {_JOINABLE}", fingerprint(copy.text))
        twins = [one for one in alike if one.id not in copied and _standing(one) == _standing(copy)]
        if twins:
            _take_over(db, twins[0], copy)
            joined.append(copy.id)
    return joined


def _standing(fact: Record) -> tuple[object, ...]:
    traits = fact.traits or Traits()
    return fact.peer, fact.person, fact.audience, fact.readers, traits.scope, traits.kind, traits.until


def _take_over(db: Connection, ours: Record, copy: Record) -> None:
    own, its = ours.traits or Traits(), copy.traits or Traits()
    author = "operator" if its.author == "operator" else own.author
    db.execute(
        f"UPDATE facts SET author = ?, essential = ? WHERE row = {_ROW}",
        (author, own.essential or its.essential, ours.id),
    )
    # One that was known without any message must not go with a message that only repeated it.
    if own.source or author == "operator":
        query = f"INSERT OR IGNORE INTO sources SELECT {_ROW}, message, quote FROM sources WHERE fact = {_ROW}"
        db.execute(f"{query} ORDER BY rowid", (ours.id, copy.id))
    for statement in (
        "UPDATE facts SET replaced_by = ?1 WHERE replaced_by != '' AND replaced_by = ?2",
        "UPDATE facts SET grounds = replace(grounds, json_quote(?2), json_quote(?1)) WHERE form != ''",
        "UPDATE OR REPLACE unwanted SET record = ?1, name = ?1 || substr(name, length(record) + 1) WHERE record = ?2",
    ):
        db.execute(statement, (ours.id, copy.id))
    owed.note_changed_facts(db, [ours.id])


def end(db: sqlite3.Connection, ids: Sequence[str], successor: str) -> None:
    db.execute(
        f"""UPDATE facts SET ended_at = ?, replaced_by = ?
            WHERE ended_at IS NULL AND row IN (SELECT row FROM records WHERE id IN {LISTED} AND id != ?)""",
        (time.time(), successor, listed(ids), successor),
    )
    owed.note_changed_facts(db, ids)


def await_source(db: sqlite3.Connection, fact_id: str, said: Record) -> None:
    """A tool saves a fact before its turn is stored, so the fact learns its source only then."""
    db.execute(f"INSERT INTO awaited_sources VALUES ({_ROW}, ?, ?)", (fact_id, _chat_of(said), said.at))


def link_sources(db: sqlite3.Connection, turn: Sequence[Record], began: float) -> None:
    """The person's message is the source of what was saved while its turn ran. `began` is 0 if that is unknown."""
    ended = max((reply.at for reply in turn if reply.role == "assistant"), default=math.inf)
    awaited = db.execute(
        """DELETE FROM awaited_sources WHERE chat = ? AND at <= ?
           RETURNING (SELECT id FROM records WHERE row = fact), at""",
        (_chat_of(turn[0]), ended),
    ).fetchall()
    saved = [fact_id for fact_id, at in awaited if at >= round(began, 6) > 0]
    if saved and turn[0].role == "user":
        rows = ((fact_id, turn[0].id) for fact_id in saved)
        db.executemany(f"INSERT OR IGNORE INTO sources VALUES ({_ROW}, ?, '')", rows)
        owed.note_changed_facts(db, saved)


def _chat_of(record: Record) -> str:
    return f"{record.person} {record.conversation} {record.session}"


def unsupported(db: Connection, facts: Iterable[Record], going: Collection[str] = ()) -> list[Record]:
    """Those whose every source has been erased, or is `going`."""
    resting = {fact: fact.traits.sources for fact in facts if fact.traits and fact.traits.rests_on_sources}
    erased = tombstones.erased_ids(db, (source for sources in resting.values() for source in sources))
    return [fact for fact, sources in resting.items() if all(one in going or one in erased for one in sources)]


def resting_on(db: Connection, messages: Collection[str]) -> list[Record]:
    """The facts that have no source but these messages. An accepted proposal needs both the reply and the yes."""
    found = read(db, _FROM_MESSAGES, listed(messages))
    without_source = set(unsupported(db, found, set(messages)))
    resting = [fact for fact in found if fact in without_source or _cites_a_reply(db, fact)]
    results = _results_of(db, [*messages, *(fact.id for fact in resting)])
    return list({fact.id: fact for fact in (*resting, *results)}.values())


def _results_of(db: Connection, ids: Collection[str]) -> list[Record]:
    """What tidying has made from any of these facts, and from that in turn."""
    where = f"form != '' AND author != 'operator' AND EXISTS (SELECT 1 FROM json_each(grounds) WHERE value IN {LISTED})"
    results: dict[str, Record] = {}
    while ids:
        found = {fact.id: fact for fact in read(db, where, listed(ids))}
        ids = found.keys() - results.keys()
        results |= found
    return list(results.values())


def _cites_a_reply(db: Connection, fact: Record) -> bool:
    if not (fact.traits and fact.traits.rests_on_sources and fact.traits.more_sources):
        return False
    query = f"SELECT 1 FROM records WHERE id IN {LISTED} AND role = 'assistant'"
    return bool(db.execute(query, (listed(fact.traits.sources),)).fetchone())


def with_cues(db: Connection) -> list[Record]:
    return read(db, "cues != ''")


def less_forgotten_cues(db: Connection, fact: Record, undated: float | None = None) -> Record:
    """A phrase that only a cue holds takes that cue, and leaves the fact."""
    if not (fact.traits and fact.traits.cues):
        return fact
    kept = tombstones.survivors(db, [replace(fact, text=cue) for cue in fact.traits.cues], undated)
    return replace(fact, traits=replace(fact.traits, cues=tuple(cue.text for cue in kept)))


def unlink(db: sqlite3.Connection, messages: Iterable[str]) -> None:
    db.execute(f"DELETE FROM sources WHERE message IN {LISTED}", (listed(messages),))


@dataclass(frozen=True)
class Facts:
    database: Database

    def standing(
        self, person: Person, kind: FactKind, limit: int, goes_on: Callable[[Record], bool] = bool
    ) -> list[Record]:
        """Those that hold here and now, while `goes_on`: the operator's first, then the most recently confirmed."""
        test, value = _of_reader(person)
        where = f"{test} AND facts.kind = ? AND {CURRENT} AND scope IN ('', ?) ORDER BY {_RANK} LIMIT ?"
        values = value, kind, today(), person.project, limit
        with self.database.connect() as db, closing(db.execute(f"{_SELECT} WHERE {where}", values)) as rows:
            return list(takewhile(goes_on, filter(person.sees, map(_fact, rows))))

    def brief(self, person: Person) -> list[Record]:
        """Those that tidying wrote for a project's brief, in the order of `standing`."""
        test, value = _of_reader(person)
        where = f"""row IN (SELECT row FROM facts WHERE form != '' AND form = 'brief') AND +{test} AND NOT essential
                    AND facts.kind = 'profile' AND {CURRENT} AND scope IN ('', ?) ORDER BY {_RANK}"""
        return list(filter(person.sees, self._where(where, value, today(), person.project)))

    def essential(self, person: Person) -> list[Record]:
        """Those of any kind that hold here and now, in the order of `standing`."""
        test, value = _of_reader(person)
        where = f"{test} AND essential AND {CURRENT} AND scope IN ('', ?) ORDER BY {_RANK}"
        return list(filter(person.sees, self._where(where, value, today(), person.project)))

    def lasting_to(self, person: Person, day: str, limit: int) -> list[Record]:
        """Those that hold here, and end on that day or later. The first to end comes first."""
        test, value = _of_reader(person)
        where = f"{test} AND until >= ? AND {CURRENT} AND scope IN ('', ?) ORDER BY until LIMIT ?"
        return list(filter(person.sees, self._where(where, value, day, today(), person.project, limit)))

    def of_audience(self, message: Record, limit: int = 2_000) -> list[Record]:
        """The current facts of exactly this message's audience that hold in its project, the newest first."""
        person = Person(message.person, "", message.conversation, private=message.audience == "private")
        test, value = _of_reader(person)
        where = f"{test} AND audience = ? AND {CURRENT} AND scope IN ('', ?) ORDER BY confirmed DESC LIMIT ?"
        return self._where(where, value, message.audience, message.date, message.project, limit)

    def saying(self, person: Person, texts: Iterable[str]) -> list[Record]:
        """The person's facts with any of these texts, history too."""
        found = self._where(f"facts.fingerprint IN {LISTED}", listed(map(fingerprint, texts)))
        return list(filter(person.sees, found))

    def from_messages(self, ids: Iterable[str]) -> list[Record]:
        return self._where(_FROM_MESSAGES, listed(ids))

    def resting_on(self, messages: Collection[str]) -> list[Record]:
        with self.database.connect() as db:
            return resting_on(db, messages)

    def replaced_by(self, ids: Iterable[str]) -> list[Record]:
        return self._where(f"replaced_by != '' AND replaced_by IN {LISTED}", listed(ids))

    def all(self, person: str | None = None) -> list[Record]:
        """History too, the most recently confirmed first."""
        return self._where("ifnull(? IN (records.person, peer), 1) ORDER BY confirmed DESC", person)

    def has_changed_since(self, summary: Record) -> bool:
        """Whether a fact from its chat has been replaced since, so that it may state the old one as current."""
        where = """ended_at > ? AND (ended_at IS NOT NULL OR until != '') AND conversation = ? AND session = ?
                   AND person = ? AND set_aside != 'folded' LIMIT 1"""
        return bool(self._where(where, summary.at, summary.conversation, summary.session, summary.person))

    def ended(self, ids: Iterable[str]) -> set[str]:
        return {fact.id for fact in self._with_ids(ids) if fact.traits and fact.traits.ended_at is not None}

    def with_traits(self, records: Sequence[Record]) -> list[Record]:
        conclusions = [record.id for record in records if record.kind == "conclusion"]
        facts = {fact.id: fact for fact in self._with_ids(conclusions)} if conclusions else {}
        described = []
        for record in records:
            fact = facts.get(record.id)
            described.append(replace(record, traits=fact.traits, outdated=fact.outdated) if fact else record)
        return described

    def annotate(self, records: Sequence[Record]) -> list[Record]:
        """Give conclusions their traits, and mark the messages that outdated facts came from, with their replies."""
        outdated = self._outdated_messages([record.id for record in records if record.kind == "message"])
        return [replace(one, outdated=True) if one.id in outdated else one for one in self.with_traits(records)]

    def _outdated_messages(self, ids: Collection[str]) -> set[str]:
        if not ids or not self.database.rows("SELECT 1 FROM facts WHERE ended_at IS NOT NULL OR until != '' LIMIT 1"):
            return set()
        query = f"""SELECT shown.id FROM records AS shown CROSS JOIN records AS said
                    ON said.conversation = shown.conversation
                    AND said.position = shown.position - (shown.role = 'assistant')
                    CROSS JOIN sources ON message = said.id CROSS JOIN facts ON facts.row = fact
                    WHERE shown.id IN {LISTED} AND NOT ({CURRENT}) AND set_aside != 'folded'"""
        return set(self.database.column(query, listed(ids), today()))

    def _with_ids(self, ids: Iterable[str]) -> list[Record]:
        return self._where(f"row IN (SELECT row FROM records WHERE id IN {LISTED})", listed(ids))

    def _where(self, where: str, *values: object) -> list[Record]:
        with self.database.connect() as db:
            return read(db, where, *values)
