"""What the Hermes and OpenClaw installers share: a plugin's files, and a few keys in the host's configuration."""

import shutil
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

from .. import __version__
from ..config import editing
from ..errors import storage_errors
from ..hosts.installation import ConfigEdit, Installation, installation_file
from .host_config import HostConfig
from .installer import Check, Installer, Step


class PluginInstaller(Installer):
    host: ClassVar[str]  # as `--host` has it
    title: ClassVar[str]

    @classmethod
    @abstractmethod
    def host_home(cls) -> Path:
        """The host's own folder, from its usual variables."""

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
        return installation_file(self.host_home()).read()

    @property
    def again(self) -> str:
        return f"Run `memory-honcho install --host {self.host}`, and restart {self.title}."

    def settings_steps(self, options: dict[str, Any]) -> list[Step]:
        if not options:
            return []
        editing.edited(self.paths, options)  # A file that cannot be edited is an error now.
        description = f"Save {', '.join(options)} in {self.paths.settings}"
        return [Step(description, lambda: editing.save(self.paths, options))]

    def select_step(self, program: Path, saying: str) -> Step:
        """The last step: the host is pointed at the plugin only once the plugin is complete."""
        config = self.read_config()
        config.apply(self.wanted(config), self.installation.changes)  # A trial, which is not saved.
        return Step(f"{saying}, in {config.path}", lambda: self._select(program))

    def _select(self, program: Path) -> None:
        config = self.read_config()
        changes = config.apply(self.wanted(config), self.installation.changes)
        installation = Installation(
            home=str(self.paths.home), core=self.paths.core, release=__version__, program=str(program), changes=changes
        )
        installation_file(self.host_home()).write(installation)
        config.save()

    def uninstall_steps(self) -> list[Step]:
        folders = [folder for folder in self.folders() if folder.exists()]
        if not (self.installation.release or folders):
            return []
        steps = [Step(f"Put back the earlier values in {self.read_config().path}", self._deselect)]
        if folders:
            steps.append(Step(f"Remove {', '.join(map(str, folders))}", lambda: _remove(folders)))
        return steps

    def _deselect(self) -> None:
        config, installation = self.read_config(), self.installation
        unrecorded = [change for change in self.wanted(config) if config.holds(change)]
        config.revert(installation.changes or unrecorded)
        config.save()
        installation_file(self.host_home()).write(installation.model_copy(update={"release": "", "changes": []}))

    def diagnose(self) -> Iterator[Check]:
        installation, plugin = self.installation, self.folders()[0]
        if not (installation.release and plugin.is_dir()):
            yield Check("plugin", "failed", f"It is not installed in {self.host_home()}.", self.again)
            return
        if installation.release == __version__:
            yield Check("plugin", "ok", f"{__version__}, in {plugin}.")
        else:
            yield Check("plugin", "failed", f"{installation.release}, while this command is {__version__}.", self.again)
        if (Path(installation.home), installation.core) != (self.paths.home, self.paths.core):
            detail = f"{self.title} uses the core {installation.core} in {installation.home}, not this memory."
            yield Check("home", "failed", detail, "Give that --home and --core, or install again with these.")
        config = self.read_config()
        if unset := [".".join(change.path) for change in self.wanted(config) if not config.holds(change)]:
            yield Check("selection", "failed", f"{config.path} lacks our {', '.join(unset)}.", self.again)
        else:
            yield Check("selection", "ok", f"{config.path} selects the plugin.")
        yield from self.diagnose_host(config)


def _remove(folders: list[Path]) -> None:
    for folder in folders:
        with storage_errors(folder):
            shutil.rmtree(folder)
