"""The part of a long message that memory is asked about."""

import re

from ..language.lexicon import detect
from ..language.spelling import comparable, words_in
from ..model.records import MAX_QUERY_CHARS
from .terms import is_function_word

SENTENCE = re.compile(r"[^\n]+?(?:[.!?؟।](?=\s)|[。！？]|$)", re.MULTILINE)
_QUESTION_MARKS = ("?", "？", "؟")
_QUESTION_WORD = re.compile(r"\b(?:What|Which|Who|Where|When|Why|How|Do|Does|Did|Is|Are|Can|Should)\b")


def asks(text: str) -> bool:
    end = text[-120:]
    return "?" in end or "？" in end or "؟" in end


def gist_of(message: str) -> str:
    """Of a long message, the question in it, or else its first and last words. The middle is mostly pasted."""
    if len(message) <= MAX_QUERY_CHARS:
        return message
    reach = 8 * MAX_QUERY_CHARS
    edges = message if len(message) <= 2 * reach else f"{message[:reach]}\n{message[-reach:]}"
    sentences = [sentence.strip() for sentence in SENTENCE.findall(edges) if sentence.strip()] or [""]
    if not (questions := [sentence for sentence in sentences if sentence.endswith(_QUESTION_MARKS)]):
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
