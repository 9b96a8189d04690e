"""Puts a fact's cues into the word index with its text."""

from collections.abc import Sequence
from dataclasses import replace

from ..model.records import Record
from . import index
from .database import LISTED, Connection, listed


def update_index(db: Connection, rows: Sequence[tuple[int, Record]], *, remove: bool = False) -> None:
    """A fact is indexed with its stored cues, so that an entry is removed with the words that it was made of."""
    fact_rows = [row for row, record in rows if record.kind == "conclusion"]
    query = f"SELECT row, cues FROM facts WHERE row IN {LISTED} AND cues != ''"
    cues = dict(db.execute(query, (listed(fact_rows),))) if fact_rows else {}
    entries = [(row, replace(one, text=f"{one.text}\n{cues[row]}") if row in cues else one) for row, one in rows]
    index.update(db, entries, remove=remove)
