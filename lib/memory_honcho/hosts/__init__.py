"""One adapter per host. Only these know a host, and none has memory logic of its own."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .installing.installer import Installer

_INSTALLERS = {
    "claude-code": "claude_code.ClaudeCodeInstaller",
    "codex": "codex.CodexInstaller",
    "demiurge": "demiurge.installer.DemiurgeInstaller",
    "hermes": "hermes.installer.HermesInstaller",
    "openclaw": "openclaw.installer.OpenClawInstaller",
}


def installer_of(host: str) -> "type[Installer]":
    """Imported on demand, so that a command pays only for the host that it names."""
    module, _, name = _INSTALLERS[host].rpartition(".")
    installer: type[Installer] = getattr(import_module(f".{module}", __package__), name)
    return installer
