"""Errors: which lines state one, when two are the same, and which steps made one go away."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from .steps import Step, texts_of

MAX_LINES = 200
MAX_LINE_CHARS = 1_000
LINES_KEPT = 2
LONG_RUN = 8  # words

# Patterns are kept as text, since most hooks use none. A pipe hides an exit code, but not these marks.
_MARK = (
    r"(?m)^(?:E {2,}\S|FAILED |ERROR\b|(?i:(?:fatal )?error(?:\[\w+\])?|fatal|panic): )|--- FAIL"
    r"|^[\w.]+(?:Error|Exception): |: error(?: \w+)?: "
)
_COMPLAINT = (
    r"(?i)error|exception|\b(?:err|fail\w*|fatal|panic|cannot|can't|could ?not|unable|no such|not found|denied|refused"
    r"|invalid|undefined|unknown|unexpected|missing|timed out)\b"
)
# As diffs, tracebacks and compilers quote a file.
_SOURCE = r"\s*(?:[+>]|-(?!--)|\d*\s*\||File \"|(?:raise|throw|except|return|at|if|def|import|from) )"
_PATH = r"[/\\]|\w\.[a-z]{1,4}(?:[:(]\d|\W*$)"
# These are in the report of any failure, and so tell nothing of which it is.
_USUAL = frozenset(
    """error errors err fail failed failure fatal exit exited code status command process completed make npm test tests
    passed warning warnings found with in of the to at is for and on not no""".split()
)


class Fix(NamedTuple):
    errors: list[str]
    failed: str  # the command; none if the prompt quoted the error
    between: Sequence[Step]  # from the error's last showing, so without the attempts that did not help
    passed: str  # the command; none if the turn only edited
    places: range  # among the turn's steps


def shows_failure(output: str) -> bool:
    return bool(re.search(_MARK, output))


def error_lines(output: str) -> list[str]:
    """The few that say most about why something failed."""
    lines = [line.strip() for line in _ends(output) if not re.match(_SOURCE, line)]
    complaints = [line for line in dict.fromkeys(lines) if re.search(_COMPLAINT, line) or shows_failure(line)]

    def worth(line: str) -> tuple[bool, bool, int]:
        telling = _telling(signature(line))
        return telling > 1, shows_failure(line), telling

    best = sorted(complaints, key=worth, reverse=True)[:LINES_KEPT]
    best[1:] = [line for line in best[1:] if shows_failure(line) or _telling(signature(line)) > 1]
    return [line for line in complaints if line in best]


def signature(line: str) -> list[str]:
    """Its words, without the paths, numbers and ids that differ each time. A name such as `TS2345` stays."""
    rest = " ".join(token for token in line.split() if not re.search(_PATH, token))
    return [word for word in re.findall(r"\w\w+", rest.lower()) if re.fullmatch(r"\D+|[a-z]{2,}\d{1,4}", word)]


def signatures(text: str) -> list[list[str]]:
    return [words for words in map(signature, _ends(text)) if len(words) > 1]


def is_same(known: Sequence[str], seen: Sequence[str], *, exactly: bool = False) -> bool:
    """Either may have been cut short. But two that begin alike and go on to name different things are two errors."""
    if not may_hold(set(seen), known):
        return False
    from difflib import SequenceMatcher

    start, seen_start, size = SequenceMatcher(None, known, seen, autojunk=False).find_longest_match()
    telling = _telling(known[start : start + size])
    if exactly:
        return size == len(known) and telling >= 4
    one_ends = start + size == len(known) or seen_start + size == len(seen)
    return telling >= 2 and (size >= LONG_RUN or (one_ends and size * 2 >= len(known)))


def may_hold(words: set[str], known: Sequence[str]) -> bool:
    """A quick test, which most errors fail."""
    return sum(word in words for word in known) >= min(len(known) / 2, LONG_RUN)


def fixes_in(steps: Sequence[Step]) -> Iterator[Fix]:
    errors = {
        place: [error.text for error in takewhile(lambda one: one.kind == "error", steps[place + 1 :])]
        for place, step in enumerate(steps)
        if step.kind in ("task", "failed")
    }
    shown = [(place, signature(line)) for place, lines in errors.items() for line in lines]

    def shows_again(line: str, place: int) -> bool:
        known = signature(line)
        return any(later > place and (seen == known or is_same(known, seen)) for later, seen in shown)

    for place, lines in errors.items():
        gone = [line for line in lines if not shows_again(line, place)]
        failed = steps[place].text if steps[place].kind == "failed" else ""
        end = _passing(steps, place, failed)
        if end is None or (lines and not gone) or not (failed or lines):
            continue
        passed = steps[end].text if steps[end].kind == "ran" else ""
        between = steps[place + 1 : end]
        if set(failed.split()).isdisjoint(passed.split()) and not texts_of(between, "edited"):
            gone = []  # Another program passed, and nothing shows that it did the same job.
        yield Fix(gone, failed, between, passed, range(place, end + 1))


def _passing(steps: Sequence[Step], failure: int, command: str) -> int | None:
    """The place of the same command, perhaps with more to it, or else of the last that passed when none failed."""
    words = set(command.split())
    last = None
    for place in range(failure + 1, len(steps)):
        step = steps[place]
        if step.kind == "failed":
            last = None
        elif step.kind == "ran" and command and words <= set(step.text.split()):
            return place
        elif step.kind == "ran":
            last = place
    later = steps[failure + 1 :]
    # Nothing was run to show it, but the agent edited for the error that it was given, and replied.
    if last is None and not command and texts_of(later, "edited") and not texts_of(later, "failed", "ended"):
        return len(steps) - 1
    return last


def _telling(words: Sequence[str]) -> int:
    return len(set(words) - _USUAL)


def _ends(text: str) -> list[str]:
    lines = text.splitlines()
    if len(lines) > MAX_LINES:
        lines = lines[: MAX_LINES // 2] + lines[-MAX_LINES // 2 :]
    return [line[:MAX_LINE_CHARS] for line in lines]
