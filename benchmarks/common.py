"""What the benchmarks share: throwaway homes, LoCoMo's messages, and the plain FTS5 baseline."""

import json
import os
import re
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memory_honcho import Memory
from memory_honcho.model.records import Record
from memory_honcho.recall.block import PREFACE
from memory_honcho.settings import editing
from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import is_setting_variable

BUDGET_CHARS = 4_800
# Model-written messages on matters that no history is about.
OFF_TOPIC = Path(__file__).with_name("off_topic.txt").read_text(encoding="utf-8").splitlines()


def drop_own_settings() -> None:
    """A key in the environment must not send a benchmark's messages anywhere."""
    for name in list(filter(is_setting_variable, os.environ)):
        del os.environ[name]


@contextmanager
def throwaway(**settings: object) -> Iterator[Memory]:
    drop_own_settings()
    with tempfile.TemporaryDirectory() as home:
        editing.save(Paths.find(home), settings)
        with Memory(home) as memory:
            yield memory


@dataclass
class Question:
    text: str
    category: int
    evidence: list[str]


@dataclass
class Dialogue:
    user: str
    assistant: str
    records: list[Record]
    questions: list[Question]


def read_locomo(path: Path) -> list[Dialogue]:
    return [_dialogue(sample) for sample in json.loads(path.read_bytes())]


def _dialogue(sample: dict[str, Any]) -> Dialogue:
    chat, records = sample["conversation"], {}
    user = chat["speaker_a"]
    for session in (key for key in chat if re.fullmatch(r"session_\d+", key)):
        at = datetime.strptime(chat[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC).timestamp()
        for line in chat[session]:
            text = line["text"].strip() + (f" [image: {line['blip_caption']}]" if line.get("blip_caption") else "")
            role = "user" if line["speaker"] == user else "assistant"
            name = line["dia_id"]
            records[name] = Record(f"m_{name}", "message", text, at, line["speaker"], role, user, session, "private")
    questions = []
    for asked in sample["qa"]:
        named = re.findall(r"D\d+:\d+", " ".join(asked.get("evidence", ())))
        if asked["category"] <= 4 and (evidence := [records[name].text for name in named if name in records]):
            questions.append(Question(asked["question"], asked["category"], evidence))
    return Dialogue(user, chat["speaker_b"], list(records.values()), questions)


class PlainFts:
    """FTS5's BM25 with Porter stemming, all words OR-ed."""

    def __init__(self, texts: Iterable[str], path: str | Path = ":memory:") -> None:
        self._db = sqlite3.connect(path)
        self._db.execute("CREATE VIRTUAL TABLE plain USING fts5 (text, tokenize = 'porter unicode61')")
        with self._db:
            self._db.executemany("INSERT INTO plain VALUES (?)", ((text,) for text in texts))

    def search(self, question: str) -> list[int]:
        """Positions, the best first."""
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        if not words:
            return []
        return [row - 1 for (row,) in self._db.execute("SELECT rowid FROM plain(?) ORDER BY rank LIMIT 100", (words,))]


def packed(ranked: Iterable[Record]) -> str:
    """A baseline's block, with the same overhead as ours."""
    block = f"<memory-context>\n{PREFACE}\n</memory-context>"
    for record in ranked:
        line = "\n## Earlier messages" * ("\n- " not in block) + f"\n- {record.date} {record.peer}: {record.text}"
        block += line if len(block + line) <= BUDGET_CHARS else ""
    return block


def warm_up(memory: Memory) -> None:
    """Waits for the search by meaning, so that a model that cannot be loaded is not measured as words alone."""
    memory.admin.warm_up()
    if problem := memory._wiring.meaning.problem:
        raise SystemExit(problem)


def put(memory, records, terms=None):
    """Stores records as they are."""
    memory._wiring.writer.add_records(records, terms)
