"""The invented history on which `demo --ui` opens. Its chats and items are model-written."""

import json
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import yaml

from ..settings.definitions import Settings


def invented_lines(settings: Settings) -> Iterator[str]:
    """As `export` would write them, dated back from now."""
    chats = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))
    records = [record for number, chat in enumerate(chats) for record in _records(chat, number, settings)]
    by_text = {record["text"]: record for record in records}
    for record in records:
        if old := record.get("item", {}).pop("replaces", None):
            by_text[old]["item"] |= {"replaced_by": record["id"], "ended_at": record["at"]}
    return (f"{json.dumps(record)}\n" for record in records)


def _records(chat: dict[str, Any], number: int, settings: Settings) -> Iterator[dict[str, Any]]:
    began, serial = time.time() - chat["days_ago"] * 86400 - 3600 * (1 + number % 5), count()
    audience = "shared" if chat.get("group") else "private"
    place = {"conversation": chat["chat"], "project": chat.get("project", ""), "audience": audience}

    def record(prefix: str, text: str, person: str, **more: object) -> dict[str, Any]:
        own = {"id": f"{prefix}_demo{number}_{(step := next(serial))}", "at": began + 30 * step, "text": text}
        return place | own | {"session": f"demo{number}", "person": person, "peer": person, "role": "user"} | more

    for turn in chat["turns"]:
        person = turn.get("by", settings.peer_name)
        yield (said := record("m", turn["said"], person))
        yield record("m", turn["reply"], person, peer=settings.ai_peer, role="assistant")
        for item in turn.get("items", ()):
            traits = {"author": "learner", "source": said["id"]} | item
            yield record("c", traits.pop("text"), person, kind="conclusion", item=traits)
