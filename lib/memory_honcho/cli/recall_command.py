"""`recall`: the block that the operator's turn would get."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.admin import Admin
from ..model.identity import Origin
from ..recall.block import Recall
from .options import AsJson, Place
from .output import progress, say, say_json, table, warn


def recall(
    place: Place,
    question: Annotated[str, typer.Argument(help="The message, or `-` to read one a line and print JSON lines.")],
    explain: Annotated[bool, typer.Option("--explain", help="Also show each item's source and score.")] = False,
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
            found = memory.recall(origin, asked)
            if as_json or question == "-":
                extras = {"degraded": found.degraded or None, "items": _items(found) if explain else None}
                say_json({"question": asked, "text": found.text} | {k: v for k, v in extras.items() if v is not None})
            else:
                _print(found, explain)
        for problem in memory.admin.problems():
            warn(problem)


def warm_up(admin: Admin) -> None:
    with progress("Indexing by meaning" if admin.configuration.settings.embedding_model else "Opening") as advance:
        admin.warm_up(advance)
    for problem in admin.problems():
        warn(problem)


def _items(found: Recall) -> list[dict[str, Any]]:
    return [
        {"id": hit.record.id, "kind": hit.record.kind, "source": hit.source, "score": round(hit.score, 3)}
        | {"matched": list(hit.reasons), "text": hit.record.text}
        for hit in found.hits
    ]


def _print(found: Recall, explain: bool) -> None:
    if found:
        say(found.text)
    elif not found.degraded:
        warn("Nothing to recall.")
    if found and explain:
        say()
        rows = sorted(_items(found), key=lambda item: -item["score"])
        cells = ((f"{i['score']:.2f}", i["source"], i["kind"], " ".join(i["matched"]), i["text"][:60]) for i in rows)
        table(cells, ("score", "source", "kind", "matched", "text"))
    if found.degraded:
        warn(f"Incomplete: {found.degraded}")
