"""When the operator last looked at the page, and what has become of facts since."""

import time
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from ..model.records import Record
from . import facts
from .database import BUSY_SECONDS, LISTED, Database, listed
from .health import JOB_SECONDS
from .state import StoredDocument

Happening = Literal["learned", "replaced", "ended", "tidied"]

FIRST_VISIT_DAYS = 7
PAUSE_SECONDS = 1_800  # A look after a longer one begins another visit.

# A fact that is learned from an old chat has that chat's date. So where it can, its row tells that it is new.
_AFTER_ROW = "row > :row"
_AFTER_TIME = "row IN (SELECT row FROM records WHERE kind != 'message' AND kind = 'conclusion' AND at >= :at)"
_ARRIVED = "{is_new} AND author IN ('learner', 'model') AND form = '' AND ended_at IS NULL"
_REPLACES = """(SELECT 1 FROM facts AS old WHERE old.replaced_by != ''
    AND old.replaced_by = (SELECT id FROM records WHERE records.row = facts.row))"""
_WHERE: dict[Happening, str] = {
    "learned": f"{_ARRIVED} AND NOT EXISTS {_REPLACES}",
    "replaced": f"{_ARRIVED} AND EXISTS {_REPLACES}",
    "ended": "(ended_at IS NOT NULL OR until != '') AND ended_at > :at AND replaced_by = '' AND form = ''",
    "tidied": "form != '' AND form != 'suggestion' AND author != 'operator' AND run > :at",
}


class Since(BaseModel):
    at: float = 0
    row: int | None = None  # the archive's last, where that is known

    @classmethod
    def days_ago(cls, days: float) -> "Since":
        return cls(at=time.time() - days * 86400)


class _Visits(BaseModel):
    before: Since | None = None  # the last look of the visit before this one
    latest: Since | None = None


@dataclass(frozen=True)
class Visits:
    database: Database

    def look(self, *, anew: bool = False) -> Since:
        """Note a look, and return where the visit before ended. What is new stays so for a whole visit."""
        document = StoredDocument(self.database, "visits", _Visits)
        if self.database.has_contents():
            now = Since(at=time.time(), row=self.database.last_row())

            def note(visits: _Visits) -> None:
                if anew:
                    visits.before = now
                elif visits.latest and now.at - visits.latest.at > PAUSE_SECONDS:
                    visits.before = visits.latest
                visits.latest = now

            document.change(note, BUSY_SECONDS if anew else JOB_SECONDS)
        return document.read().before or Since.days_ago(FIRST_VISIT_DAYS)

    def facts(self, happening: Happening, since: Since, start: int, limit: int) -> tuple[list[Record], int]:
        """Some of them, the last first, and how many there are."""
        if not self.database.has_contents():
            return [], 0
        where = _WHERE[happening].format(is_new=_AFTER_TIME if since.row is None else _AFTER_ROW)
        with self.database.connect() as db:
            rows = [row for (row,) in db.execute(f"SELECT row FROM facts WHERE {where}", since.model_dump())]
            shown = sorted(rows, reverse=True)[start : start + limit]
            return facts.read(db, f"row IN {LISTED} ORDER BY row DESC", listed(shown)), len(rows)
