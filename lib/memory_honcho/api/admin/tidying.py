"""Tidying on the operator's request, undoing it, and the rules that it suggests."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...errors import InputError
from ...learning.learner import Learner
from ...learning.review import Run
from ...learning.tidying import Tidier
from ...model.records import Record, Terms, new_id
from ...settings.sources import Configuration
from ...store.tidying import traits_of
from ...store.writer import Writer
from .notes import Notes


@dataclass
class Tidying:
    writer: Writer
    configuration: Configuration
    learner: Learner
    tidier: Tidier
    notes: Notes

    def __post_init__(self) -> None:
        self.archive = self.writer.archive

    def tidy(self, *, preview: bool = False) -> list[Run]:
        """Tidy everybody's facts now, with a call for each audience and project. A preview pays, and stores nothing."""
        settings = self.configuration.settings
        if not settings.learns:
            raise InputError("Learning is off. Choose a model with `memory-honcho config set learn_with host`.")
        if not self.archive.exists():
            return []
        with self.learner.alone(-1):
            at = time.time()
            left = self.tidier.left_to_hosts(settings, preview=preview)
            return [self.tidier.tidy(*part, at, preview=preview) for part in self.tidier.readable(settings)] + left

    def undo_tidying(self, result_id: str | None = None, *, preview: bool = False) -> list[Record]:
        """Take back the last run, or the one that made this fact, and any later result that rests on it.

        Returns the results. They are not made again.
        """
        results = self.archive.tidying.results() if self.archive.exists() else []
        chosen = [fact for fact in results if result_id in (None, fact.id)]
        if not chosen:
            raise InputError(f"No run of tidying made {result_id}." if result_id else "There is no tidying to undo.")
        going = [fact for fact in results if traits_of(fact).run == traits_of(chosen[-1]).run]
        going += [fact for fact in self.archive.facts.resting_on({fact.id for fact in going}) if fact not in going]
        if not preview:
            self._take_back(going)
        return going

    def undo_result(self, result_id: str) -> list[Record]:
        """Take back one result, or turn a suggestion down, with any later result that rests on it."""
        going = [fact for fact in self.archive.tidying.results() if fact.id == result_id]
        if not going:
            raise InputError("This has been taken back or erased since it was shown.")
        going += self.archive.facts.resting_on({result_id})
        self._take_back(going)
        return going

    def suggestions(self) -> list[Record]:
        """Rules that no chat is given until they are accepted."""
        return self.archive.tidying.suggestions() if self.archive.exists() else []

    def accept_suggestion(self, suggestion_id: str) -> Record:
        """Make it a standing request, as if the operator had written it."""
        for one in self.suggestions():
            if one.id == suggestion_id:
                request = self.notes.note(one.text, kind="instruction", project=traits_of(one).scope, peer=one.person)
                self._take_back([one])
                return request
        raise InputError(f"There is no suggestion {suggestion_id}. `memory-honcho tidy --suggestions` lists them.")

    def suggest_again(self, suggestion: Record) -> None:
        """Bring back one that was answered, unless its words or its grounds have been erased. Its id is spent."""
        again = replace(suggestion, id=new_id("conclusion"))
        self.writer.copy_in([again], Terms.on(self.configuration.route))

    def _take_back(self, results: Sequence[Record]) -> None:
        self.writer.take_back([fact.id for fact in results], Terms.on(self.configuration.route), as_shown=True)
