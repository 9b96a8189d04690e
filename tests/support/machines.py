"""Several homes on one workspace."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from memory_honcho import Memory
from support.helpers import stop_jobs

from .helpers import OPERATOR, archived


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
