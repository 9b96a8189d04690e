"""What `install` leaves in a host: where the memory is, what to put back, and the command that the host runs."""

import re
import sys
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ...base.files import WINDOWS, Document, JsonFile
from ...settings.paths import DEFAULT_CORE, Paths

FOLDER = "memory-honcho"  # ours, in a host's own


def lookup(data: Any, *path: str) -> Any:
    """In a host's nested JSON, any level may be missing."""
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def own_command(name: str, host: str, paths: Paths, python: str = sys.executable) -> list[str]:
    """It runs in the user's project, whose modules and PYTHONPATH must not take the place of ours."""
    place = ["--host", host, "--home", str(paths.home), "--core", paths.core]
    return [python, "-E", "-P", "-m", "memory_honcho", name, *place]


def shell_line(command: list[str]) -> str:
    """For a hook. On Windows, hosts give it to PowerShell, which runs a quoted program only after `&`."""
    return f"& {shell_words(command)}" if WINDOWS else shell_words(command)


def shell_words(words: list[str]) -> str:
    import shlex

    return " ".join(map(_for_powershell if WINDOWS else shlex.quote, words))


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"-{0,2}[A-Za-z][\w-]*|[A-Za-z]:[\w\\.-]+", word):
        return word
    doubled = re.sub("['‘’‚‛]", r"\g<0>\g<0>", word)  # It takes each of these for a quotation mark.
    return f"'{doubled}'"


class ConfigEdit(BaseModel):
    """One key of ours in a host's configuration."""

    path: tuple[str, ...]
    value: Any
    listed: bool = False  # `value` is one item of the list at `path`
    existed: int = 0  # how many of the path's keys were there before
    earlier: Any = None


class Installation(Document):
    home: str = ""
    core: str = DEFAULT_CORE
    release: str = ""  # empty once uninstalled; the home stays, so that commands still find the data
    program: str = ""
    python: str = ""  # that of the command that installed it
    beside: bool = False  # the host's own memory, and not in its place
    agents: list[str] = []  # each has the core of its own name
    changes: list[ConfigEdit] = []


def backup_copy(host_folder: Path) -> Path:
    """Where a host's own backup command is given a copy of the memory, and later puts it back."""
    return host_folder / FOLDER / "memory.backup"


def installation_file(host_folder: Path) -> JsonFile[Installation]:
    return JsonFile(host_folder / FOLDER / "installation.json", Installation, durable=True)
