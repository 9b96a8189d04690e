"""Which Honcho the settings name, and whether this home has one at all."""

import importlib
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..base.files import Document, JsonFile
from ..base.text import digest
from ..config.paths import Paths
from ..config.settings import Settings
from ..config.sources import Configuration
from ..errors import HonchoError, InputError
from ..store.archive.owed import Terms

if TYPE_CHECKING:
    from .client import Client

CLOUD = "https://api.honcho.dev"
# What a host must have beyond what Demiurge brings: module and distribution.
HOST_DEPENDENCIES = {"honcho": "honcho-ai", "filelock": "filelock"}


@dataclass(frozen=True)
class Server:
    address: str
    workspace: str
    timeout: float
    key: str = field(repr=False)
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, settings: Settings) -> "Server | None":
        if not (settings.base_url or settings.api_key):
            return None
        return cls(
            address=settings.base_url or CLOUD,
            workspace=settings.workspace,
            timeout=settings.timeout_seconds,
            key=settings.api_key.get_secret_value() if settings.api_key else "local",
            headers=tuple((name, value.get_secret_value()) for name, value in settings.headers.items()),
        )

    @property
    def id(self) -> str:
        return digest(self.address, self.workspace)


def route_of(configuration: Configuration) -> str:
    """Changes with anything that could end an outage."""
    server = Server.of(configuration.settings)
    return digest(configuration.hold, *((server.id, server.key, repr(server.headers)) if server else ()))


class _Connection(Document):
    address: str = ""


class Link:
    """Hands out clients, and remembers that Honcho was used, so that a lost variable is not taken for a choice."""

    def __init__(self, paths: Paths) -> None:
        self._file = JsonFile(paths.connection, _Connection, durable=True)
        self._clients: dict[Server, Client] = {}
        self._used = False
        self._connecting = threading.Lock()

    def is_wanted(self, configuration: Configuration) -> bool:
        return bool(Server.of(configuration.settings)) or self._was_used()

    def _was_used(self) -> bool:
        with suppress(OSError):  # While the folder cannot be read, what we last saw stands.
            self._used = self._file.path.exists()
        return self._used

    def debt(self, configuration: Configuration, *, check: bool = False) -> Terms | None:
        """The terms on which a new record is owed to Honcho, if it is."""
        try:
            server = self.server(configuration)
        except HonchoError:  # The workspace may be as wrong as the rest, so it is settled at delivery.
            return Terms("", check)
        return Terms(server.workspace, check) if server else None

    def server(self, configuration: Configuration) -> Server | None:
        """None where there is no Honcho. Raises where there is one that these settings cannot reach."""
        if not self.is_wanted(configuration):
            return None
        if configuration.hold:
            raise HonchoError(f"Nothing goes to Honcho until this is fixed: {configuration.hold}")
        server, used = Server.of(configuration.settings), self._file.read().address
        if not server or (not configuration.settings.base_url and self._was_used() and used != CLOUD):
            raise HonchoError(
                f"This home uses Honcho, but its {'api_key' if used == CLOUD else 'base_url'} is not set here. "
                "Set it with `memory-honcho config set`, or stop using Honcho with `memory-honcho disconnect`."
            )
        return server

    def usable_server(self, configuration: Configuration) -> Server | None:
        """For a caller that leaves it to delivery and recall to report a server that cannot be reached."""
        with suppress(HonchoError):
            return self.server(configuration)
        return None

    def required_server(self, configuration: Configuration) -> Server:
        if not (server := self.server(configuration)):
            raise InputError("No Honcho server is configured. Set base_url or api_key with `memory-honcho config set`.")
        return server

    def note_use(self, configuration: Configuration) -> None:
        server = self.usable_server(configuration)
        if server and self._file.read().address != server.address:
            self._file.write(_Connection(address=server.address))
            self._used = True

    def disconnect(self) -> None:
        self._file.path.unlink(missing_ok=True)

    def client(self, server: Server) -> "Client":
        with self._connecting:
            if server not in self._clients:
                require_dependencies()
                from .client import Client

                self._clients = {old: kept for old, kept in self._clients.items() if old.address == server.address}
                self._clients[server] = Client(server)
            return self._clients[server]

    def close(self) -> None:
        clients, self._clients = self._clients, {}
        for client in clients.values():
            client.close()


def require_dependencies() -> None:
    missing = []
    for module, distribution in HOST_DEPENDENCIES.items():
        try:
            importlib.import_module(module)
        except ImportError:
            missing.append(distribution)
    if missing:
        importlib.invalidate_caches()  # So that the next attempt sees them once they are back.
        raise HonchoError(
            f"{' and '.join(missing)} cannot be imported by {sys.executable}. Run `memory-honcho install` again."
        )
