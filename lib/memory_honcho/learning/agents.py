"""Which model may read a chat. Agents can share a memory without sharing a provider, so each reads its own chats."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..base.files import make_folder, replace_file
from ..base.text import digest
from ..settings.paths import Paths
from .models import Completion, HostModel


@dataclass(frozen=True)
class AgentModels:
    """What one of our hosts gives to `use_host_model`."""

    host: str
    # Takes the name of an agent or a profile, or "" for the usual one. Gives None if that is not running here.
    model_of: Callable[[str], HostModel | None]
    # Those with a model. The operator's chat in none of these, such as an export's, may be read by any.
    all_hosts: Collection[str]

    def __call__(self, system: str, prompt: str) -> str | Completion:
        model = self.model_of("")
        return model(system, prompt) if model else ""

    def for_owner(self, owner: str) -> HostModel | None:
        host, _, agent = owner.partition(":")
        if host == self.host:
            return self.model_of(agent)
        return None if self.knows(owner) else self.model_of("")

    def knows(self, owner: str) -> bool:
        return owner.partition(":")[0] in self.all_hosts


def note_owner(paths: Paths, chat: str, host: str, agent: str = "") -> None:
    """For a chat whose name does not say whose it is. Call it before the turn is stored."""
    owner, file = f"{host}:{agent}", _owner_file(paths, chat)
    with suppress(OSError):  # Storing the turn fails too, and says why.
        if chat and owner_of(paths, chat) != owner:
            make_folder(file.parent)
            replace_file(file, [owner.encode()])


def owner_of(paths: Paths, chat: str) -> str:
    """As `host:agent`. Where none was noted, it is the chat's prefix, which may not be a host's."""
    with suppress(FileNotFoundError):
        return _owner_file(paths, chat).read_text(encoding="utf-8")
    prefix, colon, _ = chat.partition(":")
    return prefix + colon if colon else ""


def _owner_file(paths: Paths, chat: str) -> Path:
    return paths.data / "agents" / digest(chat)
