"""Facts, which become conclusions: a Mem0 export, a JSON list of strings, or a text file with one a line."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..base.clock import today, utc_time
from ..base.text import digest, fingerprint, one_line, safe_id
from ..cleaning import clean
from ..model.people import peer_named
from ..model.records import FactKind, Record, Role, Traits
from ..settings.definitions import Settings
from . import json_items
from .pipeline import NOISE, FileSource, Report
from .reading import BadRecord, InputFile, Item, label, moment

MAX_FACT_CHARS = 8_000  # Honcho takes a conclusion of up to 8,192 tokens.
INACTIVE = "deleted, paused or archived in Mem0"
EXPIRED = "expired in Mem0"
NO_TEXT = "without text under `memory`"
TOO_LONG = f"facts of over {MAX_FACT_CHARS:,} characters"
NOBODYS = "without a user, in an export of several"

_CONVERSATION = "imported-facts"
_BULLET = re.compile(r"(?:[-*+•]|\d{1,4}[.)])(?:\s+|$)")
_BOLD_HEADING = re.compile(r"\*+[^*]+\*+")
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


class Fact(NamedTuple):
    text: str
    user: str = ""
    at: float | None = None
    role: Role = "user"  # whom it is about
    traits: Traits | None = None
    left_out: str = ""  # why


def of_claude(document: InputFile) -> Iterator[Item]:
    """Claude's memory is prose under bold headings: one text about the user, and one for each project."""
    for where, account in json_items.of_document(document):
        account = account if isinstance(account, dict) else {}
        projects = account.get("project_memories")
        for text in [account.get("conversations_memory"), *(projects.values() if isinstance(projects, dict) else ())]:
            kind: FactKind = "profile" if text is account.get("conversations_memory") else "detail"
            for line in map(str.strip, str(text or "").splitlines()):
                if not (_NOT_A_FACT.match(line) or _BOLD_HEADING.fullmatch(line)):
                    yield where, Fact(line, traits=Traits(kind))


def fact_record(fact: Fact, person: str, settings: Settings, report: Report) -> Iterator[Record]:
    """`person` is empty for the operator."""
    text = "" if fact.left_out or len(fact.text) > MAX_FACT_CHARS else one_line(clean(fact.text, settings))
    if not text:
        report.skipped[fact.left_out or (TOO_LONG if len(fact.text) > MAX_FACT_CHARS else NOISE)] += 1
        return
    owner, at = person or settings.peer_name, fact.at or 0
    peer, conversation = owner if fact.role == "user" else settings.ai_peer, conversation_of(owner, settings)
    yield Record(
        fact_id(person, text),
        "conclusion",
        text,
        at,
        peer,
        fact.role,
        owner,
        conversation,
        "private",
        traits=fact.traits,
    )


@dataclass
class FactList(FileSource):
    document: InputFile
    items: Callable[[InputFile], Iterator[Item]]
    settings: Settings
    me: str = ""  # the operator's user id in Mem0

    def __post_init__(self) -> None:
        self.name = f"{self.document} (facts)"

    def records(self, report: Report) -> Iterator[Record]:
        users, modified = {fact.user for fact in self._facts(report)} - {""}, self.document.modified
        me = label(self.me, "--me")
        if users and me and me not in users:
            raise self.document.refusal("--me", "no memory has that user_id. Give one that the file has.")
        if len(users) > 1 and not me:
            report.notes.add(f"{self.document} has several users, and each gets their own facts. --me names yours.")
        for fact in self._facts(report):
            left_out = fact.left_out or NOBODYS * (len(users) > 1 and not fact.user)
            person = self._person(fact.user) if len(users) > 1 and fact.user != me else ""
            yield from fact_record(
                fact._replace(at=fact.at or modified, left_out=left_out), person, self.settings, report
            )

    def _person(self, user: str) -> str:
        """Empty for the operator."""
        peer = peer_named(user, self.settings)
        if peer == self.settings.peer_name:
            return ""
        return safe_id(user, "mem0") if peer == self.settings.ai_peer else peer

    def _facts(self, report: Report) -> Iterator[Fact]:
        page: dict[str, Any] = {}
        is_document, count = self.items is json_items.of_document, 0
        for where, value in json_items.of_document(self.document, page) if is_document else self.items(self.document):
            try:
                count += 1
                yield value if isinstance(value, Fact) else _parse(value)
            except BadRecord as problem:
                raise self.document.refusal(where, problem) from None
        total = page.get("count")
        if page.get("next") or (isinstance(total, int) and total > count):
            of_all = f" of {total:,}" if isinstance(total, int) else ""
            report.notes.add(
                f"{self.document} is only one page, with {count:,}{of_all} memories. Import the others too."
            )


def _parse(value: object) -> Fact:
    values = value if isinstance(value, dict) else {"memory": value}
    # Mem0's library and platform say `memory`; its OpenMemory server says `content`.
    if not isinstance(text := values.get("memory", values.get("content")), str):
        if values is value:
            return Fact("", left_out=NO_TEXT)
        raise BadRecord("it is neither text nor an object with text under `memory`. Correct or remove it.")
    if len(text) > MAX_FACT_CHARS and values is not value:
        raise BadRecord(f"a fact has over {MAX_FACT_CHARS:,} characters. Split it, or put the file in memory/.")
    at = moment(values.get("updated_at"), "updated_at") or moment(values.get("created_at"), "created_at")
    expires = moment(values.get("expiration_date"), "expiration_date")
    until = utc_time(expires).date().isoformat() if expires else ""
    active = label(values.get("state"), "state").lower() in ("", "active")
    role: Role = "assistant" if "assistant" in (values.get("attributed_to"), values.get("role")) else "user"
    traits = Traits("profile" if role == "user" else "detail", until=until)
    left_out = INACTIVE * (not active) or EXPIRED * ("" < until < today())
    return Fact(text, label(values.get("user_id"), "user_id"), at, role, traits, left_out)
