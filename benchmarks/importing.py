"""How fast `import` fills the archive, and in how much memory.

    uv run python benchmarks/importing.py 1000000

Each command is a process of its own, timed from start to exit. The yardstick is a bare loop that puts the same
lines in a SQLite table and an FTS5 index, in the same run. Linux and macOS.
"""

import argparse
import json
import os
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
import uuid
import zipfile
from collections.abc import Iterable
from contextlib import closing
from datetime import UTC, datetime
from itertools import accumulate, groupby, islice
from operator import itemgetter
from pathlib import Path

MESSAGES_A_CONVERSATION = 40


def write_chats(path: Path, count: int) -> None:
    """Messages of 5 to 45 made-up words, as unevenly frequent as real ones."""
    dice = random.Random(1)
    words = ["".join(dice.choices("etaoinshrdlucmfwyp", k=dice.randint(2, 9))) for _ in range(30_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            line = {
                "conversation": f"chat-{number // MESSAGES_A_CONVERSATION}",
                "role": "assistant" if number % 2 else "user",
                "text": " ".join(dice.choices(words, cum_weights=weights, k=dice.randint(5, 45))),
                "at": datetime.fromtimestamp(1_500_000_000 + 60 * number, UTC).isoformat(),
            }
            file.write(json.dumps(line) + "\n")


def write_chatgpt(chats: Path, path: Path) -> None:
    """The same messages as a zipped ChatGPT export, each with the fields that a real one has."""

    def conversation(name: str, lines: Iterable[dict]) -> dict:
        mapping, parent = {}, None
        for line in lines:
            key = str(uuid.uuid4())
            metadata = {"request_id": key[:18], "model_slug": "a-model", "citations": [], "timestamp_": "absolute"}
            metadata |= {"finish_details": {"type": "stop", "stop_tokens": [200002]}, "parent_id": parent}
            message = {"id": key, "author": {"role": line["role"], "name": None, "metadata": {}}, "metadata": metadata}
            message |= {"create_time": datetime.fromisoformat(line["at"]).timestamp(), "update_time": None}
            message |= {"content": {"content_type": "text", "parts": [line["text"]]}, "recipient": "all"}
            message |= {"status": "finished_successfully", "end_turn": True, "weight": 1.0, "channel": None}
            mapping[key], parent = {"id": key, "message": message, "parent": parent, "children": []}, key
        return {"title": name, "conversation_id": name, "mapping": mapping, "current_node": parent}

    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("conversations.json", "w", force_zip64=True) as file,
        chats.open(encoding="utf-8") as lines,
    ):
        for number, group in enumerate(groupby(map(json.loads, lines), itemgetter("conversation"))):
            file.write((b", " if number else b"[") + json.dumps(conversation(*group)).encode())
        file.write(b"]")


def bare_insert(chats: Path, database: Path) -> float:
    started = time.perf_counter()
    with closing(sqlite3.connect(database)) as db, chats.open(encoding="utf-8") as file:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("CREATE TABLE messages (row INTEGER PRIMARY KEY, conversation, role, text, at)")
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (text, content = '', tokenize = 'porter unicode61')")
        numbered = ((row, *json.loads(line).values()) for row, line in enumerate(file, 1))
        while rows := list(islice(numbered, 1_000)):
            with db:
                db.executemany("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", rows)
                db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", [(row[0], row[3]) for row in rows])
    return time.perf_counter() - started


def command(home: Path, *arguments: object) -> tuple[dict, float, float, float]:
    """Its report, its seconds by the clock and on the processor, and its peak resident megabytes."""
    # With none of the user's settings, nothing can be sent to their Honcho.
    environment = {name: value for name, value in os.environ.items() if "HONCHO" not in name.upper()}
    line = [sys.executable, "-m", "memory_honcho", *map(str, arguments), "--home", str(home), "--json"]
    started = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"{arguments[0]} failed.")
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return json.loads(output), seconds, usage.ru_utime + usage.ru_stime, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("messages", nargs="?", type=int, default=100_000)
    count = parser.parse_args().messages
    with tempfile.TemporaryDirectory() as scratch:
        chats, home = Path(scratch, "chats.jsonl"), Path(scratch, "home")
        write_chats(chats, count)
        write_chatgpt(chats, export := Path(scratch, "chatgpt.zip"))
        bare = bare_insert(chats, Path(scratch, "bare.sqlite3"))
        print(f"{count:,} messages, {chats.stat().st_size / 1e6:.0f} MB of JSON Lines")
        print(f"{'':20}{'messages/s':>12}{'of bare':>9}{'per CPU s':>11}{'peak MB':>9}")
        print(f"{'bare SQLite + FTS5':20}{count / bare:>12,.0f}{1:>9.2f}")
        steps = [
            ("import", ["import", chats], lambda report: report["added"]["messages"]),
            ("import again", ["import", chats], lambda report: report["present"]),
            ("export", ["export", "--output", Path(scratch, "export.jsonl")], lambda report: report["records"]),
            ("import ChatGPT zip", ["import", export], lambda report: report["added"]["messages"]),
        ]
        for name, arguments, handled in steps:
            report, seconds, processor, megabytes = command(
                Path(scratch, "other") if export in arguments else home, *arguments
            )
            if handled(report) != count:
                sys.exit(f"{name} handled {handled(report):,} of {count:,} messages.")
            rates = f"{count / seconds:>12,.0f}{bare / seconds:>9.2f}{count / processor:>11,.0f}"
            print(f"{name:20}{rates}{megabytes:>9.0f}", flush=True)


if __name__ == "__main__":
    main()
