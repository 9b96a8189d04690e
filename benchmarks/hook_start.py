"""How long a prompt's hook takes at 100,000 messages, beside a Python that does nothing, and the worker's memory.

It needs Linux and the default embedding model. With --million it also gives the memory at 1,000,000 messages.
"""

import fcntl
import json
import os
import random
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median

from common import put, throwaway
from memory_honcho import Memory
from memory_honcho.base.files import lock
from memory_honcho.cli import hook
from memory_honcho.hosts.shared.installation import own_command
from memory_honcho.model.records import Record
from memory_honcho.recall.embeddings import Embedder
from memory_honcho.recall.meaning import DEFAULT_MODEL
from memory_honcho.settings.paths import Paths

MESSAGES, ROUNDS = 100_000, 21
FACT, PROMPT = "My kiln monitor listens on port 8431", "Which port does my kiln monitor use?"
# Each is the archive's last message, and its question has none of its words. So it shows that all vectors are loaded.
BY_MEANING = [
    ("My physician is Dr Okafor", "Who is my doctor?"),
    ("My sofa is green", "What colour is my couch?"),
]


def timed(command: list[str], event: object) -> tuple[float, float, str]:
    """Seconds on the clock, seconds of processor time, and the output."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        with process.stdin:
            process.stdin.write(json.dumps(event))
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, output


def ask(paths: Paths, prompt: str) -> tuple[float, float, str]:
    event = {"hook_event_name": "UserPromptSubmit", "session_id": uuid.uuid4().hex, "prompt_id": "t", "prompt": prompt}
    return timed(own_command("hook", "claude-code", paths), event)


def processor_seconds(process: int | None) -> float:
    if not process:
        return 0
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def compare(name: str, paths: Paths, worker: int | None = None) -> None:
    bare, hooked, before = [], [], processor_seconds(worker)
    for _ in range(ROUNDS):
        bare.append(timed([sys.executable, "-c", "input()"], ""))
        hooked.append(ask(paths, PROMPT))
        if FACT not in hooked[-1][2]:
            sys.exit("The hook did not recall the fact.")
    for column, measure in enumerate(("clock", "processor")):
        python, ours = (median(run[column] for run in runs) for runs in (bare, hooked))
        print(f"{name}, {measure}: hook {ours * 1000:.0f} ms, Python {python * 1000:.0f} ms, {ours / python:.1f} times")
    if worker:
        share = (processor_seconds(worker) - before) / ROUNDS
        print(f"  and in the worker {share * 1000:.0f} ms: together {(ours + share) / python:.1f} times")


def message(number: int, text: str) -> Record:
    return Record(f"m_{number}", "message", text, number, "owner", "user", "owner", f"s{number // 50}", "private")


def give_vectors(memory: Memory) -> None:
    """Embedding every message would take hours, so the filler shares the vectors of the first 64."""
    embedder = Embedder(DEFAULT_MODEL)
    with memory._wiring.archive.database.transaction() as db:
        made = embedder.embed([text for (text,) in db.execute("SELECT text FROM records ORDER BY row LIMIT 64")])
        blobs = [(vector * 127 / abs(vector).max()).round().astype("int8").tobytes() for vector in made]
        db.create_function("filler", 1, lambda row: blobs[row % len(blobs)])
        query = "INSERT OR IGNORE INTO vectors SELECT row, ?, filler(row) FROM records WHERE text != ?"
        db.execute(query, (embedder.id, FACT))


def multiply_by_ten(memory: Memory) -> None:
    """The copies are not in the index of words, which stays on disk."""
    with memory._wiring.archive.database.transaction() as db:
        columns = db.execute("SELECT name FROM pragma_table_info('records') WHERE name NOT IN ('row', 'id')")
        others = ", ".join(name for (name,) in columns)
        for copy in range(9):
            query = f"INSERT INTO records (id, {others}) SELECT id || ?, {others} FROM records WHERE row < ?"
            db.execute(query, (f"-{copy}", MESSAGES))


@contextmanager
def loaded_worker(memory: Memory, number: int) -> Iterator[int]:
    paths, (fact, question) = memory.paths, BY_MEANING[number]
    give_vectors(memory)
    put(memory, [message(MESSAGES * (2 + number), fact)])
    try:
        paths.work_wanted.touch()
        ask(paths, "Hello")
        while paths.work_wanted.exists():
            time.sleep(0.1)
        with lock(paths.work_wanted, 600):  # Its first round of jobs has ended.
            pass
        if fact not in ask(paths, question)[2]:
            sys.exit("The worker found nothing by meaning.")
        with closing(socket.socket(socket.AF_UNIX)) as connection:
            hook.connect(connection, hook.socket_folder(str(paths.home), paths.core))
            worker = hook.process_behind(connection)
        yield worker
        status = dict(line.split(":", 1) for line in Path(f"/proc/{worker}/status").read_text().splitlines())
        now, most = (int(status[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
        print(f"{memory._wiring.archive.database.last_row():,} messages: worker {now:.0f} MB, at most {most:.0f} MB")
    finally:
        (paths.data / ".child.lock").touch()  # This ends it.
        with no_worker(paths):
            pass


@contextmanager
def no_worker(paths: Paths) -> Iterator[None]:
    with (paths.data / ".child.lock").open("ab") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        yield


def main() -> None:
    draw, words = random.Random(0), ["port", "use", "monitor", *(f"word{n}" for n in range(2_000))]
    texts = [*(" ".join(draw.choices(words, k=12)) for _ in range(MESSAGES - 1)), FACT]
    # A recall that is cut short would flatter the figure.
    with throwaway(recall_wait_ms=20_000, embedding_model=DEFAULT_MODEL) as memory:
        put(memory, [message(number, text) for number, text in enumerate(texts)])
        with no_worker(memory.paths):
            compare("No worker, by words", memory.paths)
        with loaded_worker(memory, 0) as worker:
            compare("Worker, by meaning", memory.paths, worker)
        if "--million" in sys.argv:
            multiply_by_ten(memory)
            with loaded_worker(memory, 1):
                print(f"A hook: {median(ask(memory.paths, PROMPT)[0] for _ in range(5)) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
