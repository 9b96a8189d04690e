"""The share of everyday messages that get what they need from memory, in 1,200 tokens, beside baselines.

The people, their chats and their messages are invented and model-written: see everyday/README.md.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest.mock import patch

from common import OFF_TOPIC, PlainFts, packed, put, throwaway, warm_up
from memory_honcho import Memory, Origin
from memory_honcho.base.text import count_tokens
from memory_honcho.model.people import identify
from memory_honcho.model.records import Record
from memory_honcho.settings.definitions import Settings

SENT = datetime(2026, 7, 1, 9, tzinfo=UTC).timestamp()
YEAR_SENT = datetime(2027, 3, 1, 9, tzinfo=UTC).timestamp()


@dataclass
class Message:
    id: str
    project: str
    text: str
    kind: str
    must: list[list[str]]  # the facts that it needs, each as any of several substrings
    must_not: list[list[str]]

    def is_served(self, block: str) -> bool:
        return all(_holds(block, fact) for fact in self.must)

    def is_misled(self, block: str) -> bool:
        return any(_holds(block, fact) for fact in self.must_not)


@dataclass
class Person:
    name: str
    chats: list[dict[str, str]]
    messages: list[Message]

    @property
    def is_year(self) -> bool:
        return self.name.endswith("-year")

    @property
    def sent(self) -> float:
        return YEAR_SENT if self.is_year else SENT

    def records(self, folders: Path) -> list[Record]:
        records = []
        for number, line in enumerate(self.chats):
            person = identify(origin(folders, line["project"], line["session"]), Settings())
            at = datetime.fromisoformat(line["at"]).timestamp()
            records.append(person.record(f"m_{number}", "message", line["role"], line["text"], at=at))
        return records


Method = Callable[[Person], list[str]]  # gives a block for each message


def _holds(block: str, alternatives: list[str]) -> bool:
    return any(text.casefold() in block.casefold() for text in alternatives)


def _lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def read_people(folder: Path) -> Iterator[Person]:
    for path in sorted(folder.glob("*.messages.jsonl")):
        name = path.name.removesuffix(".messages.jsonl")
        messages = [Message(**line) for line in _lines(path)]
        messages += [Message("", "", text, "off-topic", [], []) for text in OFF_TOPIC]
        parts = dict.fromkeys([name.removesuffix("-year"), name])  # A year goes on from the first months.
        yield Person(name, [line for part in parts for line in _lines(folder / f"{part}.chats.jsonl")], messages)


def origin(folders: Path, project: str, session: str) -> Origin:
    """A project's chats are in its folder, and any other chat is a conversation of its own."""
    return Origin(session, directory=folders / project) if project else Origin(session, conversation=session)


def newest(person: Person) -> list[str]:
    return [packed(reversed(person.records(Path("/"))))] * len(person.messages)


def plain_fts(*roles: str) -> Method:
    def blocks(person: Person) -> list[str]:
        records = [record for record in person.records(Path("/")) if record.role in roles]
        index = PlainFts(record.text for record in records)
        return [packed(records[place] for place in index.search(message.text)) for message in person.messages]

    return blocks


def ours(prepare: Callable[[Memory], object] = warm_up, **settings: object) -> Method:
    """`prepare` runs once the chats are stored."""

    def blocks(person: Person) -> list[str]:
        with patch("time.time", lambda: person.sent), throwaway(recall_wait_ms=5_000, **settings) as memory:
            folders = memory.paths.home / "projects"
            put(memory, person.records(folders))
            prepare(memory)
            places = (origin(folders, message.project, f"new-{n}") for n, message in enumerate(person.messages))
            return [memory.recall(place, each.text).text for place, each in zip(places, person.messages, strict=True)]

    return blocks


def report(name: str, method: Method, people: list[Person]) -> None:
    scores: dict[str, list[float]] = defaultdict(list)
    for person in people:
        for message, block in zip(person.messages, method(person), strict=True):
            if not message.must:
                scores["off-topic"].append("\n- " in block)
                continue
            scores["tokens"].append(count_tokens(block))
            scores["lines"].append(block.count("\n- "))
            for group in ("served", message.kind, person.name):
                scores[group].append(message.is_served(block))
            if message.must_not:
                scores["misled"].append(message.is_misled(block))
                scores["misled and not served"].append(message.is_misled(block) and not message.is_served(block))
    print(f"{name}: " + ", ".join(f"{group} {fmean(marks):.3f} of {len(marks)}" for group, marks in scores.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?", default=Path(__file__).with_name("everyday"))
    parser.add_argument("--embedding-model")
    arguments = parser.parse_args()
    methods = {
        "the newest messages": newest,
        "plain FTS5": plain_fts("user", "assistant"),
        "plain FTS5, the user's messages": plain_fts("user"),
        "memory_honcho": ours(),
    }
    if arguments.embedding_model:
        methods["memory_honcho with the model"] = ours(embedding_model=arguments.embedding_model)
    people = list(read_people(arguments.data))
    for name, method in methods.items():
        report(name, method, [person for person in people if not person.is_year])
        report(f"{name}, after a year", method, [person for person in people if person.is_year])


if __name__ == "__main__":
    main()
