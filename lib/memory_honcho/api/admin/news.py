"""What has been learned, replaced, ended and tidied since the operator last looked, and taking it back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...base.clock import today
from ...errors import InputError
from ...model.records import Record
from ...store.tidying import traits_of
from ...store.visits import Happening as Happening
from ...store.visits import Since as Since
from ...store.visits import Visits
from ...store.writer import Writer
from .browser import Page, counted_page
from .notes import Change, Notes, version_of


class Ground(NamedTuple):
    """A fact, and what it rests on: other facts, or else a message."""

    fact: Record
    grounds: list["Ground"]
    message: Record | None


class News:
    def __init__(self, writer: Writer, notes: Notes) -> None:
        self._writer = writer
        self._archive = writer.archive
        self._notes = notes
        self._visits = Visits(writer.archive.database)
        self.look = self._visits.look

    def news(self, happening: Happening, since: Since, page: int = 1) -> Page[Record]:
        """Everybody's."""
        visits = self._visits
        return counted_page(page, visits.count(happening, since), partial(visits.facts, happening, since))

    def grounds_of(self, result: Record) -> list[Ground]:
        """What tidying made it from, down to the person's words."""
        facts = {fact.id: fact for fact in self._archive.tidying.chain(result)}
        said = self._archive.inventory.with_ids(traits_of(fact).source for fact in facts.values())
        messages = {message.id: message for message in said}

        def below(fact: Record, above: Sequence[str]) -> list[Ground]:
            grounds = []
            for name in traits_of(fact).grounds:
                if name in facts and name not in above:  # An imported file could make a circle.
                    deeper = below(facts[name], [*above, name])
                    message = None if deeper else messages.get(traits_of(facts[name]).source)
                    grounds.append(Ground(facts[name], deeper, message))
            return grounds

        return below(result, [result.id])

    def take_back(self, fact_id: str) -> list[Record]:
        """End a fact, and bring back what it had replaced. Returns those."""
        current = self._notes.latest(fact_id)
        if not current or current.id != fact_id:
            raise InputError("This has been changed or ended since it was shown, so nothing was undone.")
        replaced = self._archive.facts.replaced_by([fact_id])
        self._notes.end(fact_id)
        back = []
        for old in replaced:
            traits = traits_of(old)
            if traits.set_aside or "" < traits.until < today():
                continue
            with suppress(InputError):  # It has been saved again since.
                if traits.form:
                    self._notes.undo([Change(old.id, replace(traits, ended_at=None, replaced_by=""), version_of(old))])
                else:
                    self._writer.amend_fact(replace(old, traits=replace(traits, replaced_by="")), None)
                    self._notes.resume(old.id)
                back.append(old)
        return back
