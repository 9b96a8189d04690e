"""What is kept about each of the host's sessions: its audience, and what its bootstrap said."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...base.text import digest
from ...model.identity import Origin, Viewer, place_of
from ...model.records import Record
from .database import Database


@dataclass(frozen=True)
class Sessions:
    database: Database

    def admit(self, origin: Origin, viewer: Viewer) -> bool:
        """Whether a turn belongs to the audience that its session began with."""
        if not viewer.session:
            return True
        place, sender, peer = digest(place_of(origin)), digest(origin.sender), digest(viewer.peer)
        query = "SELECT place, sender, peer FROM session_audiences WHERE session = ?"
        if not (first := self.database.rows(query, viewer.session)):
            with self.database.transaction() as db:
                claim = (viewer.session, place, sender, peer if viewer.private else "")
                db.execute("INSERT OR IGNORE INTO session_audiences VALUES (?, ?, ?, ?)", claim)
                first = db.execute(query, (viewer.session,)).fetchall()
        first_place, first_sender, first_peer = first[0]
        if not viewer.private:
            return bool(place == first_place and not first_peer)
        # Linking a sender to a peer changes their name, not who is listening.
        return bool(peer == first_peer or (place, sender) == (first_place, first_sender))

    def last_messages(self, viewer: Viewer, count: int) -> list[Record]:
        where = "session = ? AND session != '' AND kind = 'message' ORDER BY row DESC LIMIT ?"
        return [record for record in self.database.records(where, viewer.session, count)[::-1] if viewer.sees(record)]

    def note_briefing(self, session: str, fingerprints: Iterable[str], tokens: int) -> None:
        with self.database.transaction() as db:
            db.execute("REPLACE INTO briefings VALUES (?, ?, ?)", (session, " ".join(fingerprints), tokens))

    def briefing(self, session: str) -> tuple[set[str], int]:
        """The fingerprints of the facts that the session's bootstrap holds, and their tokens."""
        rows = self.database.rows("SELECT fingerprints, tokens FROM briefings WHERE session = ?", session)
        return (set(rows[0][0].split()), rows[0][1]) if rows else (set(), 0)
