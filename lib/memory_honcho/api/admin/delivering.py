"""Sending to Honcho on request, and ceasing to."""

from dataclasses import dataclass

from ...base.text import counted
from ...capture.builtin_outbox import adopt_pending_turns
from ...errors import HonchoError
from ...scheduler import Progress, unwatched
from ...settings.definitions import Settings
from ...settings.route import Server
from .basis import Basis


@dataclass(frozen=True)
class Delivered:
    delivered: int
    pending: int
    rejected: int


class Delivering(Basis):
    def pending(self) -> int:
        """The writes that Honcho has not confirmed."""
        return self._parts.pending()

    def flush(self, progress: Progress = unwatched, *, retry_rejected: bool = False) -> Delivered:
        """Send Honcho everything that waits, now."""
        outbox, counts = self._parts.outbox, list[int]()
        if retry_rejected:
            with outbox.draining(-1):
                outbox.retry_rejected()

        def count(more: int) -> None:
            counts.append(more)
            progress(more)

        try:
            self._memory.flush(count)
        except HonchoError as error:
            raise HonchoError(f"{error} The outbox keeps {counted(self.pending(), 'write')}.") from None
        return Delivered(sum(counts), self.pending(), outbox.rejected())

    def queue_everything(self) -> None:
        """Owe Honcho every record that it did not give us. `flush` then sends whichever it lacks."""
        (client := self._client()).check()
        self._archive.owed.owe_everything(client.server.id, client.server.workspace)
        self._archive.news.repeat_all()

    def adopt_builtin_turns(self) -> None:
        """Take over what Demiurge's built-in package left undelivered."""
        adopt_pending_turns(self._parts.paths, self.configuration.settings, self._parts.writer)

    def try_server(self, settings: Settings) -> None:
        """Raises unless the server that these settings name takes their key."""
        if server := Server.of(settings):
            self._parts.clients.of(server).check()

    def disconnect(self) -> None:
        """Stop taking a missing address for an outage. The outbox stays."""
        self._parts.reader.disconnect()
        self._parts.health.end_outage(quietly=True)
        self._parts.cache.clear()
