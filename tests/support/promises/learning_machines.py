"""Three homes that learn, tidy, undo and erase, each unaware of what the others are doing.

A fact has a token of its own, and a result has those of the facts that it stands for.
"""

import json
from collections import Counter

from ..doors import clock_off_by
from ..learning import change, item
from .household import origin_of
from .model import SEATS
from .three_machines import Life

WEIGHTS = {
    "learn": 5,
    "learn_again": 1,
    "learn_a_change": 1.5,
    "end": 0.5,
    "tidy": 9,
    "undo": 2,
    "forget_a_link": 3,
    "forget_conversation": 0.2,
    "ask": 6,
    "set_clock": 1,
    "sync": 7,
    "sync_in_trouble": 1.5,
    "sync_and_be_killed": 0.3,
    "go_quiet": 0.5,
}


class LearningLife(Life):
    def __init__(self, seed, folder, settings, server, tally):
        super().__init__(seed, folder, settings | {"learn_with": "host", "learn_daily_tokens": 10**9}, server, tally)
        self.machines[1].configure(mirror=False)
        self.seats = self.rng.sample([seat for seat in SEATS if not seat.is_visitor], 2)
        self.weights = WEIGHTS | ({} if server else {"sync_in_trouble": 0, "forget_conversation": 0})
        self.ended = set()

    def say(self):
        for seat in self.seats:
            self.learn(seat, 12)
        self.go_quiet()

    def learn(self, seat=None, count=3, **more):
        seat = seat or self.rng.choice(self.seats)
        facts = [self.model.add("learned item", seat) for _ in range(count)]
        self.teach(facts, seat, **more)
        return facts

    def teach(self, facts, seat, **more):
        """In a chat of its own, which is the only one that this machine has not read or heard of."""
        self.machine.learn()
        message = self.model.add("message", seat)
        self.machine.say(message.text, origin=origin_of(seat, message.number), turn=message.token)
        for fact in facts:
            fact.sources.append(message)
        summary = self.model.add("summary", seat, "replaced")
        summary.sources = [message]
        items = (item(fact.text, message.text, "detail", **more) for fact in facts)
        assert len(self.machine.learn(*items, summary=summary.text)) == 1

    def current(self, machine=None):
        facts = (machine or self.machine).admin.facts()
        return sorted((fact for fact in facts if fact.traits.author == "learner"), key=lambda fact: fact.text)

    def pick(self, *, results=True):
        """A current fact of this machine, with the model's facts that it stands for."""
        facts = [one for one in self.current() if one.traits.form != "pattern" and (results or not one.traits.form)]
        fact = self.rng.choice(facts)
        return fact, self.model.found_in(fact.text)

    def learn_again(self):
        _, [known] = self.pick(results=False)
        if known.state == "kept" and known not in self.ended:
            self.unsure.add(known)  # An erasure of one source may cross the news of the other.
            self.teach([known], known.seat)

    def learn_a_change(self):
        fact, known = self.pick()
        [new] = self.learn(known[0].seat, 1, replaces=[fact.text])
        left = [one.text for one in self.current()]
        self.ended.update(known if fact.text not in left else [])
        self.ended.update([new] if new.text not in left else [])  # By a wrong clock, it was said before the other.

    def end(self):
        fact, known = self.pick()
        self.machine.admin.end(fact.id)
        self.ended.update(known)

    def tidy(self):
        def choose(texts):
            pair = self.rng.sample(texts[-5:], 2)  # Of few, so that machines often choose the same.
            known = self.model.found_in(" ".join(pair))
            tokens = " ".join(sorted(one.token for one in known))
            form = self.rng.choice(["merge", "merge", "merge", "settle", "pattern"])
            if form == "settle":
                self.unsure.update(known)
            return [change(form, *pair, text=f"The spare key is in box {tokens}")]

        self.tally["tidied"] += len(self.machine.tidy(choose))

    def results(self, machine):
        return {fact.id for fact in machine.facts() if fact.traits.form}

    def undo(self):
        if self.results(self.machine):
            self.tally["undone"] += len(self.machine.admin.undo_tidying())

    def forget_a_link(self):
        """A first-hand fact, which a result may stand for, or its message."""
        facts = [fact for fact in self.machine.facts() if not fact.traits.form and len(fact.traits.sources) == 1]
        fact = self.rng.choice(sorted(facts, key=lambda fact: fact.text))
        [known] = self.model.found_in(fact.text)
        way = self.rng.choice(["id", "text", "message"] if len(known.sources) == 1 else ["id", "text"])
        self.machine.forget(
            **{"id": {"id": fact.id}, "text": {"text": known.token}}.get(way, {"id": fact.traits.source})
        )
        self.note_erasure(lambda one: one is (known.sources[0] if way == "message" else known))

    def forget_conversation(self):
        if not self.has_skew:
            fact, [known] = self.pick(results=False)
            self.machine.forget(conversation=fact.conversation)
            self.note_erasure(lambda one: one.seat.place == known.seat.place)
            self.learn(known.seat, 8)

    def note_erasure(self, chosen):
        self.model.forget(chosen)
        for one in self.model.items.values():
            if one.kind == "summary" and one.sources[0].state == "forgotten":
                one.state = "forgotten"
        self.tally["erased"] += 1

    def ask(self):
        wanted = self.rng.choice(list(self.model.items.values())[-30:])
        seat = wanted.seat if self.rng.random() < 0.5 else self.rng.choice(SEATS)
        question = self.rng.choice([f"What is in {wanted.token}?", "Where did we leave off?"])
        for heard in self.model.found_in(self.machine.block(question, origin_of(seat, "new"))):
            assert heard.is_for(seat), f"{seat} was shown {heard}"
            assert heard not in self.erased_on, f"Machine {self.number} revived {heard}"
            self.tally[f"heard a {heard.kind}"] += 1

    def go_quiet(self):
        """All hold the same. What is kept is said by exactly one current fact, and what is erased is nowhere."""
        made = set().union(*map(self.results, self.machines))
        for self.number in [0, 1, 2] * 3:
            with clock_off_by(self.skews[self.number]):
                self.sync()
        first, *others = (machine.facts() for machine in self.machines)
        for other in others:
            differences = {fact.text: (first.get(fact), other.get(fact)) for fact in first | other}
            assert other == first, {text: pair for text, pair in differences.items() if pair[0] != pair[1]}
        self.tally["results that gave way"] += len(made - self.results(self.machine))

        said = [fact.text for fact in self.current() if fact.traits.form != "pattern"]
        counts = Counter(self.model.found_in(" ".join(said)))
        for fact in self.model.kept("learned item"):
            allowed = (0, 1) if fact in self.unsure else (0,) if fact in self.ended else (1,)
            assert counts[fact] in allowed, f"{fact} is current {counts[fact]} times"
        everywhere = [fact.text for fact in first]
        spares = self.machine.client().spares({}, "")
        everywhere += [spare.item.text for spare in spares]
        for one in self.model.found_in(" ".join(everywhere)):
            assert one.state != "forgotten", f"{one} is still held"
        self.erased_on = {one: {0, 1, 2} for one in self.model.items.values() if one.state == "forgotten"}
        assert {spare.item.id for spare in spares if spare.item.traits} == {fact.id for fact in first}
        if self.server:
            logs = self.server.workspace(self.machine.settings["workspace"]).logs
            assert not self.model.found_in(json.dumps(logs)), "Text has reached the logs"
