"""Demiurge's own past chats, as the output slot would have stored them. Its files are only read.

What was said is in its runtime database. Who said it is only in each session's event log.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from ...base.clock import timestamp
from ...errors import InputError
from ...importers.history import AUTOMATIC, History, NoHistoryError, PastTurn
from ...importers.reading import read_errors
from ...model.people import identify
from ...model.records import Role
from ...settings.definitions import Settings
from ...settings.paths import Paths
from .origins import event_log, origin_of

OTHER_AUDIENCE = "turns in somebody else's session"
NO_SENDER = "turns whose sender is not in Demiurge's event log"

_MESSAGES = """
    SELECT turn_id, status, role, messages.created_at, json_extract(content_json, '$.text')
    FROM messages JOIN turns USING (turn_id)
    WHERE messages.session_id = ? AND role IN ('user', 'assistant')
    AND ifnull(json_extract(content_json, '$.kind'), 'message') = 'message'
    AND ifnull(json_extract(content_json, '$.metadata.phase'), '') != 'input'
    ORDER BY runtime_seq"""


def database_of(paths: Paths) -> Path:
    return paths.home / "runtime" / "runtime.sqlite3"


@dataclass
class _StoredTurn:
    completed: bool = False
    texts: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    times: dict[str, float] = field(default_factory=dict)

    def messages(self) -> list[tuple[Role, str, float]]:
        roles: tuple[Role, ...] = ("user", "assistant") if self.completed else ()
        return [
            (role, "\n\n".join(text for text, _ in groupby(self.texts[role])), self.times.get(role, 0))
            for role in roles
        ]


class DemiurgeHistory(History):
    owner = "demiurge"
    has_other_people = True
    overlaps_builtin = True

    def __init__(self, paths: Paths) -> None:
        self._paths, self._database = paths, database_of(paths)
        if not self._database.is_file():
            raise NoHistoryError(f"Demiurge has no past chats at {self._database}. Give its home with --home.")
        self.name = f"Demiurge's past chats with {paths.core}"
        self._delivered: set[str] = set()  # turns that the built-in package has given Honcho
        with suppress(OSError, ValueError, TypeError):
            synced = self._paths.core_folder / "memory" / "honcho" / "synced_turns.json"
            self._delivered = set(json.loads(synced.read_bytes()))

    def was_delivered(self, turn: str) -> bool:
        return turn in self._delivered

    def turns(self, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        query = "SELECT session_id, json_extract(target_json, '$.workspace') FROM sessions ORDER BY created_at, rowid"
        for chat, workspace in self._rows(query):
            yield from self._chat(chat, workspace, settings, skipped)

    def _chat(self, chat: str, workspace: str | None, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        turns = self._turns(chat)
        starts = self._starts(chat)
        if turns and next(iter(turns)) not in starts:  # Then the chat's audience is unknown too.
            ours = self._rows("SELECT 1 FROM sessions WHERE session_id = ? AND core_id = ?", chat, self._paths.core)
            skipped[NO_SENDER] += len(turns) if ours else 0
            return
        audience = ""
        for name in dict.fromkeys([*starts, *turns]):
            if name not in starts:
                skipped[NO_SENDER] += 1
                continue
            origin = origin_of(starts[name], chat, workspace)
            person = identify(origin, settings)
            audience = audience or (person.key if person and person.writes else "")
            if starts[name].get("core_id") != self._paths.core:
                continue
            if not (person and person.writes):
                skipped[AUTOMATIC] += 1
            elif person.key != audience:
                skipped[OTHER_AUDIENCE] += 1
            else:
                yield PastTurn(origin, name, turns.get(name, _StoredTurn()).messages())

    def _turns(self, session: str) -> dict[str, _StoredTurn]:
        turns: dict[str, _StoredTurn] = {}
        for name, status, role, at, text in self._rows(_MESSAGES, session):
            turn = turns.setdefault(name, _StoredTurn(status == "completed"))
            if text:
                turn.texts[role].append(str(text))
                turn.times[role] = timestamp(at)
        return turns

    def _starts(self, session: str) -> dict[str, dict[str, Any]]:
        """Each turn's metadata, in order."""
        log = event_log(self._paths.home, session)
        starts: dict[str, dict[str, Any]] = {}
        with read_errors(log), suppress(FileNotFoundError), log.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # A torn line: its turn is counted as having no sender.
                    event = json.loads(line) if b'"turn.started"' in line else None
                    if event and event["type"] == "turn.started":
                        starts.setdefault(event["turn_id"], event)
        return starts

    def _rows(self, query: str, *values: str) -> list[Any]:
        """A short read, so that a running host is never kept waiting."""
        # Even a reader leaves a write-ahead log behind where there was none, unless it says `immutable`.
        at_rest = not self._database.with_name(f"{self._database.name}-wal").exists()
        address = f"{self._database.as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
        try:
            with closing(sqlite3.connect(address, uri=True)) as db:
                return db.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot read {self._database} ({error.sqlite_errorname}). Stop Demiurge and try again; "
                "it has to be a database of Demiurge 0.8."
            ) from None
