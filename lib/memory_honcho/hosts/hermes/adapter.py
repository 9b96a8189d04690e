"""Turns the calls of Hermes' memory manager into calls on `Memory`."""

import atexit
import json
import logging
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from ...api.beside import MemoryBeside
from ...base.files import remove_file
from ...learning.agents import AgentModels, note_owner
from ...model.people import Origin
from ...model.records import FactKind
from ...model.steps import Step, other_call
from ...recall.block import Recall
from ...settings.paths import Paths
from ...settings.sources import checked
from ...tool_schemas import as_functions
from .. import names_with_model
from ..shared.installation import FOLDER, backup_copy, installation_file, own_command
from . import NAME
from .origins import origin_of, own_words
from .own_model import ProfileModel

# What it knows of the user could matter to any task; its own notes are found when their subject comes up.
TARGETS: dict[str, tuple[str, FactKind]] = {"user": ("USER.md", "profile"), "memory": ("MEMORY.md", "detail")}


class BuiltInMemory:
    """Hermes names a changed entry only by a part of its text, and only once that is gone."""

    def __init__(self, hermes_home: Path) -> None:
        self._folder = hermes_home / "memories"
        self._entries: dict[str, list[str]] = {}

    def file(self, target: str) -> Path:
        return (self._folder / TARGETS[target][0]).resolve()

    def read(self) -> None:
        for target in TARGETS:
            with suppress(OSError):
                text = self.file(target).read_text(encoding="utf-8", errors="replace")
                self._entries[target] = [entry.strip() for entry in text.split("\n§\n")]

    def change(self, target: str, part: str, new: str) -> str:
        """Returns the entry that held `part`, whole."""
        entries = self._entries.setdefault(target, [])
        old = next((entry for entry in entries if part and part in entry), "")
        entries[:] = [entry for entry in (*entries, new) if entry and entry != old]
        return old


def last_steps(messages: Sequence[dict[str, Any]]) -> list[Step]:
    turn = list(takewhile(lambda message: message.get("role") != "user", reversed(messages)))[::-1]
    results = {message.get("tool_call_id"): _object_in(message.get("content")) for message in turn}
    steps = []
    for message in turn:
        calls = message.get("tool_calls") or ()
        if calls and isinstance(message.get("content"), str):
            steps.append(Step("said", message["content"]))
        for call in calls:
            arguments = _object_in(call["function"].get("arguments"))
            steps += _steps_of(call["function"].get("name"), arguments, results.get(call.get("id"), {}))
    return steps


def _steps_of(tool: object, arguments: dict[str, Any], result: dict[str, Any]) -> list[Step]:
    code = result.get("exit_code", -1)  # A command that was refused has this one too.
    if tool == "terminal" and code != -1 and not arguments.get("background"):
        return [Step("failed" if code else "ran", str(arguments.get("command")), str(result.get("output") or ""))]
    if tool in ("write_file", "patch") and not result.get("error"):
        return [Step("edited", str(arguments.get("path") or ""))]
    if tool == "delegate_task":
        return [Step("found", str(one.get("summary") or "")) for one in result.get("results") or ()]
    return [other_call(tool, arguments, str(result.get("content") or ""))]


def _object_in(text: object) -> dict[str, Any]:
    """Hermes may add a hint after a tool's result."""
    with suppress(ValueError, RecursionError):
        value, _ = json.JSONDecoder().raw_decode(str(text))
        if isinstance(value, dict):
            return value
    return {}


def copy_for_backup(hermes_home: Path, paths: Paths) -> list[str]:
    """A consistent copy for `hermes backup`, which would take the live archive byte by byte, or miss a shared one.

    The copy goes when Hermes' command ends, since `forget` could not reach it.
    """
    if not paths.archive.exists():
        return []
    # Hermes takes only what is in the user's home, and `hermes import` puts it back in the same place.
    near = hermes_home.resolve().is_relative_to(Path.home().resolve())
    copy = backup_copy(hermes_home) if near else Path.home() / f".{FOLDER}.backup"
    python = installation_file(hermes_home).read().python
    try:  # The copy of the library inside Hermes has no operator's API.
        subprocess.run([*own_command("backup", "hermes", paths, python), copy], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        # Hermes would only log an error, and call its backup complete.
        print("memory_honcho could not add a consistent copy. Run `memory-honcho backup`.", file=sys.stderr)
        return []
    atexit.register(remove_file, copy)
    return [str(copy)]


# The gateway has a provider for each chat. They share one `Memory`, and the last to leave closes it.
_open: dict[Paths, tuple[MemoryBeside, set[int]]] = {}
_models: dict[Paths, dict[str, ProfileModel]] = {}  # those that have answered each memory's chats, by name
_opening = threading.Lock()

_ASKED_IN_SETUP: dict[str, dict[str, Any]] = {
    "recall_mode": {"description": "Recall", "choices": ["hybrid", "context", "tools"]},
    "base_url": {"description": "A Honcho server's address, if any (its key: `memory-honcho config set api_key`)"},
    "workspace": {"description": "The workspace on that server"},
}


class Provider:
    """The plugin's `__init__.py` mixes this with Hermes' `MemoryProvider`, which has the hooks left out here."""

    name = NAME

    def __init__(self, hermes_home: Path) -> None:
        installation = installation_file(hermes_home).read()
        self._paths = Paths.find(installation.home or hermes_home, installation.core)
        self._hermes_home = hermes_home
        self._model = ProfileModel(hermes_home)
        self._built_in = BuiltInMemory(hermes_home)
        self._identity: dict[str, Any] = {}
        self._session = ""
        self._continues: dict[str, str] = {}
        self._given: set[str] = set()  # Hermes sends each turn's recall again on every later turn.
        self._asked: tuple[str, float | None] = ("", None)

    @property
    def memory(self) -> MemoryBeside:
        with _opening:
            if self._paths not in _open:
                memory = MemoryBeside(self._paths.home, self._paths.core)
                models = _models[self._paths] = {"": ProfileModel(self._hermes_home)}
                _open[self._paths] = memory, set()
                memory.use_host_model(AgentModels("hermes", models.get, names_with_model()))
            memory, users = _open[self._paths]
            users.add(id(self))
            return memory

    def is_available(self) -> bool:
        return True

    def initialize(self, session_id: str, **identity: Any) -> None:
        self._session, self._identity = session_id, identity
        self._built_in.read()

    def system_prompt_block(self) -> str:
        return self.memory.guidance()

    def get_tool_schemas(self) -> list[dict[str, Any]]:
        return as_functions() if self.memory.settings.enable_tools else []

    def on_turn_start(self, turn_number: int, message: str, **_more: Any) -> None:
        self._lend_model()
        self.memory.begin_turn(self._origin(), own_words(message, self._identity))
        self._built_in.read()

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        words = own_words(query, self._identity)
        if not words:
            self.memory.begin_turn(self._origin(session_id), "")
            return ""
        self._asked = (query, time.time())
        origin = self._origin(session_id)
        with self.memory.steady_settings():
            recall = self.memory.recall(origin, words, given=tuple(self._given))
            self._tell(origin, recall)
        self._given.update(match.record.text for match in recall.matches)
        return recall.body  # Hermes adds the fence, and would delete a block that came with one.

    def sync_turn(self, user_content: str, assistant_content: str, *, session_id: str = "", messages: Any = ()) -> None:
        words = own_words(user_content, self._identity)
        if words:
            origin, (asked, at) = self._origin(session_id), self._asked
            note_owner(self._paths, origin.session, "hermes", self._model.name)
            turn = uuid.uuid4().hex
            at = at if asked == user_content else None
            with self.memory.guard("keeping a turn's steps"):
                self.memory.keep_steps(origin, turn, last_steps(messages or ()), words, assistant_content, at=at)
            self.memory.remember(origin, words, assistant_content, turn=turn, asked_at=at)
            self._tell(origin)

    def handle_tool_call(self, tool_name: str, args: object, **_more: Any) -> str:
        note_owner(self._paths, self._origin().session, "hermes", self._model.name)
        return json.dumps(self.memory.run_tool(self._origin(), tool_name, args), ensure_ascii=False)

    def on_memory_write(self, action: str, target: str, content: str, metadata: dict[str, Any] | None = None) -> None:
        if target in TARGETS:
            new = "" if action == "remove" else content.strip()
            part = str((metadata or {}).get("old_text") or "")
            old = self._built_in.change(target, "" if action == "add" else part.strip(), new)
            self.memory.follow_note(self._origin(), self._built_in.file(target), TARGETS[target][1], old=old, new=new)

    def get_status_config(self, _config: object = None) -> dict[str, str]:
        return self.memory.state()

    def get_config_schema(self) -> list[dict[str, Any]]:
        """No key is asked for: Hermes would save it even beside an address that we refuse, and so mean Honcho Cloud."""
        settings = self.memory.settings
        return [
            {"key": name, "default": getattr(settings, name) or ""} | field for name, field in _ASKED_IN_SETUP.items()
        ]

    def save_config(self, values: dict[str, Any], hermes_home: str) -> None:
        from ...settings import editing

        settings = self.memory.settings
        changed = (name for name in _ASKED_IN_SETUP if values.get(name) not in (None, "", getattr(settings, name)))
        editing.save(self._paths, dict(checked(name, values[name]) for name in changed))

    def backup_paths(self) -> list[str]:
        return copy_for_backup(self._hermes_home, self._paths)

    def on_session_switch(self, new_session_id: str, *, reason: str = "", **_more: Any) -> None:
        if reason in ("compression", "branch"):  # A new id for the same chat, whose audience stays.
            self._continues[new_session_id] = self._continues.get(self._session, self._session)
        self._session, self._given = new_session_id, set()

    def shutdown(self) -> None:
        with _opening:
            memory, users = _open.get(self._paths, (None, set()))
            users.discard(id(self))
            if not memory or users:
                return
            del _open[self._paths]
        memory.close()

    def _lend_model(self) -> None:
        memory, models = self.memory, _models[self._paths]
        self._model = ProfileModel.of_this_turn(self._hermes_home)
        is_new = self._model.name not in models
        models[self._model.name] = self._model
        if is_new:  # Its chats may be waiting.
            memory.use_host_model(AgentModels("hermes", models.get, names_with_model()))

    def _origin(self, session: str = "") -> Origin:
        session = session or self._session
        return origin_of(self._identity, self._continues.get(session, session))

    def _tell(self, origin: Origin, recall: Recall | None = None) -> None:
        # Only the classic terminal gives a provider a way to show anything.
        show = self._identity.get("warning_callback") or logging.getLogger(NAME).warning
        for notice in self.memory.notices(origin, recall):
            show(notice)
