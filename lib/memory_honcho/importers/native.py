"""Our own format, JSON Lines: what `export` writes, and what is easiest to make from anything else."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeVar

from pydantic import TypeAdapter

from ..base.files import FORMAT_VERSION, refuse_newer
from ..base.text import digest, one_line, safe_id
from ..cleaning import MAX_MESSAGE_CHARS, clean, clean_message
from ..model.people import peer_named
from ..model.records import FIELDS, MESSAGE_ID_PREFIX, Audience, Kind, Record, Role, Terms, Traits
from ..model.steps import WORKLOG_ID_PREFIX
from ..settings.definitions import Settings
from ..store.writer import Copied, Writer
from .compact import CompactMap
from .pipeline import NOISE, FileSource, Report, cleaned_title, titled
from .reading import BadRecord, InputFile, Item, label, moment

T = TypeVar("T")

DEFAULT_CONVERSATION = "imported"
MAX_NOTES = 10

_KNOWN = frozenset((*FIELDS, "version", "item", "title"))
_OTHER_NAMES = {"content": "text", "timestamp": "at", "created_at": "at"}
_NOT_SAID = ("system", "developer", "tool", "function")
NOT_SAID = "system and tool messages"
_KINDS: dict[str, Kind] = {"message": "message", "conclusion": "conclusion", "card": "card", "worklog": "worklog"}
_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant"}
_AUDIENCES: dict[str, Audience] = {"private": "private", "shared": "shared", "sealed": "sealed"}
_PREFIXES = {"message": MESSAGE_ID_PREFIX, "conclusion": "c_", "card": "k_", "worklog": WORKLOG_ID_PREFIX}
# JSON allows these raw, but a terminal obeys some, and other readers take some for the end of a line.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_LIKE_A_CHANNELS = re.compile(r":|-[0-9a-f]{16}$")


def to_line(record: Record, title: str = "") -> bytes:
    values = {"version": FORMAT_VERSION} | {name: getattr(record, name) for name in FIELDS}
    values["at"] = record.time.isoformat().replace("+00:00", "Z")
    if record.traits:
        values["item"] = {name: value for name, value in asdict(record.traits).items() if value}
    if title:
        values["title"] = title
    line = _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(values, ensure_ascii=False))
    return line.encode() + b"\n"


class _Party(NamedTuple):
    """Whose chat a line is in."""

    person: str
    audience: Audience


class _Line(NamedTuple):
    kind: Kind
    role: Role
    conversation: str
    peer: str
    person: str
    audience: Audience | None
    at: float | None
    traits: Traits | None
    values: dict[str, Any]

    @property
    def is_placed(self) -> bool:
        """Whether it says all about where it belongs, as a line from `export` does."""
        return bool(self.audience and self.peer and self.values.get("id") and "person" in self.values)


@dataclass
class NativeFile(FileSource):
    document: InputFile
    items: Callable[[InputFile], Iterator[Item]]
    settings: Settings

    def __post_init__(self) -> None:
        self.name = f"{self.document} (native records)"
        self._titles: dict[str, str] = {}  # by message, until it is offered

    def records(self, report: Report) -> Iterator[Record]:
        parties = _Parties(self)
        repeats = CompactMap()
        modified = self.document.modified
        for line in self.lines(report):
            party = parties.of(line)
            text = self._cleaned(line, report)
            if not text and line.kind != "card":  # An empty card is one that was cleared.
                report.skipped[NOISE] += 1
                continue
            values, own = line.values, party.person == self.settings.peer_name
            if line.is_placed:
                peer, conversation = line.peer, line.conversation and safe_id(line.conversation)
            else:
                peer = party.person if line.role == "user" else self.settings.ai_peer
                conversation = _conversation_for(line.conversation or DEFAULT_CONVERSATION, party, own)
            record_id, prefix = values.get("id", ""), _PREFIXES[line.kind]
            # Another program's ids may start at 1 in every conversation, so only ours are kept.
            if not (line.is_placed or record_id.startswith(prefix)):
                same = digest(line.conversation, "" if own else party.person, line.role, repr(line.at), text)
                before = repeats.count(same) if line.kind == "message" else 0
                record_id = prefix + _stem(line.conversation) + (digest(same, str(before)) if before else same)
            if line.kind == "message" and isinstance(values.get("title"), str):
                self._titles[safe_id(record_id)] = cleaned_title(values["title"], self.settings)
            yield Record(
                id=safe_id(record_id),
                kind=line.kind,
                text=text,
                at=modified if line.at is None else line.at,
                peer=peer,
                role=line.role,
                person=party.person,
                conversation="" if line.kind == "card" else conversation,
                audience=party.audience,
                turn=safe_id(values["turn"]) if values.get("turn") else "",
                project=self._tidied(values.get("project", "")),
                session=self._tidied(values.get("session", "")),
                traits=line.traits,
            )

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        titles = {record.id: self._titles.pop(record.id, "") for record in records}
        return titled(writer, super().store(writer, records, terms), titles)

    def checked(self) -> Iterator[object]:
        return self.lines(Report())

    def lines(self, report: Report) -> Iterator[_Line]:
        for where, value in self.items(self.document):
            try:
                values = self._values(value, report)
                only_calls_tools = values.get("tool_calls") and not values.get("text")
                if only_calls_tools or label(values.get("role"), "role").lower() in _NOT_SAID:
                    report.skipped[NOT_SAID] += 1
                else:
                    yield self._parse(values)
            except BadRecord as problem:
                raise self.document.refusal(where, problem) from None

    def _values(self, value: object, report: Report) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise BadRecord('it is not an object. Write {"conversation": "...", "role": "user", "text": "..."}.')
        if not _KNOWN.issuperset(value):
            value = {name.strip().lower(): each for name, each in value.items()}
            if "content" in value and "text" not in value:
                value = _from_chat_log(value)
            for name in sorted(value.keys() - _KNOWN)[: max(MAX_NOTES - len(report.notes), 0)]:
                report.notes.add(f"The field {name[:40]!r} is not one of the format's, and is ignored.")
        if "version" in value:
            refuse_newer(value, self.document)
        for name in ("id", "turn", "project", "session"):
            if name in value:
                value[name] = label(value[name], name)
        return value

    def _parse(self, values: dict[str, Any]) -> _Line:
        kind = _choice(values, "kind", _KINDS) or "message"
        role = _choice(values, "role", _ROLES)
        if not role and kind == "message":
            raise BadRecord("`role` is missing. Give user or assistant.")
        if not isinstance(values.get("text"), str):
            raise BadRecord("`text` is missing, or is not text. Give it in quotes.")
        if len(values["text"]) > MAX_MESSAGE_CHARS:
            raise BadRecord(f"`text` has over {MAX_MESSAGE_CHARS:,} characters. Split it.")
        line = _Line(
            kind,
            role or "user",
            label(values.get("conversation"), "conversation"),
            self._peer(values, "peer"),
            self._peer(values, "person"),
            _choice(values, "audience", _AUDIENCES),
            moment(values.get("at"), "at"),
            self._traits(values.get("item")) if kind == "conclusion" else None,
            values,
        )
        if not line.is_placed:
            if line.role == "user" and self.settings.ai_peer in (line.peer, line.person):
                raise BadRecord("a user has the assistant's name. Correct `role` or `peer`.")
            if kind == "card" and line.audience == "shared":
                raise BadRecord("a card is never shared. Leave `audience` out.")
        elif kind == "message" and not line.conversation:
            raise BadRecord("`conversation` is missing. Give its name.")
        return line

    def _traits(self, item: object) -> Traits | None:
        if not item:
            return None
        try:
            traits = _traits().validate_python(item)
            until = date.fromisoformat(traits.until).isoformat() if traits.until else ""
        except ValueError:
            example = '{"kind": "detail", "until": "2026-03-31"}'
            raise BadRecord(f"`item` is not as `export` writes it, such as {example}.") from None
        quote = clean(traits.quote, self.settings)
        cues = tuple(filter(None, (one_line(clean(cue, self.settings)) for cue in traits.cues)))
        return replace(traits, until=until, scope=self._tidied(traits.scope), quote=quote, cues=cues)

    def _peer(self, values: dict[str, Any], field: str) -> str:
        name = label(values[field], field) if field in values else ""
        return name and peer_named(name, self.settings)

    def _cleaned(self, line: _Line, report: Report) -> str:
        if line.kind == "message":
            redactor = report.redactor_for(line.conversation)
            return clean_message(line.values["text"], self.settings, from_user=line.role == "user", redactor=redactor)
        return clean(line.values["text"], self.settings)

    def _tidied(self, name: str) -> str:
        return name if name.isascii() else clean(name, self.settings)  # SQLite takes no lone surrogate.


@cache
def _traits() -> TypeAdapter[Traits]:
    return TypeAdapter(Traits)


def _from_chat_log(values: dict[str, Any]) -> dict[str, Any]:
    """A message as model providers' APIs have it."""
    parts = values["content"]
    if isinstance(parts, list):
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        values["content"] = "\n".join(text for text in texts if isinstance(text, str))
    return {_OTHER_NAMES.get(name, name): value for name, value in values.items()}


def _choice(values: dict[str, Any], field: str, choices: dict[str, T]) -> T | None:
    word = label(values[field], field).lower() if field in values else ""
    if not word:
        return None
    if word not in choices:
        raise BadRecord(f"`{field}` is none of {', '.join(choices)}. Give one of these.")
    return choices[word]


@lru_cache(maxsize=1024)
def _stem(conversation: str) -> str:
    """Keeps a conversation's ids together in the archive's index, where scattered ones cost a page each."""
    return digest(conversation)[:4]


@lru_cache(maxsize=1024)
def _conversation_for(name: str, party: _Party, operators: bool) -> str:
    """A conversation holds one audience, whatever names a file uses. Only those of a channel have a colon."""
    if party.audience == "shared":
        return safe_id(name) if ":" in name else safe_id(name, "shared")
    if party.audience == "private" and operators and not _LIKE_A_CHANNELS.search(name):
        return safe_id(name)
    return safe_id(name, party.audience, party.person)


class _Parties:
    """A reply that names nobody answers whoever spoke last in its conversation; a greeting, whoever speaks first."""

    def __init__(self, file: NativeFile) -> None:
        self._file, self._settings = file, file.settings
        self._operator = _Party(file.settings.peer_name, "private")
        self._parties, self._numbers = [self._operator], dict[_Party, int]()
        self._last = CompactMap()
        self._first: CompactMap | None = None

    def of(self, line: _Line) -> _Party:
        party = self._named(line)
        if party:
            if line.kind == "message":
                self._last[line.conversation] = self._number(party)
            return party
        party = self._parties[self._last[line.conversation] or self._first_speakers()[line.conversation]]
        return _Party(party.person, line.audience) if line.audience else party

    def _named(self, line: _Line) -> _Party | None:
        audience = line.audience or "private"
        if line.is_placed:
            return _Party(line.person, audience)
        if line.role == "user":
            return _Party(line.peer or line.person or self._operator.person, audience)
        person = line.person or ("" if line.peer == self._settings.ai_peer else line.peer)
        if line.kind == "card":
            person = person or self._operator.person
        return _Party(person, audience) if person else None

    def _number(self, party: _Party) -> int:
        if party not in self._numbers:
            self._numbers[party] = len(self._parties)
            self._parties.append(party)
        return self._numbers[party]

    def _first_speakers(self) -> CompactMap:
        """Reads ahead, which few files need."""
        if self._first is None:
            self._first = CompactMap()
            for line in self._file.lines(Report()):
                party = self._named(line) if line.kind == "message" else None
                if party and not self._first[line.conversation]:
                    self._first[line.conversation] = self._number(party)
        return self._first
