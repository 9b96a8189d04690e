"""The variables that a host adds to its own environment, so that a command sees what the host will see."""

import codecs
import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

from ...errors import InputError, storage_errors
from ...settings.definitions import Settings
from ...settings.sources import ENV_PREFIX, is_setting_variable, read_first

Variables = dict[str, str]

HOME_VARIABLE = "MEMORY_HONCHO_HOME"
NETWORK = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}
_SERVER = {"HONCHO_API_KEY", "HONCHO_BASE_URL", "MEMORY_HONCHO_API_KEY", "MEMORY_HONCHO_BASE_URL"}


def combined(environments: Sequence[Variables]) -> Variables:
    """What memory reads of several hosts' variables. A later host only fills gaps."""
    seen, *others = map(_ours, environments)
    for theirs in others:
        taken = {name for name, value in seen.items() if value.strip()}
        # One host's key never goes to another's address.
        if any(theirs.get(name) != seen[name] for name in taken & _SERVER):
            taken |= _SERVER
        seen |= {name: value for name, value in theirs.items() if name not in taken}
    return seen


def _ours(environment: Variables) -> Variables:
    # Every adapter is told its home when it is installed, so a host's MEMORY_HONCHO_HOME moves nothing.
    return {
        name: value.replace("\0", "")
        for name, value in environment.items()
        if name != HOME_VARIABLE and name.isidentifier() and (is_setting_variable(name) or name.upper() in NETWORK)
    }


_replaced: list[Mapping[str, str | None]] = []  # by each loan that is in force, the oldest first


@contextmanager
def lent(variables: Mapping[str, str | None]) -> Iterator[None]:
    _replaced.append({name: os.environ.get(name) for name in variables})
    _set(variables)
    try:
        yield
    finally:
        _set(_replaced.pop())


def unlent() -> AbstractContextManager[None]:
    """The process's own variables, for a look at a memory of other hosts."""
    return lent({name: value for earlier in reversed(_replaced) for name, value in earlier.items()})


def _set(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def names_that_memory_reads() -> set[str]:
    """For a host that passes on only the variables that it is given."""
    settings = (f"{ENV_PREFIX}{name.upper()}" for name in Settings.model_fields)
    return {*settings, *_SERVER, *NETWORK, *map(str.lower, NETWORK)}


def may_set_ours(config: bytes) -> bool:
    """Few configurations hold a variable of ours, and they are slow to parse."""
    return bool(re.search(rb"HONCHO_|_PROXY|_proxy|SSL_CERT_", config))


def folder_named_by(variable: str, usual: str | Path) -> Path:
    return Path(os.environ.get(variable, "").strip() or usual).expanduser()


def dotenv(path: Path, *, expand: bool = False) -> Variables:
    with storage_errors(path):
        if not path.is_file():  # A virtual environment may have this name too.
            return {}
    from dotenv import dotenv_values

    raw = read_first(path)
    try:
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    return texts(dotenv_values(stream=io.StringIO(text), interpolate=expand))


def read_json5(path: Path) -> Any:
    """A host does not start with a configuration that it cannot parse, and `doctor` reports one."""
    from . import json5

    with suppress(InputError, RecursionError):
        return json5.parse(read_first(path).decode(errors="replace") or "{}").value
    return None


def texts(values: object) -> Variables:
    pairs = values.items() if isinstance(values, dict) else ()
    return {name: value for name, value in pairs if isinstance(value, str)}
