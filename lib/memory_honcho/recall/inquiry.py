"""A deliberate look into memory, by a tool or a command. It waits for Honcho, and notes what is missing."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..base.threads import QUESTIONS, wait
from ..cleaning import clean
from ..errors import HonchoError
from ..honcho.clients import Clients
from ..honcho.view import HonchoView
from ..model.people import Context
from ..model.records import Record
from ..store.archive import Archive
from ..store.index import Filters
from .knowing import own_copies
from .meaning import Meaning
from .query import read_search
from .retrieval import Retrieval

T = TypeVar("T")

ITEM_TOKENS = 300


class Inquiry:
    def __init__(
        self,
        archive: Archive,
        clients: Clients,
        meaning: Meaning,
        context: Context,
        read_erasures: Callable[[Context], None],
    ) -> None:
        self._read_erasures = read_erasures
        self._archive, self._meaning, self.context, self.person = archive, meaning, context, context.person
        server, self.server_id, self.degraded = context.route.server, context.route.server_id, context.route.problem
        self.honcho = HonchoView(archive, clients, server, context.settings, self.person) if server else None

    def ask(self, question: Callable[[HonchoView], T]) -> Future[T] | None:
        """Start a request, unless there is no Honcho or it has just failed."""

        def informed(honcho: HonchoView) -> T:
            self._read_erasures(self.context)
            return question(honcho)

        return QUESTIONS.submit(partial(informed, self.honcho)) if self.honcho and not self.degraded else None

    def answer(self, asked: Future[T] | None) -> T | None:
        try:
            return asked.result() if asked and wait([asked]) else None
        except HonchoError as error:
            self.degraded = str(error)
            return None

    def search(self, text: str, filters: Filters, limit: int, keys: Sequence[str] = ()) -> list[Record]:
        """The best first. `keys` are for the command line, which may read more of the archive than a turn."""
        archive, settings, keys = self._archive, self.context.settings, keys or [self.person.key]
        query = read_search(clean(text, settings), self.person)
        if query.is_empty:
            return []
        asked = [
            self.ask(partial(ask, query=query.text, filters=filters, limit=limit))
            for kind, ask in (("message", HonchoView.messages), ("conclusion", HonchoView.conclusions))
            if filters.kind in (None, kind)
        ]
        closeness = self._meaning.closeness(settings.embedding_model, query, keys)
        search = archive.search(keys, filters)
        retrieval = Retrieval(archive, search, query, closeness, deliberate=True, project=self.person.project)
        remote = [record for future in asked for record in self.answer(future) or ()]
        found = [retrieval.excerpt(match, ITEM_TOKENS).record for match in retrieval.matches(remote)[:limit]]
        return own_copies(archive, self.person, found)

    def as_shown(self, records: Sequence[Record]) -> list[Record]:
        """A conclusion that Honcho has goes by Honcho's id."""
        remote_ids = self._archive.owed.remote_ids(self.server_id, (record.id for record in records))
        return [replace(record, id=remote_ids.get(record.id, record.id)) for record in records]
