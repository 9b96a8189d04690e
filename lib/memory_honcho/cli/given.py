"""`show recall`: what the last turns were given, line by line."""

from collections.abc import Sequence

from ..api.admin import Admin
from ..api.admin.given import OCCASIONS, GivenTurn
from ..base.clock import when
from ..base.text import one_line, shorten
from .output import say, say_json, table

TURNS = 5


def show_recall(admin: Admin, limit: int | None, as_json: bool) -> None:
    turns = admin.given(limit or TURNS)
    text, at = admin.last_recall()
    if as_json:
        say_json({"text": text, "at": when(at) or None, "turns": list(map(_as_json, turns))})
    elif turns:
        _print(turns)
    else:
        say(f"{when(at)}\n{text}" if text else "No block yet.")


def _print(turns: Sequence[GivenTurn]) -> None:
    """The last comes last, where a terminal shows it."""
    for turn in reversed(turns):
        block = turn.block
        say(", ".join(filter(None, (when(block.at), turn.host, block.project, block.person))))
        say(f"> {shorten(one_line(turn.message.text), 50)}" if turn.message else OCCASIONS[block.occasion])
        if block.degraded:
            say(f"Incomplete: {block.degraded}")
        say(turn.text or "Nothing was given.")
        if turn.lines:
            rows = (
                (one.line.id if one.record else one.line.source, one.why, shorten(one.text, 10)) for one in turn.lines
            )
            table(rows, ("source", "why", "line"))
        say("")


def _as_json(turn: GivenTurn) -> dict[str, object]:
    block = turn.block
    lines = [
        one.line.model_dump(include={"part", "id", "kind", "source"}) | {"text": one.text, "why": one.why}
        for one in turn.lines
    ]
    about = block.model_dump(include={"chat", "person", "project", "occasion", "degraded"})
    message = turn.message.id if turn.message else None
    return about | {"at": when(block.at), "host": turn.host, "message": message, "text": turn.text, "lines": lines}
