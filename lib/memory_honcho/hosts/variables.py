"""The variables that a host adds to its own environment, so that a command sees what the host will see.

Every command imports this, so it imports no installer.
"""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ..errors import InputError, storage_errors
from ..settings.definitions import Settings
from ..settings.paths import DEFAULT_CORE, Paths
from ..settings.sources import ENV_PREFIX, is_setting_variable, parse_yaml, read_first
from .installation import installation_file, lookup

Variables = dict[str, str]

_HOME = "MEMORY_HONCHO_HOME"
_NETWORK = {"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"}
_SERVER = {"HONCHO_API_KEY", "HONCHO_BASE_URL", "MEMORY_HONCHO_API_KEY", "MEMORY_HONCHO_BASE_URL"}
_CODING_HOMES = {"claude-code": ("CLAUDE_CONFIG_DIR", "~/.claude"), "codex": ("CODEX_HOME", "~/.codex")}
_OURS = rb"HONCHO_|_PROXY|_proxy|SSL_CERT_"
_REFERENCE = re.compile(r"\$\{(\w+)\}")


@contextmanager
def as_the_host_sees_it(host: str, home: Path | None, core: str | None) -> Iterator[Paths]:
    """Locate the memory, and lend this process the host's settings and proxies."""
    if host != "demiurge" and not home and not os.environ.get(_HOME):
        home = memory_home(host_home(host))
    paths = Paths.find(home, core or _installed_core(host, home))
    wanted = _seen(host, paths)
    earlier = {name: os.environ.get(name) for name in wanted}
    os.environ.update(wanted)
    try:
        yield paths
    finally:
        for name, value in earlier.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _installed_core(host: str, home: Path | None) -> str:
    if host == "demiurge":
        return DEFAULT_CORE
    installation = installation_file(host_home(host)).read()
    return installation.core if installation.home == str(Paths.find(home).home) else DEFAULT_CORE


def host_home(host: str) -> Path:
    """A host's own folder, from its usual variables."""
    if host in _CODING_HOMES:
        return _path(*_CODING_HOMES[host]).resolve()
    if host == "hermes":
        home = _hermes_root()
        profile = read_first(home / "active_profile").decode(errors="replace").strip()  # `hermes profile use`
        return home / "profiles" / profile if profile not in ("", "default") else home
    profile = os.environ.get("OPENCLAW_PROFILE", "").strip()
    name = ".openclaw" if profile.lower() in ("", "default") else f".openclaw-{profile}"
    return _path("OPENCLAW_STATE_DIR", _path("OPENCLAW_HOME", "~") / name).resolve()


def memory_home(folder: Path) -> Path:
    """Where the host that lives in `folder` keeps its memory."""
    return Path(installation_file(folder).read().home or folder)


def openclaw_config(state: Path) -> Path:
    usual = state / "openclaw.json"
    return _path("OPENCLAW_CONFIG_PATH", usual) if state == host_home("openclaw") else usual


def openclaw_variables(state: Path, config: Any) -> Variables:
    """OpenClaw never overrides: the shell comes first, then its files, then `env` in its configuration."""
    user = _path("OPENCLAW_HOME", "~").resolve()
    gateway = _dotenv(user / ".config" / "openclaw" / "gateway.env") if state == user / ".openclaw" else {}
    found = gateway | _dotenv(state / ".env") | dict(os.environ)
    for name, value in (_texts(lookup(config, "env", "vars")) | _texts(lookup(config, "env"))).items():
        resolvable = all(map(found.get, _REFERENCE.findall(value)))
        if resolvable and not found.get(name, "").strip() and name.upper() not in _NETWORK:
            found[name] = _REFERENCE.sub(lambda reference: found[reference[1]], value)
    return found


def passed_variables() -> list[str]:
    """Every variable that memory reads, for a host that passes on only those that it is given."""
    settings = (f"{ENV_PREFIX}{name.upper()}" for name in Settings.model_fields)
    return sorted({*settings, *_SERVER, *_NETWORK, *map(str.lower, _NETWORK), "CODEX_HOME"})


def hermes_variables(home: Path) -> Variables:
    """Hermes' `.env` overrides the shell, and an administrator's overrides that. The rest only fill gaps."""
    found = _dotenv(home / ".op.env", expand=True) | dict(os.environ) | _dotenv(home / ".env", expand=True)
    checkout = _dotenv(_hermes_root() / "hermes-agent" / ".env", expand=True)
    found = checkout | found if (home / ".env").exists() else found | checkout
    found |= _dotenv(_path("HERMES_MANAGED_DIR", "/etc/hermes") / ".env", expand=True)
    # Its gateway exports the top-level values of config.yaml. Few hold one of ours, and the file is slow to parse.
    if re.search(_OURS, raw := read_first(home / "config.yaml")):
        with suppress(InputError):
            found = _texts(parse_yaml(raw)) | found
    return found


def _variables(host: str, folder: Path) -> Variables:
    if host == "hermes":
        found = hermes_variables(folder)
    elif host == "openclaw":
        found = openclaw_variables(folder, read_json5(openclaw_config(folder)))
    elif host == "claude-code":  # What it starts has these already, and its project's settings on top.
        raw = read_first(folder / "settings.json")
        own = lookup(read_json5(folder / "settings.json"), "env") if re.search(_OURS, raw) else None
        found = _texts(own) | dict(os.environ)
    else:
        found = dict(os.environ) | _dotenv(folder / ".env")
    # Every adapter is told its home when it is installed, so a host's MEMORY_HONCHO_HOME moves nothing.
    return {
        name: value.replace("\0", "")
        for name, value in found.items()
        if name != _HOME and name.isidentifier() and (is_setting_variable(name) or name.upper() in _NETWORK)
    }


def _seen(host: str, paths: Paths) -> Variables:
    installed = list(installed_on(paths))
    usual = paths.home if host == "demiurge" else host_home(host)
    own = next((place for place in installed if place[0] == host), (host, usual))
    seen = _variables(*own)
    for other in (place for place in installed if place != own):
        taken = {name for name, value in seen.items() if value.strip()}
        theirs = _variables(*other)
        # One host's key never goes to another's address.
        if any(theirs.get(name) != seen[name] for name in taken & _SERVER):
            taken |= _SERVER
        seen |= {name: value for name, value in theirs.items() if name not in taken}
    return seen


def installed_on(paths: Paths) -> Iterator[tuple[str, Path]]:
    """The hosts that use this memory, each with its folder."""
    if paths.installed_config.exists():
        yield "demiurge", paths.home
    hermes, user = _hermes_root(), _path("OPENCLAW_HOME", "~")
    places = {host_home(host): host for host in ("hermes", "openclaw", *_CODING_HOMES)}
    places |= dict.fromkeys([hermes, *sorted(hermes.glob("profiles/*"))], "hermes")
    places |= dict.fromkeys(sorted(user.glob(".openclaw*")), "openclaw")
    places.setdefault(paths.home, "openclaw" if (paths.home / "openclaw.json").exists() else "hermes")
    for folder, host in places.items():
        installation = installation_file(folder).find() if folder.is_dir() else None
        if installation and installation.release and Paths(Path(installation.home), installation.core) == paths:
            yield host, folder


def _hermes_root() -> Path:
    windows = _path("LOCALAPPDATA", "~/AppData/Local") / "hermes"
    return _path("HERMES_HOME", windows if sys.platform == "win32" else "~/.hermes").resolve()


def _path(variable: str, usual: str | Path) -> Path:
    return Path(os.environ.get(variable, "").strip() or usual).expanduser()


def _dotenv(path: Path, *, expand: bool = False) -> Variables:
    with storage_errors(path):
        if not path.is_file():  # A virtual environment may have this name too.
            return {}
    from dotenv import dotenv_values

    raw = read_first(path)
    try:
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    return _texts(dotenv_values(stream=io.StringIO(text), interpolate=expand))


def read_json5(path: Path) -> Any:
    """OpenClaw does not start with a configuration that it cannot parse, and `doctor` reports one."""
    from .installing import json5

    with suppress(InputError, RecursionError):
        return json5.parse(read_first(path).decode(errors="replace") or "{}").value
    return None


def _texts(values: object) -> Variables:
    pairs = values.items() if isinstance(values, dict) else ()
    return {name: value for name, value in pairs if isinstance(value, str)}
