"""Reads a message as a question: its terms, its period, whose words it wants and what it is doing."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ..language.lexicon import Language, detect
from ..language.spelling import comparable, lower_words, words_in
from ..model.people import Person
from ..model.records import MAX_QUERY_CHARS, Role
from ..settings.definitions import Settings
from . import cues
from .cues import Cue
from .dates import Period, find_period
from .gist import SENTENCE, asks, gist_of
from .term_finding import MAX_TERMS, terms_in
from .terms import REQUEST_WEIGHT, Term, is_function_word

BORROWED_WEIGHT = 0.6

_POSSESSIVE_WORD = re.compile(r"(\w+)(?:['’]s)?")
_CLAUSE = re.compile(r"[^,，、!！]+[,，、!！]*")
# Cues that are no part of the subject. Each is taken out before the next is looked for.
_ASIDES = (Cue.PICK_UP, Cue.ABOUT_ME, Cue.OVERVIEW, Cue.REPLY, Cue.TALK, Cue.ANYONE, Cue.SELF, Cue.REFERRING)


@dataclass(frozen=True)
class Query:
    text: str  # short enough for Honcho and for an embedding model
    terms: tuple[Term, ...] = ()
    sentences: tuple[frozenset[int], ...] = ()  # the places in `terms` of each one's words
    languages: tuple[Language, ...] = ()
    period: Period | None = None
    speaker: Role | None = None  # whose words it wants
    names_speaker: bool = False  # by name, and not as "you"
    topic: str = ""  # `text` without the speakers' names, which say who and not what
    personal: bool = False  # about the people in this chat, so memory is the place to look
    wants_advice: bool = False  # so a taste could bear on it
    is_question: bool = False  # and no task
    looks_back: bool = False  # about what was said before
    overview: bool = False  # about a whole history or period, and no one fact
    about_me: bool = False
    about_the_past: bool = False  # so what is no longer true is wanted too
    picks_up: bool = False  # it picks up earlier work, or cannot stand alone

    @property
    def is_vague(self) -> bool:
        return all(term.common for term in self.terms)

    @property
    def is_empty(self) -> bool:
        return not (self.terms or self.period or self.overview)


def read_query(message: str, person: Person | None = None, recent: Sequence[str] = ()) -> Query:
    """`recent` is the session's last messages, from which a vague follow-up borrows."""
    text, peers = gist_of(message), _peers(person)
    languages = detect(lower_words(text))
    sentences = [_without_greetings(sentence, languages, peers) for sentence in SENTENCE.findall(text)]
    said = " ".join(filter(None, sentences))
    plain = comparable(said)
    if not (words := words_in(plain)) and not asks(said):
        return Query(text)

    period, rest = find_period(plain, time.time(), languages)
    found, subject = _read_cues(plain, rest, languages)
    named = {word: peers[word] for word in words if word in peers}
    terms, by_sentence = terms_in(sentences, subject, languages, named)
    if named and not terms:
        terms, by_sentence = terms_in(sentences, subject, languages)
    speakers: set[Role] = set(named.values()) or ({"assistant"} if Cue.REPLY in found else set())
    query = Query(
        text=text,
        terms=terms,
        sentences=by_sentence,
        languages=languages,
        period=period,
        speaker=speakers.pop() if len(speakers) == 1 else None,
        names_speaker=bool(named),
        topic=_POSSESSIVE_WORD.sub(lambda word: "" if comparable(word[1]) in named else word[0], said),
        personal=bool(named) or not found.isdisjoint({Cue.SELF, Cue.REPLY, Cue.ABOUT_ME}),
        wants_advice=Cue.ADVICE in found,
        is_question=asks(said) or Cue.QUESTION in found,
        looks_back=not found.isdisjoint({Cue.TALK, Cue.REPLY, Cue.OVERVIEW}),
        about_the_past=bool(period) or Cue.PAST in found,
        picks_up=Cue.PICK_UP in found,
    )
    return _with_scope(query, found, recent)


def _read_cues(plain: str, rest: str, languages: tuple[Language, ...]) -> tuple[set[Cue], str]:
    """The cues in a comparable text, and `rest` without those that are no part of its subject."""
    found = {cue for cue in (Cue.ADVICE, Cue.PAST) if cues.of(cue, languages).occur_in(plain)}
    if cues.of(Cue.QUESTION, languages).start(plain):
        found.add(Cue.QUESTION)
    if cues.of(Cue.SELF, languages).occur_in(cues.of(Cue.ANYONE, languages).replaced(plain)):
        found.add(Cue.SELF)
    for cue in _ASIDES:
        if (without := cues.of(cue, languages).replaced(rest)) != rest:
            found.add(cue)
            rest = without
    go_on = cues.of(Cue.GO_ON, languages)
    for clause in filter(go_on.occur_in, _CLAUSE.findall(rest)):
        others = go_on.replaced(clause)
        if all(term.common for term in terms_in([others], others, languages)[0]):
            found.add(Cue.PICK_UP)
            rest = rest.replace(clause, " ")
    return found, rest


def _with_scope(query: Query, found: Collection[Cue], recent: Sequence[str]) -> Query:
    """Decides whether it is about a whole period or history, or leans on the turns before."""
    if Cue.ABOUT_ME in found and query.is_vague:
        return replace(query, overview=True, about_me=True)
    if Cue.OVERVIEW in found and query.personal:
        return replace(query, overview=True)
    if query.period:
        wanted = query.looks_back or (query.personal and query.is_question) or query.period.end < time.time()
        return replace(query, overview=wanted and query.is_vague)
    refers = Cue.REFERRING in found
    specific = sum(not (term.common or term.guessed) for term in query.terms)
    if recent and ((specific == 0 and (asks(query.text) or refers)) or (specific <= 2 and refers)):
        return _borrow(query, recent)
    leans = (refers or query.speaker == "assistant") and not any(term.weight > REQUEST_WEIGHT for term in query.terms)
    return replace(query, picks_up=True) if leans else query


def read_search(text: str, person: Person | None = None) -> Query:
    """A deliberate search, in which even "thanks" or "the who" is something to look for."""
    query = read_query(text, person)
    if not (query.terms or query.period or query.about_me):
        words = words_in(comparable(query.text))[:MAX_TERMS]
        query = replace(query, terms=tuple(Term((word,), (word,)) for word in words), overview=False)
    return query


def _peers(person: Person | None) -> dict[str, Role]:
    roles: tuple[Role, ...] = ("assistant", "user")
    peers = {comparable(person.name_of(person.peer_of(role))): role for role in roles} if person else {}
    peers.pop(Settings.model_fields["peer_name"].default, None)  # The default, "owner", is nobody's name.
    return peers


def _without_greetings(sentence: str, languages: tuple[Language, ...], peers: Collection[str]) -> str:
    """Without the clauses that only greet, thank or address somebody."""
    small_talk, kept = cues.of(Cue.SMALL_TALK, (*languages, *detect(()))), []
    clauses = _CLAUSE.findall(sentence)
    for clause in clauses:
        rest = small_talk.replaced(plain := comparable(clause))
        greetings = rest != plain
        words = [word for word in words_in(rest) if word not in peers or not (greetings or len(clauses) > 1)]
        if greetings and not asks(clause):
            words = [word for word in words if not is_function_word(word, languages)]
        if words:
            kept.append(clause)
    return "".join(kept).strip()


def _borrow(query: Query, recent: Sequence[str]) -> Query:
    earlier = [read_query(message) for message in reversed(recent[-4:])]
    earlier = [other for other in earlier if other.terms][:2]
    own = {term.forms for term in query.terms}
    borrowed = {
        term.forms: replace(term, weight=term.weight * BORROWED_WEIGHT)
        for other in reversed(earlier)  # The user's own message first.
        for term in other.terms
        if not term.common and term.forms not in own
    }
    text = "\n".join([*(other.text[: MAX_QUERY_CHARS // 3] for other in reversed(earlier)), query.text])
    terms = (*query.terms, *borrowed.values())[:MAX_TERMS]
    sentences = (frozenset(range(len(terms))),)
    return replace(query, text=text[-MAX_QUERY_CHARS:], topic="", terms=terms, sentences=sentences, personal=True)
