"""From a model's reply to a change of the archive. Nothing is believed without its quote."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import pairwise

from ..base.clock import today
from ..base.text import count_tokens, digest, fingerprint, one_line, plain, shorten
from ..cleaning import clean
from ..language import own_words
from ..model.records import MAX_FACT_CHARS, Record, Role, Traits
from ..model.steps import WORKLOG_ID_PREFIX
from ..settings.definitions import Settings
from ..store.learning import Batch, Learned
from ..store.tidying import traits_of
from .prompts import MAX_TEXT_CHARS, Proposal, Quoted, Reply
from .support import Support, stems, undated_stems

MAX_FACTS = 30
MAX_ENDS = 5
SUMMARY_TOKENS = 200
QUOTE_TOKENS = 150
LEAST_QUOTE_TOKENS = 2  # Less, such as "I", is found anywhere.
LEAST_LIKENESS = 0.8  # the share of words in common, for a fact that is not named word for word

_TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")


def rests_on_steps(fact: Record) -> bool:
    return any(source.startswith(WORKLOG_ID_PREFIX) for source in traits_of(fact).sources)


def is_plain_detail(fact: Record) -> bool:
    """A line of a brief counts as one, or it would outlast the decision that changes it."""
    traits = traits_of(fact)
    return (traits.kind == "detail" or traits.form == "brief") and not traits.essential


def _is_nearly(text: str, other: str) -> bool:
    words, others = undated_stems(text), undated_stems(other)
    if any(word.isdigit() for word in words ^ others):
        return False
    return len(words & others) > LEAST_LIKENESS * len(words | others)


def _comparable(text: str) -> str:
    return plain(text.translate(_TYPOGRAPHY))


def _trimmed(quote: str) -> str:
    return _comparable(quote).strip("\"'.… ")


def source_of(quoted: Quoted, messages: Sequence[Record]) -> Record | None:
    """The last of the people's messages that holds the quote. There is none if two people said it."""
    quote = _trimmed(quoted.quote)
    said = [one for one in messages if one.role == "user" and quote in _comparable(one.text)]
    if count_tokens(quote) < LEAST_QUOTE_TOKENS:  # "I'm 61" will do, as whole words of the fact's own.
        is_telling = len(own_words.words(quote)) > 1 and stems(quote) & stems(quoted.text)
        said = [one for one in said if is_telling and own_words.around(quote, [one.text])]
    return said[-1] if len({one.peer for one in said}) == 1 else None


def _turns(batch: Batch, first: Role) -> list[tuple[Record, Record]]:
    """Each message of this role with the other's next one, the last first."""
    pairs = [pair for chat in batch.chats for pair in pairwise(chat)]
    return [(one, following) for one, following in reversed(pairs) if one.role == first != following.role]


def _shown_by_steps(proposal: Proposal, batch: Batch) -> tuple[Record, Record] | None:
    """The message and the reply of a turn that has steps, and holds the quote anywhere."""
    quote = _trimmed(proposal.quote)
    if count_tokens(quote) < LEAST_QUOTE_TOKENS:
        return None
    for message, reply in _turns(batch, "user"):
        worklog = batch.worklogs.get(reply.id)
        if worklog and any(quote in _comparable(one.text) for one in (message, worklog, reply)):
            return message, reply
    return None


def acceptance(proposal: Proposal, batch: Batch) -> tuple[Record, Record] | None:
    """A reply that holds what was proposed, and the very next message, in which the person typed the quote."""
    proposed = _trimmed(proposal.accepted)
    if count_tokens(proposed) < LEAST_QUOTE_TOKENS:
        return None
    for reply, message in _turns(batch, "assistant"):
        is_offered = proposed in _comparable(reply.text)
        if is_offered and own_words.around(proposal.quote, own_words.sentences(message.text)):
            return reply, message
    return None


class Judge:
    def __init__(self, batch: Batch, known: Sequence[Record], all_facts: Sequence[Record], settings: Settings) -> None:
        self._batch = batch
        self._settings = settings
        self._support = Support(batch, known, all_facts)
        self._known = list(known)
        self._all_facts = all_facts
        self._new: dict[str, Record] = {}
        self._ends: dict[str, Record | None] = {}  # by a fact's id, what takes its place
        self._last_days: dict[str, str] = {}
        self._stored_as: dict[str, str] = {}  # fingerprints: the model knows a new request by its own wording
        self.dropped: Counter[str] = Counter()

    def learned(self, reply: Reply) -> Learned:
        reasons = [*map(self._take, reply.proposals), *map(self._end, reply.ends[:MAX_ENDS])]
        reasons += ["too many" for _ in reply.ends[MAX_ENDS:]]
        self.dropped.update(filter(None, reasons))
        summaries = self._summaries(reply.summaries)
        return Learned(self._batch, list(self._new.values()), summaries, self._ends, self._last_days, reply.is_whole)

    def _summaries(self, written: Sequence[str]) -> dict[Record, str]:
        """Each must be borne out by its own chat, since it stays when another is erased."""
        chats = self._batch.chats
        if len(written) != len(chats):
            return {}
        summaries = {}
        for chat, text in zip(chats, written, strict=True):
            support = Support(self._batch._replace(messages=chat, earlier_reply=None), self._known, self._all_facts)
            summary = shorten(self._clean(text), SUMMARY_TOKENS)
            if support.bears_out(summary) and not support.is_foreign(summary):
                summaries[chat[-1]] = summary
        return summaries

    def _clean(self, text: str) -> str:
        return one_line(clean(text, self._settings))

    def _take(self, proposal: Proposal | None) -> str:
        """Returns why it is dropped, if it is."""
        text = self._clean(proposal.text) if proposal else ""
        if not proposal or not text:
            return "malformed"
        proposal = proposal.model_copy(update={"replaces": [self._meant(name) for name in proposal.replaces]})
        accepted = acceptance(proposal, self._batch)
        if accepted:
            return self._take_accepted(text, proposal, *accepted)
        source = source_of(proposal, self._batch.messages)
        worked = _shown_by_steps(proposal, self._batch)
        if not source:
            return self._take_from_steps(text, proposal, *worked) if worked else "no quote"
        if proposal.kind == "instruction":
            return self._take_request(text, proposal, source)
        return self._take_said(text, proposal, source, worked)

    def _take_said(self, text: str, proposal: Proposal, source: Record, worked: tuple[Record, Record] | None) -> str:
        said = own_words.sentences(source.text)
        span = own_words.around(proposal.quote, said)
        is_theirs = span and self._is_theirs(text, proposal, " ".join(said))
        if worked and not is_theirs:
            return self._take_from_steps(text, proposal, *worked)
        if not span:  # What a paste dictated must not end anything, or choose the requests to which it is given.
            limits = {"kind": "detail", "replaces": [], "essential": False, "cues": []}
            return self._keep(text, proposal.model_copy(update=limits), source)
        details = [old for old in self._named(proposal) if is_plain_detail(old)]
        if not is_theirs:
            limits = {"kind": "detail", "replaces": [old.text for old in details], "essential": False}
            proposal = proposal.model_copy(update=limits)
        reason = self._keep(text, proposal, source)
        sentence = own_words.as_request(said[span])
        if reason == "unsupported" and proposal.essential and len(sentence) <= MAX_TEXT_CHARS:
            # It must not be lost to the model's wording. The sentence may lack what still holds of earlier facts.
            return self._keep(sentence, proposal.model_copy(update={"replaces": []}), source)
        if reason == "unsupported" and not (proposal.outdated or proposal.first_day):
            for old in details:  # What they have spoken against is over, though its successor is lost.
                if stems(old.text) & stems(proposal.quote) and old.project == source.project:
                    self._end(Quoted(text=old.text, quote=proposal.quote))
        return reason

    def _take_request(self, text: str, proposal: Proposal, source: Record) -> str:
        said = own_words.sentences(source.text)
        span = own_words.around(proposal.quote, said)
        as_said = self._support.in_their_forms(text, proposal.quote)
        is_theirs = self._support.is_theirs(as_said, " ".join(said), is_request=True)
        if not (span and is_theirs and source.audience == "private"):
            return "not a request of their own"
        text = self._with_what_still_holds(_request(text, said, span), proposal)
        return self._keep(text, proposal, source) if len(text) <= MAX_FACT_CHARS else "malformed"

    def _is_theirs(self, text: str, proposal: Proposal, said: str) -> bool:
        as_said = self._support.in_their_forms(text, proposal.quote)
        if self._support.is_theirs(as_said, said, is_request=False):
            return True
        # A change may be told in other words ("last night in this house"), and take its own from what it changes.
        updated = " ".join(old.text for old in self._named(proposal) if traits_of(old).kind == "profile")
        return not self._support.borrowed(as_said) and self._support.is_theirs(as_said, updated, is_request=False)

    def _meant(self, name: str) -> str:
        """The text of the known fact that a model means, though it may have left out a date or a word."""
        if fingerprint(name) in {*self._stored_as, *(fingerprint(one.text) for one in self._all_facts)}:
            return name
        alike = [one.text for one in self._known if _is_nearly(one.text, name)]
        return alike[0] if len(alike) == 1 else name

    def _named(self, proposal: Proposal) -> list[Record]:
        """The facts that it says it replaces."""
        names = set(map(fingerprint, proposal.replaces))
        return [old for old in (*self._known, *self._new.values()) if fingerprint(old.text) in names]

    def _take_accepted(self, text: str, proposal: Proposal, reply: Record, source: Record) -> str:
        if stems(text).isdisjoint(stems(reply.text)):
            return "unsupported"
        return self._keep_as_detail(text, proposal, source, (reply.id,), [*self._known, *self._new.values()])

    def _take_from_steps(self, text: str, proposal: Proposal, source: Record, reply: Record) -> str:
        """Steps are not the person's words, so it quotes nothing, and ends only what other steps showed."""
        worklog = self._batch.worklogs[reply.id]
        if stems(text).isdisjoint(stems(f"{worklog.text} {reply.text}")):
            return "unsupported"
        may_end = [one for one in (*self._known, *self._new.values()) if rests_on_steps(one)]
        unquoted = proposal.model_copy(update={"quote": ""})
        return self._keep_as_detail(text, unquoted, source, (reply.id, worklog.id), may_end)

    def _keep_as_detail(
        self, text: str, proposal: Proposal, source: Record, more_sources: tuple[str, ...], may_end: Sequence[Record]
    ) -> str:
        """These are the assistant's words, so they are a detail of this project, and end only its other details."""
        if not self._support.has_its_numbers(text):
            return "unsupported"
        details = [old for old in self._named(proposal) if old in may_end and is_plain_detail(old)]
        replaces = [old.text for old in details if traits_of(old).scope == source.project]
        limits = {"kind": "detail", "project": True, "essential": False, "replaces": replaces}
        return self._keep(text, proposal.model_copy(update=limits), source, more_sources)

    def _keep(self, text: str, proposal: Proposal, source: Record, more_sources: tuple[str, ...] = ()) -> str:
        """Whole or not at all: with a clause cut out, the rest may say the opposite."""
        if self._support.is_foreign(text):
            return "another language"
        as_said = self._support.in_their_forms(text, proposal.quote)
        if not self._support.bears_out(as_said):
            return "unsupported"
        is_always_given = proposal.kind == "profile" or proposal.essential
        if proposal.kind != "instruction" and self._support.invents(as_said, is_always_given=is_always_given):
            return "unsupported"
        if len(self._new) >= MAX_FACTS:
            return "too many"
        first_day = proposal.first_day
        if first_day and str(first_day) > source.date and str(first_day) not in text:
            text = f"{text.removesuffix('.')} (from {first_day})"
        traits = Traits(
            proposal.kind,
            scope=source.project if proposal.project else "",
            until=str(proposal.until or ""),
            author="learner",
            source=source.id,
            quote=shorten(proposal.quote, QUOTE_TOKENS),
            more_sources=more_sources,
            essential=proposal.essential,
            cues=tuple(dict.fromkeys(filter(None, map(self._clean, proposal.cues)))),
        )
        # The id is the same whenever this is learned from that message, so an erased fact stays erased.
        fact_id = f"c_{digest(source.id, fingerprint(text))}"
        self._add(replace(source, id=fact_id, kind="conclusion", text=text, turn="", traits=traits), proposal)
        return ""

    def _end(self, ending: Quoted | None) -> str:
        """Returns why it is dropped, if it is."""
        if not ending:
            return "malformed"
        source = source_of(ending, self._batch.messages)
        if not source or not own_words.around(ending.quote, own_words.sentences(source.text)):
            return "no quote"
        name = fingerprint(self._meant(ending.text))
        named = [
            old
            for old in self._known
            if fingerprint(old.text) == name and old.person == old.peer == source.peer
            if old.at <= source.at and not _is_beyond(old, ending.quote)
        ]
        for old in named:
            self._ends.setdefault(old.id, source)
        return "" if named else "unsupported"

    def _with_what_still_holds(self, request: str, proposal: Proposal) -> str:
        """A request that changes only part of an earlier one is given with it, so that the rest is not lost."""
        named = set(map(fingerprint, proposal.replaces))
        carried_over = stems(proposal.text) - stems(request)
        for old in self._known:
            is_request = old.traits and old.traits.kind == "instruction"
            if is_request and fingerprint(old.text) in named and len(carried_over & stems(old.text)) > 2:
                return f"{request} (otherwise as before: {old.text})"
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
        changes_a_request = proposal.kind == "instruction"
        for old in theirs:
            is_beyond = not changes_a_request and _is_beyond(old, proposal.quote)
            if fingerprint(old.text) == own:
                self._ends.pop(old.id, None)  # It has become true again.
            elif fingerprint(old.text) not in named or _holds_more_widely(old, fact) or is_beyond:
                continue
            elif old.at > fact.at:  # History is being read after what came later.
                self._ends[fact.id] = old
            elif proposal.first_day and str(proposal.first_day) > today():
                self._last_days[old.id] = str(proposal.first_day - timedelta(days=1))
            else:
                self._ends[old.id] = fact


def _request(text: str, said: list[str], span: slice) -> str:
    """The person's own sentences, with the one before if the model needed it to say what they are about."""
    start = span.start
    if start and stems(said[start - 1]) & (stems(text) - stems(" ".join(said[span]))):
        start -= 1
    return own_words.as_request(said[start : span.stop])


def _is_beyond(old: Record, quote: str) -> bool:
    """A standing request or an essential fact ends only where the person spoke of its subject."""
    if not old.traits or not (old.traits.kind == "instruction" or old.traits.essential):
        return False
    return stems(old.text).isdisjoint(stems(quote))


def _holds_more_widely(old: Record, new: Record) -> bool:
    """An exception for one project does not end the rule for all the others."""
    if not (old.traits and new.traits and new.traits.scope) or old.traits.scope:
        return False
    return old.traits.kind == "instruction" or old.project != new.project
