"""One query against the archive: finds, scores, takes in what Honcho adds, and leaves out what does not hold here."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from ..base.text import ELLIPSIS, count_tokens, fingerprint, shorten
from ..model.match import Match
from ..model.people import Person
from ..model.records import Record
from ..store.archive import Archive
from ..store.index import PREVIEW_CHARS, Search
from .block import LeftOut
from .choosing import FOUND_CLOSENESS, bar_for, choose, distinct, is_found
from .finding import PASSAGE_TOKENS, WHOLE_CHARS, Closeness, Usage, best_passage, find, note_manner, shares_in
from .query import Query
from .ranking import score

OVERVIEW_TOKENS = 55
LEAST_FACTS = 3  # With fewer among the matches, a learner has kept nothing that could stand for the messages.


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
        self._project, self._keys = project, set(search.keys)
        self.found, self.usage = find(search, query, closeness, project)
        if sum(match.record.kind == "conclusion" for match in self.found) >= LEAST_FACTS:
            read = archive.learning.read_among(match.row for match in self.found)
            for match in self.found:
                match.was_read = match.row in read

    def matches(self, remote: Sequence[Record] = ()) -> list[Match]:
        """For a search: whatever matches, the best first."""
        matches, usage = self._with_remote(remote)
        score(matches, self._query, usage, self._project)
        period = self._query.period
        if self._query.terms:
            matches = [one for one in matches if is_found(one) or (one.record.kind == "conclusion" and not one.row)]
        elif period:
            matches = [match for match in matches if period.closeness(match.record.at) == 1]
        return self._with_reasons(distinct(matches))

    def chosen(
        self, remote: Sequence[Record], seen: Collection[str], *, has_steps: bool
    ) -> tuple[list[Match], list[LeftOut]]:
        """For a turn: what bears on its message. A fact that was replaced brings the one that replaced it."""
        matches, usage = self._with_remote(remote)
        matches = _with_records(matches, self._archive.facts.with_traits([match.record for match in matches]))
        matches, elsewhere = holding_in(self._archive, self._project, matches)
        bar = bar_for(matches, has_steps=has_steps)
        given, left_out = choose(matches, self._query, usage, self._project, bar, seen)
        left_out += [one for one in elsewhere if usage.share_of(one.match.shares) >= 1 / 2]
        given = [each for match in given for each in (match, *self._successors(match))]
        return self._with_reasons(given), left_out

    def _successors(self, match: Match) -> list[Match]:
        """The fact that stands in its place today, if there is one."""
        fact, passed = match.record, {""}
        while fact.traits and fact.traits.replaced_by not in passed:
            passed.add(fact.traits.replaced_by)
            successor = self._archive.find(fact.traits.replaced_by)
            if successor is None or self._keys.isdisjoint(successor.readers):
                return []
            [fact] = self._archive.facts.with_traits([successor])
        return [] if fact is match.record else [Match(fact, match.score, size=len(fact.text), shares=match.shares)]

    def _with_remote(self, remote: Sequence[Record]) -> tuple[list[Match], Usage]:
        """Of a message that is both here and in Honcho, ours is the whole one."""
        archived = self._archive.known(record.id for record in remote) if remote else set()
        remote = [record for record in remote if record.id not in archived]
        held = shares_in([record.text for record in remote], self._query)
        added = [
            Match(record, source="honcho", size=len(record.text), shares=shares)
            for record, shares in zip(remote, held, strict=True)
        ]
        for match in added:
            note_manner(match, self._query)
        uses = [count + sum(place in shares for shares in held) for place, count in enumerate(self.usage.uses)]
        return [*self.found, *added], self.usage._replace(uses=uses)

    def _with_reasons(self, matches: list[Match]) -> list[Match]:
        query = self._query
        for match in matches:
            reasons = [query.terms[place].forms[0] for place in match.shares]
            if (match.closeness or 0) >= FOUND_CLOSENESS:
                reasons.append("meaning")
            if query.period and query.period.closeness(match.record.at):
                reasons.append("date")
            match.reasons = tuple(reasons) or ("overview" if query.overview else "neighbour",)
        return matches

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
        weights = dict(enumerate(self.usage.weights))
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
    matches = _with_records(matches, own_copies(archive, person, [match.record for match in matches]))
    matches, left_out = holding_in(archive, person.project, matches)
    if history:
        return matches, left_out
    left_out += [LeftOut(match, "no longer true") for match in matches if match.record.outdated]
    return [match for match in matches if not match.record.outdated], left_out


def _with_records(matches: Sequence[Match], records: Sequence[Record]) -> list[Match]:
    pairs = zip(matches, records, strict=True)
    return [match if record is match.record else replace(match, record=record) for match, record in pairs]


def holding_in(archive: Archive, project: str, matches: Sequence[Match]) -> tuple[list[Match], list[LeftOut]]:
    """Without other projects' facts, and those that tidying set aside. The facts must have their traits."""
    # The words in which another project's rule was stated would read as a rule here too.
    foreign = [match.record.id for match in matches if match.record.project not in ("", project)]
    drawn = archive.facts.from_messages(foreign) if foreign else []
    elsewhere = set()
    for fact in drawn:
        if fact.traits and fact.traits.kind == "instruction" and fact.traits.scope not in ("", project):
            elsewhere.add(fact.traits.source)
    kept, left_out = [], []
    for match in matches:
        record = match.record
        if record.id in elsewhere or (record.traits and record.traits.scope not in ("", project)):
            left_out.append(LeftOut(match, "another project's"))
        elif record.is_folded:
            left_out.append(LeftOut(match, "set aside by tidying"))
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
