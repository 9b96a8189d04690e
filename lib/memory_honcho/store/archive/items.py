"""Items: conclusions, each with its traits. Triggers keep a row here for every conclusion, whoever wrote it."""

import sqlite3
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import astuple, dataclass, fields, replace
from typing import Any

from ...base.clock import today
from ...base.text import fingerprint
from ...model.identity import Viewer
from ...model.records import FIELDS, ItemKind, Record, Traits
from . import counters, index, tombstones
from .database import COLUMNS, LISTED, Database, listed

_TRAITS = tuple(field.name for field in fields(Traits))
_SELECT = (
    f"SELECT {COLUMNS}, {', '.join(f'items.{name}' for name in _TRAITS)} FROM items CROSS JOIN records USING (row)"
)
_CURRENT = "ended_at IS NULL AND (until = '' OR until >= ?)"
_RANK = "author = 'operator' DESC, confirmed DESC"
_CONFIRMED = "(SELECT value FROM counters WHERE name = 'items')"


def _read(db: sqlite3.Connection, where: str, *values: object) -> list[Record]:
    return [_item(row) for row in db.execute(f"{_SELECT} WHERE {where}", values)]


def _item(row: Sequence[Any]) -> Record:
    traits = Traits(*row[len(FIELDS) :])
    outdated = traits.ended_at is not None or "" < traits.until < today()
    return Record(*row[: len(FIELDS)], traits, outdated)  # type: ignore[call-arg]


def _of_reader(viewer: Viewer) -> tuple[str, str]:
    """The visibility rule, in the form that the indexes have."""
    return ("reader = ?", viewer.peer) if viewer.private else ("room != '' AND room = ?", viewer.conversation)


def describe(db: sqlite3.Connection, record: Record) -> None:
    """Give a stored conclusion its traits, and count it as just confirmed."""
    if traits := record.traits:
        # Whatever a file or a model says, only a one-to-one chat can hold a standing request.
        if traits.kind == "instruction" and (record.audience, record.role) != ("private", "user"):
            traits = replace(traits, kind="profile")
        counters.raise_by_one(db, ["items"])
        db.execute(
            f"""UPDATE items SET {", ".join(f"{name} = ?" for name in _TRAITS)}, confirmed = {_CONFIRMED}
                WHERE row = (SELECT row FROM records WHERE id = ?)""",
            (*astuple(traits), record.id),
        )
        # Triggers keep what is listed here from Honcho, and erase it with its source.
        db.execute("DELETE FROM learned WHERE row = (SELECT row FROM records WHERE id = ?)", (record.id,))
        if traits.author == "learner":
            query = "INSERT INTO learned SELECT row, ?, ?, ? FROM records WHERE id = ?"
            db.execute(query, (traits.source, *index.entry_of(record), record.id))


def confirmed_twin(db: sqlite3.Connection, new: Record) -> Record | None:
    """The current item that says the same to the same readers, as it is to be now that it has been said again."""
    traits = new.traits or Traits()
    for old in _read(
        db, f"items.fingerprint = ? AND {_CURRENT} AND scope = ?", fingerprint(new.text), today(), traits.scope
    ):
        if old.traits and old.peer == new.peer and set(new.readers) <= set(old.readers):
            if traits.kind == "instruction" and old.audience != new.audience:
                continue
            stays = old.traits.author == "operator" or traits.author == "learner" or old.readers != new.readers
            if stays and traits.author != "operator":
                return old
            keeps_kind = old.traits.kind == "instruction" and traits.author != "operator"
            kind = old.traits.kind if keeps_kind else traits.kind
            return replace(old, traits=replace(old.traits, kind=kind, until=traits.until, author=traits.author))
    return None


def with_a_source(db: sqlite3.Connection, copies: Sequence[Record]) -> list[Record]:
    """Without those learned from a forgotten message. An older release erases them, but leaves them no tombstone."""
    sources = {one.id: one.traits.source for one in copies if one.traits and one.traits.author == "learner"}
    gone = tombstones.buried_ids(db, sources.values()) if sources else set()
    return [one for one in copies if sources.get(one.id) not in gone]


def end(db: sqlite3.Connection, ids: Iterable[str], successor: str) -> None:
    db.execute(
        f"""UPDATE items SET ended_at = ?, replaced_by = ?
            WHERE ended_at IS NULL AND row IN (SELECT row FROM records WHERE id IN {LISTED} AND id != ?)""",
        (time.time(), successor, listed(ids), successor),
    )


def link_sources(db: sqlite3.Connection, message: Record, began: float) -> None:
    """A tool saves an item before its turn is stored, so the item learns its source only now."""
    db.execute(
        """UPDATE items SET awaited = NULL, source = iif((SELECT at FROM records WHERE row = items.row) >= ?, ?, '')
           WHERE awaited = ?""",
        (began, message.id, _turn_of(message)),
    )


def await_source(db: sqlite3.Connection, item: Record) -> None:
    query = "UPDATE items SET awaited = ? WHERE row = (SELECT row FROM records WHERE id = ?)"
    db.execute(query, (_turn_of(item), item.id))


def _turn_of(record: Record) -> str:
    return f"{record.person} {record.conversation} {record.session}"


@dataclass(frozen=True)
class Items:
    database: Database

    def standing(self, viewer: Viewer, kind: ItemKind, limit: int) -> list[Record]:
        """Those that hold here and now: the operator's first, then the most recently confirmed."""
        test, value = _of_reader(viewer)
        where = f"{test} AND items.kind = ? AND {_CURRENT} AND scope IN ('', ?) ORDER BY {_RANK} LIMIT ?"
        return list(filter(viewer.sees, self._where(where, value, kind, today(), viewer.project, limit)))

    def of_audience(self, message: Record, limit: int = 2_000) -> list[Record]:
        """The current items of exactly this message's audience that hold in its project, the newest first."""
        viewer = Viewer(message.person, "", message.conversation, private=message.audience == "private")
        test, value = _of_reader(viewer)
        where = f"{test} AND audience = ? AND {_CURRENT} AND scope IN ('', ?) ORDER BY confirmed DESC LIMIT ?"
        return self._where(where, value, message.audience, message.date, message.project, limit)

    def saying(self, viewer: Viewer, texts: Iterable[str]) -> list[Record]:
        """The viewer's items with any of these texts, history too."""
        found = self._where(f"items.fingerprint IN {LISTED}", listed(map(fingerprint, texts)))
        return list(filter(viewer.sees, found))

    def from_messages(self, ids: Iterable[str]) -> list[Record]:
        return self._where(f"source != '' AND source IN {LISTED}", listed(ids))

    def replaced_by(self, ids: Iterable[str]) -> list[Record]:
        return self._where(f"replaced_by != '' AND replaced_by IN {LISTED}", listed(ids))

    def all(self, person: str | None = None) -> list[Record]:
        """History too, the most recently confirmed first."""
        return self._where("ifnull(? IN (records.person, peer), 1) ORDER BY confirmed DESC", person)

    def has_changed_since(self, summary: Record) -> bool:
        """Whether a fact from its chat has been replaced since, so that it may state the old one as current."""
        where = """ended_at > ? AND (ended_at IS NOT NULL OR until != '') AND conversation = ? AND session = ?
                   AND person = ? LIMIT 1"""
        return bool(self._where(where, summary.at, summary.conversation, summary.session, summary.person))

    def ended(self, ids: Iterable[str]) -> set[str]:
        return {item.id for item in self._with_ids(ids) if item.traits and item.traits.ended_at is not None}

    def with_traits(self, records: Sequence[Record]) -> list[Record]:
        conclusions = [record.id for record in records if record.kind == "conclusion"]
        items = {item.id: item for item in self._with_ids(conclusions)} if conclusions else {}
        return [
            replace(record, traits=item.traits, outdated=item.outdated) if (item := items.get(record.id)) else record
            for record in records
        ]

    def annotate(self, records: Sequence[Record]) -> list[Record]:
        """Give conclusions their traits, and mark the messages that outdated items came from, with their replies."""
        outdated = self._outdated_messages([record.id for record in records if record.kind == "message"])
        return [replace(one, outdated=True) if one.id in outdated else one for one in self.with_traits(records)]

    def _outdated_messages(self, ids: Collection[str]) -> set[str]:
        if not ids or not self.database.rows("SELECT 1 FROM items WHERE ended_at IS NOT NULL OR until != '' LIMIT 1"):
            return set()
        query = f"""SELECT shown.id FROM records AS shown CROSS JOIN records AS said
                    ON said.conversation = shown.conversation
                    AND said.position = shown.position - (shown.role = 'assistant')
                    CROSS JOIN items ON source != '' AND source = said.id
                    WHERE shown.id IN {LISTED} AND NOT ({_CURRENT})"""
        return set(self.database.column(query, listed(ids), today()))

    def _with_ids(self, ids: Iterable[str]) -> list[Record]:
        return self._where(f"row IN (SELECT row FROM records WHERE id IN {LISTED})", listed(ids))

    def _where(self, where: str, *values: object) -> list[Record]:
        with self.database.connect() as db:
            return _read(db, where, *values)
