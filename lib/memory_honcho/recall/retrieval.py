"""One query against the archive: finds, scores, takes in what Honcho adds, and leaves out what does not hold here."""

from collections.abc import Sequence
from dataclasses import replace

from ..base.text import ELLIPSIS, count_tokens, fingerprint, shorten
from ..model.match import Match, Shares
from ..model.people import Person
from ..model.records import Record
from ..store.archive import Archive
from ..store.index import PREVIEW_CHARS, Search
from .block import LeftOut
from .finding import PASSAGE_TOKENS, WHOLE_CHARS, Closeness, Postings, best_passage, find
from .query import Query
from .ranking import Scorer, admits, distinct, is_relevant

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
        self._postings = Postings(search, query, closeness)
        self._scorer = Scorer(query, self._postings, project)
        found = find(search, query, self._postings)
        if not (deliberate or is_relevant(query, self._postings, found)):
            found = []
        self._archived = self._scorer.archived(found, neighbours=not deliberate)

    def matches(self, remote: Sequence[Record] = ()) -> list[Match]:
        """The best first. Of a message that is both here and in Honcho, ours is the whole one."""
        archived = self._archive.known(record.id for record in remote) if remote else set()
        remote = [record for record in remote if record.id not in archived]
        added = []
        for record, shares in zip(remote, self._postings.of_texts([record.text for record in remote]), strict=True):
            if self._is_wanted(record, shares):
                added.append(self._scorer.remote(record, shares))
        return distinct(self._archived + added)

    def _is_wanted(self, record: Record, shares: Shares) -> bool:
        """Honcho's search of messages always finds something."""
        if record.kind == "conclusion":
            return True
        if self._deliberate:
            return bool(shares)
        return admits(self._query, self._postings, record, shares)

    def excerpt(self, match: Match, tokens: float) -> Match:
        """The match with at most about `tokens` of its text. A recall gives less, to leave room for more."""
        record, query = match.record, self._query
        wanted_in_full = record.role == "assistant" == query.speaker
        if record.kind == "message" and not (self._deliberate or wanted_in_full):
            usual = OVERVIEW_TOKENS if query.overview else PASSAGE_TOKENS
            if count_tokens(record.text) > usual * WHOLE_CHARS / 4 / PASSAGE_TOKENS:
                tokens = min(tokens, usual)
        is_cut = match.row and match.size > PREVIEW_CHARS
        if not is_cut and count_tokens(record.text) <= tokens:
            return match
        key = (record.id or record.text, tokens)
        if key not in self._excerpts:
            whole = self._archive.find(record.id) if is_cut else record
            self._excerpts[key] = self._passage(whole.text, tokens) if whole else ""
        return replace(match, record=replace(record, text=self._excerpts[key]))

    def _passage(self, text: str, tokens: float) -> str:
        if count_tokens(text) <= tokens:
            return text
        weights = dict(enumerate(self._postings.weights[: self._postings.meaning]))
        passage = best_passage(text, self._query, weights, tokens - 2)
        excerpt = text[passage.start : passage.end].strip()
        if passage.start > 0:
            excerpt = f"{ELLIPSIS} {excerpt}"
        if passage.end < len(text):
            excerpt = f"{excerpt} {ELLIPSIS}"
        return shorten(excerpt, tokens * 1.5)


def still_true(
    archive: Archive, person: Person, matches: Sequence[Match], *, history: bool = False
) -> tuple[list[Match], list[LeftOut]]:
    """Without what holds only in another project and, unless `history` is wanted, what no longer holds."""
    kept, left_out = [], []
    # The words in which another project's rule was stated would read as a rule here too.
    drawn = archive.facts.from_messages(
        match.record.id for match in matches if match.record.project not in ("", person.project)
    )
    elsewhere = set()
    for fact in drawn:
        if fact.traits and fact.traits.kind == "instruction" and fact.traits.scope not in ("", person.project):
            elsewhere.add(fact.traits.source)
    for match, record in zip(matches, own_copies(archive, person, [match.record for match in matches]), strict=True):
        match = match if record is match.record else replace(match, record=record)
        if record.id in elsewhere or (record.traits and record.traits.scope not in ("", person.project)):
            left_out.append(LeftOut(match, "another project's"))
        elif record.traits and record.outdated and not history:
            left_out.append(LeftOut(match, "no longer true"))
        else:
            kept.append(match)
    return kept, left_out


def own_copies(archive: Archive, person: Person, records: Sequence[Record]) -> list[Record]:
    """Annotated. Honcho keeps no traits, so where it gives back one of our facts, ours takes its place."""
    records = archive.facts.annotate(records)
    theirs = [record.text for record in records if record.kind == "conclusion" and not record.traits]
    if not theirs:
        return records

    def holds(fact: Record) -> bool:
        return not fact.outdated and bool(fact.traits and fact.traits.scope in ("", person.project))

    ours = {
        (fact.peer, fingerprint(fact.text)): fact for fact in sorted(archive.facts.saying(person, theirs), key=holds)
    }
    return [
        ours.get((record.peer, fingerprint(record.text)), record)
        if record.kind == "conclusion" and not record.traits
        else record
        for record in records
    ]
