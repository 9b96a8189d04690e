"""Where everything is kept.

State belongs in the archive. A file beside it is one that people read or edit, that is needed before the archive opens
or while it is locked or damaged, or that no copy of the archive may hold.
"""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..base.files import DataFolder, Document, JsonFile
from ..errors import InputError

DEFAULT_CORE = "assistant"


def _in_data(name: str) -> "cached_property[Path]":
    return cached_property(lambda paths: paths.data / name)


@dataclass(frozen=True)
class Paths:
    home: Path
    core: str = DEFAULT_CORE

    settings = _in_data("settings.yaml")
    archive = _in_data("archive.sqlite3")
    secret = _in_data("secret")
    outbox = _in_data("outbox.jsonl")
    rejected = _in_data("rejected.jsonl")
    ledger = _in_data("synced_turns.json")
    projects = _in_data("projects.json")
    pending = _in_data("pending")
    backups = _in_data("backups")
    merged_into = _in_data("merged_into.json")
    log = _in_data("memory.log")
    # Stands in for a settings file that cannot be read. It has no secrets.
    last_good_settings = _in_data("last_good_settings.json")
    # Stands in for `installed_config` once an uninstall or a rollback has removed that.
    last_installed_config = _in_data("installed.yaml")
    # The address that this home has used, so that a missing one counts as an outage.
    connection = _in_data("connection.json")
    # A hook's request for background work. It is a file because a hook must not wait for a lock.
    work_wanted = _in_data("work_wanted")
    # Notes where a running backup, export or restore has its draft, for removal after a kill.
    drafts = _in_data("drafts")
    # An empty file that tells a lost archive from a new one.
    witness = _in_data("archive.used")

    @classmethod
    def find(cls, home: str | Path | None = None, core: str = DEFAULT_CORE) -> "Paths":
        if not re.fullmatch(r"\w[\w.-]*", core):
            raise InputError(f"{core!r} is not a core's name. Give the name of a folder under agents/.")
        home = home or os.environ.get("MEMORY_HONCHO_HOME")
        if home:
            return cls(Path(home).expanduser().resolve(), core).followed()
        # A program that names no home keeps what it has stored in Demiurge's.
        in_demiurge = cls.find(os.environ.get("DEMIURGE_HOME") or "~/.demiurge", core)
        if os.environ.get("DEMIURGE_HOME") or in_demiurge.holds_memory() or in_demiurge.core_folder.is_dir():
            return in_demiurge
        default = choice_file().read().paths or cls(own_home())
        return (default if core == DEFAULT_CORE else cls(default.home, core)).followed()

    def holds_memory(self) -> bool:
        return any(map(os.path.exists, (self.archive, self.settings, self.outbox, self.waiting)))

    def siblings(self) -> list["Paths"]:
        """The memories of all cores in this home."""
        return [Paths(self.home, folder.name) for folder in sorted(self.data.parent.glob("[!.]*/"))]

    def is_fixed(self) -> bool:
        """Whether its host can use it only where it is: Demiurge can, and so can one with further cores beside it."""
        return self.core_folder.is_dir() or any(one != self and one.holds_memory() for one in self.siblings())

    def followed(self) -> "Paths":
        """The memory that this one was merged into, or else itself."""
        seen = [self]
        while os.path.exists(seen[-1].merged_into):  # noqa: PTH110 - This never raises.
            target = JsonFile(seen[-1].merged_into, Choice).read().paths
            if target is None or target in seen or seen[-1].core_folder.is_dir():
                break
            seen.append(target)
        return seen[-1]

    @cached_property
    def data(self) -> Path:
        # Not under agents/: Demiurge commits that folder to git, and resets it on a rollback.
        return self.home / "memory" / "honcho" / self.core

    @cached_property
    def folder(self) -> DataFolder:
        return DataFolder(self.data)

    @cached_property
    def waiting(self) -> Path:
        return self.data.with_name(f".{self.core}.waiting")

    @cached_property
    def core_folder(self) -> Path:
        return self.home / "agents" / self.core

    @cached_property
    def installed_config(self) -> Path:
        return self.core_folder / "agent" / "lib" / "memory_honcho" / "config.yaml"


class Choice(Document):
    """Names a memory: the default, or the one that another was merged into."""

    home: str = ""
    core: str = DEFAULT_CORE
    apart: list[str] = []  # the data folders of those that are separate on purpose

    @property
    def paths(self) -> Paths | None:
        return Paths(Path(self.home), self.core) if self.home else None


def own_home() -> Path:
    """Ours in the user's data folder."""
    from platformdirs import user_data_path  # A host lacks it, and is always told its home.

    return user_data_path("memory-honcho", appauthor=False).resolve()


def choice_file() -> JsonFile[Choice]:
    return JsonFile(own_home() / "default.json", Choice, durable=True)
