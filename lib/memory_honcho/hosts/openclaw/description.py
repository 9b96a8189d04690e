"""Where OpenClaw is, which variables it sets, and what its memory-core holds."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..shared.host import Host
from ..shared.installation import lookup
from ..shared.variables import NETWORK, Variables, dotenv, folder_named_by, read_json5, texts

if TYPE_CHECKING:
    from ..shared.installer import Installer

REFERENCE = re.compile(r"\$\{(\w+)\}")  # to a variable, in its configuration


class OpenClaw(Host):
    name, title, command = "openclaw", "OpenClaw", "openclaw"
    folder_variable, usual_folder = "OPENCLAW_STATE_DIR", "~/.openclaw"
    config_file = "openclaw.json"
    runs_beside = True
    own_memory = "OpenClaw's memory-core"
    own_memory_advice = (
        "Edit them there. Its index keeps a copy until it is on and `openclaw memory index --force` is run."
    )

    def folder(self) -> Path:
        profile = os.environ.get("OPENCLAW_PROFILE", "").strip()
        name = ".openclaw" if profile.lower() in ("", "default") else f".openclaw-{profile}"
        return folder_named_by(self.folder_variable, _user_folder() / name).resolve()

    def profile_folders(self) -> list[Path]:
        return sorted(_user_folder().glob(".openclaw*"))

    def config_path(self, folder: Path) -> Path:
        usual = folder / self.config_file
        return folder_named_by("OPENCLAW_CONFIG_PATH", usual) if folder == self.folder() else usual

    def variables(self, folder: Path) -> Variables:
        """It never overrides: the shell comes first, then its files, then `env` in its configuration."""
        user = _user_folder().resolve()
        gateway = dotenv(user / ".config" / "openclaw" / "gateway.env") if folder == user / ".openclaw" else {}
        found = gateway | dotenv(folder / ".env") | dict(os.environ)
        configured = lookup(read_json5(self.config_path(folder)), "env")
        for name, value in (texts(lookup(configured, "vars")) | texts(configured)).items():
            resolvable = all(map(found.get, REFERENCE.findall(value)))
            if resolvable and not found.get(name, "").strip() and name.upper() not in NETWORK:
                found[name] = REFERENCE.sub(lambda reference: found[reference[1]], value)
        return found

    def installer_class(self) -> "type[Installer]":
        from .installer import OpenClawInstaller

        return OpenClawInstaller

    def own_memory_files(self, folder: Path) -> list[Path]:
        agents = lookup(read_json5(self.config_path(folder)), "agents")
        entries = lookup(agents, "entries") or {}
        configured = [lookup(agents, "defaults"), *(lookup(agents, "list") or ())]
        configured += [lookup(entries, name) for name in entries]
        named = filter(None, (lookup(agent, "workspace") for agent in configured))
        workspaces = [Path(str(workspace)).expanduser() for workspace in named] + sorted(folder.glob("workspace*"))
        files = []
        for workspace in dict.fromkeys(workspaces):
            files += [workspace / "MEMORY.md", workspace / "DREAMS.md", *sorted(workspace.glob("memory/**/*.md"))]
        return files


def _user_folder() -> Path:
    return folder_named_by("OPENCLAW_HOME", "~")


HOST = OpenClaw()
