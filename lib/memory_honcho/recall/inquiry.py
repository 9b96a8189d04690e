"""A deliberate look into memory, by a tool or a command. It waits for Honcho, and notes what is missing."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ..base.threads import wait
from ..cleaning import clean
from ..errors import HonchoError
from ..model.people import Context
from ..model.records import Record, Role
from ..store.archive import Archive
from ..store.index import Filters
from .meaning import Meaning
from .query import read_search
from .retrieval import Retrieval, own_copies
from .work import Work

if TYPE_CHECKING:
    from ..honcho.cache import Profile
    from ..honcho.link import Honcho
    from ..honcho.view import HonchoView

T = TypeVar("T")

MATCH_TOKENS = 300


class Inquiry:
    def __init__(self, archive: Archive, meaning: Meaning, context: Context, honcho: "Honcho | None") -> None:
        self._archive = archive
        self._meaning = meaning
        self._honcho = honcho
        self.context = context
        self.person = context.person
        self.view = honcho.view(context) if honcho else None
        self.degraded = context.route.problem

    def ask(self, question: Callable[["HonchoView"], T]) -> Future[T] | None:
        """Start a request, unless there is no Honcho or it has just failed."""
        if not (self._honcho and self.view) or self.degraded:
            return None
        return self._honcho.ask(self.context, partial(question, self.view))

    def cached(self, role: Role = "user") -> "Profile | None":
        """What stands in for Honcho's profile of the person."""
        if not (self._honcho and self.view) or role != "user":
            return None
        return self._honcho.cached_profile(self.context)

    def deliver(self, changed: Sequence[Record]) -> None:
        """The change is safe already. Wait briefly for Honcho, so that the result can say where it is."""
        cause = self._honcho.deliver_briefly(self.context, changed) if self._honcho else ""
        if cause:
            self.degraded = f"Done on this machine, and queued for Honcho. {cause}"

    def answer(self, asked: Future[T] | None) -> T | None:
        try:
            return asked.result() if asked and wait([asked]) else None
        except HonchoError as error:
            self.degraded = str(error)
            return None

    def search(self, text: str, filters: Filters, limit: int, keys: Sequence[str] = ()) -> list[Record]:
        """The best first. `keys` are for the command line, which may read more of the archive than a turn."""
        archive = self._archive
        settings = self.context.settings
        keys = keys or [self.person.key]
        query = read_search(clean(text, settings), self.person)
        if query.is_empty:
            return []
        asked = []
        if filters.kind in (None, "message"):
            asked.append(self.ask(lambda view: view.messages(query.text, filters, limit)))
        if filters.kind in (None, "conclusion"):
            asked.append(self.ask(lambda view: view.conclusions(query.text, filters, limit)))
        closeness = self._meaning.closeness(settings.embedding_model, query, keys)
        search = archive.search(keys, filters)
        retrieval = Retrieval(archive, search, query, closeness, deliberate=True, project=self.person.project)
        remote = [record for future in asked for record in self.answer(future) or ()]
        found = [retrieval.excerpt(match, MATCH_TOKENS).record for match in retrieval.matches(remote)[:limit]]
        return [record for record in own_copies(archive, self.person, found) if not record.is_folded]

    def search_with_steps(self, text: str, filters: Filters, limit: int, keys: Sequence[str] = ()) -> list[Record]:
        """Never for a learner. Steps have no score, so they get the last third of the places, and any left over."""
        found = [] if filters.kind == "worklog" else self.search(text, filters, limit, keys)
        if filters.kind not in (None, "worklog"):
            return found
        query = read_search(clean(text, self.context.settings), self.person)
        room = max(limit // 3, limit - len(found))
        steps = Work(self._archive.worklogs, self.person).search(query, filters, room, MATCH_TOKENS)
        return found[: limit - len(steps)] + steps

    def as_shown(self, records: Sequence[Record]) -> list[Record]:
        """A fact that Honcho has goes by Honcho's id."""
        remote_ids = self._archive.owed.remote_ids(self.context.route.server_id, (record.id for record in records))
        return [replace(record, id=remote_ids.get(record.id, record.id)) for record in records]
