"""Syncing with the other machines on request, and how fresh this one is."""

import math
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from ...errors import BusyError
from ...scheduler import Progress, unwatched
from ...settings.definitions import Settings
from ...settings.sources import checked
from ...store.bookmarks import CONTACT, COPY
from .delivering import Delivering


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


class Syncing(Delivering):
    def sync(self, sending: Progress = unwatched, downloading: Progress = unwatched, *, survey: bool = True) -> Synced:
        """Apply erasures, send and, for a mirror, download. A `survey` looks at every session, not just the news."""
        parts, settings, server = self._parts, self.configuration.settings, self.configuration.route.require()
        erased = parts.sync.exchange(server, settings, -1)  # First, so that nothing forgotten is sent.
        sent = self.flush(sending)
        erased += parts.sync.exchange(server, settings, -1)
        downloaded = parts.sync.download(server, settings, progress=downloading, survey=survey, wait=-1) or 0
        dropped = parts.retention.drop(self.configuration)
        parts.purging.finish(wait=-1)
        return Synced(sent.delivered, downloaded, erased, dropped, self.pending(), sent.rejected)

    def sync_if_due(self, seconds: float = 20) -> None:
        """What a host's background jobs would do now, for a process too short-lived to have them.

        It gives way to another process and to a known outage, and a download stops after `seconds`, to go on next time.
        """
        parts, configuration, give_up = self._parts, self.configuration, time.monotonic() + seconds
        for job in (parts.delivery, parts.sync, parts.reasoning, parts.retention, parts.purging):
            with parts.guard(job.doing), suppress(BusyError):
                job.run(configuration, lambda: time.monotonic() > give_up)

    def preview_keep_days(self, days: int | str) -> Expiring:
        """What that value would drop now, once Honcho is seen to have it. It changes nothing."""
        settings, due = Settings.model_validate(dict([checked("keep_days", days)])), Expiring()
        for page in self._parts.retention.due(settings) if self._archive.exists() else ():
            due.conversations.update(record.conversation for record in page)
            times = [record.at for record in page]
            due.first, due.last = min([due.first, *times]), max([due.last, *times])
        return due

    def freshness(self) -> Freshness | None:
        """None without a server. It makes no request."""
        if not (server := self.configuration.route.server_id):
            return None
        marks, mirror = self._archive.bookmarks, self.configuration.settings.mirror
        contact, untold = marks.get(server, CONTACT), len(set(self._archive.news.about("tombstone").values()))
        copied, left = (marks.get(server, COPY).at, len(marks.wanted(server, "messages"))) if mirror else (0, 0)
        return Freshness(contact.at, mirror, copied, left, untold, contact.last)
