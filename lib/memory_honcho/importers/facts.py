"""Facts, which become conclusions: a Mem0 export, a JSON list of strings, or a text file with one a line."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..base.text import digest, fingerprint, one_line, safe_id
from ..capture import clean
from ..config.settings import Settings
from ..model.identity import peer_named
from ..model.records import Record
from .pipeline import NOISE, FileSource, Report
from .reading import BadRecord, InputFile, Item, label, moment

MAX_FACT_CHARS = 8_000  # Honcho takes a conclusion of up to 8,192 tokens.
INACTIVE = "deleted, paused or archived in Mem0"
NOBODYS = "without a user, in an export of several"

_CONVERSATION = "imported-facts"
_BULLET = re.compile(r"(?:[-*+•]|\d{1,4}[.)])(?:\s+|$)")
_NOT_A_FACT = re.compile(r"#{1,6}\s|[-*_=§\s]*$")


def fact_id(person: str, text: str) -> str:
    return f"c_{digest('fact', person, fingerprint(text))}"


def conversation_of(person: str, settings: Settings) -> str:
    """The session for a person's facts that came from no conversation."""
    return _CONVERSATION if person == settings.peer_name else safe_id(_CONVERSATION, person)


def of_text(document: InputFile) -> Iterator[Item]:
    for number, line in document.lines():
        if not _NOT_A_FACT.match(line := line.strip()):
            yield f"line {number}", line[bullet.end() :] if (bullet := _BULLET.match(line)) else line


class _Fact(NamedTuple):
    text: str
    user: str = ""
    at: float | None = None
    active: bool = True


@dataclass
class FactList(FileSource):
    document: InputFile
    items: Callable[[InputFile], Iterator[Item]]
    settings: Settings
    me: str = ""  # the operator's user id in Mem0

    def __post_init__(self) -> None:
        self.name = f"{self.document} (facts)"

    def records(self, report: Report) -> Iterator[Record]:
        users, modified = {fact.user for fact in self._facts()} - {""}, self.document.modified
        if users and self.me and self.me not in users:
            raise self.document.refusal("--me", "no memory has that user_id. Give one that the file has.")
        if len(users) > 1 and not self.me:
            report.notes.add(f"{self.document} has several users, and each gets their own facts. --me names yours.")
        for fact in self._facts():
            if not fact.active:
                report.skipped[INACTIVE] += 1
            elif len(users) > 1 and not fact.user:
                report.skipped[NOBODYS] += 1
            elif text := one_line(clean(fact.text, self.settings)):
                yield self._record(text, self._person(fact.user) if len(users) > 1 else "", fact.at or modified)
            else:
                report.skipped[NOISE] += 1

    def _person(self, user: str) -> str:
        """Empty for the operator."""
        peer = peer_named(user, self.settings)
        if user == self.me or peer == self.settings.peer_name:
            return ""
        return safe_id(user, "mem0") if peer == self.settings.ai_peer else peer

    def _record(self, text: str, person: str, at: float) -> Record:
        peer = person or self.settings.peer_name
        conversation = conversation_of(peer, self.settings)
        return Record(fact_id(person, text), "conclusion", text, at, peer, "user", peer, conversation, "private")

    def _facts(self) -> Iterator[_Fact]:
        for where, value in self.items(self.document):
            try:
                yield _parse(value)
            except BadRecord as problem:
                raise self.document.refusal(where, problem) from None


def _parse(value: object) -> _Fact:
    values = value if isinstance(value, dict) else {"memory": value}
    # Mem0's library and platform say `memory`; its OpenMemory server says `content`.
    if not isinstance(text := values.get("memory", values.get("content")), str):
        raise BadRecord("it is neither text nor an object with text under `memory`. Correct or remove it.")
    if len(text) > MAX_FACT_CHARS:
        raise BadRecord(f"a fact has over {MAX_FACT_CHARS:,} characters. Split it, or put the file in memory/.")
    at = moment(values.get("updated_at"), "updated_at") or moment(values.get("created_at"), "created_at")
    active = label(values.get("state"), "state").lower() in ("", "active")
    return _Fact(text, label(values.get("user_id"), "user_id"), at, active)
