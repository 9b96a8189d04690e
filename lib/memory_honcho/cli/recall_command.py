"""`recall`: the block that the operator's turn would get."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.admin import Admin
from ..model.match import Match
from ..model.people import Origin
from ..recall.block import Recall
from .options import AsJson, Place
from .output import progress, say, say_json, table, warn


def recall(
    place: Place,
    question: Annotated[str, typer.Argument(help="The message, or `-` to read one a line and print JSON lines.")],
    explain: Annotated[
        bool, typer.Option("--explain", help="Also show each part's share, and what was left out.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print the block that the operator's turn would get."""
    with place.open() as memory:
        warm_up(memory.admin)
        if not memory.settings.injects:
            warn("recall_mode is `tools`, so turns get no block.")
        origin = Origin(directory=Path.cwd())
        lines = (line.decode("utf-8-sig", "replace").strip() for line in sys.stdin.buffer)
        for asked in lines if question == "-" else [question]:
            found = memory.admin.explain(origin, asked) if explain else memory.recall(origin, asked)
            if as_json or question == "-":
                result = {"question": asked, "text": found.text}
                if found.degraded:
                    result["degraded"] = found.degraded
                if explain:
                    result |= _explained(found)
                say_json(result)
            else:
                _print(found, memory.settings.context_tokens if explain else 0)
        for problem in memory.admin.problems():
            warn(problem)


def warm_up(admin: Admin) -> None:
    with progress("Indexing by meaning" if admin.configuration.settings.embedding_model else "Opening") as advance:
        admin.warm_up(advance)
    for problem in admin.problems():
        warn(problem)


def _as_json(match: Match) -> dict[str, Any]:
    found = {"id": match.record.id, "kind": match.record.kind, "source": match.source, "score": round(match.score, 3)}
    return found | {"matched": list(match.reasons), "text": match.record.text}


def _explained(found: Recall) -> dict[str, Any]:
    return {
        "items": [_as_json(match) | {"part": part.name} for part in found.parts for match in part.matches],
        "parts": {part.name: part.tokens for part in found.parts},
        "left_out": [_as_json(match) | {"reason": reason} for match, reason in found.left_out],
    }


def _print(found: Recall, budget: int) -> None:
    """With a `budget`, it explains the block too."""
    if found:
        say(found.text)
    elif not found.degraded:
        warn("Nothing to recall.")
    for part in found.parts if budget else ():
        say(f"\n{part.name}: {part.tokens:,} of {budget:,} tokens ({part.tokens / budget:.0%})")
        matches = sorted(part.matches, key=lambda match: -match.score)
        cells = (
            (f"{match.score:.2f}", match.source, match.record.kind, " ".join(match.reasons), match.record.text[:60])
            for match in matches
        )
        table(cells, ("score", "source", "kind", "matched", "text"))
    if budget and found.left_out:
        say("\nLeft out")
        table(
            ((why, match.record.kind, match.record.text[:60]) for match, why in found.left_out),
            ("reason", "kind", "text"),
        )
    if found.degraded:
        warn(f"Incomplete: {found.degraded}")
