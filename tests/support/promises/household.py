"""One home with its people and its Honcho, and the checks that follow every step."""

import json
import random
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import yaml
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition

from memory_honcho import Memory, Origin

from ..doors import exported
from .model import LINKS, SEATS, Model

seats = st.sampled_from(SEATS)
picks = st.integers(0, 999)
PATIENT = {"recall_wait_ms": 20_000, "timeout_seconds": 20}


def pick(items, number):
    return items[-1 - number % len(items)]


def origin_of(seat, visit=0):
    session = f"{seat.place}-{0 if seat.is_visitor else visit}"  # A visitor has only one.
    if seat.room:
        return Origin.group(seat.channel, seat.sender, conversation=seat.room, session=session)
    if seat.channel == "local":
        return Origin(session)
    return Origin.direct(seat.channel, seat.sender, session=session)


def costly(condition=lambda _self: True):
    """For a rule that runs a command. It waits its turn, so that there is something to work on and steps stay cheap."""
    return precondition(lambda self: self.steps >= self.last_command + 6 and condition(self))


class Household(RuleBasedStateMachine):
    def __init__(self, cli, server, tally):
        super().__init__()
        self._cli, self.server, self.tally = cli, server, tally
        self.model, self.focus, self.steps, self.last_command = Model(), [], 0, 0
        self.exits, self.memory = ExitStack(), None
        self.folder = Path(tempfile.mkdtemp())
        self.exits.callback(shutil.rmtree, self.folder, ignore_errors=True)  # Windows keeps what is still open.
        self.home = self.folder / "home"
        data = self.home / "memory/honcho/assistant"
        self.paths = SimpleNamespace(data=data, archive=data / "archive.sqlite3", ledger=data / "synced_turns.json")

    @initialize(honcho=st.sampled_from(["none", "deriving", "none", "plain"]), worker=st.booleans(), seed=picks)
    def move_in(self, honcho, worker, seed):
        self.seed, self.rng = seed, random.Random(seed)
        self.workspace, settings = None, PATIENT | {"peers": LINKS}
        if honcho != "none":
            self.server.derives = honcho == "deriving"
            self.workspace = self.server.workspace(f"w{self.tally['homes']}")
            self.workspace.deletes_at_once = True
            settings |= {
                "base_url": self.server.url,
                "workspace": self.workspace.id,
            }
        self.tally["homes"] += 1
        self.paths.data.mkdir(parents=True)
        (self.paths.data / "settings.yaml").write_text(yaml.safe_dump(settings))
        self.start(worker)
        self.say(SEATS[0])

    def start(self, worker):
        if self.memory:
            self.memory.close(0)
        self.memory, self.worker = Memory(self.home), worker
        if not worker:
            self.memory.close()

    def teardown(self):
        with self.exits:
            self.server.heal()
            if self.memory:
                self.memory.close(0)
            self.server.workspaces.clear()
            self.server.requests.clear()

    def cli(self, *arguments):
        self.last_command = self.steps
        outcome = self._cli(*arguments, "--home", self.home)
        assert outcome.code == 0, outcome.err
        return outcome

    def say(self, seat, visit=0, reports=1):
        self.focus = question, answer = [self.model.add("message", seat) for _ in range(2)]
        for _ in range(reports):
            self.memory.remember(origin_of(seat, visit), question.text, answer.text, turn=f"t{question.number}")

    def hear(self, seat, answer):
        """Private: whatever any door gives passes through here."""
        items = self.model.found_in(answer if isinstance(answer, str) else json.dumps(answer))
        for item in items:
            assert item.may_reach(seat), f"{seat} was shown {item} in {answer}"
        return items

    def ask_for(self, item, seat):
        origin = origin_of(seat, self.rng.randrange(3))
        if item.kind == "card":
            return self.hear(seat, self.memory.run_tool(origin, "honcho_profile"))
        if self.rng.random() < 0.5:
            return self.hear(seat, self.memory.run_tool(origin, "honcho_search", {"query": item.token}))
        return self.hear(seat, self.memory.recall(origin, f"What is in {item.token}?", recent=[]).text)

    def rows(self):
        """Durable: the export has each kept item once, and nothing that was forgotten or refused."""
        rows = exported(self.cli)
        rows = [row for row in rows if "grounds" not in row.get("item", {})]  # A result of tidying repeats others.
        counts = Counter(item for row in rows for item in self.model.found_in(row["text"]))
        for item in self.model.items.values():
            allowed = {"kept": (1,), "replaced": (0, 1)}.get(item.state, (0,))
            assert counts[item] in allowed, f"The export has {item} {counts[item]} times"
        return {item: row for row in rows for item in self.model.found_in(row["text"])}

    def deliver(self):
        """Durable: once Honcho is well, it has every kept message."""
        self.server.heal()
        self.memory.flush()
        if self.workspace:
            held = self.model.found_in(" ".join(self.workspace.texts()))
            for item in self.model.kept("message"):
                assert item in held, f"Honcho lacks {item}"
            self.tally["delivered"] += len(held)

    @invariant()
    def the_promises_hold(self):
        """Somebody asks for what this step touched, or else for anything: one who may hear it, and one who may not."""
        self.steps += 1
        self.tally["steps"] += 1
        item, self.focus = self.rng.choice(self.focus or list(self.model.items.values())), []
        own = self.rng.choice([seat for seat in SEATS if item.is_for(seat)])
        answer = self.ask_for(item, own)
        if item.state == "kept":
            assert item in answer, f"{own} was not shown {item}"
            self.ask_for(item, self.rng.choice([seat for seat in SEATS if not item.is_for(seat)]))
        self.tally[f"asked for a {item.state} {item.kind}"] += 1
        if self.workspace:
            self.check_honcho()

    def check_honcho(self):
        """Durable: once, and in order. Private: a session has one audience, and nothing that was refused."""
        sessions = {}
        with self.server.lock:
            for message in self.workspace.messages:
                sessions.setdefault(message["session_id"], []).extend(self.model.found_in(message["content"]))
        for items in sessions.values():
            numbers = [item.number for item in items]
            assert numbers == sorted(set(numbers)), f"A session in Honcho has {numbers}"
            assert len({item.seat.audience for item in items}) == 1, f"A session in Honcho mixes {items}"
            assert all(item.state != "refused" for item in items), f"Honcho has one that was refused: {items}"
