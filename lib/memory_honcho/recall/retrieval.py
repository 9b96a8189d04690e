"""One query against the archive, ready to take in what Honcho adds."""

from collections.abc import Sequence
from dataclasses import replace

from ..model.records import Record
from ..store.archive import Archive
from ..store.archive.index import PREVIEW_CHARS, Search
from .matching import Closeness, Matches
from .passages import passage
from .query import Query
from .ranking import Hit, Ranking

MAX_HINTS = 5  # when nothing but a faint closeness in meaning speaks for them


class Retrieval:
    def __init__(
        self,
        archive: Archive,
        search: Search,
        query: Query,
        closeness: Closeness | None,
        *,
        deliberate: bool,
        project: str = "",
    ) -> None:
        """A `deliberate` search wants whatever matches. A recall wants the relevant, with its context."""
        self._archive, self._query = archive, query
        self._passages: dict[str, str] = {}  # A recall is composed twice, and a long text is slow to go through.
        matches = Matches(search, query, closeness, lenient=deliberate)
        self._ranking = Ranking(search, query, matches, project)
        strength = "match" if deliberate else matches.strength()
        self._archived = []
        if strength != "none":
            found = self._ranking.archived(neighbours=strength == "match" and not deliberate)
            self._archived = found if strength == "match" else found[:MAX_HINTS]

    def hits(self, remote: Sequence[Record] = ()) -> list[Hit]:
        """The best first. Of a message that is both here and in Honcho, ours is the whole one."""
        archived = self._archive.known(record.id for record in remote) if remote else set()
        return self._ranking.fused(self._archived, [record for record in remote if record.id not in archived])

    def excerpt(self, hit: Hit, tokens: float) -> Hit:
        record = hit.record
        if not hit.entry or hit.entry.size <= PREVIEW_CHARS:
            text = passage(record.text, self._query, tokens)
        elif (text := self._passages.get(record.id, "")) == "" and (whole := self._archive.find(record.id)):
            text = self._passages[record.id] = passage(whole.text, self._query, tokens)
        return hit if text is record.text else replace(hit, record=replace(record, text=text))
