"""What Demiurge keeps of its past turns, written without Demiurge."""

import json
import sqlite3
from contextlib import closing

from memory_honcho.hosts.demiurge import history as history

TUI = {"channel": "tui", "source": "local"}


class Runtime:
    """As much of Demiurge's database and event logs as an import reads. A real-host test holds it true."""

    def __init__(self, paths):
        self.folder, self.workspace, self.turns = paths.home / "runtime", paths.home / "garden", 0
        (self.folder / "session-events").mkdir(parents=True)
        self._run("PRAGMA journal_mode = WAL")
        self._run("CREATE TABLE sessions (session_id PRIMARY KEY, core_id, target_json, created_at)")
        self._run("CREATE TABLE turns (turn_id, session_id, status, created_at)")
        self._run("CREATE TABLE messages (session_id, turn_id, role, content_json, created_at, runtime_seq INTEGER)")

    def _run(self, statement, *values):
        with closing(sqlite3.connect(self.folder / "runtime.sqlite3")) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(statement, values)

    def turn(self, session, metadata, user, *replies, status="completed", core="assistant", logged=True):
        self.turns += 1
        turn, at, target = f"turn_{self.turns}", "2026-03-02T09:30:00Z", json.dumps({"workspace": str(self.workspace)})
        self._run("INSERT OR IGNORE INTO sessions VALUES (?, ?, ?, ?)", session, core, target, at)
        self._run("INSERT INTO turns VALUES (?, ?, ?, ?)", turn, session, status, at)
        for role, text in [("user", user), ("tool", "a tool's result"), *(("assistant", each) for each in replies)]:
            content = json.dumps({"text": text, "kind": "message"})
            insert = "INSERT INTO messages VALUES (?, ?, ?, ?, ?, (SELECT count(*) FROM messages))"
            self._run(insert, session, turn, role, content, at)
        with (self.folder / "session-events" / f"{session}.jsonl").open("a") as log:
            event = json.dumps({"type": "turn.started", "turn_id": turn, "core_id": core, **metadata})
            log.write(f"{event if logged else event[:-9]}\n")
        return turn
