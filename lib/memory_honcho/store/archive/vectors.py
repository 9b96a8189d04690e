"""Each record's meaning, as one model embeds it."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...model.records import readers_of
from .database import Database
from .index import PREVIEW_CHARS


@dataclass(frozen=True)
class Vectors:
    database: Database

    def missing(self, model: str, after: int, count: int) -> list[tuple[int, str]]:
        return self.database.rows(
            f"""SELECT row, substr(text, 1, {PREVIEW_CHARS}) FROM records
                WHERE row > ? AND kind != 'card' AND audience != 'sealed'
                AND NOT EXISTS (SELECT 1 FROM vectors WHERE vectors.row = records.row AND model = ?)
                ORDER BY row LIMIT ?""",
            after,
            model,
            count,
        )

    def save(self, model: str, vectors: Iterable[tuple[int, bytes]]) -> None:
        with self.database.transaction(durable=False) as db:
            db.executemany(
                "REPLACE INTO vectors SELECT row, ?, ? FROM records WHERE row = ?",
                [(model, vector, row) for row, vector in vectors],
            )

    def saved(self, model: str, after: int, through: int, count: int) -> list[tuple[int, tuple[str, ...], bytes]]:
        """Row, readers and vector."""
        rows = self.database.rows(
            """SELECT row, vector, audience, person, conversation FROM vectors JOIN records USING (row)
                WHERE row > ? AND row <= ? AND model = ? ORDER BY row LIMIT ?""",
            after,
            through,
            model,
            count,
        )
        return [(row, readers_of(*place), vector) for row, vector, *place in rows]

    def last_row(self) -> int:
        return int(self.database.column("SELECT max(row) FROM records")[0] or 0)
