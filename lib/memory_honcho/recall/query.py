"""Reads a message as a question: its terms, its period, whose words it wants and what it is doing."""

import re
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..language import cues
from ..language.cues import SENTENCE, Cue, asks
from ..language.dates import Period, coming_days, find_period
from ..language.lexicon import Language, detect, is_function_word
from ..language.spelling import comparable, lower_words, words_in
from ..model.people import Person
from ..model.records import MAX_QUERY_CHARS, Role
from ..settings.definitions import Settings
from .terms import MAX_TERMS, REQUEST_WEIGHT, Term, terms_in

BORROWED_WEIGHT = 0.6

_POSSESSIVE_WORD = re.compile(r"(\w+)(?:['’]s)?")
_CLAUSE = re.compile(r"(?:[^,，、!！.]|\.(?!\s))+[,，、!！.]*")
# Cues that are no part of the subject. Each is taken out before the next is looked for.
_ASIDES = (Cue.PICK_UP, Cue.ABOUT_ME, Cue.OVERVIEW, Cue.REPLY, Cue.TALK, Cue.ANYONE, Cue.SELF, Cue.REFERRING)

_QUESTION_MARKS = ("?", "？", "؟")
_QUESTION_WORD = re.compile(r"\b(?:What|Which|Who|Where|When|Why|How|Do|Does|Did|Is|Are|Can|Should)\b")


@dataclass(frozen=True)
class Query:
    text: str  # short enough for Honcho and for an embedding model
    terms: tuple[Term, ...] = ()
    languages: tuple[Language, ...] = ()
    period: Period | None = None
    speaker: Role | None = None  # whose words it wants
    names_speaker: bool = False  # by name, and not as "you"
    plain: str = ""  # `text` made comparable, without its greetings
    topic: str = ""  # `text` without the speakers' names, which say who and not what
    personal: bool = False  # about the people in this chat, so memory is the place to look
    wants_advice: bool = False  # so a taste could bear on it
    is_question: bool = False  # and no task
    looks_back: bool = False  # about what was said before
    overview: bool = False  # about a whole history or period, and no one fact
    about_me: bool = False
    about_the_past: bool = False  # so what is no longer true is wanted too
    resumes: bool = False  # it says that it picks up earlier work
    picks_up: bool = False  # it resumes, or cannot stand alone

    @property
    def is_vague(self) -> bool:
        return all(term.common for term in self.terms)

    @cached_property
    def is_first_person(self) -> bool:
        return cues.of(Cue.SELF, self.languages).occur_in(comparable(self.text))

    @cached_property
    def coming(self) -> Period | None:
        """The days ahead for which it may be planning."""
        return None if self.looks_back else coming_days(self.plain, time.time(), self.languages)

    @property
    def looks_up(self) -> bool:
        """It wants something that may have been said, where a task or a request for advice wants something new."""
        return self.looks_back or (self.is_question and not self.wants_advice)

    @property
    def asks_memory(self) -> bool:
        """It asks about the person's own life or an earlier chat, where another message only could be helped."""
        # In a language without cues, nothing shows that a question is personal.
        may_be_personal = self.personal or not any(cues.of(Cue.SELF, self.languages))
        return may_be_personal and (self.is_question or self.looks_back)

    @property
    def is_empty(self) -> bool:
        return not (self.terms or self.period or self.overview)


def read_query(message: str, person: Person | None = None, recent: Sequence[str] = ()) -> Query:
    """`recent` is the chat's last messages, from which a vague follow-up borrows."""
    text = _gist_of(message)
    names = _names_in_chat(person)
    languages = detect(lower_words(text))
    sentences = [_without_greetings(sentence, languages, names) for sentence in SENTENCE.findall(text)]
    said = " ".join(filter(None, sentences))
    plain = comparable(said)
    words = words_in(plain)
    if not words and not asks(said):
        return Query(text)

    period, rest = find_period(plain, time.time(), languages)
    found, subject = _read_cues(plain, rest, languages)
    named = {word: names[word] for word in words if word in names}
    terms = terms_in(sentences, subject, languages, named)
    if named and not terms:
        terms = terms_in(sentences, subject, languages)
    speakers: set[Role] = set(named.values()) or ({"assistant"} if Cue.REPLY in found else set())
    query = Query(
        text=text,
        terms=terms,
        languages=languages,
        period=period,
        plain=plain,
        speaker=speakers.pop() if len(speakers) == 1 else None,
        names_speaker=bool(named),
        topic=_POSSESSIVE_WORD.sub(lambda word: "" if comparable(word[1]) in named else word[0], said),
        personal=bool(named) or not found.isdisjoint({Cue.SELF, Cue.REPLY, Cue.ABOUT_ME}),
        wants_advice=Cue.ADVICE in found,
        is_question=asks(said) or Cue.QUESTION in found,
        looks_back=not found.isdisjoint({Cue.TALK, Cue.REPLY, Cue.OVERVIEW}),
        resumes=Cue.PICK_UP in found,
        picks_up=Cue.PICK_UP in found,
    )
    # In a task, a month's name is as likely to mean the coming one.
    is_past = bool(period and period.end < time.time() and (query.is_question or query.looks_back))
    query = replace(query, about_the_past=is_past or Cue.PAST in found)
    return _with_scope(query, found, recent)


def _read_cues(plain: str, rest: str, languages: tuple[Language, ...]) -> tuple[set[Cue], str]:
    """The cues in a comparable text, and `rest` without those that are no part of its subject."""
    found = {cue for cue in (Cue.ADVICE, Cue.PAST) if cues.of(cue, languages).occur_in(plain)}
    if cues.of(Cue.QUESTION, languages).start(plain):
        found.add(Cue.QUESTION)
    if cues.of(Cue.SELF, languages).occur_in(cues.of(Cue.ANYONE, languages).replaced(plain)):
        found.add(Cue.SELF)
    for cue in _ASIDES:
        without = cues.of(cue, languages).replaced(rest)
        if without != rest:
            found.add(cue)
            rest = without
    go_on = cues.of(Cue.GO_ON, languages)
    for clause in filter(go_on.occur_in, _CLAUSE.findall(rest)):
        others = go_on.replaced(clause)
        if all(term.common for term in terms_in([others], others, languages)):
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


def _names_in_chat(person: Person | None) -> dict[str, Role]:
    roles: tuple[Role, ...] = ("assistant", "user")
    names = {comparable(person.name_of(person.peer_of(role))): role for role in roles} if person else {}
    names.pop(Settings.model_fields["peer_name"].default, None)  # The default, "owner", is nobody's name.
    return names


def _without_greetings(sentence: str, languages: tuple[Language, ...], names: Collection[str]) -> str:
    """Without the clauses that only greet, thank or address somebody."""
    small_talk = cues.of(Cue.SMALL_TALK, (*languages, *detect(())))
    kept = []
    clauses = _CLAUSE.findall(sentence)
    for clause in clauses:
        plain = comparable(clause)
        rest = small_talk.replaced(plain)
        greetings = rest != plain
        words = [word for word in words_in(rest) if word not in names or not (greetings or len(clauses) > 1)]
        if greetings and not asks(clause) and not cues.of(Cue.PICK_UP, languages).occur_in(plain):
            words = [word for word in words if not is_function_word(word, languages)]
        if words:
            kept.append(clause)
    return "".join(kept).strip()


def _borrow(query: Query, recent: Sequence[str]) -> Query:
    earlier = [read_query(message) for message in reversed(recent[-4:])]
    if len(earlier) == 2 and not earlier[1].terms:
        return query  # The chat has had only a greeting, and the reply to that has no subject.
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
    return replace(query, text=text[-MAX_QUERY_CHARS:], topic="", terms=terms, personal=True)


def _gist_of(message: str) -> str:
    """Of a long message, the question in it, or else its first and last words. The middle is mostly pasted."""
    if len(message) <= MAX_QUERY_CHARS:
        return message
    reach = 8 * MAX_QUERY_CHARS
    edges = message if len(message) <= 2 * reach else f"{message[:reach]}\n{message[-reach:]}"
    sentences = [sentence.strip() for sentence in SENTENCE.findall(edges) if sentence.strip()] or [""]
    questions = [sentence for sentence in sentences if sentence.endswith(_QUESTION_MARKS)]
    if not questions:
        half = MAX_QUERY_CHARS // 2 - 1
        return f"{sentences[0][:half]}\n{sentences[-1][-half:]}"
    gist = "\n".join(map(_without_run_on, dict.fromkeys(questions[-3:])))[-MAX_QUERY_CHARS:]
    words = words_in(comparable(gist))
    languages = detect(words)
    if sum(not is_function_word(word, languages) for word in words) < 2:  # "What do you think?" needs its subject.
        gist = f"{message[: MAX_QUERY_CHARS - len(gist) - 1]}\n{gist}"
    return gist[-MAX_QUERY_CHARS:]


def _without_run_on(question: str) -> str:
    """Cut off what was pasted before a question, with no line break or full stop between them."""
    tail = question[-MAX_QUERY_CHARS // 2 :]
    starts = [word.start() for word in _QUESTION_WORD.finditer(tail)]
    return tail[starts[-1] :] if starts else tail
