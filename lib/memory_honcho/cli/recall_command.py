"""`recall`: the block that the operator's turn would get."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.memory import Memory
from ..config.paths import DEFAULT_CORE
from ..errors import HonchoError
from ..model.identity import Origin
from ..recall.block import Recall
from .options import AsJson, Core, Home, Host, HostName, locate, opened
from .output import progress, say, say_json, table, warn


def recall(
    question: Annotated[str, typer.Argument(help="The message, or `-` to read one a line and print JSON lines.")],
    explain: Annotated[bool, typer.Option("--explain", help="Also show each item's source and score.")] = False,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Print the block that the operator's turn would get."""
    with opened(locate(home, core, host)) as memory:
        warm_up(memory)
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
        for problem in memory.stores.guard.untold():
            warn(problem)


def warm_up(memory: Memory) -> None:
    """A turn never waits for the model or the SDK to load. A command does, and a broken archive stops it."""
    memory.stores.archive.inventory.schema()
    with suppress(HonchoError):  # Whatever uses Honcho next will say so.
        if server := memory.stores.link.server(memory.stores.configuration()):
            memory.stores.link.client(server)
    index_by_meaning(memory)


def index_by_meaning(memory: Memory) -> None:
    if memory.settings.embedding_model:
        with progress("Indexing by meaning") as advance:
            memory.meaning.catch_up(advance)
        for problem in memory.stores.guard.untold():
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
