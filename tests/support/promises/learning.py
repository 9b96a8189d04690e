"""The learner. Its model notes one fact and one summary of each chat, and checks what it is shown."""

import json

import yaml
from hypothesis import strategies as st
from hypothesis.stateful import rule

from memory_honcho.base.files import put_in_place

from ..learning import item, reply
from .forgetting import Forgetting
from .household import costly, origin_of, pick, picks, seats
from .model import SEATS


class Learning(Forgetting):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.summarised = {}  # by summary, the messages that it must go with any of
        self.noted = {}  # by message, its fact. A call is made again if anything is erased while it runs.

    @costly()
    @rule(seat=seats, source=st.none() | picks)
    def learn(self, seat, source):
        self.say(seat)
        self.last_command, shown = self.steps, []
        self.set_learn_with("host")
        self.memory.use_host_model(lambda _system, prompt: self.read_batch(prompt, shown))
        self.memory.admin.learn()
        self.set_learn_with("off")
        for reader, prompt in shown:
            self.hear(reader, prompt)
        self.focus = self.model.kept("learned item")[-1:]
        for other in (seat, self.rng.choice(SEATS)):
            self.carry_on(other)
        if source is not None:
            self.forget_a_source(source)

    def forget_a_source(self, number):
        [source] = pick(self.model.kept("learned item"), number).sources
        self.forget(lambda one: one is source, "--id", self.rows()[source]["id"])
        self.tally["forgot a source"] += 1
        self.carry_on(source.seat)

    def carry_on(self, seat):
        heard = self.hear(seat, self.memory.recall(origin_of(seat, self.steps), "carry on").text)
        self.tally["heard a summary"] += any(one.kind == "summary" for one in heard)

    def set_learn_with(self, value):
        path, draft = self.paths.data / "settings.yaml", self.folder / "draft"
        draft.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | {"learn_with": value}))
        put_in_place(draft, path, durable=False)

    def read_batch(self, prompt, shown):
        items, summaries = [], []
        for chat in prompt.split("The chat:\n")[1:]:
            lines = [json.loads(line) for line in chat.splitlines()]
            said = self.model.found_in(json.dumps(lines))
            shown.append((said[-1].seat, prompt))
            summary = self.model.add("summary", said[-1].seat, "replaced")  # It may be heard, and is not exported.
            self.summarised[summary] = said
            summaries.append(summary.text)
            for source in self.model.found_in(json.dumps([line for line in lines if line["role"] == "user"]))[:1]:
                if source not in self.noted:
                    self.noted[source] = self.model.add("learned item", source.seat)
                    self.noted[source].sources = [source]
                items.append(item(self.noted[source].text, source.text, "detail"))
        return reply(*items, summary=summaries if len(summaries) > 1 else summaries[0])

    def forget(self, chosen, *arguments):
        super().forget(lambda one: chosen(one) or any(map(chosen, self.summarised.get(one, ()))), *arguments)
