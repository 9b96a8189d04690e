"""Where Demiurge is. Its home is the memory's, and its own package manager knows whether we are installed."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ...settings.paths import DEFAULT_CORE, Paths
from ..shared.host import Host
from ..shared.variables import HOME_VARIABLE

if TYPE_CHECKING:
    from ...importers.history import History
    from ..shared.installer import Installer


class Demiurge(Host):
    name, title, command = "demiurge", "Demiurge", "demiurge"
    folder_variable, usual_folder = "DEMIURGE_HOME", "~/.demiurge"

    def folder_for(self, paths: Paths) -> Path:
        return paths.home

    def memory_in_use(self, folder: Path) -> Paths | None:
        """That of the usual core. Each core has its own."""
        return Paths(folder) if self.uses(folder, Paths(folder)) else None

    def uses(self, folder: Path, paths: Paths) -> bool:
        return folder == paths.home and paths.installed_config.exists()

    def locate(self, home: Path | None, core: str | None) -> Paths:
        return Paths.find(home or os.environ.get(HOME_VARIABLE) or self.folder(), core or DEFAULT_CORE)

    def installer_class(self) -> "type[Installer]":
        from .installer import DemiurgeInstaller

        return DemiurgeInstaller

    def history(self, paths: Paths) -> "History":
        from .history import DemiurgeHistory

        return DemiurgeHistory(paths)

    def notes_folder(self, paths: Paths) -> Path:
        return paths.core_folder / "memory"


HOST = Demiurge()
