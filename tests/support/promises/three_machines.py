"""Three homes on one workspace, with outages, lost replies, kills and clocks that are wrong.

Steps are drawn from a seeded generator by weight, so that most are cheap. A life is replayed by its seed.
"""

import itertools
import json
import os
import random
import signal
import sys
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from memory_honcho import MemoryHonchoError

from ..doors import DAY, HOUR, clock_off_by
from ..helpers import let_doubts_settle
from ..machines import Machine
from .household import PATIENT, origin_of
from .model import LINKS, SEATS, Model

WEIGHTS = {
    "say": 45,
    "ask": 45,
    "save": 2,
    "forget_by_tool": 0.7,
    "forget_text": 1,
    "forget_conversation": 0.5,
    "forget_peer": 0.3,
    "set_clock": 2,
    "sync": 2,
    "sync_in_trouble": 1.5,
    "sync_and_be_killed": 0.4,
    "go_quiet": 0.1,
}
FAULTS = [(503, None), (429, None), ("reset", None)] + [
    (how, request)
    for how in ("lost", 503)
    for request in (
        "add_messages",
        "append_to_log",
        "read_log",
        "list_messages",
        "delete_session",
        "create_conclusions",
    )
]
# A kill falls on a return from one of these.
KILLING = {"fsync", "replace", "truncate", "recv", "__exit__"}


@dataclass(eq=False)
class Erasure:
    """One that some machine may not have heard of."""

    covers: object  # what is said later, and would have gone if it had been said before
    gone: list
    known_to: set = field(default_factory=set)
    is_published: bool = False


class Life:
    def __init__(self, seed, folder, settings, server, tally):
        """`server` is the fake, or None for a real Honcho, which cannot be made to fail."""
        self.rng, self.server, self.tally = random.Random(seed), server, tally
        self.model, self.erasures, self.erased_on = Model(), [], {}
        self.unsure, self.exposed = set(), set()  # judged by a wrong clock; items that an erasure may take from Honcho
        settings = PATIENT | settings | {"peers": LINKS}
        self.machines = [Machine(folder / str(n), settings | {"mirror": n < 2 or seed % 3 > 0}) for n in range(3)]
        self.seats = self.rng.sample(SEATS, 4)  # who speaks in this life; anybody asks
        self.skews, self.has_skew = [0, 0, 0], seed % 2 == 1
        self.weights = WEIGHTS | ({} if server else {"sync_in_trouble": 0, "forget_conversation": 0, "forget_peer": 0})

    def live(self, steps):
        try:
            self.number = 0
            self.say()
            for rule in self.rng.choices(list(self.weights), list(self.weights.values()), k=steps):
                self.number = self.rng.randrange(3)
                with clock_off_by(self.skews[self.number]):
                    getattr(self, rule)()
                self.tally["steps"] += 1
                self.tally[rule] += 1
            self.machines[2].configure(mirror=True)
            self.go_quiet()
        finally:
            for machine in self.machines:
                machine.memory.close(0)

    @property
    def machine(self):
        return self.machines[self.number]

    def held(self, machine):
        records = machine.memory._wiring.archive.inventory.records()
        own = (record for record in records if record.kind == "message" or record.traits.author != "import")
        return [(item, record) for record in own for item in self.model.found_in(record.text)]

    def add(self, kind, seat):
        item = self.model.add(kind, seat)
        for erasure in self.erasures:
            if erasure.covers(item):
                if self.has_skew and self.number not in erasure.known_to:
                    self.unsure.add(item)
                if kind == "conclusion":
                    self.exposed.add(item)
        return item

    def say(self):
        item = self.add("message", seat := self.rng.choice(self.seats))
        self.machine.say(item.text, origin=origin_of(seat), turn=item.token)

    def save(self):
        item = self.add("conclusion", seat := self.rng.choice([seat for seat in self.seats if not seat.is_visitor]))
        self.with_patience(lambda: self.machine.tool("conclude", origin_of(seat), conclusion=item.text))

    def ask(self):
        """Private: nothing reaches the wrong seat, and nothing comes back once this machine has erased it."""
        wanted = self.rng.choice(list(self.model.items.values())[-40:])
        seat = wanted.seat if self.rng.random() < 0.5 else self.rng.choice(SEATS)
        for item in self.model.found_in(self.machine.block(f"What is in {wanted.token}?", origin_of(seat))):
            assert item.is_for(seat), f"{seat} was shown {item}"
            assert self.number not in self.erased_on.get(item, ()), f"Machine {self.number} revived {item}"
            self.tally["heard"] += 1
        self.tally[f"asked for a {wanted.state} one"] += 1

    def erase(self, chosen, act, covers=lambda _item: False):
        here = {item for item, _ in self.held(self.machine)}
        act()
        gone = []
        for item in filter(chosen, self.model.kept()):
            if item in here or not self.has_skew:
                item.state = "forgotten"
                self.unsure.discard(item)
                self.erased_on[item] = {self.number}
                gone.append(item)
            else:
                self.unsure.add(item)
                if item.kind == "conclusion" and covers(item):
                    self.exposed.add(item)
        self.erasures.append(Erasure(covers, gone, {self.number}))

    def forget_by_tool(self):
        own = [pair for pair in self.held(self.machine) if not pair[0].seat.is_visitor]
        if not own:
            return
        item, record = self.rng.choice(own)
        origin = origin_of(item.seat)
        request = "Forget about the spare key."

        def call(ids):
            return self.with_patience(lambda: self.machine.tool("conclude", origin, forget_ids=ids))

        def forget():
            self.machine.block(request, origin)
            others = call([record.id]).get("would_also_go")
            if others:
                assert call([record.id, *(other["id"] for other in others)])["forgotten"]

        # A message goes with the facts that were saved in its turn.
        archive = self.machine.memory._wiring.archive
        kin = archive.facts.from_messages([record.id])
        kin += archive.chats.turns_of([record.traits.source] if record.traits else [])
        named = {item, *self.model.found_in(" ".join(one.text for one in kin))}
        self.erase(named.__contains__, forget)
        self.machine.say(request, origin=origin)  # Ends the turn, which may not repeat what it erased.

    def forget_text(self):
        item = self.rng.choice(list(self.model.items.values()))
        covers = lambda one: one is item  # noqa: E731
        self.erase(covers, lambda: self.machine.forget(text=item.token), covers)

    def forget_conversation(self):
        if held := self.held(self.machine):
            item, record = self.rng.choice(held)
            covers = lambda one: one.seat.place == item.seat.place  # noqa: E731
            self.erase(covers, lambda: self.machine.forget(conversation=record.conversation), covers)

    def forget_peer(self):
        if held := self.held(self.machine):
            item, record = self.rng.choice(held)
            covers = lambda one: one.seat.person == item.seat.person  # noqa: E731
            self.erase(covers, lambda: self.machine.forget(peer=record.person), covers)

    def set_clock(self):
        if self.has_skew:
            self.skews[self.number] = self.rng.choice([0, 0, HOUR, -HOUR, 2 * DAY, -2 * DAY])

    def with_patience(self, call):
        """Skips the wait in which a write whose reply was lost might still commit."""
        let_doubts_settle(self.machine.memory.paths)
        return call()

    def sync(self):
        done = self.with_patience(self.machine.poll)
        assert not done.pending
        assert not done.rejected
        for erasure in self.erasures:
            erasure.is_published |= self.number in erasure.known_to
            if erasure.is_published:
                erasure.known_to.add(self.number)
                for item in erasure.gone:
                    self.erased_on[item].add(self.number)

    def sync_in_trouble(self):
        how, request = self.rng.choice(FAULTS)
        passes = itertools.count(self.rng.choice([0, 0, 1, 3]), -1)
        fault = self.server.fail(how, request, when=lambda _request: next(passes) <= 0)
        with suppress(MemoryHonchoError):
            self.with_patience(self.machine.poll)
        self.server.heal()
        self.machine.memory._wiring.health.end_outage()
        self.tally["faults met"] += fault.reached.is_set()

    def sync_and_be_killed(self):
        if not hasattr(os, "fork"):
            return
        steps = itertools.count(self.rng.randrange(60), -1)

        def watch(_frame, event, function):
            if event == "c_return" and function.__name__ in KILLING:
                owner = type(getattr(function, "__self__", None)).__name__
                if owner in ("module", "socket", "_Connection") and not next(steps):
                    os.kill(os.getpid(), signal.SIGKILL)

        let_doubts_settle(self.machine.memory.paths)
        if not (child := os.fork()):
            try:
                self.machine.start()
                threading.setprofile(watch)
                sys.setprofile(watch)
                self.machine.poll()
                os._exit(0)
            finally:
                os._exit(1)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, -signal.SIGKILL)
        self.tally["killed"] += bool(code)

    def go_quiet(self):
        """Durable: once quiet, the mirrors hold the same, and that is all that was kept, once."""
        for self.number in [0, 1, 2] * 3:
            with clock_off_by(self.skews[self.number]):
                self.sync()
        held = [Counter(item for item, _ in self.held(machine)) for machine in self.machines]
        for item in self.unsure:
            item.state = "kept" if any(item in counts for counts in held) else "forgotten"
        for item in self.model.items.values():
            for number, (machine, counts) in enumerate(zip(self.machines, held, strict=True)):
                must = machine.settings["mirror"] and item not in self.exposed
                allowed = (0,) if item.state == "forgotten" else (1,) if must else (0, 1)
                assert counts[item] in allowed, f"Machine {number} has {item} {counts[item]} times"
            if item.state == "forgotten":
                self.erased_on[item] = {0, 1, 2}
            else:
                assert any(item in counts for counts in held), f"No machine has {item}"
        self.tally["judged by a wrong clock"] += len(self.unsure)
        self.erasures, self.unsure = [], set()
        if self.server:
            self.check_honcho(self.server.workspace(self.machine.settings["workspace"]))

    def check_honcho(self, workspace):
        counts = Counter(self.model.found_in(" ".join(workspace.texts())))
        assert max(counts.values(), default=1) == 1, f"Honcho has {counts.most_common(1)}"
        assert not [item for item in self.model.kept("message") if item not in counts], "Honcho lacks a message"
        assert not self.model.found_in(json.dumps(workspace.logs)), "Text has reached the logs"
