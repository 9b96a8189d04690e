"""Reads the settings from their sources. A bad one is reported by name, and never opens what was closed."""

import difflib
import io
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ..base.files import Document, JsonFile, patiently, refuse_newer
from ..errors import InputError, MemoryHonchoError, storage_errors
from .definitions import COLLECTIONS, Settings
from .paths import Paths
from .route import Route

ENV_PREFIX = "MEMORY_HONCHO_"
MAX_FILE_BYTES = 1_000_000

_HONCHO_VARIABLES = {"HONCHO_API_KEY": "api_key", "HONCHO_BASE_URL": "base_url"}
# While one of these is wrong, text could go to the wrong place, so none leaves the machine.
_ROUTING = {
    "api_key",
    "base_url",
    "workspace",
    "headers",
    "journal_secret",
    "peer_name",
    "ai_peer",
    "capture",
    "redact_secrets",
}
# While one of these is wrong, learning is off: it could send the wrong text, to the wrong place, or spend too much.
_LEARNING = {"learn_with", "learn_base_url", "learn_api_key", "learn_daily_tokens", "redact_secrets"}
# While one of these is wrong, it takes the side that keeps and shows the least.
SAFE = {
    "capture": False,
    "capture_steps": False,
    "redact_secrets": True,
    "unknown_senders": "per-sender",
    "machine_recall": False,
}
# A last good secret is only known to have been set. With its source wrong, nothing is sent that would need it.
_MASKED = {"api_key": "unknown", "headers": {}, "journal_secret": "unknown", "learn_api_key": "unknown"}
# The built-in package keeps these in its config.yaml.
_BUILTIN_KEYS = {"api_key_env", "base_url_env", "storage"}
UNSET = ("", "~", "null", "Null", "NULL")


Values = dict[str, Any]


@dataclass(frozen=True)
class Configuration:
    settings: Settings = field(default_factory=Settings)
    sources: dict[str, str] = field(default_factory=dict)  # only of settings that are set
    problems: tuple[str, ...] = ()
    hold: str = ""  # the problem that keeps Honcho from being used
    closed: str = ""  # the problem that keeps memory from being used at all
    good: dict[str, Values] = field(default_factory=dict, compare=False)  # by file: what could stand in for it
    route: Route = field(default_factory=Route)


class _Loader(yaml.BaseLoader):
    """Reads every scalar as text, so that a peer may be called `no` or `007`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: dict[str, object] = {}
        for key, value in node.value:
            if isinstance(key.value, str) and seen.setdefault(key.value, value.value) != value.value:
                raise InputError(f"line {key.start_mark.line + 1} gives {key.value} a second, conflicting value")
        return super().construct_mapping(node, deep)


def parse_yaml(raw: str | bytes) -> Any:
    try:
        return yaml.load(raw, _Loader)
    except yaml.MarkedYAMLError as error:  # Its own message would quote the line, which may hold the key.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"line {line} is not valid YAML; check its quotes, and indent with spaces") from None
    except yaml.YAMLError:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError("it is nested too deeply") from None


def setting_name(typed: str) -> str:
    return typed.strip().lower().replace("-", "_")


def _nearest(name: str) -> str:
    return next(iter(difflib.get_close_matches(name, Settings.model_fields, 1)), "")


def _unknown(typed: str) -> str:
    nearest = _nearest(setting_name(typed))
    advice = f"Did you mean {nearest}?" if nearest else "`memory-honcho config` lists the settings."
    return f"{typed} is not a setting. {advice}"


def _shaped(name: str, value: Any) -> Any:
    """A list or a mapping may arrive as one line of text, from the environment or the command line."""
    if name not in COLLECTIONS or not isinstance(value, str):
        return value
    if name in ("peers", "headers") or (value.startswith("[") and value.endswith("]")):
        return parse_yaml(value)
    return [value]


def _check(name: str, value: Any) -> tuple[Any, str]:
    """The usable part of a value, or None, and what is wrong with the rest."""
    try:
        value = _shaped(name, value)
        Settings.model_validate({name: value})
    except InputError as error:
        return None, f"{name}: {error}."
    except ValidationError as error:
        faults = error.errors(include_input=False)
        causes = dict.fromkeys(fault["msg"].removeprefix("Value error, ") for fault in faults)
        bad = {fault["loc"][1] for fault in faults if len(fault["loc"]) > 1}
        usable: Any = None
        if bad and isinstance(value, list):
            usable = [item for index, item in enumerate(value) if index not in bad]
        elif bad and isinstance(value, dict):
            usable = {key: item for key, item in value.items() if key not in bad}
        return usable, f"{name}: {'; '.join(causes)}."
    return value, ""


def checked(typed_name: str, value: Any) -> tuple[str, Any]:
    """One setting's name and value as they should be saved. Raises if either is wrong."""
    name = known_name(typed_name)
    usable, problem = _check(name, value)
    if problem:
        raise InputError(problem)
    return name, usable


def known_name(typed: str) -> str:
    name = setting_name(typed)
    if name not in Settings.model_fields:
        raise InputError(_unknown(typed))
    return name


def with_plain_spaces(raw: bytes) -> bytes:
    """Text that is pasted from a page has no-break spaces, which YAML does not take for the spaces that it needs."""
    return re.sub(rb"(?m)(?:^|(?<=[:-]))(?: |\xc2\xa0)+", lambda found: found[0].replace(b"\xc2\xa0", b" "), raw)


def read_values(raw: bytes, source: str) -> dict[str, Any]:
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{source} is larger than {MAX_FILE_BYTES:,} bytes, which no settings need.")
    try:
        values = parse_yaml(with_plain_spaces(raw)) or {}
    except InputError as error:
        raise InputError(f"{source} cannot be read: {error}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{source} cannot be read: expected lines such as `recall_mode: hybrid`.")
    refuse_newer(values, source)
    return {key: value for key, value in values.items() if key != "version" and key not in _BUILTIN_KEYS}


def _may_have_changed(name: str, last_good: Values, text: str) -> bool:
    """Whether text that is not YAML says anything else about a setting than the last good file did."""
    lines = [line for line in text.splitlines() if difflib.get_close_matches(name, re.findall(r"[\w-]+", line), 1, 0.8)]
    said = {"".join(line.replace("-", "_").split()) for line in lines}
    before = {f"{name}:{last_good[name]}".lower().replace("-", "_")} if name in last_good else set()
    return {re.sub("[\"']", "", line) for line in said} != before


class _Resolution:
    """Takes in the sources, from the lowest to the highest."""

    def __init__(self, last_good: Mapping[str, Values]) -> None:
        self._last_good = last_good
        self._values: Values = {}
        self._sources: dict[str, str] = {}
        self._good: dict[str, Values] = {}
        self._problems: list[str] = []
        self._strays: list[str] = []
        self._hold = self._closed = ""
        self._may_learn = True

    def take_file(self, source: str, raw: bytes) -> None:
        try:
            typed = read_values(raw, source)
        except MemoryHonchoError as error:
            self._may_learn = False
            self._stand_in(source, raw, str(error))
            return
        taken = self.take(source, typed)
        if taken:
            self._good[source] = {name: _MASKED.get(name, value) for name, value in taken.items()}
        elif not raw and source in self._last_good:  # An editor empties a file for a moment as it saves it.
            self._good[source] = self._last_good[source]

    def _stand_in(self, source: str, raw: bytes, problem: str) -> None:
        """The edit that broke the file may also have been meant to close something."""
        last_good = self._last_good.get(source)
        if not last_good:
            self._closed = f"{problem} Until then nothing is captured or recalled."
            self._complain(self._closed, hold=True)
            return
        text = raw.replace(b"\0", b"").decode(errors="replace").lower()  # UTF-16 has a zero beside each letter.
        text = re.sub(r"(?m)(?:^|\s)#.*", "", text)
        closed = {name: safe for name, safe in SAFE.items() if _may_have_changed(name, last_good, text)}
        if "peers" in last_good:
            closed["peers"] = {sender: peer for sender, peer in last_good["peers"].items() if sender.lower() in text}
        but = "" if closed.get("capture", True) else ", but no turn is captured"
        self._complain(f"{problem} Its last good settings hold meanwhile{but}.", hold=True)
        self.take(source, last_good | closed)
        self._good[source] = last_good

    def take(self, source: str, typed_values: Values) -> Values:
        taken = {}
        stand_ins = {}
        earlier = self._last_good.get(source, {})
        for typed, value in typed_values.items():
            name = setting_name(typed)
            if name not in Settings.model_fields:
                problem = f"{source}: {_unknown(typed)}"
                self._strays.append(problem)
                name = _nearest(name)
                usable = None
            elif isinstance(value, str) and value.strip() in UNSET:
                continue
            else:
                usable, problem = _check(name, value)
                problem = problem and f"{source}: {problem}"
            if problem:
                self._complain(problem, hold=name in _ROUTING)
                if name in _LEARNING or setting_name(typed).startswith("learn"):
                    self._may_learn = False
            stand_in = SAFE.get(name, earlier.get(name))
            if usable is not None:
                taken[name] = usable
            elif stand_in is not None:
                stand_ins[name] = stand_in
        self._values |= stand_ins | taken
        self._sources |= dict.fromkeys(stand_ins, f"a stand-in for {source}") | dict.fromkeys(taken, source)
        return stand_ins | taken

    def result(self) -> Configuration:
        self._drop_conflicts()
        self._check_learning()
        if self._closed:
            self._values |= SAFE | {"peers": {}}
        settings = Settings.model_validate(self._values)
        if self._strays and settings.api_key and not settings.base_url:
            self._hold = self._hold or self._strays[0]  # It may have been meant as a self-hosted address.
        return Configuration(settings, self._sources, tuple(self._problems), self._hold, self._closed, self._good)

    def _complain(self, problem: str, *, hold: bool) -> None:
        self._problems.append(problem)
        if hold:
            self._hold = self._hold or problem

    def _check_learning(self) -> None:
        settings = Settings.model_validate(self._values)
        if self._may_learn and settings.learn_with not in ("off", "host") and not settings.learn_base_url:
            self._complain(f"learn_with: {settings.learn_with} needs learn_base_url, the model's server.", hold=False)
            self._may_learn = False
        if settings.learns and not self._may_learn:
            self._values["learn_with"] = "off"
            self._sources["learn_with"] = "a stand-in, while a setting is wrong"

    def _drop_conflicts(self) -> None:
        settings = Settings.model_validate(self._values)
        if settings.peer_name == settings.ai_peer:
            self._complain("peer_name and ai_peer are the same peer. Give each its own name.", hold=True)
            for name in ("peer_name", "ai_peer"):
                self._values.pop(name, None)
                self._sources.pop(name, None)
        links: dict[str, set[str]] = {}
        for typed, peer in self._values.get("peers", {}).items():
            for sender, linked in Settings(peers={typed: peer}).peers.items():
                links.setdefault(sender, set()).add(linked)
        for sender, peers in links.items():
            if len(peers) > 1 or settings.ai_peer in peers:
                self._complain(f"peers: {sender} must be linked to one peer, and not the assistant's.", hold=False)
                peers.clear()
        if links:
            self._values["peers"] = {sender: peers.pop() for sender, peers in links.items() if peers}


@lru_cache(maxsize=16)
def _resolve(installed: bytes, own: bytes, environment: tuple[tuple[str, str], ...], last_good: str) -> Configuration:
    resolution = _Resolution(json.loads(last_good))
    variables = dict(environment)
    for variable, name in _HONCHO_VARIABLES.items():
        resolution.take(variable, {name: variables.get(variable, "")})
    resolution.take_file("config.yaml", installed)
    resolution.take_file("settings.yaml", own)
    for variable, value in environment:
        if variable.startswith(ENV_PREFIX) and variable != f"{ENV_PREFIX}HOME":
            resolution.take(variable, {variable.removeprefix(ENV_PREFIX).lower(): value})
    return resolution.result()


def read_first(*candidates: Path) -> bytes:
    for path in candidates:
        with storage_errors(path), suppress(FileNotFoundError), patiently(partial(io.FileIO, path)) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)
    return b""


def is_setting_variable(name: str) -> bool:
    return name.startswith(ENV_PREFIX) or name in _HONCHO_VARIABLES


def load(paths: Paths, *, own: bytes | None = None, last_good: Mapping[str, Values] | None = None) -> Configuration:
    """The settings as they are now, or as they would be with `own` in settings.yaml."""
    names = [name for name in os.environ if is_setting_variable(name)]
    environment = tuple((name, os.environ.get(name, "")) for name in names)
    installed = read_first(paths.installed_config, paths.last_installed_config)
    own = read_first(paths.settings) if own is None else own
    return _resolve(installed, own, environment, json.dumps(last_good or {}))


class _LastGood(Document):
    files: dict[str, dict[str, Any]] = {}


class _UsedServer(Document):
    address: str = ""


class SettingsReader:
    """Reads a home's settings as they are now, and remembers enough to go on safely when it cannot."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._last_good = JsonFile(paths.last_good_settings, _LastGood, durable=True)
        self._connection = JsonFile(paths.connection, _UsedServer, durable=True)
        self._latest: Configuration | None = None

    def read(self, *, keep: bool = True) -> Configuration:
        """`keep` saves them as the last good ones. While the folder cannot be read, the latest reading stands."""
        try:
            self._paths.folder.require()
            kept = self._last_good.read().files
            found = load(self._paths, last_good=kept)
            used = self._connection.read().address if self._paths.connection.exists() else None
        except MemoryHonchoError as error:
            problem = str(error)
            return replace(self._latest or Configuration(closed=problem), problems=(problem,))
        if keep and found.good != kept and self._paths.data.is_dir():
            with suppress(MemoryHonchoError):  # Whatever needs the disk next will say what is wrong with it.
                self._last_good.write(_LastGood(files=found.good))
        self._latest = replace(found, route=Route.of(found.settings, found.hold, used))
        return self._latest

    def note_use(self, route: Route) -> None:
        if route.server and self._connection.read().address != route.server.address:
            self._paths.folder.require()
            self._connection.write(_UsedServer(address=route.server.address))

    def disconnect(self) -> None:
        self._paths.connection.unlink(missing_ok=True)
