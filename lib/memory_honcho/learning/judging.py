"""From a model's reply to a change of the archive. Nothing is believed without its quote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..base.text import digest, fingerprint, one_line, shorten
from ..cleaning import clean
from ..language import own_words
from ..model.records import MAX_FACT_CHARS, Record, Traits
from ..settings.definitions import Settings
from ..store.learning import Batch, Learned
from .replies import Proposal, Reply
from .support import Support, source_of, stems

MAX_FACTS = 30
SUMMARY_TOKENS = 200
QUOTE_TOKENS = 150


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
