"""What `install`, `uninstall` and `doctor` need of a host: one interface, and its usual form, a plugin."""

import os
import re
import shutil
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ... import __version__
from ...base.files import find_program
from ...errors import Check, InputError, storage_errors
from ...settings import editing
from ...settings.definitions import Settings
from ...settings.paths import Paths
from ...settings.sources import load
from .config_files import HostConfig
from .environment import Step, run
from .host import Host
from .installation import ConfigEdit, Installation, installation_file
from .memories import default_memory
from .variables import lent

# From the name and the peers of a session in Honcho: whether it was the operator's private chat.
WasOperators = Callable[[str, Collection[str], Settings], bool]


@dataclass
class Installer(ABC):
    """For one host and one memory. It only plans: nothing changes until a `Step` is run."""

    host: Host
    paths: Paths
    program: Path | None = None  # where the user says that the host is
    beside: bool | None = None  # whether the host's own memory goes on; None for as it was
    agents: Sequence[str] = ()  # those that are to have a memory of their own
    inherited: dict[str, Any] = field(default_factory=dict, init=False)  # an earlier provider's settings
    was_operators: WasOperators | None = None  # set once there is an earlier provider's history to bring in
    folder: Path | None = None  # the host's own, if it is not where its variables say

    def __post_init__(self) -> None:  # noqa: B027 - Most hosts have nothing to set up.
        """For a subclass's own state."""

    @property
    def host_folder(self) -> Path:
        return self.folder or self.host.folder_for(self.paths)

    @property
    def again(self) -> str:
        """How to repair it. `setup` would make one memory of several, so it is named only for the default."""
        is_usual = self.memory_in_use() == self.paths == default_memory()
        command = "setup" if is_usual else f"install --host {self.host.name}"
        return f"Run `memory-honcho {command}`, and restart {self.host.title}."

    @abstractmethod
    def find_host(self) -> tuple[Path, str]:
        """Its program and version. Raises InputError if it is missing or too old."""

    def only_memory(self) -> Paths | None:
        """For a host that keeps its memory in its own home: the one that it would use."""
        return None

    def memory_in_use(self) -> Paths | None:
        """The one that it is installed with now, which may not be `paths`."""
        if self.host.uses(self.host_folder, self.paths):
            return self.paths
        return self.host.memory_in_use(self.host_folder)

    @abstractmethod
    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        """Check everything and change nothing. `options` are valid settings by name, or None to unset one."""

    @abstractmethod
    def uninstall_steps(self) -> list[Step]:
        """Empty if the package is not installed."""

    @abstractmethod
    def diagnose(self) -> Iterator[Check]: ...

    @abstractmethod
    def try_turn(self, scratch: Paths, message: str) -> str:
        """A whole turn through what is installed, as the host runs it, but on a throwaway memory.

        Returns what the model would be given.
        """

    def _run_on(self, scratch: Paths, command: Sequence[str | Path], stdin: str = "") -> str:
        """The host's folder is the throwaway one too, since the real one's files could name a server."""
        with lent({self.host.folder_variable: str(scratch.home)}):
            return run(command, doing="run a turn", cwd=scratch.home, stdin=stdin)

    def is_in_use(self) -> bool:
        """Whether the package is installed, and has not been turned off in the host since."""
        return bool(self.uninstall_steps())

    def replacing_question(self) -> str:
        """Where the user has yet to choose between replacing the host's own memory and running `beside` it."""
        return ""

    def last_words(self) -> str:
        """What is left for the user to do once it is installed."""
        return f"Restart {self.host.title} if it is running."

    def channels(self) -> list[str]:
        """The channels on which other people reach the host, as far as is known."""
        return []


_SERVER = {"api_key", "base_url"}


class PluginInstaller(Installer):
    """For a host that takes a plugin's files, and a few keys in its configuration."""

    @abstractmethod
    def read_config(self) -> HostConfig: ...

    @abstractmethod
    def wanted(self, config: HostConfig) -> list[ConfigEdit]: ...

    @abstractmethod
    def folders(self) -> list[Path]:
        """All that is ours to remove, the plugin's folder first."""

    @abstractmethod
    def diagnose_host(self, config: HostConfig) -> Iterator[Check]: ...

    @property
    def installation(self) -> Installation:
        return installation_file(self.host_folder).read()

    def is_in_use(self) -> bool:
        config = self.read_config()
        return super().is_in_use() and all(map(config.holds, self.installation.changes))

    def find_host(self) -> tuple[Path, str]:
        usual = (os.environ.get(f"{self.host.command.upper()}_BIN"), self.installation.program, self.host.command)
        places = [str(self.program.expanduser())] if self.program else filter(None, usual)
        program = next(filter(None, map(find_program, places)), None)
        if not program:
            where = f"at {self.program}" if self.program else "on the PATH"
            raise InputError(f"{self.host.title} was not found {where}. Give its command with --program.")
        said = self._version_of(program)
        if self.host.calls_itself not in said:
            raise InputError(f"{program} is not {self.host.title}. Give its command with --program.")
        version = re.search(r"\d+\.\d+\.\d+", said)
        return Path(program).absolute(), version[0] if version else ""

    def _version_of(self, program: str) -> str:
        return run([program, "--version"], doing=f"run {self.host.title}")

    def settings_with(self, options: dict[str, Any]) -> Settings:
        return load(self.paths, own=editing.edited(self.paths, options) if options else None).settings

    def settings_steps(self, options: dict[str, Any]) -> list[Step]:
        if not options:
            return []
        editing.edited(self.paths, options)  # A file that cannot be edited is an error now.
        description = f"Save {', '.join(options)} in {self.paths.settings}"
        return [Step(description, lambda: editing.save(self.paths, options))]

    def carry_steps(self, earlier: str, found: dict[str, Any], options: dict[str, Any]) -> list[Step]:
        """What this home or an option has set already stays. A key never goes with another's address."""
        present, self.inherited = load(self.paths), found
        taken = set(options) | {name for name, source in present.sources.items() if source.endswith(".yaml")}
        if taken & _SERVER:
            taken |= _SERVER
        carried = {name: value for name, value in found.items() if name not in taken}
        if "peers" in found:
            # Where the operator has a name here already, the senders that were theirs stay theirs.
            renamed = {found.get("peer_name"): self.settings_with(options).peer_name} if "peer_name" in taken else {}
            links = {sender: renamed.get(peer, peer) for sender, peer in found["peers"].items()}
            carried["peers"] = links | (options.get("peers") or present.settings.peers)
        merged = carried.pop("unknown_senders", None)
        steps = []
        if carried:
            keep = f"Keep {', '.join(carried)} from {earlier}, in {self.paths.settings}"
            steps.append(Step(keep, lambda: editing.save(self.paths, carried), "optional"))
        if merged:
            keep = f"Like {earlier}, take every sender for you, so that any of them reads your memory"
            for_all = {"unknown_senders": merged}
            steps.append(Step(keep, lambda: editing.save(self.paths, for_all), "optional", widens=True))
        return steps

    def select_step(self, program: Path, saying: str) -> Step:
        """The last step: the host is pointed at the plugin only once the plugin is complete."""
        config = self.read_config()
        config.apply(self.wanted(config), self.installation.changes)  # A trial, which is not saved.
        return Step(f"{saying}, in {config.path}", lambda: self.select(program))

    def select(self, program: Path) -> None:
        config = self.read_config()
        changes = config.apply(self.wanted(config), self.installation.changes)
        installation = Installation(
            home=str(self.paths.home),
            core=self.paths.core,
            release=__version__,
            program=str(program),
            python=sys.executable,
            beside=bool(self.beside),
            agents=list(self.agents),
            changes=changes,
        )
        installation_file(self.host_folder).write(installation)
        config.save()

    def uninstall_steps(self) -> list[Step]:
        folders = [folder for folder in self.folders() if folder.exists()]
        if not (self.installation.release or folders):
            return []
        config = self.read_config()
        undo = f"Put back the earlier values in {config.path}" if self.wanted(config) else "Note that it is uninstalled"
        steps = [Step(undo, self._deselect)]
        if folders:
            steps.append(Step(f"Remove {', '.join(map(str, folders))}", lambda: _remove(folders)))
        return steps

    def _deselect(self) -> None:
        config, installation = self.read_config(), self.installation
        unrecorded = [change for change in self.wanted(config) if config.holds(change)]
        config.revert(installation.changes or unrecorded)
        config.save()
        installation_file(self.host_folder).write(installation.model_copy(update={"release": "", "changes": []}))

    def diagnose(self) -> Iterator[Check]:
        installation, plugin = self.installation, next(iter(self.folders()), self.host_folder)
        if not (installation.release and plugin.exists()):
            yield Check("plugin", "failed", f"It is not installed in {self.host_folder}.", self.again)
            return
        if installation.release == __version__:
            yield Check("plugin", "ok", f"{__version__}, in {plugin}.")
        else:
            yield Check("plugin", "failed", f"{installation.release}, while this command is {__version__}.", self.again)
        cores = (installation.core, *installation.agents)
        if Path(installation.home) != self.paths.home or self.paths.core not in cores:
            detail = f"{self.host.title} uses the core {installation.core} in {installation.home}, not this memory."
            yield Check("home", "failed", detail, "Give that --home and --core, or install again with these.")
        config = self.read_config()
        unset = [".".join(change.path) for change in self.wanted(config) if not config.holds(change)]
        if unset:
            yield Check("selection", "failed", f"{config.path} lacks our {', '.join(unset)}.", self.again)
        elif self.wanted(config):
            yield Check("selection", "ok", f"{config.path} selects the plugin.")
        yield from self.diagnose_host(config)


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        with storage_errors(folder):
            if folder.is_dir():
                shutil.rmtree(folder)
            else:
                folder.unlink()
