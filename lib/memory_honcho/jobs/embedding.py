"""Keeps the search by meaning up to date. Its place is the first record without a vector."""

from dataclasses import dataclass

from ..config.sources import Configuration
from ..recall.meaning import Meaning
from ..store.archive.changes import Change
from .scheduler import Job, Stopping


@dataclass
class Embedding(Job):
    doing = "indexing by meaning"
    works_while_closing = False

    meaning: Meaning

    def follows(self, change: Change) -> bool:
        return bool(change.add and self.meaning.model)

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        self.meaning.catch_up(configuration.settings.embedding_model, stopping=stopping)
