"""What all of the operator's calls share."""

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ...errors import BusyError, HonchoError
from ...model.people import Context, Person, peer_named
from ...recall.inquiry import Inquiry
from ...scheduler import Progress, unwatched
from ...settings.sources import Configuration
from ...store.database import BUSY_SECONDS
from ..parts import Parts

if TYPE_CHECKING:
    from ...honcho.client import Client
    from ..memory import Memory


class Basis:
    def __init__(self, memory: "Memory", parts: Parts) -> None:
        self._memory, self._parts, self._archive = memory, parts, parts.archive

    @cached_property
    def configuration(self) -> Configuration:
        """The settings, their sources and their problems. Each use of `memory.admin` reads them once."""
        return self._parts.reader.read(keep=self._archive.exists())  # A preview leaves an unused home as it is.

    def problems(self) -> list[str]:
        """What has gone wrong in the background, and not been told yet."""
        return self._parts.guard.untold()

    def catch_up(self) -> None:
        """Archive the turns that are waiting, and finish an erasure that was interrupted."""
        with self._parts.guard("catching up"), suppress(BusyError):
            self._parts.turns.save(BUSY_SECONDS / 10)
            self._parts.purging.finish(wait=0)

    def warm_up(self, progress: Progress = unwatched) -> None:
        """Wait for what a turn never waits for: the SDK, the embedding model, and the vectors of what is new."""
        self._archive.inventory.schema()  # A broken archive stops here.
        if self.configuration.route.server:
            with suppress(HonchoError):  # Whatever uses Honcho next will say so.
                self._client()
        self._parts.meaning.catch_up(self.configuration.settings.embedding_model, progress)

    def _client(self) -> "Client":
        return self._parts.clients.of(self.configuration.route.require())

    def _peer(self, name: str | None) -> str | None:
        return None if name is None else peer_named(name, self.configuration.settings)

    def _inquiry(self, peer: str | None = None, conversation: str | None = None) -> Inquiry:
        """Honcho is asked about one person: the one named, or else the operator."""
        settings = self.configuration.settings
        person = Person(peer or settings.peer_name, settings.ai_peer, conversation or settings.workspace, private=True)
        return self._parts.inquiry(Context(settings, self.configuration.route, person))
