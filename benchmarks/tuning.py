"""The tuning sets in one form: for each message, the matches that recall finds, and what each of them would serve."""

import copyreg
import json
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import chat_recall
import everyday
import everyday_learning
from common import OFF_TOPIC, put, read_locomo, throwaway, warm_up
from memory_honcho import Origin
from memory_honcho.language.lexicon import Language, languages
from memory_honcho.model.match import Match
from memory_honcho.model.people import Person, identify
from memory_honcho.model.records import Record
from memory_honcho.recall.choosing import rivals_among
from memory_honcho.recall.finding import Usage
from memory_honcho.recall.meaning import DEFAULT_MODEL
from memory_honcho.recall.query import Query, read_query
from memory_honcho.recall.ranking import features
from memory_honcho.recall.retrieval import LEAST_FACTS, Retrieval, still_true
from memory_honcho.settings.definitions import Settings
from memory_honcho.store.index import Filters

SETS = ("short", "everyday", "learned", "year", "coding", "prefeval", "beam", "locomo")
HERE = Path(__file__).parent
# Two kinds of message that need nothing. The benchmarks' own off-topic ones are never fitted to.
UNRELATED, OFF = "unrelated", "off-topic"
UNRELATED_TEXTS = (HERE / "off_topic_tuning.txt").read_text(encoding="utf-8").splitlines()
LINE_TOKENS = 240

Need = Callable[[str], bool]  # whether a text gives one thing that a message needs


def _language(code: str) -> Language:
    return languages()[code]


copyreg.pickle(Language, lambda language: (_language, (language.code,)))


@dataclass
class Case:
    text: str
    needs: list[Need] = field(default_factory=list)
    harms: list[Need] = field(default_factory=list)
    project: str = ""
    kind: str = ""


@dataclass
class History:
    records: list[Record]
    cases: list[Case]
    now: float
    settings: dict[str, str] = field(default_factory=dict)
    was_read: bool = False  # by the learner


@dataclass
class Trial:
    """One message's recall, up to the ranking."""

    kind: str
    project: str
    with_model: bool
    query: Query
    usage: Usage
    matches: list[Match]
    needs: list[Need]
    harms: list[Need]
    lines: dict[int, str]  # by row, as a block would show it

    @cached_property
    def rivals(self) -> list[Match]:
        current = [match for match in self.matches if self.query.about_the_past or not match.record.outdated]
        return rivals_among(current, self.query, self.usage, self.project)[0]

    @cached_property
    def by_meaning(self) -> bool:
        return any(match.closeness is not None for match in self.matches)

    @cached_property
    def features(self) -> np.ndarray:
        described = features(self.rivals, self.query, self.usage, self.project)
        self.feature_names = list(described[0])
        return np.array([list(values.values()) for values in described], float)

    @cached_property
    def wanted(self) -> np.ndarray:
        """Each rival's part in meeting the needs. A fact goes before the person's message, and that before a reply."""
        wanted = np.zeros(len(self.rivals))
        for need in self.needs:
            meeting = [number for number, match in enumerate(self.rivals) if need(self.lines[match.row])]
            standing = {number: _standing(self.rivals[number].record) for number in meeting}
            best = [number for number in meeting if standing[number] == max(standing.values())]
            wanted[best] += 1 / max(len(best), 1)
        return wanted / (wanted.sum() or 1)


def _standing(record: Record) -> tuple[bool, bool]:
    return record.kind == "conclusion", record.role == "user"


def trials(history: History) -> Iterator[Trial]:
    settings = {"embedding_model": DEFAULT_MODEL, **history.settings}
    with patch("time.time", lambda: history.now), throwaway(**settings) as memory:
        put(memory, history.records)
        warm_up(memory)
        person, archive = identify(Origin(), memory.settings), memory._wiring.archive
        search = archive.search([person.key], Filters())
        for case in history.cases:
            query = read_query(case.text, person)
            by_meaning = memory._wiring.meaning.closeness(DEFAULT_MODEL, query, [person.key])
            lines: dict[int, str] = {}
            for with_model, closeness in ((False, None), (True, by_meaning)):
                retrieval = Retrieval(archive, search, query, closeness, deliberate=False, project=case.project)
                matches = still_true(archive, replace(person, project=case.project), retrieval.found, history=True)[0]
                usage = retrieval.usage
                has_facts = sum(match.record.kind == "conclusion" for match in matches) >= LEAST_FACTS
                for match in matches:
                    match.was_read = history.was_read and has_facts and match.record.kind == "message"
                    if match.row not in lines:
                        lines[match.row] = retrieval.excerpt(match, LINE_TOKENS).record.text if case.needs else ""
                yield Trial(case.kind, case.project, with_model, query, usage, matches, case.needs, case.harms, lines)


def _unrelated(chance: random.Random, count: int, projects: Sequence[str] = ("",)) -> list[Case]:
    texts = chance.sample(UNRELATED_TEXTS, count)
    cases = [Case(text, project=chance.choice(projects), kind=UNRELATED) for text in texts]
    return cases + [Case(text, kind=OFF) for text in chance.sample(OFF_TOPIC, min(count, len(OFF_TOPIC)))]


def _holds(wanted: str, text: str) -> bool:
    return wanted in text


def _chores(person: Person, chance: random.Random) -> list[Record]:
    """Tasks that bear on nothing, and share the ordinary words of any other."""
    forms = ("add a {} to the list", "create a {} page", "fix the {} file", "make the {} bigger", "set up a new {}")
    things = ("banner", "sidebar", "widget", "tooltip", "carousel", "avatar", "slider", "badge", "ribbon", "gallery")
    texts = chance.sample([form.format(thing) for form in forms for thing in things], chance.randint(0, 50))
    return [person.record(f"m_chore{number}", "message", "user", text) for number, text in enumerate(texts)]


def _short(chance: random.Random) -> Iterator[History]:
    """Each case in a history of one to a few messages, and of them all."""
    lines = (HERE / "short_cases.txt").read_text(encoding="utf-8").splitlines()
    table = [line.split(" | ") for line in lines if not line.startswith("#")]
    for size in (2, 8, len(table)):
        chance.shuffle(table)
        for start in range(0, len(table), size):
            records, cases = [], []
            for said, *messages in table[start : start + size]:
                person = identify(chat_recall.origin(f"chat-{len(records)}"), Settings())
                records.append(person.record(f"m_{len(records)}", "message", "user", said))
                for message in messages:
                    cases.append(Case(message[2:], [partial(_holds, said)] if message[0] == "+" else []))
            if size > 2:
                records += _chores(person, chance)
            yield History(records, cases + _unrelated(chance, min(size, 20)), time.time())


def _with_facts(person: everyday.Person) -> list[Record]:
    """Their messages, and the facts that the learner's recorded replies make of them."""
    with closing(everyday_learning.lived(person.name, defaultdict(Counter))) as parts:
        _, memory = next(parts)
        return [*memory.admin.messages(limit=len(person.chats)), *memory.admin.facts(history=True)]


def _everyday(name: str, chance: random.Random) -> Iterator[History]:
    for person in everyday.read_people(HERE / "everyday"):
        if person.is_year != (name == "year"):
            continue
        cases = []
        for message in person.messages:
            if message.id and message.kind != "pick-up":  # Those are served by where we left off.
                needs = [partial(everyday._holds, alternatives=fact) for fact in message.must]
                harms = [partial(everyday._holds, alternatives=fact) for fact in message.must_not]
                cases.append(Case(message.text, needs, harms, message.project, message.kind))
        projects = sorted({message.project for message in person.messages})
        records = _with_facts(person) if name == "learned" else person.records(Path("/"))
        cases += _unrelated(chance, len(UNRELATED_TEXTS), projects)
        yield History(records, cases, person.sent, was_read=name == "learned")


def _coding() -> Iterator[History]:
    """Each repository's talk, without its steps. The others' prompts need nothing there, and many are long pastes."""
    files = sorted((HERE / "coding").glob("*.json"))
    repositories = {file.stem: json.loads(file.read_text(encoding="utf-8")) for file in files}
    for project, data in repositories.items():
        chats = [
            {"session": session["id"], "project": project, "at": session["start"], "role": role, "text": turn[key]}
            for session in data["sessions"]
            for turn in session["turns"]
            for role, key in (("user", "prompt"), ("assistant", "reply"))
            if turn[key]
        ]
        cases = []
        for name, other in repositories.items():
            for prompt in other["prompts"]:
                if prompt["kind"] == "resume":
                    continue
                if name == project:
                    needs = [partial(everyday._holds, alternatives=texts) for texts in prompt["needs"]]
                    cases.append(Case(prompt["text"], needs, project=project, kind=prompt["kind"]))
                else:
                    cases.append(Case(prompt["text"], project=project, kind="foreign"))
        yield History(everyday.Person(project, chats, []).records(Path("/")), cases, everyday.SENT)


def _chats(name: str, checkout: Path, chance: random.Random) -> Iterator[History]:
    for history in chat_recall.READERS[name](checkout):
        rarity, cases = chat_recall.rarities(history), []
        for question in history.questions:
            needs = [
                partial(chat_recall.is_recalled, passage) for passage in chat_recall.key_passages(question, rarity)
            ]
            cases.append(Case(question.text, needs, kind=question.kind))
        yield History(chat_recall.records(history), cases + _unrelated(chance, 25), history.asked_at.timestamp())


def _locomo(path: Path, chance: random.Random) -> Iterator[History]:
    for dialogue in read_locomo(path):
        cases = [Case(one.text, [partial(_holds, text) for text in one.evidence]) for one in dialogue.questions]
        names = {"peer_name": dialogue.user, "ai_peer": dialogue.assistant}
        yield History(dialogue.records, cases + _unrelated(chance, 50), time.time(), names)


def read_set(name: str, beam: Path, prefeval: Path, locomo: Path) -> Iterator[History]:
    chance = random.Random(1)
    if name in chat_recall.READERS:
        return _chats(name, beam if name == "beam" else prefeval, chance)
    if name == "locomo":
        return _locomo(locomo, chance)
    if name == "coding":
        return _coding()
    return _short(chance) if name == "short" else _everyday(name, chance)
