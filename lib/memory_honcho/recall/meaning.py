"""Keeps the optional search by meaning loaded and up to date, off the turn's path."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from ..api.parts import Stores
from ..base.threads import Worker
from ..errors import InputError
from .matching import Closeness
from .query import Query

if TYPE_CHECKING:
    from .embeddings import VectorIndex


class Meaning:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._worker = Worker(self._work)
        self._indexing = threading.Lock()
        self._model = ""
        self._index: VectorIndex | None = None
        self.problem = ""

    def closeness(self, model: str | None, query: Query, keys: Sequence[str]) -> Closeness | None:
        """None until the model has loaded, and if it cannot be: recall is then by words alone."""
        if not model:
            return None
        index = self._index if model == self._model else None
        closeness = index.closeness(query.topic or query.text, keys) if index and query.terms else None
        self.wake()  # Another process may have added to the archive.
        return closeness

    def wake(self) -> None:
        self._worker.wake()

    def stop(self, timeout: float) -> None:
        self._worker.stop(timeout)

    def catch_up(self, progress: Callable[[int], object] = lambda _count: None) -> None:
        """Load the model and embed what is new, and wait for both."""
        self._catch_up(progress, lambda: False)

    def _work(self) -> None:
        with self._stores.guard("indexing by meaning"):
            self._catch_up(lambda _count: None, lambda: self._worker.stopping)

    def _catch_up(self, progress: Callable[[int], object], stopping: Callable[[], bool]) -> None:
        with self._indexing:
            model = self._stores.configuration().settings.embedding_model or ""
            if model != self._model and not stopping():
                self._index, self._model, self.problem = None, model, ""
                if model:
                    self._load(model)
            while self._index and not stopping() and (count := self._index.advance()) is not None:
                progress(count)

    def _load(self, model: str) -> None:
        try:
            from .embeddings import Embedder, VectorIndex

            self._index = VectorIndex(self._stores.archive.vectors, Embedder(model))
            return
        except ImportError:
            cause = "embedding_model needs the `semantic` extra: run `memory-honcho install --semantic`."
        except InputError as error:
            cause = str(error)
        except Exception as error:  # noqa: BLE001 - ONNX Runtime and tokenizers raise nothing narrower
            cause = f"embedding_model {model} cannot be loaded ({type(error).__name__}): check or download it again."
        self.problem = f"{cause} Until that is fixed and the host restarted, recall is by words alone."
        self._stores.guard.report(self.problem)
