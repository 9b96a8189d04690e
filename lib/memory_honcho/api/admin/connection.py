"""The connection to Honcho on the operator's request: sending, syncing, how fresh this machine is, and leaving."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ...base.guard import Guard
from ...base.text import counted
from ...capture.builtin_outbox import adopt_pending_turns
from ...erasing.eraser import Eraser
from ...erasing.retention import Retention
from ...errors import BusyError, HonchoError
from ...scheduler import Progress, unwatched
from ...settings.definitions import Settings
from ...settings.paths import Paths
from ...settings.sources import Configuration, SettingsReader, checked
from ...store.bookmarks import CONTACT, COPY
from ...store.health import Health
from ...store.writer import Writer

if TYPE_CHECKING:
    from ...honcho.client import Client
    from ...honcho.link import Honcho


@dataclass(frozen=True)
class Delivered:
    delivered: int
    pending: int
    rejected: int


@dataclass(frozen=True)
class Synced:
    delivered: int
    downloaded: int
    erased: int  # here, since another machine had forgotten them
    dropped: int  # for `keep_days`
    pending: int
    rejected: int


@dataclass(frozen=True)
class Freshness:
    erasures_read: float  # 0 for never
    mirror: bool
    copied: float  # when the mirror last had everything, or 0
    sessions_left: int
    untold: int  # tombstones that the other machines cannot know of yet
    problem: str


@dataclass
class Expiring:
    conversations: Counter[str] = field(default_factory=Counter)  # and how many of their messages
    first: float = math.inf
    last: float = -math.inf

    @property
    def messages(self) -> int:
        return self.conversations.total()


@dataclass(frozen=True)
class Reject:
    reason: str
    id: str
    text: str


@dataclass
class Connection:
    paths: Paths
    writer: Writer
    configuration: Configuration
    reader: SettingsReader
    health: Health
    guard: Guard
    eraser: Eraser
    retention: Retention
    honcho: "Honcho | None"
    deliver: Callable[[Progress], object]

    def __post_init__(self) -> None:
        self.archive = self.writer.archive

    def client(self) -> "Client":
        """Raises if there is no server."""
        return self._require().client(self.configuration.route)

    def pending(self) -> int:
        """The writes that Honcho has not confirmed."""
        return self.honcho.pending() if self.honcho else self.archive.owed.count()

    def count_rejected(self) -> int:
        return self.honcho.count_rejected() if self.honcho else 0

    def rejected(self) -> list[Reject]:
        """The writes that were set aside."""
        rejects = []
        for reason, item in self.honcho.rejected() if self.honcho else ():
            rejects.append(Reject(reason, getattr(item, "id", ""), getattr(item, "text", "")[:200]))
        return rejects

    def flush(self, progress: Progress = unwatched, *, retry_rejected: bool = False) -> Delivered:
        """Send Honcho everything that waits, now."""
        if retry_rejected and self.honcho:
            self.honcho.retry_rejected()
        delivered = 0

        def count(more: int) -> None:
            nonlocal delivered
            delivered += more
            progress(more)

        try:
            self.deliver(count)
        except HonchoError as error:
            raise HonchoError(f"{error} The outbox keeps {counted(self.pending(), 'write')}.") from None
        return Delivered(delivered, self.pending(), self.count_rejected())

    def queue_everything(self) -> None:
        """Owe Honcho every record that it did not give us. `flush` then sends whichever it lacks."""
        client = self.client()
        client.check()
        self.archive.owed.owe_everything(client.server.id, client.server.workspace)
        self.archive.news.repeat_all()

    def adopt_builtin_turns(self) -> None:
        """Take over what Demiurge's built-in package left undelivered."""
        adopt_pending_turns(self.paths, self.configuration.settings, self.writer, self.guard)

    def sync(self, sending: Progress = unwatched, downloading: Progress = unwatched, *, survey: bool = True) -> Synced:
        """Apply erasures, send and, for a mirror, download. A `survey` looks at every session, not just the news."""
        honcho = self._require()
        erased = honcho.exchange_news(self.configuration)  # First, so that nothing forgotten is sent.
        sent = self.flush(sending)
        erased += honcho.exchange_news(self.configuration)
        downloaded = honcho.download(self.configuration, downloading, survey=survey)
        dropped = self.retention.drop(self.configuration)
        self.eraser.clear_files(self.configuration.route, wait=-1)
        return Synced(sent.delivered, downloaded, erased, dropped, self.pending(), sent.rejected)

    def sync_if_due(self, seconds: float = 20) -> None:
        """What a host's background jobs would do now, for a process too short-lived to have them.

        It gives way to another process and to a known outage, and a download stops after `seconds`, to go on next time.
        """
        give_up = time.monotonic() + seconds
        for job in [*(self.honcho.jobs if self.honcho else ()), self.retention, self.eraser]:
            with self.guard(job.doing), suppress(BusyError):
                job.run(self.configuration, lambda: time.monotonic() > give_up)

    def preview_keep_days(self, days: int | str) -> Expiring:
        """What that value would drop now, once Honcho is seen to have it. It changes nothing."""
        settings = Settings.model_validate(dict([checked("keep_days", days)]))
        due = Expiring()
        if not self.archive.exists():
            return due
        for page in self.retention.due(settings, self.configuration.route):
            due.conversations.update(record.conversation for record in page)
            times = [record.at for record in page]
            due.first = min([due.first, *times])
            due.last = max([due.last, *times])
        return due

    def freshness(self) -> Freshness | None:
        """None without a server. It makes no request."""
        server = self.configuration.route.server_id
        if not server:
            return None
        marks = self.archive.bookmarks
        mirror = self.configuration.settings.mirror
        contact = marks.get(server, CONTACT)
        untold = len(set(self.archive.news.about("tombstone").values()))
        copied = marks.get(server, COPY).at if mirror else 0
        left = len(marks.wanted(server, "messages")) if mirror else 0
        return Freshness(contact.at, mirror, copied, left, untold, contact.last)

    def note_use(self) -> None:
        self.reader.note_use(self.configuration.route)

    def disconnect(self) -> None:
        """Stop taking a missing address for an outage. The outbox stays."""
        self.reader.disconnect()
        self.health.end_outage(quietly=True)
        self.clear_cache()

    def clear_cache(self) -> None:
        if self.honcho:
            self.honcho.clear_cache()

    def _require(self) -> "Honcho":
        self.configuration.route.require()
        assert self.honcho  # A route always has one.
        return self.honcho
