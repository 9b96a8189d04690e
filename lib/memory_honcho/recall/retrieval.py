"""One query against the archive, ready to take in what Honcho adds."""

from collections.abc import Sequence
from dataclasses import replace

from ..base.text import count_tokens, shorten
from ..model.records import Record
from ..store.archive import Archive
from ..store.index import PREVIEW_CHARS, Search
from . import gate
from .matching import Closeness, Postings
from .passages import best_passage, excerpt_of
from .query import Query
from .ranking import Match, Ranking, distinct, spread
from .shortlist import PASSAGE_TOKENS, shortlist
from .surroundings import WHOLE_CHARS

OVERVIEW_TOKENS = 55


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
        self._archive, self._query, self._deliberate = archive, query, deliberate
        self._excerpts: dict[tuple[str, float], str] = {}  # A recall is composed twice.
        self._postings = postings = Postings(search, query, closeness)
        self._ranking = Ranking(query, postings, project)
        contenders = {} if query.is_empty else shortlist(search, query, postings)
        relevant = deliberate or gate.is_relevant(query, postings, contenders)
        found = self._ranking.archived(contenders, neighbours=not deliberate) if relevant else []
        self._archived = spread(found) if query.overview else found

    def matches(self, remote: Sequence[Record] = ()) -> list[Match]:
        """The best first. Of a message that is both here and in Honcho, ours is the whole one."""
        archived = self._archive.known(record.id for record in remote) if remote else set()
        remote = [record for record in remote if record.id not in archived]
        added = [
            self._ranking.remote(record, shares)
            for record, shares in zip(remote, self._postings.of_texts([record.text for record in remote]), strict=True)
            # Honcho's message search always finds something.
            if record.kind == "conclusion"
            or (shares if self._deliberate else gate.admits(self._query, self._postings, record, shares))
        ]
        return distinct(self._archived + added)

    def excerpt(self, match: Match, tokens: float) -> Match:
        """The hit with at most about `tokens` of its text. A recall gives less, to leave room for more hits."""
        record, query = match.record, self._query
        wanted_in_full = record.role == "assistant" == query.speaker
        if record.kind == "message" and not (self._deliberate or wanted_in_full):
            usual = OVERVIEW_TOKENS if query.overview else PASSAGE_TOKENS
            if count_tokens(record.text) > usual * WHOLE_CHARS / 4 / PASSAGE_TOKENS:
                tokens = min(tokens, usual)
        is_cut = match.entry and match.entry.size > PREVIEW_CHARS
        if not is_cut and count_tokens(record.text) <= tokens:
            return match
        if (key := (record.id or record.text, tokens)) not in self._excerpts:
            whole = self._archive.find(record.id) if is_cut else record
            self._excerpts[key] = self._passage(whole.text, tokens) if whole else ""
        return replace(match, record=replace(record, text=self._excerpts[key]))

    def _passage(self, text: str, tokens: float) -> str:
        if count_tokens(text) <= tokens:
            return text
        weights = dict(enumerate(self._postings.weights[: self._postings.meaning]))
        return shorten(excerpt_of(text, best_passage(text, self._query, weights, tokens - 2)), tokens * 1.5)
