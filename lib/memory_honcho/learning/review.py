"""Which of a model's changes to some facts are believed. A result keeps to its grounds' words."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints

from ..base.clock import today
from ..base.text import digest, fingerprint, one_line
from ..cleaning import clean
from ..language import own_words
from ..model.records import Form, Record, Traits
from ..settings.definitions import AnyCase, Settings
from ..store.archive import Archive
from ..store.tidying import Result, Shelf, traits_of
from . import prompts
from .judging import is_plain_detail, rests_on_steps
from .support import DATE, stems, undated_stems

MAX_INFERENCES = 3  # patterns and suggestions, in one run
INFERRED = "(inferred) "
# How many words a result may have that its grounds do not.
NEW_WORDS = {"merge": 1, "brief": 1, "rewrite": 2, "suggestion": 2, "pattern": 4}
_OF_ONE_FACT = ("rewrite", "retire", "profile", "detail")
_NUMBER = re.compile(r"\d+")
_DENIAL = re.compile(r"\b(?:no|not|never|cannot|without)\b|n['’]t\b", re.IGNORECASE)


class Change(BaseModel):
    form: Annotated[Form, AnyCase]
    facts: list[int]
    text: Annotated[str, StringConstraints(max_length=prompts.MAX_TEXT_CHARS)] = ""


@dataclass
class Run:
    shelf: Shelf
    read: Sequence[Record]
    results: list[Result] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)  # changes, by reason
    refusal: str = ""  # why none of it is stored
    is_left_to_host: bool = False


class Dropped(Exception):
    """A change that is not believed, with the reason."""


def chats_of(archive: Archive, fact: Record) -> set[tuple[str, str]]:
    """Those in which it was said."""
    return {(one.conversation, one.session) for one in (fact, *archive.inventory.with_ids(traits_of(fact).sources))}


class Review:
    """From a model's changes to a run's results."""

    def __init__(self, archive: Archive, settings: Settings, run: Run, at: float) -> None:
        self._archive = archive
        self._settings = settings
        self._run = run
        self._at = at
        self._replaced: set[str] = set()
        self._inferences = 0

    def judge(self, changes: Sequence[Change | None]) -> None:
        run = self._run
        for change in changes:
            try:
                result = self._result(change)
            except Dropped as reason:
                run.dropped[str(reason)] += 1
            else:
                run.results.append(result)
                self._replaced.update(fact.id for fact in (*result.folds, *result.overrules))
        if len(self._replaced) > len(run.read) / 4:
            run.results = []
            run.refusal = f"It would end {len(self._replaced)} of {len(run.read)} facts, which is over a quarter."

    def _result(self, change: Change | None) -> Result:
        read = self._run.read
        if not (change and change.form and change.facts and all(0 < one <= len(read) for one in change.facts)):
            raise Dropped("malformed")
        form = change.form
        grounds = [read[number - 1] for number in sorted(set(change.facts))]
        if form not in ("brief", "suggestion") and (len(grounds) == 1) != (form in _OF_ONE_FACT):
            raise Dropped("malformed")
        text = grounds[-1].text
        if form in NEW_WORDS and (change.text or form != "brief" or len(grounds) > 1):
            text = one_line(clean(change.text, self._settings))
            _check_words(form, text, grounds, self._first_hand(grounds))
        if form in ("pattern", "suggestion"):
            result = self._inference(form, text, grounds)
        else:
            result = self._replacement(form, text, grounds)
        if not self._archive.tombstones.survivors([result.fact]) or self._archive.find(result.fact.id):
            raise Dropped("undone or forgotten")
        return result

    def _replacement(self, form: Form, text: str, grounds: Sequence[Record]) -> Result:
        folds = grounds[-1:] if form == "settle" else grounds
        overrules = [fact for fact in grounds if fact not in folds]
        if not self._replaced.isdisjoint(fact.id for fact in grounds):
            raise Dropped("used twice")
        for fact in grounds:
            if traits_of(fact).essential and (form in ("detail", "retire") or fact in overrules or fact.text != text):
                raise Dropped("essential")
        if len({traits_of(fact).until for fact in folds}) > 1 or (form == "brief" and not self._run.shelf.scope):
            raise Dropped("malformed")
        kinds = {traits_of(fact).kind for fact in folds}
        kind: Literal["profile", "detail"] = "detail"
        if form in ("profile", "brief") or (form != "detail" and "profile" in kinds):
            kind = "profile"
        # As for the learner, a quote that they typed is enough to end a mere detail.
        may_overrule = not overrules or (all(map(is_plain_detail, overrules)) and self._rests_on_typed_words(folds[0]))
        if (kind == "profile" and "detail" in kinds) or not may_overrule:
            self._require_own_words(form, folds)
        fact = self._fact(form, text, grounds, folds)
        if form == "retire":
            fact = _expired(fact)
        elif len(grounds) == 1 and kinds == {kind} and fingerprint(text) == fingerprint(grounds[0].text):
            raise Dropped("no change")
        cues = tuple(dict.fromkeys(cue for one in folds for cue in traits_of(one).cues))
        essential = any(traits_of(one).essential for one in folds)
        traits = replace(traits_of(fact), kind=kind, cues=cues, essential=essential)
        return Result(replace(fact, traits=traits), folds, overrules)

    def _inference(self, form: Form, text: str, grounds: Sequence[Record]) -> Result:
        if len({chat for fact in self._first_hand(grounds) for chat in chats_of(self._archive, fact)}) < 2:
            raise Dropped("one chat")
        if form == "suggestion" and self._run.shelf.room:
            raise Dropped("not a request of their own")
        self._require_own_words(form, grounds)
        earlier = [*self._archive.tidying.results(), *(result.fact for result in self._run.results)]
        cited = {ground for fact in earlier if traits_of(fact).form == form for ground in traits_of(fact).grounds}
        if sum(fact.id in cited for fact in grounds) >= min(len(grounds), 2):
            raise Dropped("no change")
        self._inferences += 1
        if self._inferences > MAX_INFERENCES:
            raise Dropped("too many")
        fact = self._fact(form, INFERRED + text if form == "pattern" else text, grounds, grounds)
        # It cites no message of its own, so that its end marks none as outdated.
        traits = replace(traits_of(fact), source="", more_sources=(), quote="")
        if form == "suggestion":  # No chat is given it.
            traits = replace(traits, ended_at=self._at, set_aside="folded")
        # Without its text, so that one which was turned down does not come back in other words.
        return Result(replace(fact, id=f"c_{digest(form, *traits.grounds)}", traits=traits))

    def _fact(self, form: Form, text: str, grounds: Sequence[Record], said: Sequence[Record]) -> Record:
        """In the chat of the latest fact whose words it has."""
        ids = tuple(fact.id for fact in grounds)
        latest = traits_of(said[-1])
        sources = list(dict.fromkeys(one for fact in reversed(said) for one in traits_of(fact).sources)) or [""]
        until = min(filter(None, (traits_of(fact).until for fact in said)), default="")
        traits = Traits("detail", latest.scope, until, "learner", sources[0], latest.quote)
        traits = replace(traits, more_sources=tuple(sources[1:]), form=form, grounds=ids, run=self._at)
        return replace(said[-1], id=f"c_{digest(form, *ids, fingerprint(text))}", text=text, traits=traits)

    def _first_hand(self, facts: Sequence[Record]) -> list[Record]:
        """What an earlier run wrote is no evidence, so the facts behind it stand in."""
        found = []
        for fact in facts:
            traits = traits_of(fact)
            if traits.set_aside != "overruled":
                found += self._first_hand(self._archive.inventory.with_ids(traits.grounds)) or [fact]
        return found

    def _require_own_words(self, form: Form, facts: Sequence[Record]) -> None:
        """A fact from a paste or a reply was kept as a mere detail, and must not become more here."""
        for fact in self._first_hand(facts):
            traits = traits_of(fact)
            if traits.kind != "detail":
                continue
            if rests_on_steps(fact):
                if form == "brief":  # Steps may show how to work in a project, and nothing of the person.
                    continue
                raise Dropped("not their own words")
            if not self._is_in_their_words(fact):
                raise Dropped("not their own words")

    def _is_in_their_words(self, fact: Record) -> bool:
        """Those of its own messages, or else of any that they typed: a fact spells out what "it" and "she" were."""
        messages = self._archive.inventory.with_ids(traits_of(fact).sources)
        said = stems(" ".join(own_words.typed(one.text) if one.role == "user" else one.text for one in messages))
        words = undated_stems(fact.text)
        if 2 * len(words & said) > len(words):
            return True
        if words.isdisjoint(said) or not self._rests_on_typed_words(fact):
            return False
        theirs = said | self._typed
        return stems(own_words.names_in(fact.text)) <= theirs and 3 * len(words & theirs) >= 2 * len(words)

    def _rests_on_typed_words(self, fact: Record) -> bool:
        traits = traits_of(fact)
        messages = [one for one in self._archive.inventory.with_ids(traits.sources) if one.role == "user"]
        return any(own_words.around(traits.quote, own_words.sentences(one.text)) for one in messages)

    @cached_property
    def _typed(self) -> set[str]:
        """The words that the person typed in the messages behind this run's facts, and those of their profile."""
        read = self._run.read
        messages = self._archive.inventory.with_ids(source for fact in read for source in traits_of(fact).sources)
        said = [own_words.typed(one.text) for one in messages if one.role == "user"]
        profile = [one.text for one in read if traits_of(one).kind == "profile" and traits_of(one).form != "brief"]
        return stems(" ".join([*said, *profile, self._run.shelf.scope]))


def _expired(fact: Record) -> Record:
    """A copy whose last day has passed. It is history like any such fact, and is undone like any result."""
    if traits_of(fact).until or fact.date >= today():
        raise Dropped("not over")
    yesterday = date.fromisoformat(today()) - timedelta(days=1)
    return replace(fact, traits=replace(traits_of(fact), until=str(yesterday)))


def _check_words(form: Form, text: str, grounds: Sequence[Record], first_hand: Sequence[Record]) -> None:
    """It adds little, and no name, address, number or denial. What replaces a fact keeps most of its words."""
    evidence = " ".join(fact.text for fact in first_hand)
    days = {fact.date for fact in grounds}  # The model is shown when each was said.
    text = DATE.sub(lambda found: "" if found[0] in days and found[0] not in evidence else found[0], text)
    words = stems(text)
    new_names = set(own_words.words(own_words.names_in(text))) - set(own_words.words(evidence))
    new_numbers = set(_NUMBER.findall(text)) - set(_NUMBER.findall(evidence))
    if new_names or new_numbers or len(words - stems(evidence)) > NEW_WORDS[form]:
        raise Dropped("unsupported")
    for fact in grounds:
        own = stems(fact.text)
        least = 1 if form in ("pattern", "suggestion") else len(own) / 2
        if not words or len(words & own) < least:
            raise Dropped("unsupported")
    if form not in ("pattern", "suggestion") and bool(_DENIAL.search(text)) != bool(_DENIAL.search(evidence)):
        raise Dropped("unsupported")
