"""Which model may read a chat. Agents can share a memory without sharing a provider, so each reads its own chats."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..base.files import make_folder, replace_file
from ..base.text import digest
from ..settings.paths import Paths
from .models import Completion, HostModel

HOSTS = ("claude-code", "codex", "demiurge", "hermes", "openclaw")


@dataclass(frozen=True)
class AgentModels:
    """What one of our hosts gives to `use_host_model`."""

    host: str
    # Takes the name of an agent or a profile, or "" for the usual one. Gives None if that is not running here.
    model_of: Callable[[str], HostModel | None]

    def __call__(self, system: str, prompt: str) -> str | Completion:
        model = self.model_of("")
        return model(system, prompt) if model else ""

    def for_owner(self, owner: str) -> HostModel | None:
        host, _, agent = owner.partition(":")
        return self.model_of(agent) if host in ("", self.host) else None


def note_owner(paths: Paths, session: str, host: str, agent: str = "") -> None:
    """For a session whose name does not say whose it is. Call it before the turn is stored."""
    owner, file = f"{host}:{agent}", _owner_file(paths, session)
    with suppress(OSError):  # Storing the turn fails too, and says why.
        if session and owner_of(paths, session) != owner:
            make_folder(file.parent)
            replace_file(file, [owner.encode()])


def owner_of(paths: Paths, session: str) -> str:
    """As `host:agent`. It is empty for a session of no host, such as an export's, which any may read."""
    with suppress(FileNotFoundError):
        return _owner_file(paths, session).read_text(encoding="utf-8")
    host = session.partition(":")[0]
    return f"{host}:" if host in HOSTS else ""


def _owner_file(paths: Paths, session: str) -> Path:
    return paths.data / "agents" / digest(session)
