"""What `install` leaves in a host's own folder: where the memory is, and what to put back."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..base.files import Document, JsonFile
from ..config.paths import DEFAULT_CORE

FOLDER = "memory-honcho"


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


def installation_file(host_home: Path) -> JsonFile[Installation]:
    return JsonFile(host_home / FOLDER / "installation.json", Installation, durable=True)
