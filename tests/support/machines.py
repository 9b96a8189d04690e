"""Several homes on one workspace."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from memory_honcho import Memory
from support.helpers import stop_jobs

from .helpers import OPERATOR, archived
from .learning import facts_shown, reply


@dataclass
class Machine:
    """It has no jobs in the background, so things happen in the order that a test gives."""

    home: Path
    settings: dict

    def __post_init__(self):
        self.configure()
        self.start()

    def start(self):
        self.memory = Memory(self.home)
        stop_jobs(self.memory)

    @property
    def admin(self):
        return self.memory.admin

    @property
    def folder(self):
        return self.home / "memory/honcho/assistant"

    def client(self):
        return self.memory._wiring.honcho().client(self.admin.configuration.route)

    def configure(self, **more):
        self.settings = self.settings | more
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "settings.yaml").write_text(yaml.safe_dump(self.settings))

    def say(self, *texts, origin=OPERATOR, **more):
        for text in texts:
            self.memory.remember(origin, text, "", **more)

    def tool(self, name, origin=OPERATOR, **arguments):
        result = self.memory.run_tool(origin, f"honcho_{name}", arguments)
        assert "error" not in result, result
        return result

    def learn(self, *items, summary=""):
        """Reads all that is unread, with a model that gives this answer. Returns the prompts."""
        return self._with_model(self.admin.learn, lambda _prompt: reply(*items, summary=summary))[1]

    def tidy(self, choose):
        """`choose` is given the texts of a call's facts, and returns changes that name some of them."""

        def answer(prompt):
            texts = facts_shown(prompt)
            changes = [one | {"facts": [texts.index(text) + 1 for text in one["facts"]]} for one in choose(texts)]
            return json.dumps({"changes": changes})

        return [result.fact for run in self._with_model(self.admin.tidy, answer)[0] for result in run.results]

    def _with_model(self, call, answer):
        prompts = []

        def model(_system, prompt):
            prompts.append(prompt)
            return answer(prompt)

        self.memory.use_host_model(model)
        return call(), prompts

    def facts(self):
        """All that machines are to agree on, of history too."""
        known = (fact for fact in self.admin.facts(history=True) if fact.traits.author != "import")
        unordered = {"quote": "", "source": "", "more_sources": ()}
        return {fact: (replace(fact.traits, **unordered), set(fact.traits.sources)) for fact in known}

    def forget(self, **choice):
        self.admin.forget(self.admin.plan_forgetting(**choice))

    def poll(self):
        """As the background job syncs: it goes by the logs, and does not look at every session."""
        return self.admin.sync(survey=False)

    def holds(self, kind="message"):
        return sorted(archived(self.memory, kind))

    def block(self, question, origin=OPERATOR):
        return self.memory.recall(origin, question, recent=[]).text


def settle(*machines):
    for machine in machines * 2:
        machine.poll()
