"""Tidying and undoing it. The model merges the last four facts of each call, in pairs."""

import json

from hypothesis import strategies as st
from hypothesis.stateful import rule

from ..learning import change, facts_shown, item, reply
from .household import costly, origin_of, pick, picks, seats
from .learning import Learning

AFTERWARDS = ["forget and undo", "undo", "forget", "keep"]


class Tidying(Learning):
    has_tidied = False

    @costly()
    @rule(seat=seats, then=st.sampled_from(AFTERWARDS), number=picks)
    def tidy(self, seat, then, number):
        self.last_command, shown = self.steps, []
        self.set_learn_with("host")
        self.memory.use_host_model(lambda _system, prompt: self.read_batch(prompt, shown))
        self.memory.admin.learn()
        self.learn_facts(seat)
        self.memory.use_host_model(lambda _system, prompt: self.merge_pairs(prompt, shown))
        runs = self.memory.admin.tidy()
        self.set_learn_with("off")
        for reader, prompt in shown:
            self.hear(reader, prompt)
        stored = [result.fact.text for run in runs for result in run.results]
        self.has_tidied = True
        self.tally["tidied"] += len(stored)
        if stored and "forget" in then:
            [source] = pick(self.model.found_in(stored[-1]), number).sources
            self.forget(lambda one: one is source, "--id", self.rows()[source]["id"])
            self.tally["forgot a ground"] += 1
        if "undo" in then:
            self.undo()
        self.focus = self.model.found_in(" ".join(stored))

    def results(self):
        return [fact for fact in self.memory.admin.facts(history=True) if fact.traits.grounds]

    @costly(lambda self: self.has_tidied)
    @rule()
    def undo(self):
        if not self.results():
            return
        undone = self.cli("tidy", "--undo", "--json").json["undone"]
        self.tally["undone"] += len(undone)
        self.focus = self.model.found_in(json.dumps([row["text"] for row in undone]))
        self.rows()

    def learn_facts(self, seat):
        facts = [self.model.add("learned item", seat) for _ in range(16)]
        items = []
        for number, said in enumerate((facts[:-1], facts[-1:])):
            message = self.model.add("message", seat)
            self.memory.remember(origin_of(seat), message.text, "Noted.", turn=f"t{message.number}-{number}")
            for fact in said:
                fact.sources = [message]
                items.append(item(fact.text, message.text, "detail"))
        self.memory.use_host_model(lambda _system, _prompt: reply(*items))
        self.memory.admin.learn()

    def merge_pairs(self, prompt, shown):
        texts = facts_shown(prompt)
        read = self.model.found_in(" ".join(texts))
        assert len({(one.seat.person, one.seat.audience) for one in read}) == 1, f"A call mixes {read}"
        shown.append((read[0].seat, prompt))
        tokens = " ".join(one.token for one in self.model.found_in(" ".join(texts[-4:-2])))
        others = " ".join(one.token for one in self.model.found_in(" ".join(texts[-2:])))
        last = len(texts)
        merges = {(last - 3, last - 2): tokens, (last - 1, last): others}
        changes = [change("merge", *pair, text=f"The spare key is in box {boxes}") for pair, boxes in merges.items()]
        return json.dumps({"changes": changes})

    def rows(self):
        """A kept fact is in exactly one current fact, whether that is itself or a result."""
        rows = super().rows()
        current = self.model.found_in(" ".join(fact.text for fact in self.memory.admin.facts()))
        for fact in self.model.kept("learned item"):
            assert current.count(fact) == 1, f"{fact} is current {current.count(fact)} times"
        for fact in self.model.found_in(" ".join(result.text for result in self.results())):
            assert fact.state == "kept", f"A result has {fact}"
        return rows
