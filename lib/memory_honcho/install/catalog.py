"""The hosts that `--host` can name."""

from importlib import import_module

from .installer import Installer

_INSTALLERS = {
    "claude-code": "ClaudeCodeInstaller",
    "codex": "CodexInstaller",
    "demiurge": "DemiurgeInstaller",
    "hermes": "HermesInstaller",
    "openclaw": "OpenClawInstaller",
}


def installer_of(host: str) -> type[Installer]:
    """Imported on demand, so that a command pays only for the host that it names."""
    installer: type[Installer] = getattr(
        import_module(f".into_{host}".replace("-", "_"), __package__), _INSTALLERS[host]
    )
    return installer
