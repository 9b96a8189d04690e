"""Hands out clients. The SDK is imported only here and on first use: it is slow to load, and a host may lack it."""

import importlib
import sys
import threading
from typing import TYPE_CHECKING

from ..errors import HonchoError
from ..settings.route import Server

if TYPE_CHECKING:
    from .client import Client

# What a host must have beyond what Demiurge brings: module and distribution.
HOST_DEPENDENCIES = {"honcho": "honcho-ai", "filelock": "filelock"}


class Clients:
    def __init__(self) -> None:
        self._clients: dict[Server, Client] = {}
        self._connecting = threading.Lock()

    def of(self, server: Server) -> "Client":
        with self._connecting:
            if server not in self._clients:
                require_dependencies()
                from .client import Client

                self._clients = {old: kept for old, kept in self._clients.items() if old.address == server.address}
                self._clients[server] = Client(server)
            return self._clients[server]

    def disown(self) -> None:
        """In a forked child, where closing them could wait on a lock that no thread is left to release."""
        self._clients = {}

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
        raise HonchoError(f"{' and '.join(missing)} cannot be imported by {sys.executable}. Run `memory-honcho setup`.")
