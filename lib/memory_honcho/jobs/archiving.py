"""Archives the turns that had to wait. Its place is the oldest file that is left."""

from dataclasses import dataclass

from ..capture.turns import TurnQueue
from ..config.sources import Configuration
from .scheduler import Job, Stopping


@dataclass
class Archiving(Job):
    doing = "storing a turn"

    turns: TurnQueue

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        self.turns.save()
