"""Reads the settings from their sources. A bad one is reported by name and the rest still apply."""

import difflib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from ..base.files import refuse_newer
from ..errors import InputError, MemoryHonchoError, storage_errors
from .paths import Paths
from .settings import COLLECTIONS, Settings

ENV_PREFIX = "MEMORY_HONCHO_"
MAX_FILE_BYTES = 1_000_000

_HONCHO_VARIABLES = {"HONCHO_API_KEY": "api_key", "HONCHO_BASE_URL": "base_url"}
# While one of these is wrong, text could go to the wrong place, so none leaves the machine.
_ROUTING = {
    "api_key",
    "base_url",
    "workspace",
    "headers",
    "peer_name",
    "ai_peer",
    "capture",
    "redact_secrets",
}
# The built-in package keeps these in its config.yaml.
_BUILTIN_KEYS = {"api_key_env", "base_url_env", "storage"}
UNSET = ("", "~", "null", "Null", "NULL")


@dataclass
class Configuration:
    settings: Settings = field(default_factory=Settings)
    sources: dict[str, str] = field(default_factory=dict)  # only of settings that are set
    problems: list[str] = field(default_factory=list)
    hold: str = ""  # the problem that keeps Honcho from being used

    def complain(self, problem: str, *, hold: bool) -> None:
        self.problems.append(problem)
        if hold:
            self.hold = self.hold or problem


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
    if (name := setting_name(typed)) not in Settings.model_fields:
        raise InputError(_unknown(typed))
    return name


def read_values(raw: bytes, source: str) -> dict[str, Any]:
    if len(raw) > MAX_FILE_BYTES:
        raise InputError(f"{source} is larger than {MAX_FILE_BYTES:,} bytes, which no settings need.")
    try:
        values = parse_yaml(raw) or {}
    except InputError as error:
        raise InputError(f"{source} cannot be read: {error}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{source} cannot be read: expected lines such as `recall_mode: hybrid`.")
    refuse_newer(values, source)
    return {key: value for key, value in values.items() if key != "version" and key not in _BUILTIN_KEYS}


def _entries(
    installed: bytes, own: bytes, environment: Mapping[str, str], found: Configuration
) -> Iterator[tuple[str, str, Any]]:
    """Source, name and value, from the lowest source to the highest."""
    for variable, name in _HONCHO_VARIABLES.items():
        yield variable, name, environment.get(variable, "")
    for source, raw in (("config.yaml", installed), ("settings.yaml", own)):
        try:
            yield from ((source, key, value) for key, value in read_values(raw, source).items())
        except MemoryHonchoError as error:
            found.complain(str(error), hold=True)
    for variable, value in environment.items():
        if variable.startswith(ENV_PREFIX) and variable != f"{ENV_PREFIX}HOME":
            yield variable, variable.removeprefix(ENV_PREFIX).lower(), value


def _drop_conflicts(values: dict[str, Any], found: Configuration) -> None:
    settings = Settings.model_validate(values)
    if settings.peer_name == settings.ai_peer:
        found.complain("peer_name and ai_peer are the same peer. Give each its own name.", hold=True)
        for name in ("peer_name", "ai_peer"):
            values.pop(name, None)
            found.sources.pop(name, None)
    links: dict[str, set[str]] = {}
    for typed, peer in values.get("peers", {}).items():
        for sender, linked in Settings(peers={typed: peer}).peers.items():
            links.setdefault(sender, set()).add(linked)
    for sender, peers in links.items():
        if len(peers) > 1 or settings.ai_peer in peers:
            found.complain(f"peers: {sender} must be linked to one peer, and not the assistant's.", hold=False)
            peers.clear()
    if links:
        values["peers"] = {sender: peers.pop() for sender, peers in links.items() if peers}


@lru_cache(maxsize=16)
def resolve(installed: bytes, own: bytes, environment: tuple[tuple[str, str], ...]) -> Configuration:
    found, values, strays = Configuration(), {}, []
    for source, typed, value in _entries(installed, own, dict(environment), found):
        if (name := setting_name(typed)) not in Settings.model_fields:
            strays.append(f"{source}: {_unknown(typed)}")
            found.complain(strays[-1], hold=_nearest(name) in _ROUTING)
        elif not (isinstance(value, str) and value.strip() in UNSET):
            usable, problem = _check(name, value)
            if problem:
                found.complain(f"{source}: {problem}", hold=name in _ROUTING)
            if usable is not None:
                values[name], found.sources[name] = usable, source
    _drop_conflicts(values, found)
    found.settings = Settings.model_validate(values)
    if strays and found.settings.api_key and not found.settings.base_url:
        # The stray key may have been meant as a self-hosted address.
        found.hold = found.hold or strays[0]
    return found


def read_first(*candidates: Path) -> bytes:
    for path in candidates:
        with storage_errors(path), suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, MAX_FILE_BYTES) + 1)
    return b""


def is_setting_variable(name: str) -> bool:
    return name.startswith(ENV_PREFIX) or name in _HONCHO_VARIABLES


def load(paths: Paths, *, own: bytes | None = None) -> Configuration:
    """The settings as they are now, or as they would be with `own` in settings.yaml."""
    names = [name for name in os.environ if is_setting_variable(name)]
    environment = tuple((name, os.environ.get(name, "")) for name in names)
    try:
        installed = read_first(paths.installed_config, paths.last_installed_config)
        return resolve(installed, read_first(paths.settings) if own is None else own, environment)
    except MemoryHonchoError as error:
        return Configuration(problems=[str(error)], hold=str(error))
