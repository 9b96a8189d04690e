"""What an agent did in a turn. A turn's steps are kept as one worklog: a record with a line for each."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..base.text import digest

WORKLOG_ID_PREFIX = "w_"
SUMMARY_TURN = "summary"  # A chat's last compaction summary is a worklog of its own, under this name.
CUT_OFF = "cut off"
RUNNING_SECONDS = 1_800  # A chat that has not ended, but has been quiet for longer, was left or killed.


class Step(NamedTuple):
    """Its kind is one of these.

    branch, task    where the turn ran, and the start of its prompt
    ran, failed     a command
    read            a command that only read a log, and found an error there
    error           a line that the command before it printed, or that the prompt quoted
    edited          a path
    said            a remark between calls
    found           what a sub-agent or a background job came back with
    summary         of the chat, by its host
    reply, ended    the start of the reply, or else `CUT_OFF`
    saw             any other call, which is never kept
    erased          a call on memory to forget. Its turn may name what was forgotten, and so keeps no steps.
    """

    kind: str
    text: str
    output: str = ""  # never kept


@dataclass(frozen=True)
class Reading:
    """Where a chat's last turn is in its transcript."""

    chat: str
    host: str
    transcript: str
    folder: str
    branch: str
    turn: str
    start: int
    size: int  # of the file when it was last read
    is_answered: bool = False
    has_erased: bool = False  # Then the chat's summaries may name what was forgotten.
    active: float = 0  # when the chat last had an event; 0 once its turn is known to have been cut off


def with_slashes(text: str) -> str:
    """Steps spell a path with `/`, though Windows takes either."""
    return text.replace(os.sep, "/")


def other_call(name: object, arguments: Mapping[str, object], output: str) -> Step:
    """One that neither ran a command nor edited a file."""
    erases = str(name).endswith("honcho_conclude") and (arguments.get("forget_ids") or arguments.get("delete_id"))
    return Step("erased" if erases else "saw", "", output)


def worklog_id(chat: str, turn: str) -> str:
    return WORKLOG_ID_PREFIX + digest(chat, turn)


def as_text(steps: Iterable[Step]) -> str:
    return "\n".join(f"{step.kind}: {step.text}" for step in steps)


def steps_in(text: str) -> list[Step]:
    lines = (line.partition(": ") for line in text.split("\n"))
    return [Step(kind, rest) for kind, _, rest in lines]


def texts_of(steps: Iterable[Step], *kinds: str) -> list[str]:
    return list(dict.fromkeys(step.text for step in steps if step.kind in kinds))
