"""The description of a host, and what follows from the descriptions of all.

Every command and every hook loads all descriptions. So one imports its installer and its history only on use.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from ...base.text import counted
from ...settings.paths import DEFAULT_CORE, Paths
from ...settings.sources import read_first
from .. import NAMES
from .installation import installation_file
from .variables import HOME_VARIABLE, Variables, combined, dotenv, folder_named_by, lent

if TYPE_CHECKING:
    from ...importers.history import History
    from .installer import Installer

DEFAULT_HOST = "demiurge"  # that of a command with no --host
NAMED_FILES = 5


class Host(ABC):
    name: ClassVar[str]  # as `--host` has it: that of its file or folder
    title: ClassVar[str]
    command: ClassVar[str]
    folder_variable: ClassVar[str]  # moves its own folder
    usual_folder: ClassVar[str]
    config_file: ClassVar[str] = ""  # in that folder; the one that says whether we are turned on
    calls_itself: ClassVar[str] = ""  # in its `--version`, where another program has the same command
    rank: ClassVar[int] = 0  # The variables of a host with a lower one go first.
    runs_beside: ClassVar[bool] = False  # It takes --beside, --replace and --agent.
    cannot_learn: ClassVar[str] = ""  # why its own model cannot be asked to read its chats
    own_memory: ClassVar[str] = ""  # the name of the memory that it has without us, which `forget` does not reach
    own_memory_advice: ClassVar[str] = "Edit them there."

    def folder(self) -> Path:
        """The host's own, as its variables say."""
        return folder_named_by(self.folder_variable, self.usual_folder).resolve()

    def folder_for(self, paths: Paths) -> Path:
        """The same, for a command on this memory."""
        return self.folder()

    def profile_folders(self) -> list[Path]:
        """Any others in which it may be installed."""
        return []

    def variables(self, folder: Path) -> Variables:
        """Its environment, with what it adds by itself."""
        return dict(os.environ) | dotenv(folder / ".env")

    def memory_in_use(self, folder: Path) -> Paths | None:
        """None if we are not installed in that folder."""
        installation = installation_file(folder).find() if folder.is_dir() else None
        if installation and installation.release:
            return Paths(Path(installation.home), installation.core).followed()
        return None

    def uses(self, folder: Path, paths: Paths) -> bool:
        return self.memory_in_use(folder) == paths

    def locate(self, home: Path | None, core: str | None) -> Paths:
        """The memory that a command means. What it does not name is as it was installed."""
        named = home or os.environ.get(HOME_VARIABLE)
        if named and core:
            return Paths.find(named, core)
        installation = installation_file(self.folder()).read()
        home = Path(named or installation.home or self.folder()).expanduser().resolve()
        installed_core = installation.core if installation.home == str(home) else DEFAULT_CORE
        return Paths.find(home, core or installed_core)

    def installer(self, paths: Paths, **choices: Any) -> "Installer":
        """`choices` are the other fields of `Installer`."""
        return self.installer_class()(self, paths, **choices)

    @abstractmethod
    def installer_class(self) -> "type[Installer]": ...

    def history(self, paths: Paths) -> "History":
        """The reader of its past chats."""
        from ...importers.history import NoHistoryError

        raise NoHistoryError(f"{self.title}'s past chats cannot be imported. Its memory files can: give their folder.")

    def notes_folder(self, paths: Paths) -> Path | None:
        """Where a first `install` looks for memory files to import."""
        return self.folder()

    def own_memory_files(self, folder: Path) -> list[Path]:
        return []

    def own_memory_holds(self, folder: Path, text: str | None = None) -> str:
        """A sentence that names the files, if there are any. With `text`, only those with it count."""
        from ...model.phrases import Matcher

        files = [file for file in self.own_memory_files(folder) if file.is_file()]
        matcher = Matcher.of(text) if text else None
        if matcher:
            files = [file for file in files if matcher.matches(read_first(file).decode(errors="replace"))]
        if not files:
            return ""
        listed = ", ".join(map(str, files[:NAMED_FILES]))
        if len(files) > NAMED_FILES:
            listed += f" and {counted(len(files) - NAMED_FILES, 'more file')}"
        return f"In {self.own_memory}: {listed}. {self.own_memory_advice}"


class McpClient(Host):
    """A program that is given only the MCP server, under `mcpServers` in its `config_file`."""

    rank, command, folder_variable = 2, "", ""
    cannot_learn = "it is given only the tools"

    def installer_class(self) -> "type[Installer]":
        from .mcp_client import McpInstaller

        return McpInstaller


@cache
def host_named(name: str) -> Host:
    module = import_module(f"..{name.replace('-', '_')}", __package__)
    if hasattr(module, "__path__"):
        module = import_module(".description", module.__name__)
    host: Host = module.HOST
    return host


def all_hosts() -> list[Host]:
    return sorted(map(host_named, NAMES), key=lambda host: host.rank)


def installed_on(paths: Paths) -> Iterator[tuple[Host, Path]]:
    """The hosts that use this memory, each with its folder."""
    places = [(host, folder) for host in all_hosts() for folder in (host.folder_for(paths), *host.profile_folders())]
    # The home itself may be a host's folder that no variable names now.
    if not any(host.config_file and folder == paths.home for host, folder in places):
        owners = [host for host in all_hosts() if host.config_file and (paths.home / host.config_file).exists()]
        places += [(host, paths.home) for host in owners[:1]]
    for host, folder in dict.fromkeys(places):
        if host.uses(folder, paths):
            yield host, folder


@contextmanager
def as_the_host_sees_it(host: Host, home: Path | None, core: str | None) -> Iterator[Paths]:
    """Locate the memory, and lend this process the settings and proxies of its hosts, this one's first."""
    paths = host.locate(home, core)
    installed = list(installed_on(paths))
    own = next((place for place in installed if place[0] is host), (host, host.folder_for(paths)))
    places = dict.fromkeys([own, *installed])
    with lent(combined([one.variables(folder) for one, folder in places])):
        yield paths


def elsewhere(host: Host, paths: Paths, text: str | None = None) -> list[str]:
    """A sentence for each host of this memory whose own memory holds anything, or holds `text`."""
    places = dict.fromkeys([*installed_on(paths), (host, host.folder_for(paths))])
    sentences = [one.own_memory_holds(folder, text) for one, folder in places]
    return [sentence for sentence in sentences if sentence]
