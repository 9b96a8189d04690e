"""Reads a home's settings as they are now, and remembers enough to go on safely when it cannot."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..base.files import Document, JsonFile
from ..errors import MemoryHonchoError
from .paths import Paths
from .route import Route
from .sources import Configuration, load


class _LastGood(Document):
    files: dict[str, dict[str, Any]] = {}


class _UsedServer(Document):
    address: str = ""


class SettingsReader:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._last_good = JsonFile(paths.last_good_settings, _LastGood, durable=True)
        self._connection = JsonFile(paths.connection, _UsedServer, durable=True)
        self._latest: Configuration | None = None

    def read(self, *, keep: bool = True) -> Configuration:
        """`keep` saves them as the last good ones. While the folder cannot be read, the latest reading stands."""
        try:
            self._paths.folder.require()
            kept = self._last_good.read().files
            found = load(self._paths, last_good=kept)
            used = self._connection.read().address if self._paths.connection.exists() else None
        except MemoryHonchoError as error:
            problem = str(error)
            return replace(self._latest or Configuration(closed=problem), problems=(problem,))
        if keep and found.good != kept and self._paths.data.is_dir():
            with suppress(MemoryHonchoError):  # Whatever needs the disk next will say what is wrong with it.
                self._last_good.write(_LastGood(files=found.good))
        self._latest = replace(found, route=Route.of(found.settings, found.hold, used))
        return self._latest

    def note_use(self, route: Route) -> None:
        if route.server and self._connection.read().address != route.server.address:
            self._paths.folder.require()
            self._connection.write(_UsedServer(address=route.server.address))

    def disconnect(self) -> None:
        self._paths.connection.unlink(missing_ok=True)
