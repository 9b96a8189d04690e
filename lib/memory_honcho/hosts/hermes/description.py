"""Where Hermes is, which variables it sets, and what its built-in memory holds."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...settings.paths import Paths
from ...settings.sources import parse_yaml, read_first
from ..shared.host import Host
from ..shared.variables import Variables, dotenv, folder_named_by, may_set_ours, texts

if TYPE_CHECKING:
    from ...importers.history import History
    from ..shared.installer import Installer


class Hermes(Host):
    name, title, command = "hermes", "Hermes", "hermes"
    folder_variable, usual_folder = "HERMES_HOME", "~/.hermes"
    config_file = "config.yaml"
    own_memory = "Hermes' built-in memory"

    def folder(self) -> Path:
        root = self._root()
        profile = read_first(root / "active_profile").decode(errors="replace").strip()  # `hermes profile use`
        return root if profile in ("", "default") else root / "profiles" / profile

    def profile_folders(self) -> list[Path]:
        root = self._root()
        return [root, *sorted(root.glob("profiles/*"))]

    def variables(self, folder: Path) -> Variables:
        """Its `.env` overrides the shell, and an administrator's overrides that. The rest only fill gaps."""
        found = dotenv(folder / ".op.env", expand=True) | dict(os.environ) | dotenv(folder / ".env", expand=True)
        checkout = dotenv(self._root() / "hermes-agent" / ".env", expand=True)
        found = checkout | found if (folder / ".env").exists() else found | checkout
        found |= dotenv(folder_named_by("HERMES_MANAGED_DIR", "/etc/hermes") / ".env", expand=True)
        config = read_first(folder / self.config_file)
        if may_set_ours(config):
            with suppress(InputError):
                found = texts(parse_yaml(config)) | found  # Its gateway exports the top-level values.
        return found

    def installer_class(self) -> "type[Installer]":
        from .installer import HermesInstaller

        return HermesInstaller

    def history(self, paths: Paths) -> "History":
        from .history import HermesHistory

        return HermesHistory(self.folder())

    def own_memory_files(self, folder: Path) -> list[Path]:
        return [folder / "memories" / name for name in ("MEMORY.md", "USER.md")]

    def _root(self) -> Path:
        on_windows = folder_named_by("LOCALAPPDATA", "~/AppData/Local") / "hermes"
        usual = on_windows if sys.platform == "win32" else self.usual_folder
        return folder_named_by(self.folder_variable, usual).resolve()


HOST = Hermes()
