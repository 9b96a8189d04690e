"""Looking at a home, and troubling it, with only what a host or an operator has."""

import json
import sqlite3
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import Future
from contextlib import closing, contextmanager
from unittest.mock import patch

HOUR, DAY = 3600, 86400


def exported(cli, *arguments):
    outcome = cli("export", *arguments)
    assert outcome.code == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def stored(cli, kind="message"):
    return [row["text"] for row in exported(cli) if row["kind"] == kind]


def dropped(cli, reason):
    return cli("status", "--json").json["counters"][reason]


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def import_rows(cli, folder, *rows):
    """Each row is a user's message unless it says otherwise."""
    outcome = cli("import", write_lines(folder / "rows.jsonl", ({"role": "user"} | row for row in rows)), "--yes")
    assert outcome.code == 0, outcome.err


def heard(memory, origin, question):
    """All that recall and the tools give a turn that asks this."""
    calls = [("search", {"query": question}), ("profile", {}), ("context", {}), ("reasoning", {"query": question})]
    results = [memory.run_tool(origin, f"honcho_{name}", arguments) for name, arguments in calls]
    return memory.recall(origin, question, recent=[]).text + json.dumps(results, ensure_ascii=False)


def waiting_folder(paths):
    return paths.data.with_name(f".{paths.core}.waiting")


@contextmanager
def locked(archive):
    """Holds the archive's write lock, as a long import in another process would."""
    with closing(sqlite3.connect(archive, isolation_level=None, timeout=20)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield db


@contextmanager
def damaged(archive):
    """The archive is garbage within, and restored from a backup afterwards. Close every `Memory` first."""
    with closing(sqlite3.connect(archive)) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    backup = archive.read_bytes()
    put_in_place(archive, b"This is no database. " * 500)
    yield
    put_in_place(archive, backup)


def put_in_place(archive, content):
    draft = archive.with_name("restored")
    draft.touch(0o600)
    draft.write_bytes(content)
    for suffix in ("-wal", "-shm"):
        archive.with_name(archive.name + suffix).unlink(missing_ok=True)
    draft.replace(archive)


@contextmanager
def clock_off_by(seconds):
    """This machine's wall clock. The monotonic clock and the fake Honcho's stay right."""
    true_ns = time.time_ns
    with (
        patch("time.time", lambda: true_ns() / 1e9 + seconds),
        patch("time.time_ns", lambda: true_ns() + int(seconds * 1e9)),
    ):
        yield


def meanwhile(call):
    """Starts a call in a thread that cannot keep a failed test from ending."""
    future = Future()

    def run():
        try:
            future.set_result(call())
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=run, name="caller", daemon=True).start()
    return future


def run_python(code, *arguments):
    """What a process of its own prints. It must end well."""
    script = f"import os, sys\nfrom memory_honcho import Memory, Origin\n{textwrap.dedent(code)}"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script, *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout
