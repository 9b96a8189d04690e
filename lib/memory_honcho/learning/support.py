"""Whether a chat bears out the words that a model wrote of it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from os.path import commonprefix

from ..base.text import UNSPACED, fold
from ..language.lexicon import detect, is_function_word, languages
from ..language.own_words import DERIVABLE_NAMES, RARE_RANK, names, names_in, typed
from ..language.spelling import comparable, lower_words, words_in
from ..model.records import Record
from ..store.learning import Batch

STEM_CHARS = 4
SMALL_RANK = 100  # among a language's words, by frequency
_WORD = rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+"
DATE = re.compile(r"\d{4}-\d\d(?:-\d\d)?")
_BEFORE_CLAUSE = re.compile(r"(?=[,;] )|(?<![,;])(?= (?:and|but|because|e|y|et|und|и) )")
# These say how a matter stands, and add nothing to it. The prompt itself asks for decisions and traps.
_REPORTING = "trap traps advised suggested decided chosen rejected fix fixed confirmed unconfirmed none yet".split()
_SCRIPTS = ("a-z", "\u0370-\u03ff", "\u0400-\u052f", "\u0590-\u05ff", "\u0600-\u06ff", "\u0900-\u0dff", UNSPACED)


def stems(text: str) -> set[str]:
    empty = languages()["en"].function_words
    return {word[:STEM_CHARS] for word in re.findall(_WORD, fold(text)) if word not in empty}


def undated_stems(text: str) -> set[str]:
    """Nobody typed the dates: a model works those out."""
    return stems(DATE.sub("", text))


def _is_a_form_of(word: str, other: str) -> bool:
    """Whether the two differ only in an ending. `stems` has joined those that share four letters."""
    shared = len(commonprefix([fold(word), fold(other)]))  # noqa: RUF071 - these are no paths
    if len(word) <= 3:
        return shared >= 2 and len(other) <= 4
    return shared >= 3 and len(word) <= shared + 2


class Support:
    """Whether a chat bears out what a model wrote of it."""

    def __init__(self, batch: Batch, known: Sequence[Record], all_facts: Sequence[Record]) -> None:
        """`known` is the facts that the model was shown."""
        messages = batch.in_context
        worklogs = [batch.worklogs[one.id] for one in messages if one.id in batch.worklogs]
        said = [one.text for one in messages if one.role == "user"]
        self._said = fold(" ".join(said))
        self._words = set(lower_words(" ".join(said)))
        self._languages = {language for text in said for language in detect(lower_words(text))}
        self._in_chat = stems(" ".join(one.text for one in (*messages, *worklogs)))
        remembered = " ".join([batch.summary, *(fact.text for fact in all_facts)])
        known_names = [word for word in words_in(remembered) if word[0].isupper()]
        around = [*(fact.text for fact in known), *(f"{one.peer} {one.project}" for one in messages)]
        self._theirs = stems(" ".join([*map(typed, said), *around, *known_names, DERIVABLE_NAMES]))
        self._shown = self._in_chat | stems(" ".join([*around, *known_names]))

    def in_their_forms(self, text: str, quote: str) -> str:
        """For the checks: the text, with each word as the quote inflects it, such as Turku as Turussa."""
        spoken = [language for language in self._languages if language.code != "en"]
        if not spoken:
            return text
        # A common word starts like too many names.
        rare = [one for one in words_in(quote) if all(own.rank(comparable(one)) > RARE_RANK for own in spoken)]
        rare += names(quote, spoken)

        def as_said(found: re.Match[str]) -> str:
            word = found[0]
            form = next((one for one in rare if _is_a_form_of(word, one)), None)
            if not form or stems(word) <= self._in_chat:
                return word
            return word[0] + form[1:]

        return re.sub(r"[^\W\d_]{3,}", as_said, text)

    def has_its_numbers(self, text: str) -> bool:
        """Dates are left out, since a model works those out."""
        return stems(" ".join(re.findall(r"\d+", DATE.sub("", text)))) <= self._in_chat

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

    def borrowed(self, text: str) -> set[str]:
        """Its words that only a reply, a step or a paste has."""
        return (stems(text) & self._in_chat) - self._theirs

    def is_theirs(self, text: str, said: str, *, is_request: bool) -> bool:
        """Whether it rests on these words of the person's, and not on what a reply or a paste dictated."""
        borrowed = self.borrowed(text)
        shared = stems(text) & stems(said)
        if not shared or not stems(names_in(text)) <= self._theirs:
            return False
        if is_request:
            return len(shared) > 2 * len(borrowed)
        # A fact may take a word from the reply, such as "partner" for "we".
        return len(shared) >= 2 * len(borrowed) - 1

    def bears_out(self, text: str) -> bool:
        """It shares a word with the chat, and names nobody and nothing that is new."""
        is_on_the_subject = not self._in_chat.isdisjoint(stems(" ".join(self._telling(text))))
        return is_on_the_subject and stems(" ".join(names(text, self._languages))) <= self._shown

    def invents(self, text: str, *, is_always_given: bool) -> bool:
        """Whether a phrase or a later clause has nothing of the chat or of what is known."""
        clauses = _BEFORE_CLAUSE.split(text)
        if any(map(self._has_new_phrase, clauses)):
            return True
        return any(self._is_invented(clause, is_always_given) for clause in clauses[1:])

    def _is_invented(self, clause: str, is_always_given: bool) -> bool:
        """One new word is mostly a paraphrase, so it counts only where a false fact would do most harm."""
        words = self._telling(clause)
        if re.search(r"\d", clause) or not all(map(self._is_new, words)):
            return False
        return len(words) > 1 or (is_always_given and any(map(self._is_rare, words)))

    def _has_new_phrase(self, clause: str) -> bool:
        """To put a thing in other words takes a new word here and there, but not two rare ones in a row."""
        words = [word for word in self._telling(clause) if len(word) > 3]  # A shorter one may be an abbreviation.
        is_invented = [self._is_new(word) and self._is_rare(word) for word in words]
        return any(one and following for one, following in pairwise(is_invented))

    def _telling(self, text: str) -> list[str]:
        words = [word for word in words_in(text) if stems(word)]
        return [word for word in words if not is_function_word(comparable(word), list(self._languages))]

    def _is_new(self, word: str) -> bool:
        return not word[0].isdigit() and fold(word) not in _REPORTING and self._shown.isdisjoint(stems(word))

    def _is_rare(self, word: str) -> bool:
        forms = {comparable(word), comparable(word).removesuffix("s")}
        return all(language.rank(form) > RARE_RANK for language in self._languages for form in forms)
