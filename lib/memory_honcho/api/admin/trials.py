"""The block that a message would get, and what it would just miss. A trial stores nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ...errors import HonchoError, InputError
from ...model.match import Match
from ...model.people import Context, Origin, Person, identify
from ...model.records import person_key
from ...recall.block import LeftOut, Recall
from ...recall.inquiry import Inquiry
from ...recall.meaning import Meaning
from ...recall.recaller import Recaller
from ...recall.retrieval import holding_in
from ...scheduler import Progress, unwatched
from ...settings.route import Route
from ...settings.sources import Configuration
from ...store.archive import Archive
from ...store.index import Filters
from ...store.inventory import Reader
from ...store.projects import Projects
from .notes import person_of

if TYPE_CHECKING:
    from ...honcho.link import Honcho

MAX_LEFT_OUT = 10
MAX_OF_OTHERS = 3


@dataclass
class Trials:
    archive: Archive
    configuration: Configuration
    projects: Projects
    meaning: Meaning
    recaller: Recaller
    recall: Callable[[Origin, str], Recall]
    honcho: "Honcho | None"

    def warm_up(self, progress: Progress = unwatched) -> None:
        """Wait for what a turn never waits for: the SDK, the embedding model, and the vectors of what is new."""
        self.archive.inventory.schema()  # A broken archive stops here.
        if self.honcho and self.configuration.route.server:
            with suppress(HonchoError):  # Whatever uses Honcho next will say so.
                self.honcho.client(self.configuration.route)
        self.meaning.catch_up(self.configuration.settings.embedding_model, progress)

    def explain(self, origin: Origin, message: str) -> Recall:
        """The block that a turn would get, with the best that it left out. It stores nothing."""
        recall = self.recall(replace(origin, session=""), message)
        person = identify(origin, self.configuration.settings)
        return self._with_near_misses(recall, self.projects.place(person), message) if person else recall

    def try_message(self, message: str, reader: Reader, project: str = "") -> Recall:
        """As `explain`, for the first turn of a session in a person's or a group's latest chat. It starts no job."""
        context = self._context(reader, project)
        recall = self.recaller.recall(context, message, None, (), self.honcho.asker if self.honcho else None)
        if not message:
            return recall
        recall = self._with_near_misses(recall, context.person, message)
        return replace(recall, left_out=(*recall.left_out, *self._of_others(context.person, message)))

    def always_given(self, reader: Reader, project: str = "") -> dict[str, str]:
        """The facts that a chat's first block holds whatever the message is: each id with its part's name."""
        recall = self.recaller.always(self._context(reader, project), self.honcho.asker if self.honcho else None)
        return {match.record.id: part.name for part in recall.parts for match in part.matches}

    def _context(self, reader: Reader, project: str) -> Context:
        configuration = self.configuration
        if configuration.closed:
            raise InputError(configuration.closed)
        settings = configuration.settings
        person = person_of(reader, self.archive, settings, project)
        deadline = time.monotonic() + settings.recall_wait_ms / 1000
        return Context(settings, configuration.route, person, deadline=deadline)

    def _local_inquiry(self, person: Person) -> Inquiry:
        return Inquiry(self.archive, self.meaning, Context(self.configuration.settings, Route(), person), None)

    def _of_others(self, person: Person, message: str) -> list[LeftOut]:
        """The facts that match, and that this speaker may not be told."""
        inquiry = self._local_inquiry(person)
        others = (one.name for one in self.archive.inventory.readers(0, -1) if not one.group)
        keys = [person_key(name) for name in others if person_key(name) != person.key]
        found = inquiry.search(message, Filters("conclusion"), MAX_LEFT_OUT, keys) if keys else []
        hidden = [fact for fact in found if not person.sees(fact)][:MAX_OF_OTHERS]
        return [LeftOut(Match(fact, 0, "archive"), "somebody else's, or private") for fact in hidden]

    def _with_near_misses(self, recall: Recall, person: Person, message: str) -> Recall:
        left_out = {one.match.record.id or one.match.record.text: one for one in recall.left_out}
        inquiry = self._local_inquiry(person)
        is_full = any(one.reason == "no room" for one in recall.left_out)  # Then a weak match is no near miss.
        reason = "too weak a match" if self.configuration.settings.injects else "turns get no block"
        found = [] if is_full else inquiry.search(message, Filters(), len(recall.matches) + MAX_LEFT_OUT)
        weak, barred = holding_in(self.archive, person.project, [Match(record, 0, "archive") for record in found])
        for one in (*barred, *(LeftOut(match, reason) for match in weak)):
            left_out.setdefault(one.match.record.id, one)
        for match in recall.matches:
            left_out.pop(match.record.id, None)
        ordered = sorted(left_out.values(), key=lambda one: one.reason == "no room")  # Many would hide the rest.
        return replace(recall, left_out=tuple(ordered[:MAX_LEFT_OUT]))
