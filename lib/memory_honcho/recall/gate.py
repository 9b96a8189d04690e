"""Whether anything on record bears on a message. If nothing does, no earlier message is recalled.

Evidence adds up, and no single word can veto it. Each sentence of the message is weighed by itself, so a greeting,
a signature or an instruction takes nothing from the question beside it. The weights started as a logistic
regression on the benchmarks' tuning data. A record that comes out above 0 opens the gate.
"""

import math
import time
from collections.abc import Iterator, Mapping

from ..model.records import Record
from . import cues
from .cues import Cue
from .gist import asks
from .matching import Postings, Shares
from .query import Query
from .shortlist import Contender

BASE = -1.0
# What the message is.
PERSONAL = 0.9
OWN_WORD_USES = 3
NAMES_SPEAKER = 3.0
LOOKS_BACK = 2.0
WANTS_ADVICE = 1.4
GENERAL_QUESTION = -2.1  # about the world, and nobody here
# What a record shares with a sentence, by the information of the words.
BEST_WORD = 1.8
FURTHER_WORDS = 5.5
MAX_FURTHER = 1.5
COVERAGE = 4.0
PHRASE = 3.3
LEAST_INFORMATION = 0.15  # so that even ordinary words can be covered
# For the share of a sentence that is in no record at all. It counts for less against a short thing that the person
# told, as a new task about a known thing has new words.
UNKNOWN = -4.3
TOLD_RELIEF = 0.9
TELLING_WORD = 0.45  # the information of a shared word that earns all of that relief
TOLD_CHARS = 200
# What the record is.
STATEMENT = 0.7
LENGTH = -2.8  # for each e-fold over SHORT_CHARS: a long text shares words by chance
SHORT_CHARS = 70
# The most that a text's size counts as: the person's own or one that is asked for, and any other reply.
WANTED_CHARS = 300
REPLY_CHARS = 2_000
# With a model.
WORDS_BESIDE_MEANING = 0.55
MEANING = 10.0
# The closeness that speaks neither for a record nor against it. The more records, the closer one is by chance.
MEANING_EVEN = 0.08
MEANING_EVEN_GROWTH = 0.055  # for each e-fold of records
MEANING_EVEN_MAX = 0.45
MEANING_VETO = 1.0  # the most that a model can take from the words


def is_relevant(query: Query, postings: Postings, contenders: Mapping[int, Contender]) -> bool:
    # In a language without cues, nothing shows that a question is personal.
    may_be_personal = query.personal or not any(cues.of(Cue.SELF, query.languages))
    past = query.period and query.period.end < time.time() and may_be_personal and query.is_question
    if (query.overview and query.is_vague) or past:
        return True
    scale, closeness = _Scale(query, postings, _names_their_own(query, contenders)), postings.closeness(contenders)
    even = min(MEANING_EVEN + MEANING_EVEN_GROWTH * math.log(postings.size or 1), MEANING_EVEN_MAX)
    for row, each in contenders.items():
        if each.shares:
            words = scale.weigh(each.entry.record, each.entry.size, each.shares) + STATEMENT * bool(each.statement)
            if (close := closeness.get(row)) is not None:
                words = max(words - MEANING_VETO, WORDS_BESIDE_MEANING * words + MEANING * (close - even))
            if words > 0:
                return True
    return False


def admits(query: Query, postings: Postings, record: Record, shares: Shares) -> bool:
    """For a message that Honcho has found. The archive may be empty, so it cannot say which words are unknown."""
    return bool(shares) and _Scale(query, postings).weigh(record, SHORT_CHARS, shares, remote=True) > 0


def _names_their_own(query: Query, contenders: Mapping[int, Contender]) -> bool:
    """A rare word that the person keeps using, such as a child's name, makes a message as personal as "my" does."""
    theirs = [each.shares for each in contenders.values() if each.entry.record.role == "user"]
    rare = (place for place, term in enumerate(query.terms) if term.information == 1)
    return any(sum(shares.get(place) == 1 for shares in theirs) >= OWN_WORD_USES for place in rare)


class _Scale:
    def __init__(self, query: Query, postings: Postings, personal: bool = False) -> None:
        personal = personal or query.personal
        self._terms = terms = query.terms
        self._speaker = query.speaker
        general = query.is_question and not (personal or query.wants_advice)
        self._base = BASE + PERSONAL * personal + NAMES_SPEAKER * query.names_speaker
        self._base += WANTS_ADVICE * query.wants_advice + GENERAL_QUESTION * general
        self._base += LOOKS_BACK * (query.looks_back and query.personal)
        self._sentences = []
        for sentence in query.sentences:
            words = [place for place in sentence if not terms[place].guessed or postings.uses(place)]
            total = sum(terms[place].information + LEAST_INFORMATION for place in words) or 1
            unknown = sum(terms[place].information for place in words if not postings.uses(place)) / total
            self._sentences.append((words, total, unknown))
        self._phrases = set(range(len(terms))).difference(*query.sentences)

    def weigh(self, record: Record, size: int, shares: Shares, *, remote: bool = False) -> float:
        told = remote or (record.role == "user" and size < TOLD_CHARS and not asks(record.text))
        words = max(self._by_sentence(shares, told), default=0)
        phrase = any(shares.get(place) == 1 for place in self._phrases)
        size = min(size, WANTED_CHARS if record.role in ("user", self._speaker) else REPLY_CHARS)
        return self._base + words + PHRASE * phrase + LENGTH * math.log(max(size / SHORT_CHARS, 1))

    def _by_sentence(self, shares: Shares, told: bool) -> Iterator[float]:
        for words, total, unknown in self._sentences:
            held = [(self._terms[place].information, shares[place]) for place in words if place in shares]
            amounts = [information * share for information, share in held]
            best = max(amounts, default=0)
            covered = sum((information + LEAST_INFORMATION) * share for information, share in held) / total
            further = min(sum(amounts) - best, MAX_FURTHER)
            missing = unknown * (1 - told * TOLD_RELIEF * min(best / TELLING_WORD, 1))
            yield BEST_WORD * best + FURTHER_WORDS * further + COVERAGE * covered + UNKNOWN * missing
