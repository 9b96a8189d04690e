"""Hermes' past one-to-one chats, from its `state.db`, which is only read."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...base.text import digest
from ...errors import InputError
from ...importers.compact import CompactMap
from ...importers.history import AUTOMATIC, History, NoHistoryError, PastTurn
from ...model.people import Origin, identify
from ...model.records import Role
from ...settings.definitions import Settings
from ..shared.hooks import text_of
from .origins import origin_of, own_words

NO_SENDER = "chats that may be a group's, where Hermes does not keep who spoke"

Row = Mapping[str, Any]

_PARTS = "\0json:"  # begins a message that is a list of parts
_SUMMARIES = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]")


class HermesHistory(History):
    name, chat_prefix = "Hermes' past chats", "hermes:"
    names_live_turns = False

    def __init__(self, folder: Path) -> None:
        self._database = folder / "state.db"
        if not self._database.is_file():
            raise NoHistoryError(f"Hermes has no past chats in {folder}. If its folder is another, set HERMES_HOME.")

    def turns(self, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
        try:
            with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=ro", uri=True)) as db:
                db.row_factory = lambda cursor, row: dict(sqlite3.Row(cursor, row))
                yield from _turns(db, settings, skipped)
        except sqlite3.Error as error:
            raise InputError(f"Cannot read {self._database}: {error}. Stop Hermes, and try again.") from None


def _turns(db: sqlite3.Connection, settings: Settings, skipped: Counter[str]) -> Iterator[PastTurn]:
    chats = {chat["id"]: chat for chat in db.execute("SELECT * FROM sessions ORDER BY started_at")}
    seen = CompactMap()
    first_chats: dict[str, str] = {}  # A compacted or branched chat goes on under a new id, with copies of its turns.
    for chat in chats.values():
        parent = chats.get(chat["parent_session_id"])
        first_chats[chat["id"]] = first_chats.get(chat["parent_session_id"], chat["id"])
        origin = _origin(chat)
        person = identify(origin, settings)
        is_delegated = parent and parent["end_reason"] not in ("compression", "branched")
        if is_delegated or not (person and person.writes):
            skipped[AUTOMATIC] += 1
        elif not person.private:
            skipped[NO_SENDER] += 1
        else:
            rows = db.execute("SELECT * FROM messages WHERE session_id = ? ORDER BY id", (chat["id"],))
            for messages in _exchanges(rows):
                name = digest(first_chats[chat["id"]], *(text for _, text, _ in messages))
                if not seen.count(name):
                    yield PastTurn(origin, name, messages)


def _origin(chat: Row) -> Origin:
    origin = origin_of({**chat, "platform": chat["source"], "gateway_session_key": chat.get("session_key")}, chat["id"])
    folder = chat.get("cwd") if origin.directory else None
    return replace(origin, directory=Path(folder) if folder else None)


def _exchanges(rows: Iterator[Row]) -> Iterator[list[tuple[Role, str, float]]]:
    """Each of a person's messages that was answered, with the reply that ended its turn."""
    words, asked_at = "", 0.0
    for row in rows:
        if not (row.get("active", True) or row.get("compacted")):  # It was undone.
            continue
        text = _text(row["content"])
        if text.startswith(_SUMMARIES):
            continue
        if row["role"] == "user":
            words, asked_at = own_words(text, {}), row["timestamp"]
        elif row["role"] == "assistant" and words and text and not row["tool_calls"]:
            yield [("user", words, asked_at), ("assistant", text, row["timestamp"])]
            words = ""


def _text(content: object) -> str:
    if isinstance(content, str) and content.startswith(_PARTS):
        with suppress(ValueError):
            content = json.loads(content.removeprefix(_PARTS))
    return text_of(content)
