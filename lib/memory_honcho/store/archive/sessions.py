"""What is kept about each of the host's sessions: its audience, and what its bootstrap said."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from ...errors import StorageError
from ...model.identity import Claim, Viewer
from ...model.records import Record
from .database import Database

CLAIM_SECONDS = 0.05
# An audience is kept for good, since a host may resume any session. A lost briefing only lets a fact be repeated.
MAX_BRIEFINGS = 1_000
MAX_SEEN = 1_000

_FIRST = "SELECT session, place, sender, peer FROM session_audiences WHERE session = ?"


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._first: dict[str, Claim] = {}  # stands in while the archive cannot be written

    def admit(self, claim: Claim | None) -> bool:
        """Whether a turn belongs to the audience that its session began with."""
        if not claim:
            return True
        if first := self._database.rows(_FIRST, claim.session):
            return claim.follows(self._see(Claim(*first[0])))
        with suppress(StorageError), self._database.transaction(patience=CLAIM_SECONDS) as db:
            return self.admit_within(db, claim)
        return claim.follows(self._see(self._first.get(claim.session, claim)))

    def admit_within(self, db: sqlite3.Connection, claim: Claim) -> bool:
        db.execute("INSERT OR IGNORE INTO session_audiences VALUES (?, ?, ?, ?)", self._first.get(claim.session, claim))
        return claim.follows(self._see(Claim(*db.execute(_FIRST, (claim.session,)).fetchone())))

    def was_admitted(self, claim: Claim | None) -> bool:
        """What can be said without the archive. In doubt, no."""
        return not claim or bool((first := self._first.get(claim.session)) and claim.follows(first))

    def _see(self, first: Claim) -> Claim:
        self._first[first.session] = first
        if len(self._first) > MAX_SEEN:
            self._first.pop(next(iter(self._first.copy())), None)
        return first

    def last_messages(self, viewer: Viewer, count: int) -> list[Record]:
        where = "session = ? AND session != '' AND kind = 'message' ORDER BY row DESC LIMIT ?"
        return [record for record in self._database.records(where, viewer.session, count)[::-1] if viewer.sees(record)]

    def note_briefing(self, session: str, fingerprints: Iterable[str], tokens: int) -> None:
        with self._database.transaction(patience=CLAIM_SECONDS) as db:
            db.execute("REPLACE INTO briefings VALUES (?, ?, ?)", (session, " ".join(fingerprints), tokens))
            db.execute("DELETE FROM briefings WHERE rowid <= last_insert_rowid() - ?", (MAX_BRIEFINGS,))

    def briefing(self, session: str) -> tuple[set[str], int]:
        """The fingerprints of the facts that the session's bootstrap holds, and their tokens."""
        rows = self._database.rows("SELECT fingerprints, tokens FROM briefings WHERE session = ?", session)
        return (set(rows[0][0].split()), rows[0][1]) if rows else (set(), 0)
