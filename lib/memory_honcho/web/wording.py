"""How names, dates and stored text are put for a reader. All of it is plain text, which the templates escape."""

import re
import time
from collections.abc import Iterator, Sequence

from ..api.admin.browser import NEW_DAYS
from ..base.clock import local_time, today
from ..model.records import Record

KINDS = {
    "instruction": ("Standing request", "How to be served. Given first, whatever the message."),
    "profile": ("Profile", "Could matter to any task. Given whatever the message, as far as there is room."),
    "detail": ("Detail", "Given when its subject comes up."),
}
AUTHORS = {"operator": "Written by you", "learner": "Learned", "model": "Saved by the assistant", "import": "Imported"}

EXCERPT_CHARS = 320
LEAD_CHARS = 80
TITLE_CHARS = 80
LONG_WORD_CHARS = 15

_CODE = re.compile(
    r"(?ms)\n{0,2}^[ ]*(?P<fence>```+)[^`\n]*\n(?P<block>.*?)(?:\n[ ]*(?P=fence)[ ]*$\n{0,2}|\Z)|`(?P<code>[^`\n]+)`"
)


def short(name: str) -> str:
    """An id without the digest that keeps it distinct."""
    return re.sub(r"(?<=.)-[0-9a-f]{16}$", "", name)


def person(peer: str) -> str:
    """An id keeps only a name's Latin letters. Where it had none, some of the digest tells people apart."""
    stem = short(peer)
    return stem if "-" in stem else peer[: len(stem) + 5]


def day(at: float) -> str:
    moment = local_time(at)
    return f"{moment.day} {moment:%b %Y}".removesuffix(f" {today()[:4]}")


def hour(at: float) -> str:
    return f"{local_time(at):%H:%M}"


def cut(text: str, length: int) -> str:
    """At the end of a word, where one is near."""
    if len(text) <= length:
        return text
    space = text.rfind(" ", max(length - LONG_WORD_CHARS, 1), length + 1)
    return f"{text[: length if space < 0 else space].rstrip(' ,.')}…"


def is_new(fact: Record) -> bool:
    by_a_model = bool(fact.traits and fact.traits.author in ("model", "learner"))
    return by_a_model and not fact.outdated and fact.at >= time.time() - NEW_DAYS * 86400


def marked(text: str, spans: Sequence[tuple[int, int]], *, whole: bool = False) -> Iterator[tuple[str, bool]]:
    """The text around its first match, in pieces, each with whether it is a match."""
    start = 0
    if spans and not whole and spans[0][1] >= EXCERPT_CHARS - LEAD_CHARS:
        start = max(spans[0][0] - LEAD_CHARS, 0)
    end = len(text) if whole else start + EXCERPT_CHARS
    if start > 0:
        yield "…", False
    for first, last in spans:
        if start <= first < end:
            yield text[start:first], False
            yield text[first:last], True
            start = last
    yield text[start:end], False
    if max(start, end) < len(text):
        yield "…", False


def with_code(text: str, spans: Sequence[tuple[int, int]]) -> Iterator[tuple[str, list[tuple[str, bool]]]]:
    """Runs of `prose`, inline `code` and fenced `block`s, without their backticks. Each is in `marked` pieces."""
    runs, start = [], 0
    for found in _CODE.finditer(text):
        form = "code" if found["code"] else "block"
        runs += [("prose", start, found.start()), (form, *found.span(form))]
        start = found.end()
    for form, first, last in (*runs, ("prose", start, len(text))):
        inside = [(left - first, right - first) for left, right in spans if first <= left and right <= last]
        if first < last:
            yield form, list(marked(text[first:last], inside, whole=True))


def lines_with(text: str, spans: Sequence[tuple[int, int]]) -> str:
    """Only those that have a match."""
    lines = text.split("\n")
    numbers = dict.fromkeys(text.count("\n", 0, first) for first, _ in spans[:EXCERPT_CHARS])
    return "\n".join(lines[number] for number in numbers) or text


def title(text: str) -> str:
    """A chat's, from its summary or its first message."""
    return cut(" ".join(text[: 4 * TITLE_CHARS].split()), TITLE_CHARS)
