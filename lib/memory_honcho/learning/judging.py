"""From a model's reply to a change of the archive. Nothing is believed without its quote."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..base.text import UNSPACED, count_tokens, digest, fingerprint, fold, one_line, plain, shorten
from ..cleaning import clean
from ..language import own_words
from ..language.lexicon import detect, languages
from ..language.own_words import _NAME, _NO_NAMES, RARE_RANK, names_in, typed
from ..language.spelling import comparable, lower_words
from ..model.records import MAX_FACT_CHARS, Record, Traits
from ..settings.definitions import Settings
from ..store.learning import Batch, Learned
from .prompts import Proposal, Reply

MAX_FACTS = 30
SUMMARY_TOKENS = 200
QUOTE_TOKENS = 150
STEM_CHARS = 4
SMALL_RANK = 100  # among a language's words, by frequency
LEAST_QUOTE_TOKENS = 2  # Less, such as "I", is found anywhere.

_WORD = rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+"
_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")
_SCRIPTS = ("a-z", "\u0370-\u03ff", "\u0400-\u052f", "\u0590-\u05ff", "\u0600-\u06ff", "\u0900-\u0dff", UNSPACED)


def stems(text: str) -> set[str]:
    empty = languages()["en"].function_words
    return {word[:STEM_CHARS] for word in re.findall(_WORD, fold(text)) if word not in empty}


def _comparable(text: str) -> str:
    return plain(text.translate(_TYPOGRAPHY))


def source_of(quote: str, messages: Sequence[Record]) -> Record | None:
    """The last of the people's messages that holds the quote. There is none if two people said it."""
    quote = _comparable(quote).strip("\"'.… ")
    said = [one for one in messages if one.role == "user" and quote in _comparable(one.text)]
    if count_tokens(quote) < LEAST_QUOTE_TOKENS or len({one.peer for one in said}) != 1:
        return None
    return said[-1]


class Support:
    """Whether a chat bears out what a model wrote of it."""

    def __init__(self, messages: Sequence[Record], known: Sequence[Record]) -> None:
        said = [one.text for one in messages if one.role == "user"]
        self._said = fold(" ".join(said))
        self._words = set(lower_words(" ".join(said)))
        self._languages = {language for text in said for language in detect(lower_words(text))}
        self._in_chat = stems(" ".join(one.text for one in messages))
        around = [*(fact.text for fact in known), *(f"{one.peer} {one.project}" for one in messages), _NO_NAMES]
        self._theirs = stems(" ".join([*map(typed, said), *around]))
        self._names = self._in_chat | stems(" ".join(around))

    def is_foreign(self, text: str) -> bool:
        """Whether it is in a script, or has the small words of a language, that the person did not use."""
        if any(re.search(f"[{one}]", fold(text)) and not re.search(f"[{one}]", self._said) for one in _SCRIPTS):
            return True
        words = lower_words(text)
        likely = detect(words)
        if not self._languages.isdisjoint(likely):
            return False
        return any(
            likely[0].rank(word) <= SMALL_RANK and all(own.rank(word) > RARE_RANK for own in self._languages)
            for word in map(comparable, set(text.split()).intersection(words) - self._words)
        )

    def is_theirs(self, text: str, said: str, *, is_request: bool) -> bool:
        """Whether it rests on these words of the person's, and not on what a reply or a paste dictated."""
        borrowed = (stems(text) & self._in_chat) - self._theirs
        shared = stems(text) & stems(said)
        if not shared or not stems(names_in(text)) <= self._theirs:
            return False
        if is_request:
            return len(shared) > 2 * len(borrowed)
        # A fact may take a word from the reply, such as "partner" for "we".
        return len(shared) >= 2 * len(borrowed) - 1

    def bears_out(self, text: str) -> bool:
        """It shares a word with the chat, and names nobody and nothing that is new."""
        nouns_have_capitals = any(language.code == "de" for language in self._languages)
        names = set() if nouns_have_capitals else stems(" ".join(_NAME.findall(text)))
        return names <= self._names and not self._in_chat.isdisjoint(stems(text))


class Judge:
    def __init__(self, batch: Batch, known: Sequence[Record], settings: Settings) -> None:
        self._batch = batch
        self._settings = settings
        self._support = Support(batch.messages, known)
        self._known = list(known)
        self._new: dict[str, Record] = {}
        self._ends: dict[str, Record | None] = {}  # by a fact's id, what takes its place
        self._stored_as: dict[str, str] = {}  # fingerprints: the model knows a new request by its own wording
        self.dropped: Counter[str] = Counter()

    def learned(self, reply: Reply) -> Learned:
        for proposal in reply.proposals:
            if reason := self._take(proposal):
                self.dropped[reason] += 1
        summary = shorten(self._clean(reply.summary), SUMMARY_TOKENS)
        if self._support.is_foreign(summary) or not self._support.bears_out(summary):
            summary = ""
        return Learned(self._batch, list(self._new.values()), summary, self._ends)

    def _clean(self, text: str) -> str:
        return one_line(clean(text, self._settings))

    def _take(self, proposal: Proposal | None) -> str:
        """Returns why it is dropped, if it is."""
        text = self._clean(proposal.text) if proposal else ""
        if not proposal or not text:
            return "malformed"
        source = source_of(proposal.quote, self._batch.messages)
        if not source:
            return "no quote"
        said = own_words.sentences(source.text)
        span = own_words.around(proposal.quote, said)
        is_theirs = span and self._support.is_theirs(text, " ".join(said), is_request=proposal.kind == "instruction")
        if proposal.kind == "instruction":
            if not (span and is_theirs and source.audience == "private"):
                return "not a request of their own"
            text = self._with_what_still_holds(_request(text, said, span), proposal)
            if len(text) > MAX_FACT_CHARS:
                return "malformed"
        elif not is_theirs:
            proposal = proposal.model_copy(update={"kind": "detail", "replaces": []})
        if self._support.is_foreign(text):
            return "another language"
        if not self._support.bears_out(text):
            return "unsupported"
        if len(self._new) >= MAX_FACTS:
            return "too many"
        scope = source.project if proposal.project else ""
        until = str(proposal.until or "")
        traits = Traits(proposal.kind, scope, until, "learner", source.id, shorten(proposal.quote, QUOTE_TOKENS))
        # The id is the same whenever this is learned from that message, so an erased fact stays erased.
        fact_id = f"c_{digest(source.id, fingerprint(text))}"
        self._add(replace(source, id=fact_id, kind="conclusion", text=text, turn="", traits=traits), proposal)
        return ""

    def _with_what_still_holds(self, request: str, proposal: Proposal) -> str:
        """A request that changes only part of an earlier one is given after it, so that the rest is not lost."""
        named = set(map(fingerprint, proposal.replaces))
        carried_over = stems(proposal.text) - stems(request)
        for old in self._known:
            is_request = old.traits and old.traits.kind == "instruction"
            if is_request and fingerprint(old.text) in named and len(carried_over & stems(old.text)) > 2:
                return f"{old.text} (changed later: {request})"
        return request

    def _add(self, fact: Record, proposal: Proposal) -> None:
        own = fingerprint(fact.text)
        named = set(map(fingerprint, proposal.replaces))
        named |= {self._stored_as[name] for name in named if name in self._stored_as}
        self._stored_as[fingerprint(proposal.text)] = own
        theirs = [one for one in (*self._known, *self._new.values()) if one.person == one.peer == fact.peer]
        self._new[fact.id] = fact
        if proposal.outdated:
            self._ends[fact.id] = None
            return
        for old in theirs:
            if fingerprint(old.text) == own:
                self._ends.pop(old.id, None)  # It has become true again.
            elif fingerprint(old.text) not in named or _holds_more_widely(old, fact) or _is_beyond(old, fact):
                continue
            elif old.at > fact.at:  # History is being read after what came later.
                self._ends[fact.id] = old
            else:
                self._ends[old.id] = fact


def _request(text: str, said: list[str], span: slice) -> str:
    """The person's own sentences, with the one before if the model needed it to say what they are about."""
    start = span.start
    if start and stems(said[start - 1]) & (stems(text) - stems(" ".join(said[span]))):
        start -= 1
    return own_words.as_request(said[start : span.stop])


def _is_beyond(old: Record, new: Record) -> bool:
    """A mere fact ends a standing request only where the person spoke of its subject."""
    if not (old.traits and new.traits) or old.traits.kind != "instruction" or new.traits.kind == "instruction":
        return False
    return stems(old.text).isdisjoint(stems(new.traits.quote))


def _holds_more_widely(old: Record, new: Record) -> bool:
    """An exception for one project does not end the rule for all the others."""
    if not (old.traits and new.traits and new.traits.scope) or old.traits.scope:
        return False
    return old.traits.kind == "instruction" or old.project != new.project
