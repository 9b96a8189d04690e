"""Reads a message as a question: its terms, the period and the speaker that it names."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from ..base.text import HAN, HANGUL, UNSPACED, fold
from ..config.settings import Settings
from ..honcho.wire import MAX_QUERY_CHARS
from ..model.identity import Viewer
from ..model.records import Role
from ..store.archive.index import searchable
from . import vocabulary
from .dates import Period, find_period

MAX_TERMS = 32
COMMON_WEIGHT = 0.6
CHARACTER_WEIGHT = 0.5
BORROWED_WEIGHT = 0.6

_WORD = re.compile(rf"[{UNSPACED}]+|(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_HAN = re.compile(f"[{HAN}]")
_HANGUL = re.compile(f"[{HANGUL}]")
_STOP_RUNS = re.compile("|".join(vocabulary.STOP_RUNS))
_KOREAN_PARTICLE = re.compile("(?<=.)(?:에서는|에게|에서|으로|한테|이랑|은|는|이|가|을|를|의|에|도|와|과)$")
_INFLECTED = re.compile(
    "(?<=[а-яα-ω]{3})(?:ами|ями|ого|его|ому|ему|ыми|ими|[аеиоуыэюяь]{1,2}[мхвт]?|[αεηιουω]{1,2}σ?)$"
)
_SENTENCE = re.compile(r"[^\n]+?(?:[.!?](?=\s)|[。！？]|$)", re.MULTILINE)
_QUESTION_WORD = re.compile(r"\b(?:What|Which|Who|Where|When|Why|How|Do|Does|Did|Is|Are|Can|Should)\b")
_POSSESSIVE_WORD = re.compile(r"(\w+)(?:['’]s)?")
_NAME = re.compile(r"(?<=[\w,] )[A-ZÀ-ÞА-Я][\w]+")


@dataclass(frozen=True)
class Term:
    forms: tuple[str, ...]
    weight: float = 1
    related: tuple[str, ...] = ()
    common: bool = False  # too ordinary to make a message relevant by itself
    name: bool = False  # capitalised within a sentence
    guessed: bool = False  # two characters that may not be a word at all


@dataclass(frozen=True)
class Query:
    text: str  # short enough for Honcho and for an embedding model
    terms: tuple[Term, ...] = ()
    period: Period | None = None
    speaker: Role | None = None  # whom it names
    topic: str = ""  # `text` without the speakers' names, which say who and not what
    personal: bool = False  # about the people in this chat, so memory is the place to look

    @property
    def is_empty(self) -> bool:
        return not (self.terms or self.period)


def read_query(message: str, viewer: Viewer | None = None, recent: Sequence[str] = ()) -> Query:
    """`recent` is the session's last messages, from which a vague follow-up borrows."""
    text = _gist(message)
    period, rest = find_period(searchable(text), time.time())
    words = _WORD.findall(rest)
    telling = [word for word in words if word not in vocabulary.STOP_WORDS]
    asks = text.rstrip().endswith(("?", "？"))
    if not period and set(telling) <= vocabulary.PLEASANTRIES and (telling or not asks):
        return Query(text)

    named = _named_speakers(words, viewer) if viewer else {}
    names = {fold(name) for name in _NAME.findall(text)}
    terms = _terms([word for word in telling if word not in named], names) or _terms(telling, names)
    speakers = list(dict.fromkeys(named.values()))
    query = Query(
        text=text,
        terms=terms,
        period=period,
        topic=_POSSESSIVE_WORD.sub(lambda word: "" if fold(word[1]) in named else word[0], text),
        speaker=speakers[0] if len(speakers) == 1 else None,
        personal=bool(named) or _has_any(words, vocabulary.FIRST_PERSON, vocabulary.FIRST_PERSON_CHARS),
    )
    specific = sum(not (term.common or term.guessed) for term in terms)
    refers = _has_any(words, vocabulary.REFERRING, vocabulary.REFERRING_CHARS) or " about " in rest
    if recent and not period and ((specific == 0 and (asks or refers)) or (specific <= 2 and refers)):
        return _borrow(query, recent)
    return query


def read_search(text: str, viewer: Viewer | None = None) -> Query:
    """A deliberate search, in which even "thanks" or "the who" is something to look for."""
    query = read_query(text, viewer)
    if query.is_empty:
        query = replace(query, terms=tuple(Term((word,)) for word in _WORD.findall(searchable(query.text))[:MAX_TERMS]))
    return query


def _gist(message: str) -> str:
    """Of a long message, the question in it, or else its first and last words. The middle is mostly pasted."""
    if len(message) <= MAX_QUERY_CHARS:
        return message
    reach = 8 * MAX_QUERY_CHARS
    edges = message if len(message) <= 2 * reach else f"{message[:reach]}\n{message[-reach:]}"
    sentences = [sentence.strip() for sentence in _SENTENCE.findall(edges) if sentence.strip()] or [""]
    if not (questions := [sentence for sentence in sentences if sentence.endswith(("?", "？"))]):
        half = MAX_QUERY_CHARS // 2 - 1
        return f"{sentences[0][:half]}\n{sentences[-1][-half:]}"
    gist = "\n".join(map(_without_run_on, dict.fromkeys(questions[-3:])))[-MAX_QUERY_CHARS:]
    # "What do you think?" needs what it is about.
    if sum(word not in vocabulary.STOP_WORDS for word in _WORD.findall(fold(gist))) < 2:
        gist = f"{message[: MAX_QUERY_CHARS - len(gist) - 1]}\n{gist}"
    return gist[-MAX_QUERY_CHARS:]


def _without_run_on(question: str) -> str:
    """Cut off what was pasted before a question, with no line break or full stop between them."""
    tail = question[-MAX_QUERY_CHARS // 2 :]
    starts = [word.start() for word in _QUESTION_WORD.finditer(tail)]
    return tail[starts[-1] :] if starts else tail


def _has_any(words: Sequence[str], whole_words: frozenset[str], characters: str) -> bool:
    return any(word in whole_words or not set(word).isdisjoint(characters) for word in words)


def _named_speakers(words: Sequence[str], viewer: Viewer) -> dict[str, Role]:
    peers: dict[str, Role] = {fold(viewer.assistant): "assistant", fold(viewer.peer): "user"}
    # The default, "owner", is nobody's name.
    return {word: peers[word] for word in words if word in peers and word != Settings.model_fields["peer_name"].default}


def _terms(words: Sequence[str], names: set[str]) -> tuple[Term, ...]:
    terms = {term.forms: term for word in words for term in _word_terms(word, word in names)}
    return tuple(sorted(terms.values(), key=lambda term: term.common)[:MAX_TERMS])


def _word_terms(word: str, is_name: bool) -> Iterator[Term]:
    if _UNSPACED.match(word):
        runs = [_KOREAN_PARTICLE.sub("", word)] if _HANGUL.match(word) else _STOP_RUNS.split(word)
        for run in filter(None, runs):
            yield from _run_terms(run)
        return
    stem = _INFLECTED.sub("", word)
    forms = (f"{stem}*",) if stem != word or _INFLECTED.search(f"{word}а") else vocabulary.FORMS.get(word, (word,))
    common = word in vocabulary.COMMON_WORDS and not is_name
    related = vocabulary.RELATED_WORDS.get(word, ())
    if len(word) >= 7 and not common:  # Its relatives mostly start the same: "painter" and "painting".
        related += (f"{word[: max(5, len(word) - 3)]}*",)
    yield Term(forms, COMMON_WEIGHT if common else 1, related, common, is_name)


def _run_terms(run: str) -> Iterator[Term]:
    """With no dictionary to find words by, any two characters may be one, and so may a single Han."""
    related = vocabulary.RELATED_WORDS
    if len(run) == 1:
        yield Term((run,), related=related.get(run, ()), common=not (_HAN.match(run) or _HANGUL.match(run)))
        return
    for pair in map("".join, pairwise(run)):
        yield Term((pair,), related=related.get(pair, ()), guessed=bool(_HAN.search(pair)))
    for char in _HAN.findall(run):
        yield Term((char,), CHARACTER_WEIGHT, related.get(char, ()))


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
    return replace(query, text=text[-MAX_QUERY_CHARS:], topic="", terms=terms, personal=True)
