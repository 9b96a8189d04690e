"""Downloads what other machines wrote, and Honcho's conclusions, cards and summaries."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ..base.text import safe_id
from ..cleaning import MAX_MESSAGE_CHARS, clean, clean_message, clean_reply
from ..errors import HonchoError
from ..model.people import Person
from ..model.records import Record, Traits, new_id
from ..scheduler import Progress, Stopping
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.bookmarks import CONCLUSIONS, COPY, Bookmark
from ..store.expiry import cutoff
from ..store.writer import Writer
from . import wire
from .cache import MAX_PROFILES, Cache, Profile

if TYPE_CHECKING:
    from .client import Client, Conclusions

# How often every session is looked at, for the sake of writers that leave no word in the activity log.
SURVEY_SECONDS = 24 * 3600
MAX_REFUSALS = 3
MAX_SUMMARIES = MAX_PROFILES // 2

_ACTIVITY, _SESSIONS, _SURVEY = "the activity", "all sessions", "last survey"


@dataclass
class Mirror:
    writer: Writer
    cache: Cache
    client: "Client"
    settings: Settings
    between_erasures: Callable[[], AbstractContextManager[object]]
    progress: Progress
    stopping: Stopping
    added: int = 0

    def __post_init__(self) -> None:
        self._archive: Archive = self.writer.archive
        self._marks, self._server = self._archive.bookmarks, self.client.server.id

    def run(self, *, survey: bool) -> bool:
        """False if it was told to stop before it had everything. Messages go first, as they place the rest."""
        began = time.time()
        self._look(survey=survey or not 0 <= began - self._marks.get(self._server, _SURVEY).at < SURVEY_SECONDS)
        if not (self._messages() and self._conclusions()):
            return False
        for peer, changed in self._marks.wanted(self._server, "card").items():
            if self.stopping():
                return False
            self._card(peer, changed)
            self._marks.done(self._server, "card", peer)
        summaries = list(self._marks.wanted(self._server, "summary"))
        for place, conversation in enumerate(summaries):
            if place >= len(summaries) - MAX_SUMMARIES:
                if self.stopping():
                    return False
                self._summary(conversation)
            self._marks.done(self._server, "summary", conversation)
        self._marks.put(self._server, {COPY: Bookmark(at=began)})
        return True

    def _look(self, *, survey: bool) -> None:
        """Note what is to be downloaded, before moving any bookmark past it."""
        marks, server = self._marks, self._server
        since = 0 if survey else marks.get(server, _SESSIONS).at
        start = marks.get(server, _ACTIVITY)
        if start.count or marks.get(server, _SURVEY).at:
            entries, end, _ = self.client.entries_after(wire.ACTIVITY, start)
        else:
            entries, end = [], self.client.end_of(wire.ACTIVITY)
        sessions = self.client.sessions(since)
        marks.want(server, "messages", {*sessions, *(safe_id(name) for entry in entries for name in entry.sessions)})
        for entry in entries:
            marks.want(server, "card", map(safe_id, entry.cards), entry.at)
        moved = {safe_id(name): Bookmark() for entry in entries for name in entry.reread}
        moved |= {_ACTIVITY: end, _SESSIONS: Bookmark(at=max([since, *sessions.values()]))}
        if survey:
            moved |= {_SURVEY: Bookmark(at=time.time()), CONCLUSIONS: Bookmark()}
        marks.put(server, moved)

    def _messages(self) -> bool:
        refusals = []
        for name in self._marks.wanted(self._server, "messages"):
            try:
                if self.stopping() or not self._session(name):
                    return False
            except HonchoError as error:
                # A session that Honcho cannot list holds up no other, but a Honcho that can list none is left alone.
                refusals.append(error)
                if error.status not in wire.SUSPECT_STATUSES or len(refusals) > MAX_REFUSALS:
                    raise
        if refusals:
            raise refusals[0]
        return True

    def _session(self, name: str) -> bool:
        marks, server = self._marks, self._server
        mark = marks.get(server, name)
        for records, end in self.client.messages_after(name, mark, self.settings.ai_peer):
            self._store_messages(records)
            mark = end._replace(at=records[-1].at if records else mark.at)
            marks.put(server, {name: mark})
            if records and self.stopping():
                return False
        if mark.count:
            marks.want(server, "summary", [name], mark.at)
        marks.done(server, "messages", name)
        return True

    def _store_messages(self, found: Sequence[Record]) -> None:
        settings = self.settings
        oldest = cutoff(settings)
        records = []
        remote_ids = {}
        ids = [safe_id(record.id) for record in found]
        foreign = [name for name, record in zip(ids, found, strict=True) if record.audience == "sealed"]
        passed = self._archive.known(ids) | self._archive.tombstones.among(foreign)
        speaker = next((record.peer for record in found if record.role == "user"), settings.ai_peer)
        for name, record in zip(ids, found, strict=True):
            speaker = record.peer if record.role == "user" else speaker
            if name in passed or len(record.text) > MAX_MESSAGE_CHARS:
                continue
            text = clean_message(record.text, settings, from_user=record.role == "user")
            if not text:
                continue
            if record.audience == "sealed":
                records.append(replace(record, id=wire.sealed_id(name), text=text, person=speaker))
                remote_ids[records[-1].id] = name
            elif record.at >= oldest:
                records.append(replace(record, id=name, text=text))
        self._archive.expiry.pass_over([one for one in found if one.audience != "sealed" and one.at < oldest])
        stored = self._store(records, remote_ids)
        if any(one.audience == "sealed" for one in stored):
            self.cache.clear()  # It may hold a profile of a peer that has turned out to be several people.
        self.progress(len(found))

    def _conclusions(self) -> bool:
        archive, marks, server = self._archive, self._marks, self._server
        newest = since = marks.get(server, CONCLUSIONS).at
        vanished = {} if since else archive.owed.derived(server)
        pages: Iterable[Conclusions] = self.client.all_conclusions(self.settings.ai_peer, since)
        if since:  # Somebody has written to these sessions, and who that was decides who may read the conclusions.
            pages = list(pages)
            fresh = [found for page in pages for found in page.records]
            marks.want(server, "messages", {found.conversation for found in fresh} - {""})
            marks.want(server, "card", {found.peer for found in fresh})
            if not self._messages():
                return False
        else:
            marks.want(server, "card", self.client.peers())
        for page in pages:
            newest = max(newest, page.newest)
            for remote_id in page.with_spare.union(found.id for found in page.records):
                vanished.pop(remote_id, None)
            buried = archive.tombstones.among(found.id for found in page.records)
            new = [one for one in page.records if one.id not in buried and not archive.find(one.id)]
            placed = {one.id: self._placed(one, is_explicit=one.id in page.explicit) for one in new}
            remote_ids = {record.id: remote_id for remote_id, record in placed.items() if record}
            self._store([record for record in placed.values() if record], remote_ids)
            self.progress(len(page.records))
        if vanished:
            self.writer.drop(list(vanished.values()))
        if newest != since or not since:
            marks.put(server, {CONCLUSIONS: Bookmark(at=newest or 1)})
        return True

    def _placed(self, found: Record, *, is_explicit: bool) -> Record | None:
        """Honcho keeps no audience, so it is that of the session or, for an inference, of all that its peer said."""
        text = clean_reply(found.text, self.settings)
        person = found.peer
        record = replace(found, id=wire.derived_id(found.id), text=text, traits=Traits("detail"))
        readers = self._reader_of(found.conversation) if is_explicit else None
        if readers:
            person = readers.id if readers.private else person
        elif found.role == "user" and self._marks.is_known(person) and not self._archive.has_sealed_peer(person):
            readers = Person(person, self.settings.ai_peer, found.conversation, private=True)
        if not (text and readers):  # Sealed, it would cast doubt on its peer's name. A later survey may place it.
            return None
        if self._archive.facts.saying(readers, [text]):  # One of our facts, which may have ended.
            return None
        return replace(record, person=person, audience=readers.audience)

    def _card(self, peer: str, changed: float) -> None:
        archive, settings = self._archive, self.settings
        is_assistant = peer == settings.ai_peer
        if settings.observe_assistant if is_assistant else archive.has_sealed_peer(peer):
            return
        person = Person(settings.peer_name if is_assistant else peer, settings.ai_peer, "", private=True)
        ours = archive.card(person, peer)
        if ours and archive.owed.delivered_at(self._server, ours.id) is None:
            return
        # Honcho gives a card no time. It is no older than its peer's last words, or than the last word of a change.
        at = max(changed, self._marks.last_spoke(person.id))
        card = person.record(new_id("card"), "card", "assistant" if is_assistant else "user", "")
        lines = [replace(card, text=clean(line, settings), at=at) for line in self.client.card(peer, peer)]
        text = "\n".join(line.text for line in archive.tombstones.survivors(lines) if line.text)
        if text != (ours.text if ours else "") and archive.card(person, peer) == ours:
            self._store([replace(card, text=text)], {})

    def _summary(self, conversation: str) -> None:
        person = self._reader_of(conversation)
        if not person:
            return
        asked = Profile(asked_at=time.time(), revision=self._archive.counters.revision(person.key).own, lasts=True)
        summary = self.client.context(conversation, None).summary
        if summary:
            record = person.record("", "summary", "user", clean_reply(summary[0], self.settings), at=summary[1])
            self.cache.put(self._server, person, asked.holding([record] if record.text else []), for_all=True)

    def _reader_of(self, conversation: str) -> Person | None:
        """Somebody who may read all of it, if it has had one audience."""
        places = sorted(self._marks.readers_of(conversation))
        audiences = {audience for _, audience in places}
        if audiences == {"shared"} or (audiences == {"private"} and len(places) == 1):
            return Person(places[0][0], self.settings.ai_peer, conversation, private=audiences == {"private"})
        return None

    def _store(self, records: Sequence[Record], remote_ids: Mapping[str, str]) -> Sequence[Record]:
        if not records:
            return ()
        with self.between_erasures():
            added = self.writer.download(records, self._server, remote_ids).added
        self.added += len(added)
        return added
