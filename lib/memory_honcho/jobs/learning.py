"""Learns from the turns that wait, as each chat falls due. Its place is the archive's list of them."""

from dataclasses import dataclass

from ..config.sources import Configuration
from ..errors import ModelError
from ..learning.learner import Learner
from ..store.archive.changes import Change
from .scheduler import Job, Stopping


@dataclass
class Learning(Job):
    doing = "learning"
    works_while_closing = False

    learner: Learner

    def follows(self, change: Change) -> bool:
        return change.to_learn

    def run(self, configuration: Configuration, stopping: Stopping) -> float | None:
        """One batch a run, so that each is learned with the settings of its own moment."""
        try:
            return None if stopping() else self.learner.step(configuration.settings)
        except ModelError:
            if self.learner.spending.read().failures > 1:  # The operator has been told, and `status` still says it.
                return 0
            raise
