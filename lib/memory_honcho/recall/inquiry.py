"""A deliberate look into memory, by a tool or a command. It waits for Honcho, and notes what is missing."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

from ..api.parts import Stores
from ..base.threads import spawn
from ..capture import clean
from ..config.sources import Configuration
from ..errors import HonchoError
from ..model.identity import Viewer
from ..model.records import Record
from ..store.archive.index import Filters
from .honcho_view import HonchoView
from .meaning import Meaning
from .query import read_search
from .retrieval import Retrieval

T = TypeVar("T")

ITEM_TOKENS = 300


class Inquiry:
    def __init__(self, stores: Stores, meaning: Meaning, configuration: Configuration, viewer: Viewer) -> None:
        self.stores, self.configuration, self.viewer = stores, configuration, viewer
        self._meaning = meaning
        self.honcho: HonchoView | None = None
        self.degraded = ""
        try:
            if server := stores.link.server(configuration):
                self.honcho = HonchoView(stores, server, configuration.settings, viewer)
        except HonchoError as error:
            self.degraded = str(error)
        self.server_id = self.honcho.server.id if self.honcho else ""

    def ask(self, question: Callable[[HonchoView], T]) -> Future[T] | None:
        """Start a request, unless there is no Honcho or it has just failed."""
        honcho = self.honcho
        return spawn(lambda: question(honcho)) if honcho and not self.degraded else None

    def answer(self, asked: Future[T] | None) -> T | None:
        try:
            return asked.result() if asked else None
        except HonchoError as error:
            self.degraded = str(error)
            return None

    def search(self, text: str, filters: Filters, limit: int, keys: Sequence[str] = ()) -> list[Record]:
        """The best first. `keys` are for the command line, which may read more of the archive than a turn."""
        archive, settings, keys = self.stores.archive, self.configuration.settings, keys or [self.viewer.key]
        query = read_search(clean(text, settings), self.viewer)
        if query.is_empty:
            return []
        asked = [
            self.ask(partial(ask, query=query.text, filters=filters, limit=limit))
            for kind, ask in (("message", HonchoView.messages), ("conclusion", HonchoView.conclusions))
            if filters.kind in (None, kind)
        ]
        closeness = self._meaning.closeness(settings.embedding_model, query, keys)
        search = archive.search(keys, filters)
        retrieval = Retrieval(archive, search, query, closeness, deliberate=True, project=self.viewer.project)
        remote = [record for future in asked for record in self.answer(future) or ()]
        return [retrieval.excerpt(hit, ITEM_TOKENS).record for hit in retrieval.hits(remote)[:limit]]

    def items(self, records: Sequence[Record]) -> list[dict[str, str]]:
        """Records as results show them. A conclusion that Honcho has goes by Honcho's id."""
        remote_ids = self.stores.archive.owed.remote_ids(self.server_id, (record.id for record in records))
        return [
            {"id": remote_ids.get(record.id, record.id), "kind": record.kind, "text": record.text}
            | {"speaker": record.peer, "date": record.date}
            | ({"project": record.project} if record.project else {})
            for record in records
        ]
