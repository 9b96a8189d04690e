"""Each record's meaning, as one model embeds it: a vector for its start, and more for its passages or cues."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.records import Role, readers_of
from .database import LISTED, Database, listed

EMBEDDED_CHARS = 4_000


class Unembedded(NamedTuple):
    row: int
    text: str
    role: Role
    cues: str | None  # a fact's, one on each line


@dataclass(frozen=True)
class Vectors:
    database: Database

    def missing(self, model: str, after: int, count: int) -> list[Unembedded]:
        rows = self.database.rows(
            f"""SELECT records.row, substr(text, 1, {EMBEDDED_CHARS}), role, cues FROM records
                LEFT JOIN facts ON facts.row = records.row
                LEFT JOIN vectors ON vectors.row = records.row AND model = ?
                WHERE records.row > ? AND records.kind != 'card' AND audience != 'sealed' AND vectors.row IS NULL
                ORDER BY records.row LIMIT ?""",
            model,
            after,
            count,
        )
        return [Unembedded(*row) for row in rows]

    def save(self, model: str, vectors: Sequence[tuple[int, bytes]]) -> None:
        """Each row, with its vectors end to end."""
        with self.database.transaction(durable=False) as db:
            db.executemany(
                "REPLACE INTO vectors SELECT row, ?, ? FROM records WHERE row = ?",
                [(model, vector, row) for row, vector in vectors],
            )

    def saved(self, model: str, after: int, through: int, count: int) -> list[tuple[int, tuple[str, ...], bytes]]:
        """Each row, with its readers and its vectors."""
        rows = self.database.rows(
            """SELECT row, vector, audience, person, conversation FROM vectors CROSS JOIN records USING (row)
               WHERE row > ? AND row <= ? AND model = ? ORDER BY row LIMIT ?""",
            after,
            through,
            model,
            count,
        )
        return [(row, readers_of(*origin), vector) for row, vector, *origin in rows]

    def of(self, model: str, rows: Collection[int]) -> dict[int, bytes]:
        query = f"SELECT row, vector FROM vectors WHERE row IN {LISTED} AND model = ?"
        return dict(self.database.rows(query, listed(rows), model)) if rows else {}

    def last_row(self) -> int:
        return self.database.last_row()
