"""What tidying reads and stores, and how a result falls.

A result is a fact that cites other facts, its grounds. It changes none of their words, and only sets some aside. So
to undo it is to erase it, and whatever it set aside and is still here then takes its place again.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..base.clock import today
from ..model.records import Record, Traits
from . import counters, facts, owed
from .database import LISTED, Connection, Database, listed

_ROWS = f"row IN (SELECT row FROM records WHERE id IN {LISTED})"
_UNREAD = "NOT is_reviewed AND author = 'learner' AND form = '' AND ended_at IS NULL"


class Shelf(NamedTuple):
    """The facts that may be read together: one person's, for one audience and one project."""

    person: str
    room: str
    scope: str


class Result(NamedTuple):
    fact: Record
    folds: Sequence[Record] = ()  # It says what they say.
    overrules: Sequence[Record] = ()  # It makes them untrue.


def traits_of(fact: Record) -> Traits:
    return fact.traits or Traits()


def with_ids(db: Connection, ids: Iterable[str]) -> list[Record]:
    return facts.read(db, _ROWS, listed(ids))


def is_stale(db: Connection, read: Sequence[Record], revision: int) -> bool:
    """Whether anything was erased, or one of these facts changed, while the model was reading."""
    now = {fact: fact.traits for fact in with_ids(db, (fact.id for fact in read))}
    return counters.tombstones_so_far(db) != revision or any(now.get(fact) != fact.traits for fact in read)


def set_aside(db: Connection, result: Result) -> None:
    query = f"UPDATE facts SET ended_at = ?, replaced_by = ?, set_aside = ? WHERE {_ROWS}"
    for how, replaced in (("folded", result.folds), ("overruled", result.overrules)):
        db.execute(query, (traits_of(result.fact).run, result.fact.id, how, listed(fact.id for fact in replaced)))


def note_read(db: Connection, read: Sequence[Record]) -> None:
    db.execute(f"UPDATE facts SET is_reviewed = 1 WHERE {_ROWS}", (listed(fact.id for fact in read),))


def release(db: Connection, going: Iterable[Record]) -> None:
    """Give what these results had set aside the standing that they have: current, unless they have ended since."""
    results = [fact for fact in going if traits_of(fact).grounds]
    for result in sorted(results, key=lambda fact: traits_of(fact).run):
        traits = traits_of(result)
        its = "replaced_by != '' AND replaced_by = ? AND set_aside != ''"
        owed.note_changed_facts(db, [fact.id for fact in facts.read(db, its, result.id)])
        was_essential = db.execute(f"SELECT 1 FROM facts WHERE {its} AND essential", (result.id,)).fetchone()
        if traits.essential and not was_essential:  # It has been marked so since.
            db.execute(f"UPDATE facts SET essential = 1 WHERE {its} AND set_aside = 'folded'", (result.id,))
        db.execute(
            f"""UPDATE facts SET ended_at = ?1, replaced_by = ?2, set_aside = iif(?3 = 'folded', set_aside, ?3)
                WHERE {its}""",
            (traits.ended_at, traits.replaced_by, traits.set_aside, result.id),
        )


def well_grounded(db: Connection, copies: Sequence[Record]) -> list[Record]:
    """Without the results that cite a fact which is neither here nor among the copies before them."""
    cited = [ground for copy in copies for ground in traits_of(copy).grounds]
    if not cited:
        return list(copies)
    here = {fact.id for fact in with_ids(db, cited)}
    kept = []
    for copy in copies:
        if not traits_of(copy).rests_on_grounds or here.issuperset(traits_of(copy).grounds):
            kept.append(copy)
            here.add(copy.id)
    return kept


def end_outlived_patterns(db: Connection) -> None:
    """A pattern ends with any fact that it was inferred from."""
    for pattern in facts.read(db, "form != '' AND form = 'pattern' AND ended_at IS NULL AND author != 'operator'"):
        ended = _untrue_ground(db, pattern)
        if ended:
            query = f"UPDATE facts SET ended_at = ?, replaced_by = ?, set_aside = ? WHERE {_ROWS}"
            db.execute(query, (ended.ended_at, ended.replaced_by, ended.set_aside, listed([pattern.id])))


def _untrue_ground(db: Connection, result: Record) -> Traits | None:
    seen: set[str] = set()
    ids = set(traits_of(result).grounds)
    while ids:
        seen |= ids
        grounds = [traits_of(fact) for fact in with_ids(db, ids)]
        for ground in grounds:
            if ground.ended_at is not None and ground.set_aside != "folded":
                return ground
        ids = {ground.replaced_by for ground in grounds if ground.set_aside} - seen
    return None


@dataclass(frozen=True)
class TidyingLog:
    database: Database

    def shelves(self, *, unread: int = 0) -> list[Shelf]:
        """Those with at least so many facts that no run has read."""
        query = f"""SELECT reader, room, scope FROM facts WHERE {_UNREAD if unread else "ended_at IS NULL"}
                    AND reader != '' GROUP BY reader, room, scope HAVING count(*) >= ?"""
        return [Shelf(*row) for row in self.database.rows(query, unread)]

    def current(self, shelf: Shelf, authors: Collection[str]) -> list[Record]:
        """The facts about the person that a run may read, the oldest first."""
        where = f"""(reader, room, scope) = (?, ?, ?) AND {facts.CURRENT} AND author IN {LISTED} AND peer = person
                    AND facts.kind != 'instruction' AND form != 'pattern' ORDER BY at, row"""
        return self._where(where, *shelf, today(), listed(authors))

    def unread(self, among: Sequence[Record]) -> list[Record]:
        return self._where(f"{_ROWS} AND {_UNREAD}", listed(fact.id for fact in among))

    def note_read(self, read: Sequence[Record]) -> None:
        with self.database.transaction() as db:
            note_read(db, read)

    def results(self) -> list[Record]:
        """Of every run, the oldest first."""
        return self._where("form != '' AND author != 'operator' ORDER BY run, row")

    def suggestions(self) -> list[Record]:
        with self.database.connect() as db:
            found = facts.read(db, "form != '' AND form = 'suggestion' ORDER BY row")
            return [suggestion for suggestion in found if not _untrue_ground(db, suggestion)]

    def chain(self, fact: Record) -> list[Record]:
        """Its grounds, and theirs, down to the facts that came from the person's words."""
        found: dict[str, Record] = {}
        ids = set(traits_of(fact).grounds)
        while ids:
            grounds = self._where(f"{_ROWS} ORDER BY row", listed(ids))
            found |= {ground.id: ground for ground in grounds}
            ids = {cited for ground in grounds for cited in traits_of(ground).grounds} - found.keys()
        return list(found.values())

    def _where(self, where: str, *values: object) -> list[Record]:
        with self.database.connect() as db:
            return facts.read(db, where, *values)
