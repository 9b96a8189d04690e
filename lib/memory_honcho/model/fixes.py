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
QUOTED_WORDS = 4  # The least that tell which error a short quotation is from.

# Patterns are kept as text, since most hooks use none. A pipe hides an exit code, but not these marks.
_MARK = (
    r"(?m)^(?:E {2,}\S|FAILED |ERROR\b|(?i:(?:fatal )?error(?:\[\w+\])?|fatal|panic): )|--- FAIL"
    r"|^[\w.]+(?:Error|Exception): |: error(?: \w+)?: "
)
_LOGGED = r"\b\w*(?:Error|Exception): |\b(?:ERROR|FATAL)\b"  # after a log's time or a job's name
_COMPLAINT = (
    r"(?i)error|exception|\b(?:err|fail\w*|fatal|panic|cannot|can't|could ?not|unable|no such|not found|denied|refused"
    r"|invalid|undefined|unknown|unexpected|missing|timed out|does ?n[o']t|mismatch)\b"
    r"|^> (?-i:[A-Z])"
)
# As diffs, tracebacks and compilers quote a file.
_SOURCE = r"\s*(?:\+|>(?! [A-Z])|-(?!--)|\d*\s*\||File \"|(?:raise|throw|except|return|at|if|def|import|from) )"
# As a tool ends the report of any failure.
_ADVICE = (
    r"(?i)(?:^|[\]>!(] ?)(?:for more|to see|see|get more|background on|a complete log|(?:re-?)?run with"
    r"|hint|note|help)\b|above exception|due to (?:\d+ )?previous error"
)
_AMOUNT = r"\d ?(?i:[kmgt]i?b|bytes|ms|seconds?)\b"
_PATH = r"[/\\]|^\W?:\w+:|\w\.[a-z]{1,4}(?:[:(]\d|\W*$)"
# These are in the report of any failure, and so tell nothing of which it is.
USUAL = frozenset(
    """error errors err fail failed failure fatal exit exited code status command process completed make npm test tests
    passed warning warnings found with in of the to at is for and on not no an could due previous following build
    compile commands returned exception execution task run suite ld collect2 bin lib""".split()
)


class Fix(NamedTuple):
    errors: list[str]
    failed: str  # the command; none if the prompt quoted the error, or a log had it
    between: Sequence[Step]  # from the error's last showing, so without the attempts that did not help
    passed: str  # the command; none if the turn only edited
    places: range  # among the turn's steps


def shows_failure(output: str) -> bool:
    return bool(re.search(_MARK, output))


def logged_errors(output: str) -> list[str]:
    """In a prompt, or in what a command printed that did not fail. There a complaint alone is not enough."""
    marked = (line for line in _ends(output) if shows_failure(line) or re.search(_LOGGED, line))
    return error_lines(output) if error_lines("\n".join(marked)) else []


def error_lines(output: str) -> list[str]:
    """The few that say most about why something failed."""
    lines = [line.strip() for line in _ends(output) if not (re.match(_SOURCE, line) or re.search(_ADVICE, line))]
    complaints = [line for line in dict.fromkeys(lines) if re.search(_COMPLAINT, line) or shows_failure(line)]

    def worth(line: str) -> tuple[bool, bool, int]:
        telling = _telling(signature(line))
        return telling > 1, shows_failure(line), telling

    best = sorted(complaints, key=worth, reverse=True)[:LINES_KEPT]
    best[1:] = [line for line in best[1:] if shows_failure(line) or _telling(signature(line)) > 1]
    return [line for line in complaints if line in best]


def signature(line: str) -> list[str]:
    """Its words, without the paths, numbers and ids that differ each time. A name such as `TS2345` stays."""
    rest = " ".join(token for token in re.sub(_AMOUNT, "", line).split() if not re.search(_PATH, token))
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
    rest, seen_rest = known[start + size :], seen[seen_start + size :]
    if rest and seen_rest:
        ends_alike = (
            min(len(rest), len(seen_rest)) == 1 or _telling([word for word in rest[-3:] if word in seen_rest]) > 0
        )
        return telling >= 2 and size >= LONG_RUN and ends_alike
    return telling >= (2 if size * 2 >= len(known) or size >= LONG_RUN else QUOTED_WORDS)


def may_hold(words: set[str], known: Sequence[str]) -> bool:
    """A quick test, which most errors fail."""
    return sum(word in words for word in known) >= min(len(known) / 2, QUOTED_WORDS)


def fixes_in(steps: Sequence[Step]) -> Iterator[Fix]:
    """The steps may be those of several turns in a row."""
    errors = {
        place: [error.text for error in takewhile(lambda one: one.kind == "error", steps[place + 1 :])]
        for place, step in enumerate(steps)
        if step.kind in ("task", "failed", "ran", "read")
    }
    shown = [(place, signature(line)) for place, lines in errors.items() for line in lines]

    def shows_again(line: str, place: int) -> bool:
        known = signature(line)
        return any(later > place and (seen == known or is_same(known, seen)) for later, seen in shown)

    for place, lines in errors.items():
        gone = [line for line in lines if not shows_again(line, place)]
        failed = steps[place].text if steps[place].kind == "failed" else ""
        end = _passing(steps, place, failed) if gone or (failed and not lines) else None
        if end is None:
            continue
        passed = steps[end].text if steps[end].kind == "ran" else ""
        between = steps[place + 1 : end]
        if set(failed.split()).isdisjoint(passed.split()) and not texts_of(between, "edited"):
            gone = []  # Another program passed, and nothing shows that it did the same job.
        yield Fix(gone, failed, between, passed, range(place, end + 1))


def _passing(steps: Sequence[Step], failure: int, command: str) -> int | None:
    """The place of the same command, perhaps with more to it, or else of the last that passed when none failed."""
    words, later = set(command.split()), list(enumerate(steps))[failure + 1 :]
    for place, step in later:
        if step.kind == "ran" and command and words <= set(step.text.split()):
            return place
    last, is_proof, has_edited, has_failed = None, False, False, bool(command)
    for place, step in later:
        if step.kind == "failed":
            last, is_proof, has_failed = None, False, True
        elif step.kind == "ran":
            last, is_proof = place, has_edited or not words.isdisjoint(step.text.split())
        elif step.kind == "edited":
            has_edited = True
        elif step.kind in ("reply", "ended") and is_proof:
            break
        elif step.kind == "reply" and has_edited and not has_failed:
            return place  # Nothing was run to show it, but the agent edited for the error that it was given.
    return last


def _telling(words: Sequence[str]) -> int:
    return len(set(words) - USUAL)


def _ends(text: str) -> list[str]:
    lines = text.splitlines()
    if len(lines) > MAX_LINES:
        lines = lines[: MAX_LINES // 2] + lines[-MAX_LINES // 2 :]
    return [line[:MAX_LINE_CHARS] for line in lines]
