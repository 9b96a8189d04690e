"""Keeps the optional search by meaning loaded and up to date, off the turn's path."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..errors import InputError
from ..scheduler import Job, Stopping, Written
from ..settings.sources import Configuration
from ..store.counters import LINEAGE, REWRITTEN, Counters
from ..store.vectors import Vectors
from .finding import Closeness
from .query import Query

if TYPE_CHECKING:
    from .embeddings import Embedder
    from .nearness import VectorIndex

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"  # the one that `setup` turns on


class Meaning:
    def __init__(self, vectors: Vectors, tell: Callable[[str], object], wake: Callable[[], object]) -> None:
        """`wake` asks for `catch_up` in the background."""
        self._vectors, self._tell, self._wake = vectors, tell, wake
        self._indexing = threading.Lock()
        self._index: VectorIndex | None = None
        self._embedder: Embedder | None = None
        self._edition: list[int] = []
        self.model = self.problem = ""

    def closeness(self, model: str | None, query: Query, keys: Sequence[str]) -> Closeness | None:
        """None until the model and the vectors are loaded, and in a language that the model lacks."""
        if not model:
            return None
        is_current = model == self.model and self._edition == self._edition_now()
        index, embedder, closeness = self._index, self._embedder, None
        if is_current and index and embedder and query.terms and not embedder.languages.isdisjoint(query.languages):
            closeness = index.closeness(query.topic or query.text, keys)
        self._wake()  # Another process may have added to the archive.
        return closeness

    def catch_up(
        self,
        model: str | None,
        progress: Callable[[int], object] = lambda _count: None,
        stopping: Callable[[], bool] = lambda: False,
    ) -> None:
        """Load the model and embed what is new, and wait for both."""
        model = model or ""
        with self._indexing:
            if model != self.model and not stopping():
                self._embedder, self._index, self.model, self.problem = None, None, model, ""
                if model:
                    self._load(model)
            if self._embedder:
                self._follow_rewrites(self._embedder)
            while self._index and not stopping():
                count = self._index.advance()
                if count is None:
                    break
                progress(count)

    def _follow_rewrites(self, embedder: "Embedder") -> None:
        from .nearness import VectorIndex

        edition = self._edition_now()
        if not self._index or edition != self._edition:
            self._index, self._edition = VectorIndex(self._vectors, embedder), edition

    def _edition_now(self) -> list[int]:
        """The index only takes in new rows. This changes with a restore, and whatever else changes old ones."""
        return Counters(self._vectors.database).read(LINEAGE, REWRITTEN)

    def _load(self, model: str) -> None:
        try:
            from .embeddings import Embedder

            self._embedder = Embedder(model)
            return
        except ImportError:
            cause = "embedding_model needs libraries that are missing here: run `memory-honcho setup --meaning`."
        except InputError as error:
            cause = str(error)
        except Exception as error:  # noqa: BLE001 - ONNX Runtime and tokenizers raise nothing narrower
            cause = f"embedding_model {model} cannot be loaded ({type(error).__name__}): check or download it again."
        self.problem = f"{cause} Until that is fixed and the host restarted, recall is by words alone."
        self._tell(self.problem)


@dataclass
class Embedding(Job):
    """Keeps the search by meaning up to date, from the first record without a vector."""

    doing = "indexing by meaning"
    works_while_closing = False

    meaning: Meaning

    def follows(self, written: Written) -> bool:
        return bool(written.added and self.meaning.model)

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        self.meaning.catch_up(configuration.settings.embedding_model, stopping=stopping)
