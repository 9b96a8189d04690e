"""A Honcho workspace. Nothing that is read from it is sent back.

What we wrote there says whose it is. Anything else is the operator's if they name its session, and otherwise
sealed. What any machine has forgotten is left out.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from time import time
from typing import TYPE_CHECKING

from ..base.text import digest, safe_id
from ..cleaning import clean, clean_reply
from ..errors import InputError
from ..honcho.keyring import Keyring, LockedError
from ..honcho.wire import JOURNAL, derived_id, sealed_id
from ..model.records import Audience, Record, Terms, Traits
from ..model.tombstones import Sieve, id_mark
from ..scheduler import Progress
from ..settings.definitions import Settings
from ..store.archive import Archive
from ..store.bookmarks import Bookmark
from ..store.writer import Copied, Writer
from .compact import Twins
from .facts import conversation_of, fact_id
from .pipeline import NOISE, Report, Source, chunks

if TYPE_CHECKING:
    from ..honcho.client import Client

UNKNOWN_CARD = "cards of peers with a session that is not known to be theirs"

# Who may read: the person, which is empty in a group, and the audience.
_Place = tuple[str, Audience]
_UNKNOWN: _Place = ("", "sealed")


@dataclass
class Session:
    id: str
    messages: int = 0
    untagged: int = 0
    first: float = 0
    last: float = 0
    opening: str = ""  # its first untagged words, by which the user can tell whose it was
    peers: dict[str, set[str]] = field(default_factory=dict)  # and the persons that their tags name
    places: set[_Place] = field(default_factory=set)  # of its tagged messages
    own: bool = False  # named as the operator's private chat, now or in an earlier import
    imported: bool = False
    has_replies: bool = False


class Workspace(Source):
    def __init__(self, archive: Archive, client: "Client", settings: Settings) -> None:
        self.name = f"the Honcho workspace {client.server.workspace}"
        self.sessions: dict[str, Session] = {}
        self._archive, self._client, self._settings = archive, client, settings
        self._operator: _Place = (self._settings.peer_name, "private")
        self._remote_ids: dict[str, str] = {}
        self._superseded: list[str] = []
        journal = Keyring(archive, client.server).open(client.entries_after(JOURNAL, Bookmark())[0])
        if not journal.is_whole:  # Any of the workspace may have been forgotten.
            raise LockedError
        entries = journal.entries
        self._sieve = Sieve.of(stone for entry in entries for stone in entry.believed)
        self._told = {news.remote_id: news for entry in entries for news in entry.items}

    def survey(self, progress: Progress) -> None:
        """Fills in `sessions`, which `records` needs."""
        archive = self._archive if self._archive.exists() else None
        for name in self._client.sessions():
            session = Session(name)
            for chunk in chunks(self._client.messages(name, self._settings.ai_peer)):
                kept = set(self._sieve.survivors(chunk))
                for record in chunk:
                    self._note(session, record if record in kept else replace(record, text=""))
                untagged = (record.id for record in chunk if record.audience == "sealed")
                session.imported |= bool(archive and archive.known(untagged))
                session.own = session.imported
                progress(len(chunk))
            if session.messages:
                self.sessions[name] = session

    def count(self, progress: Progress) -> int:
        """The survey was its check."""
        self._require_assistant()
        return sum(session.messages for session in self.sessions.values())

    def undecided(self) -> list[Session]:
        """The sessions that may have been the operator's private chats, and are not yet known to be."""
        return [s for s in self.sessions.values() if s.untagged and not s.own and s.places <= {self._operator}]

    def claim(self, patterns: Collection[str]) -> None:
        for pattern in patterns:
            named = [session for session in self.sessions.values() if fnmatchcase(session.id, pattern)]
            if not named:
                raise InputError(f"Honcho has no session {pattern}. `import --from-honcho --preview` lists them.")
            own = [session for session in named if session.places <= {self._operator}]
            if not own:
                raise InputError(f"{pattern} is a group's or somebody else's chat. Leave it out of --mine.")
            for session in own:
                session.own = True

    def records(self, report: Report) -> Iterator[Record]:
        self._require_assistant()
        archive = self._archive if self._archive.exists() else None
        twins = Twins()
        if archive and any(session.own and session.untagged for session in self.sessions.values()):
            for record in archive.inventory.records(person=self._settings.peer_name):
                if record.kind == "message" and record.turn and record.audience == "private":
                    twins.add(record)
        for session in self.sessions.values():
            for chunk in chunks(self._messages(session, report)):
                yield from self._unseen(archive, chunk, report, twins)
        for peer in self._client.peers():
            for chunk in chunks(self._conclusions(archive, peer, report)):
                yield from self._unseen(archive, chunk, report)
            yield from self._card(archive, peer, report)

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        yield writer.download(records, self._client.server.id, self._remote_ids)

    def finish(self, writer: Writer) -> None:
        """A sealed copy goes only once the one that can be recalled is safe."""
        writer.drop(self._superseded)

    def _require_assistant(self) -> None:
        """All in the operator's chat but the assistant's messages are taken for the operator's own words."""
        for session in self.sessions.values():
            if session.own and not (session.imported or session.has_replies) and len(session.peers) > 1:
                raise InputError(
                    f"{' and '.join(session.peers)} speak in {session.id}, and none is {self._settings.ai_peer}. "
                    "Say which is the assistant with `memory-honcho config set ai_peer NAME`, and import again."
                )

    def _note(self, session: Session, record: Record) -> None:
        session.messages += 1
        session.has_replies |= record.role == "assistant"
        session.first = min(session.first or record.at, record.at)
        session.last = max(session.last, record.at)
        persons = session.peers.setdefault(record.peer, set())
        if record.audience != "sealed":
            persons.add(record.person)
            session.places.add((record.person if record.audience == "private" else "", record.audience))
            return
        session.untagged += 1
        if record.role == "user" and not session.opening:
            session.opening = clean(record.text, self._settings)[:200]

    def _messages(self, session: Session, report: Report) -> Iterator[Record]:
        speaker = next((peer for peer in session.peers if peer != self._settings.ai_peer), self._settings.ai_peer)
        for record in self._client.messages(session.id, self._settings.ai_peer):
            text = report.cleaned(record.text, record.role, self._settings, session.id)
            if not text:
                continue
            record = replace(record, id=safe_id(record.id), text=text)
            speaker = record.peer if record.role == "user" else speaker
            if record.audience != "sealed":
                yield record
            else:
                self._remote_ids[sealed_id(record.id)] = record.id
                yield self._placed(record, self._operator) if session.own else replace(record, person=speaker)

    def _conclusions(self, archive: Archive | None, peer: str, report: Report) -> Iterator[Record]:
        assistant, whole = self._settings.ai_peer, self._place_of_peer(peer)
        # Honcho tags an inference with one session, though it may draw on any.
        explicit = {found.id for found in self._client.conclusions(peer, peer, {"level": "explicit"}, assistant)}
        for found in self._client.conclusions(peer, peer, {}, assistant):
            session = self.sessions.get(found.conversation) if found.id in explicit else None
            text = clean_reply(found.text, self._settings)
            known = archive.find(found.id) if archive else None
            told = self._told.get(found.id)
            if not text:
                report.skipped[NOISE] += 1
            elif known and known.audience != "sealed":
                report.present += 1
            elif self._erased(archive, [found.id]):
                report.forgotten += 1
            elif told:
                self._remote_ids[told.id] = found.id
                yield told.record(replace(found, text=text))
            else:
                record = replace(found, id=derived_id(found.id), text=text, traits=Traits("detail"))
                self._remote_ids[record.id] = self._remote_ids[sealed_id(record.id)] = found.id
                record = self._placed(record, self._place_of(session) if session else whole)
                if record.audience == "private" and not session:  # Its session may be a group's, or none.
                    record = replace(record, conversation=conversation_of(record.person, self._settings))
                yield record

    def _card(self, archive: Archive | None, peer: str, report: Report) -> Iterator[Record]:
        lines = list(filter(None, (clean(line, self._settings) for line in self._client.card(peer, peer))))
        if not lines:
            return
        place = self._place_of_peer(peer)
        if place == _UNKNOWN:
            report.skipped[UNKNOWN_CARD] += 1
            return
        # Honcho gives a card no time. It is no older than its peer's last words.
        at = max((session.last for session in self.sessions.values() if peer in session.peers), default=time())
        is_assistant = peer == self._settings.ai_peer
        card = Record("", "card", "", at, peer, "assistant" if is_assistant else "user", place[0], "", "private")
        if peer != place[0] and not is_assistant:
            # One of the operator's many old names. They have one card, which this must not replace.
            fact = replace(
                self._placed(card, place), kind="conclusion", conversation=conversation_of(place[0], self._settings)
            )
            yield from (replace(fact, id=fact_id("", line), text=line) for line in lines)
        elif archive and archive.inventory.cards(peer):
            report.present += 1
        else:
            parts = self._sieve.survivors([replace(card, text=line) for line in lines])
            if archive:
                parts = archive.tombstones.survivors(parts)
            text = "\n".join(part.text for part in parts)
            if text:
                yield replace(card, id=f"k_{digest('honcho', peer, text)}", text=text)
            else:
                report.forgotten += 1

    def _place_of(self, session: Session) -> _Place:
        places = session.places | ({self._operator if session.own else _UNKNOWN} if session.untagged else set())
        return places.pop() if len(places) == 1 else _UNKNOWN

    def _place_of_peer(self, peer: str) -> _Place:
        """Who may read what Honcho has made of all of a peer's words: the one person whose words they were."""
        sessions = [session for session in self.sessions.values() if peer in session.peers]
        places = {self._place_of(session) for session in sessions}
        if peer == self._settings.ai_peer:
            return self._operator if places <= {self._operator} else _UNKNOWN
        persons = {person for session in sessions for person in session.peers[peer]}
        persons |= {person for person, _ in places if person}
        if _UNKNOWN in places or len(persons) > 1:
            return _UNKNOWN
        return (persons.pop() if persons else peer, "private")

    def _placed(self, record: Record, place: _Place) -> Record:
        person, audience = place[0] or record.peer, place[1]
        return replace(record, person=person, audience=audience, peer=person if record.role == "user" else record.peer)

    def _unseen(
        self, archive: Archive | None, records: list[Record], report: Report, twins: Twins | None = None
    ) -> Iterator[Record]:
        """Gives sealed records their own ids, and leaves out what is here, or was forgotten, under its other id."""
        ids = [each for record in records for each in (record.id, sealed_id(record.id))]
        known = archive.known(ids) if archive else set()
        erased = self._erased(archive, ids)
        kept = set(self._sieve.survivors(records))
        for record in records:
            sealed = sealed_id(record.id)
            if record.audience != "sealed" and sealed in known:
                self._superseded.append(sealed)
            may_have_twin = record.audience == "private" and not record.turn
            if record.id in known or (twins and may_have_twin and twins.take(record)):
                report.present += 1
            elif record.id in erased or sealed in erased or record not in kept:
                report.forgotten += 1
            else:
                yield replace(record, id=sealed) if record.audience == "sealed" else record

    def _erased(self, archive: Archive | None, ids: list[str]) -> set[str]:
        elsewhere = {one for one in ids if self._sieve.times([id_mark(one)])}
        return elsewhere | (archive.tombstones.among(ids) if archive else set())
