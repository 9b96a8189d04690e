"""Each record's meaning, as one model embeds it: a vector for its start, and more for a person's passages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...model.records import Role, readers_of
from .database import Database

EMBEDDED_CHARS = 4_000


class Unembedded(NamedTuple):
    row: int
    text: str
    role: Role
    start: bytes | None  # the vector of its start, if an older release has made that


@dataclass(frozen=True)
class Vectors:
    database: Database

    def missing(self, model: str, after: int, count: int) -> list[Unembedded]:
        rows = self.database.rows(
            f"""SELECT records.row, substr(text, 1, {EMBEDDED_CHARS}), role, vector FROM records
                LEFT JOIN vectors ON vectors.row = records.row AND vectors.model = ?1
                LEFT JOIN passage_vectors AS more ON more.row = records.row AND more.model = ?1
                WHERE records.row > ?2 AND kind != 'card' AND audience != 'sealed'
                AND (vectors.row IS NULL OR (role = 'user' AND more.row IS NULL))
                ORDER BY records.row LIMIT ?3""",
            model,
            after,
            count,
        )
        return [Unembedded(*row) for row in rows]

    def save(self, model: str, vectors: Sequence[tuple[int, bytes, bytes]]) -> None:
        """Row, the vector of its start, and those of its passages end to end."""
        with self.database.transaction(durable=False) as db:
            db.executemany(
                "REPLACE INTO vectors SELECT row, ?, ? FROM records WHERE row = ?",
                [(model, start, row) for row, start, _ in vectors],
            )
            db.executemany(
                "REPLACE INTO passage_vectors SELECT row, ?, ? FROM records WHERE row = ? AND role = 'user'",
                [(model, passages, row) for row, _, passages in vectors],
            )

    def saved(self, model: str, after: int, through: int, count: int) -> list[tuple[int, tuple[str, ...], bytes]]:
        """Row, readers and all of its vectors end to end."""
        rows = self.database.rows(
            """SELECT records.row, vector, more.vectors, audience, person, conversation FROM vectors
                JOIN records ON records.row = vectors.row
                LEFT JOIN passage_vectors AS more ON more.row = vectors.row AND more.model = vectors.model
                WHERE vectors.row > ? AND vectors.row <= ? AND vectors.model = ? ORDER BY vectors.row LIMIT ?""",
            after,
            through,
            model,
            count,
        )
        return [(row, readers_of(*place), start + (more or b"")) for row, start, more, *place in rows]

    def last_row(self) -> int:
        return self.database.last_row()
