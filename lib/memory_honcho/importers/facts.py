"""Lists of facts: a Mem0 export, Claude's memory, a JSON list of strings, or a text file with one a line."""

import re
from collections import Counter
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
from .reading import BadRecord, InputFile, Item, label, moment, without_code, without_front_matter

MAX_FACT_CHARS = 8_000  # Honcho takes a conclusion of up to 8,192 tokens.
INACTIVE = "deleted, paused or archived in Mem0"
EXPIRED = "expired in Mem0"
NO_TEXT = "without text under `memory`"
TOO_LONG = f"facts of over {MAX_FACT_CHARS:,} characters"
NOBODYS = "without a user, in an export of several"

_CONVERSATION = "imported-facts"
BULLET = re.compile(r"(?:[-*+•]|\d{1,4}[.)])(?:\s+|$)")
_BOLD_HEADING = re.compile(r"\*+[^*]+\*+")
_NOT_A_FACT = re.compile(r"#{1,6}\s|[-*_=§\s]*$")


def fact_id(person: str, text: str) -> str:
    return f"c_{digest('fact', person, fingerprint(text))}"


def conversation_of(person: str, settings: Settings) -> str:
    """For a person's facts that came from no chat."""
    return _CONVERSATION if person == settings.peer_name else safe_id(_CONVERSATION, person)


def of_text(document: InputFile, skipped: Counter[str] | None = None) -> Iterator[Item]:
    lines = without_front_matter(line for _, line in document.lines())
    for number, line in enumerate(without_code(lines, Counter() if skipped is None else skipped), 1):
        text = line.strip()
        if not _NOT_A_FACT.match(text):
            bullet = BULLET.match(text)
            yield f"line {number}", text[bullet.end() :] if bullet else text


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


def fact_records(fact: Fact, person: str, settings: Settings, report: Report) -> Iterator[Record]:
    """One, or none if it is left out. `person` is empty for the operator."""
    if fact.left_out or len(fact.text) > MAX_FACT_CHARS:
        report.skipped[fact.left_out or TOO_LONG] += 1
        return
    text = one_line(clean(fact.text, settings))
    if not text:
        report.skipped[NOISE] += 1
        return
    owner = person or settings.peer_name
    peer = owner if fact.role == "user" else settings.ai_peer
    key = fact_id(person, text)
    conversation = conversation_of(owner, settings)
    yield Record(
        key, "conclusion", text, fact.at or 0, peer, fact.role, owner, conversation, "private", traits=fact.traits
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
        users, modified = {fact.user for fact in self._facts(Report())} - {""}, self.document.modified
        me = label(self.me, "--me")
        if users and me and me not in users:
            raise self.document.refusal("--me", "no memory has that user_id. Give one that the file has.")
        if len(users) > 1 and not me:
            report.notes.add(f"{self.document} has several users, and each gets their own facts. --me names yours.")
        for fact in self._facts(report):
            if len(users) > 1 and not (fact.user or fact.left_out):
                report.skipped[NOBODYS] += 1
                continue
            person = self._person(fact.user) if len(users) > 1 and fact.user != me else ""
            yield from fact_records(fact._replace(at=fact.at or modified), person, self.settings, report)

    def _person(self, user: str) -> str:
        """Empty for the operator."""
        peer = peer_named(user, self.settings)
        if peer == self.settings.peer_name:
            return ""
        return safe_id(user, "mem0") if peer == self.settings.ai_peer else peer

    def _facts(self, report: Report) -> Iterator[Fact]:
        page: dict[str, Any] = {}
        if self.items is json_items.of_document:
            items = json_items.of_document(self.document, page)
        elif self.items is of_text:
            items = of_text(self.document, report.skipped)
        else:
            items = self.items(self.document)
        count = 0
        for where, value in items:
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
    text = values.get("memory", values.get("content"))
    if not isinstance(text, str):
        if values is value:
            return Fact("", left_out=NO_TEXT)
        raise BadRecord("it is neither text nor an object with text under `memory`. Correct or remove it.")
    if len(text) > MAX_FACT_CHARS and values is not value:
        raise BadRecord(f"a fact has over {MAX_FACT_CHARS:,} characters. Split it, or put the file in memory/.")
    at = moment(values.get("updated_at"), "updated_at") or moment(values.get("created_at"), "created_at")
    expires = moment(values.get("expiration_date"), "expiration_date")
    until = utc_time(expires).date().isoformat() if expires else ""
    role: Role = "assistant" if "assistant" in (values.get("attributed_to"), values.get("role")) else "user"
    traits = Traits("profile" if role == "user" else "detail", until=until)
    left_out = ""
    if label(values.get("state"), "state").lower() not in ("", "active"):
        left_out = INACTIVE
    elif until and until < today():
        left_out = EXPIRED
    return Fact(text, label(values.get("user_id"), "user_id"), at, role, traits, left_out)
