"""`demo`: the real slots and a tool, in a home that is thrown away."""

import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
import yaml

from ..errors import Check, InputError
from ..model.people import Origin
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.sources import is_setting_variable
from .options import Place
from .output import on_terminal, say, warn
from .ui import NoOpen, Port, show_page

if TYPE_CHECKING:
    from ..hosts.demiurge.rehearsal import Rehearsal

# An invented chat: what the user says, what the model saves, and its reply.
_TOLD: list[tuple[str, list[dict[str, object]], str]] = [
    (
        "Always answer in metric. By the way, my daughter Mia is allergic to peanuts.",
        [
            {"conclusion": "Always answer in metric", "kind": "instruction"},
            {"conclusion": "Their daughter Mia is allergic to peanuts"},
        ],
        "Metric it is, and no peanuts for Mia.",
    ),
    ("We live in Lyon.", [{"conclusion": "Lives in Lyon"}], "Noted."),
    (
        "Actually, we have just moved to Porto.",
        [{"conclusion": "Lives in Porto", "replaces": ["Lives in Lyon"]}],
        "Welcome to Porto.",
    ),
]
_TASK = "Book dinner for the three of us."
NOTING_SECONDS = 30


def demo(
    place: Place,
    honcho: Annotated[bool, typer.Option("--honcho", help="Use the configured Honcho, in a new workspace.")] = False,
    ui: Annotated[bool, typer.Option("--ui", help="Open the page on an invented history instead.")] = False,
    port: Port = 0,
    no_open: NoOpen = False,
) -> None:
    """See what a model would be given, in a throwaway home. It is offline unless given --honcho."""
    from ..hosts.demiurge.rehearsal import Rehearsal
    from ..settings.editing import save

    if (port or no_open) and not ui:
        raise InputError("--port and --no-open go with --ui.")
    settings = _connection(place) if honcho else {}
    with tempfile.TemporaryDirectory(prefix="memory-honcho-demo-") as folder, _without_own_settings():
        paths = Paths.find(folder)
        save(paths, settings | {"recall_wait_ms": 5_000} if ui else settings)  # The same blocks on a slow machine.
        if ui:
            _open_page(paths, port, no_open)
        else:
            rehearsal = Rehearsal(paths, Path(folder) / "demo")
            try:
                _play(rehearsal)
            finally:
                rehearsal.quit()
    if honcho:
        say(f"\nThe demo's turns stay in Honcho's workspace {settings['workspace']}.")


def _connection(place: Place) -> dict[str, object]:
    with place.open() as memory:
        route = memory.admin.configuration.route
        if not route:
            raise InputError("--honcho needs a server. Set HONCHO_BASE_URL or HONCHO_API_KEY, or use `config set`.")
    server = route.require()
    workspace = f"memory-honcho-demo-{uuid.uuid4().hex[:8]}"
    return {
        "base_url": server.address,
        "api_key": server.key,
        "headers": dict(server.headers),
        "workspace": workspace,
    }


@contextmanager
def _without_own_settings() -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if is_setting_variable(name)}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _open_page(paths: Paths, port: int, no_open: bool) -> None:
    from ..api.memory import Memory
    from ..web.visit import Served

    invent(paths)
    with Memory(paths.home, paths.core) as memory:
        warn("This history is invented, and is thrown away at the end. One new fact in it is wrong: put it right.")
        no_host = Check("host", "skipped", "The demo is installed in no host.")
        show_page(Served(memory, lambda: [no_host], invented=True), port, no_open)


def _play(rehearsal: "Rehearsal") -> None:
    say("First conversation")
    rehearsal.start("first")
    for message, calls, reply in _TOLD:
        say(f"  You: {message}")
        rehearsal.turn("first", message, reply, tools=[("honcho_conclude", call) for call in calls])
        for call in calls:
            say(f"    honcho_conclude {json.dumps(call)}")
        say(f"  Assistant: {reply}")
    rehearsal.quit()

    say("\nSecond conversation, after a restart")
    rehearsal.start("second")
    say(f"  You: {_TASK}")
    _show(rehearsal, "second", _TASK, None)
    say('\nThe model calls honcho_search {"query": "Lyon"}')
    for key, value in rehearsal.tool("second", "honcho_search", {"query": "Lyon"}).items():
        for part in value if key == "items" else [{key: value}]:
            say(f"  {json.dumps(part, ensure_ascii=False)}")

    if on_terminal():
        say("\nNow you: tell it something, then ask. Each line is a new conversation; an empty one ends the demo.")
        with suppress(EOFError, KeyboardInterrupt):
            while line := input("\n  You: ").strip():
                _show(rehearsal, uuid.uuid4().hex, line, "", nothing="  Stored. Nothing to recall for this one.")


def _show(rehearsal: "Rehearsal", chat: str, message: str, reply: str | None, nothing: str = "") -> None:
    prompt = rehearsal.turn(chat, message, reply)
    if prompt.system:
        say("  The model is also given:")
        say("\n".join(f"    {line}" for line in prompt.system[0].splitlines()))
    elif nothing:
        say(nothing)
    for notice in prompt.notices:
        warn(f"  {notice}")


def invent(paths: Paths) -> None:
    """Fill a home with the model-written history of `demo_history.yaml`, dated back from now."""
    from ..api.memory import Memory

    invented = yaml.safe_load(Path(__file__).with_name("demo_history.yaml").read_text("utf-8"))
    with Memory(paths.home, paths.core) as memory:
        settings = memory.settings
        records = [one for number, chat in enumerate(invented["chats"]) for one in _records(chat, number, settings)]
        records.sort(key=lambda record: record["at"])
        _link(records, invented["tidied"])
        history = paths.home / "invented.jsonl"
        history.write_text("".join(f"{json.dumps(record)}\n" for record in records), "utf-8")
        memory.admin.import_(memory.admin.sources(history))
        for number, turn in enumerate(invented["today"]):  # These are real turns, so their blocks are real.
            folder = paths.home / turn["project"] if "project" in turn else None
            if folder:
                folder.mkdir(exist_ok=True)
            origin = Origin(f"{turn['host']}:today{number}", directory=folder)
            memory.recall(origin, turn["said"])
            memory.remember(origin, turn["said"], turn["reply"])
        memory.flush()
        memory.close(NOTING_SECONDS)


def _records(chat: dict[str, Any], number: int, settings: Settings) -> Iterator[dict[str, Any]]:
    """As `export` would write them."""
    began = time.time() - chat["days_ago"] * 86400 - 3600 * (1 + number % 5)
    serial = count()
    audience = "shared" if chat.get("group") else "private"
    place = {"conversation": chat["chat"], "project": chat.get("project", ""), "audience": audience}
    place["session"] = f"{chat['host']}:demo{number}"
    by_assistant = {"peer": settings.ai_peer, "role": "assistant"}

    def record(prefix: str, text: str, person: str, **more: object) -> dict[str, Any]:
        step = next(serial)
        own = {"id": f"{prefix}_demo{number}_{step}", "at": began + 30 * step, "text": text}
        return place | own | {"person": person, "peer": person, "role": "user"} | more

    for place_in_chat, turn in enumerate(chat["turns"]):
        person = turn.get("by", settings.peer_name)
        name = f"turn{number}-{place_in_chat}"
        said = record("m", turn["said"], person, turn=name)
        yield said
        yield record("m", turn["reply"], person, turn=name, **by_assistant)
        for fact in turn.get("facts", ()):
            traits = {"author": "learner", "source": said["id"]} | fact
            yield record("c", traits.pop("text"), person, kind="conclusion", item=traits)
        if "steps" in turn:
            steps = f"task: {turn['said']}\n{turn['steps']}reply: {turn['reply']}"
            yield record("w", steps, person, kind="worklog", turn=name, **by_assistant)


def _link(records: list[dict[str, Any]], tidied: list[dict[str, Any]]) -> None:
    """The file names facts by their text. This ends those that were replaced, and adds what tidying made."""
    facts = {record["text"]: record for record in records if "item" in record}
    for fact in facts.values():
        if "replaces" in fact["item"]:
            facts[fact["item"].pop("replaces")]["item"] |= {"replaced_by": fact["id"], "ended_at": fact["at"]}
        if "ended_days_ago" in fact["item"]:
            fact["item"]["ended_at"] = time.time() - fact["item"].pop("ended_days_ago") * 86400
    run = time.time() - 3600
    for number, made in enumerate(tidied):
        grounds = [facts[text] for text in made["from"]]
        traits = grounds[-1]["item"] | {"kind": made["kind"], "form": made["form"], "run": run}
        traits["grounds"] = [ground["id"] for ground in grounds]
        result = grounds[-1] | {"id": f"c_tidied{number}", "text": made["text"], "item": traits}
        if made["form"] == "suggestion":
            traits |= {"source": "", "quote": "", "ended_at": run, "set_aside": "folded"}
        else:
            for ground in grounds:
                ground["item"] |= {"ended_at": run, "replaced_by": result["id"], "set_aside": "folded"}
        facts[made["text"]] = result
        records.append(result)
