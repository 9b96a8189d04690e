"""When the operator last looked at the page, and what has become of facts since."""

import time
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from ..model.records import Record
from . import facts
from .database import BUSY_SECONDS, Database
from .health import JOB_SECONDS
from .state import StoredDocument

Happening = Literal["learned", "replaced", "ended", "tidied"]

FIRST_VISIT_DAYS = 7
PAUSE_SECONDS = 1_800  # A look after a longer one begins another visit.

# A fact that is learned from an old chat has that chat's date. So where it can, its row tells that it is new.
_AFTER_ROW = "row > ?"
_AFTER_TIME = "row IN (SELECT row FROM records WHERE kind != 'message' AND kind = 'conclusion' AND at >= ?)"
_ARRIVED = "{is_new} AND author IN ('learner', 'model') AND form = '' AND ended_at IS NULL"
_REPLACES = """(SELECT 1 FROM facts AS old WHERE old.replaced_by != ''
    AND old.replaced_by = (SELECT id FROM records WHERE records.row = facts.row))"""
_WHERE: dict[Happening, str] = {
    "learned": f"{_ARRIVED} AND NOT EXISTS {_REPLACES}",
    "replaced": f"{_ARRIVED} AND EXISTS {_REPLACES}",
    "ended": "(ended_at IS NOT NULL OR until != '') AND ended_at > ? AND replaced_by = '' AND form = ''",
    "tidied": "form != '' AND form != 'suggestion' AND author != 'operator' AND run > ?",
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

    def count(self, happening: Happening, since: Since) -> int:
        if not self.database.has_contents():
            return 0
        where, mark = _where(happening, since)
        return self.database.number(f"SELECT count(*) FROM facts WHERE {where}", mark)

    def facts(self, happening: Happening, since: Since, start: int, limit: int) -> list[Record]:
        """The last first."""
        where, mark = _where(happening, since)
        rows = f"SELECT row FROM facts WHERE {where} ORDER BY +row DESC LIMIT ?, ?"
        with self.database.connect() as db:
            return facts.read(db, f"row IN ({rows}) ORDER BY row DESC", mark, start, limit)


def _where(happening: Happening, since: Since) -> tuple[str, float]:
    if since.row is not None and happening in ("learned", "replaced"):
        return _WHERE[happening].format(is_new=_AFTER_ROW), since.row
    return _WHERE[happening].format(is_new=_AFTER_TIME), since.at
