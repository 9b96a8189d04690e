"""Demiurge's own past chats, as the output slot would have stored them. Its files are only read.

What was said is in its runtime database. Who said it is only in each session's event log.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

from ...base.clock import timestamp
from ...base.text import safe_id
from ...errors import InputError
from ...importers.compact import CompactMap
from ...importers.pipeline import Report, Source
from ...importers.placing import Placing
from ...importers.reading import read_errors
from ...importers.twins import Twins
from ...model.people import Claim, Origin, Person, identify
from ...model.records import Record, Role, Terms, message_id
from ...settings.definitions import Settings
from ...settings.paths import Paths
from ...store.archive import Archive
from ...store.projects import Projects
from ...store.writer import Copied, Writer
from .origins import event_log, origin_of

UNFINISHED = "turns that failed or were interrupted"
AUTOMATIC = "automatic turns"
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
class _PastTurn:
    completed: bool = False
    texts: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    times: dict[str, float] = field(default_factory=dict)


class History(Source):
    overlaps_builtin = True

    def __init__(self, archive: Archive, paths: Paths, settings: Settings) -> None:
        self._archive, self._paths, self._settings = archive, paths, settings
        self._database, self._placing = database_of(paths), Placing(Projects(paths), settings)
        if not self._database.is_file():
            raise InputError(f"Demiurge has no past chats at {self._database}. Give its home with --home.")
        self.name = f"Demiurge's past chats with {paths.core}"
        self._openers: dict[str, Claim | None] = {}  # each session's first turn by a person
        self._delivered: set[str] = set()  # turns that the built-in package has given Honcho
        with suppress(OSError, ValueError, TypeError):
            synced = self._paths.core_folder / "memory" / "honcho" / "synced_turns.json"
            self._delivered = set(json.loads(synced.read_bytes()))

    def records(self, report: Report) -> Iterator[Record]:
        archive, stored, twins = (self._archive if self._archive.exists() else None), CompactMap(), Twins()
        for record in archive.inventory.records() if archive else ():
            if record.turn:
                stored.count(f"{record.turn} {record.role}")
            elif record.kind == "message" and record.audience == "private":
                twins.add(record)
        query = "SELECT session_id, json_extract(target_json, '$.workspace') FROM sessions ORDER BY created_at, rowid"
        for session, workspace in self._rows(query):
            for origin, record in self._session(session, workspace, report):
                if stored[f"{record.turn} {record.role}"] or twins.take(record):
                    report.present += 1
                elif archive and archive.tombstones.among(self._other_ids(origin, record)):
                    report.forgotten += 1
                else:
                    yield record

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        records = self._placing.placed(records)
        for (session, delivered), run in groupby(records, lambda r: (r.session, r.turn in self._delivered)):
            # If a later turn has claimed the chat, that claim stays. Our records carry their own audience.
            claim = self._openers.pop(session, None)
            if claim:
                writer.claim_chat(claim)
            yield writer.copy_in(list(run), None if delivered else terms)

    def finish(self, writer: Writer) -> None:
        """A chat that gave no records has an audience all the same."""
        for claim in filter(None, self._openers.values()):
            writer.claim_chat(claim)

    def _session(self, session: str, workspace: str | None, report: Report) -> Iterator[tuple[Origin, Record]]:
        turns, starts = self._turns(session), self._starts(session)
        if turns and next(iter(turns)) not in starts:  # Then the session's audience is unknown too.
            ours = self._rows("SELECT 1 FROM sessions WHERE session_id = ? AND core_id = ?", session, self._paths.core)
            report.skipped[NO_SENDER] += len(turns) if ours else 0
            return
        audience = ""
        for name in dict.fromkeys([*starts, *turns]):
            if name not in starts:
                report.skipped[NO_SENDER] += 1
                continue
            origin, turn = origin_of(starts[name], session, workspace), turns.get(name, _PastTurn())
            person = identify(origin, self._settings)
            audience = audience or (person.key if person and person.writes else "")
            if starts[name].get("core_id") != self._paths.core:
                continue
            if not (person and person.writes):
                report.skipped[AUTOMATIC] += 1
            elif person.key != audience:
                report.skipped[OTHER_AUDIENCE] += 1
            else:
                self._placing.note(person)
                self._openers.setdefault(session, Claim.of(origin, person))
                yield from ((origin, record) for record in self._records(person, safe_id(name), turn, report))

    def _records(self, person: Person, name: str, turn: _PastTurn, report: Report) -> Iterator[Record]:
        if not turn.completed:
            report.skipped[UNFINISHED] += 1
            return
        roles: tuple[Role, ...] = ("user", "assistant")
        for role in roles:
            said = "\n\n".join(text for text, _ in groupby(turn.texts[role]))
            if text := report.cleaned(said, role, self._settings):
                record_id = message_id(person.conversation, person.chat, name, role)
                yield person.record(record_id, "message", role, text, at=turn.times[role], turn=name)

    def _other_ids(self, origin: Origin, record: Record) -> Iterator[str]:
        """Those that it had if it was taken over from the built-in package, or stored under another strategy."""
        yield message_id("built-in", record.turn, record.role)
        if origin.directory:
            yield from self._placing.ids(origin, record)

    def _turns(self, session: str) -> dict[str, _PastTurn]:
        turns: dict[str, _PastTurn] = {}
        for name, status, role, at, text in self._rows(_MESSAGES, session):
            turn = turns.setdefault(name, _PastTurn(status == "completed"))
            if text:
                turn.texts[role].append(str(text))
                turn.times[role] = timestamp(at)
        return turns

    def _starts(self, session: str) -> dict[str, dict[str, Any]]:
        """Each turn's metadata, in order."""
        log, starts = event_log(self._paths.home, session), dict[str, dict[str, Any]]()
        with read_errors(log), suppress(FileNotFoundError), log.open("rb") as file:
            for line in file:
                with suppress(ValueError, KeyError, TypeError):  # A torn line: its turn is counted as having no sender.
                    if b'"turn.started"' in line and (event := json.loads(line))["type"] == "turn.started":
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
