"""Which records are near a text in meaning.

Memory holds one bit for each dimension of a vector, which is enough for a shortlist. The vectors themselves stay in the
archive, and give the similarities. So a record that has been erased is near nothing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base.containers import batches
from ..base.text import split_text
from ..language.cues import statements_in
from ..language.lexicon import detect
from ..language.spelling import words_in
from ..store.index import PREVIEW_CHARS
from ..store.vectors import Unembedded, Vectors
from .embeddings import Calibration, Embedder, centred

EMBED_ROWS = 128  # read from the archive at once
EMBED_BATCH = 16  # small, so that little is padding and a turn's own query never waits long
SHARD_ROWS = 16_384
LOAD_ROWS = 2_048
SHORTLIST = 1_000
SAMPLE = 250  # records that tell how close an unrelated one is
PASSAGE_CHARS = 420
MAX_STATEMENTS = 3
MANY_RECORDS = 30
USUAL_MEDIAN = 0.06  # One person's messages are a little alike.


def _signs(vectors: NDArray[np.float32]) -> NDArray[np.uint64]:
    """A column of bits for each vector. The more of them two vectors share, the closer they are."""
    padded = np.pad(vectors > 0, [(0, 0), (0, -vectors.shape[1] % 64)])
    return np.ascontiguousarray(np.packbits(padded, axis=1).view(np.uint64).T)


class _Shard(NamedTuple):
    """Each array has a column for each vector."""

    rows: NDArray[np.int64]
    readers: NDArray[np.int64]  # the hashes of each record's first and last reader, which is all of them
    signs: NDArray[np.uint64]

    def joined(self, later: "_Shard") -> "_Shard":
        return _Shard(*(np.concatenate([getattr(self, name), getattr(later, name)], axis=-1) for name in self._fields))


class VectorIndex:
    """Shards never change, so readers need no lock."""

    def __init__(self, vectors: Vectors, embedder: Embedder) -> None:
        self._vectors, self._embedder = vectors, embedder
        self._scale = Calibration.of(embedder)
        self._shards: tuple[_Shard, ...] = ()
        self._through = 0

    def advance(self) -> int | None:
        """Take in some more of the archive. Returns how many records were embedded, or None when done."""
        model, through = self._embedder.id, self._vectors.last_row()
        if through <= self._through:
            return None
        missing = self._vectors.missing(model, self._through, EMBED_ROWS)
        if len(missing) == EMBED_ROWS:
            through = missing[-1].row
        if missing:
            self._vectors.save(model, self._embedded(missing))
        while saved := self._vectors.saved(model, self._through, through, LOAD_ROWS):
            self._add(saved)
            self._through = saved[-1][0]
        self._through = through
        return len(missing)

    def _embedded(self, missing: Sequence[Unembedded]) -> list[tuple[int, bytes]]:
        passages = {record.row: _passages(record) for record in missing}
        texts = sorted(set(chain(*passages.values())), key=len)
        made: dict[str, bytes] = {}
        for batch in batches(texts, EMBED_BATCH):
            vectors = self._embedder.embed(batch)
            scaled = np.round(vectors * 127 / np.abs(vectors).max(axis=1, keepdims=True)).astype(np.int8)
            made |= zip(batch, map(np.ndarray.tobytes, scaled), strict=True)
        return [(row, b"".join(made[text] for text in texts)) for row, texts in passages.items()]

    def _unpacked(self, blobs: Sequence[bytes]) -> tuple[NDArray[np.float32], list[int]]:
        """The vectors of some records, and how many each has."""
        width = len(self._scale.centre)
        vectors = np.frombuffer(b"".join(blobs), np.int8).reshape(-1, width).astype(np.float32)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return centred(vectors, self._scale.centre), [len(blob) // width for blob in blobs]

    def _add(self, saved: Sequence[tuple[int, tuple[str, ...], bytes]]) -> None:
        rows, readers, blobs = zip(*saved, strict=True)
        vectors, counts = self._unpacked(blobs)
        hashes = np.array([(hash(keys[0]), hash(keys[-1])) for keys in readers], np.int64).T
        shard = _Shard(np.array(rows, np.int64).repeat(counts), hashes.repeat(counts, axis=1), _signs(vectors))
        if self._shards and len(self._shards[-1].rows) < SHARD_ROWS:
            self._shards = (*self._shards[:-1], self._shards[-1].joined(shard))
        else:
            self._shards = (*self._shards, shard)

    def closeness(self, text: str, keys: Sequence[str]) -> "_Closeness | None":
        query = centred(self._embedder.embed([text]), self._scale.centre)
        rows, distances = self._distances(_signs(query), keys)
        if not len(rows):
            return None
        shortlist = sample = rows
        if len(rows) > SHORTLIST:
            shortlist = rows[np.argpartition(distances, SHORTLIST)[:SHORTLIST]]
            sample = rows[:: len(rows) // SAMPLE]
        known = self.similarities(query[0], {*shortlist.tolist(), *sample.tolist()})
        usual = [known[row] for row in set(sample.tolist()) if row in known]
        unrelated = self._scale.unrelated
        if len(usual) >= MANY_RECORDS:
            # Most records are unrelated. If they are close, it is for something like a language that the model lacks.
            unrelated = max(unrelated, median(usual) - USUAL_MEDIAN / self._scale.factor)
        return _Closeness(self, query[0], known, unrelated, self._scale.factor)

    def _distances(self, signs: NDArray[np.uint64], keys: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each vector that these keys may read: its record's row, and in how many bits it differs."""
        hashes = [hash(key) for key in keys]
        rows = [np.empty(0, np.int64)]
        distances = [np.empty(0, np.int64)]
        for shard in self._shards:
            readable = np.isin(shard.readers, hashes).any(axis=0)
            rows.append(shard.rows[readable])
            distances.append(np.bitwise_count(shard.signs ^ signs).sum(axis=0, dtype=np.uint16)[readable])
        return np.concatenate(rows), np.concatenate(distances)

    def similarities(self, query: NDArray[np.float32], rows: Collection[int]) -> dict[int, float]:
        """A record is as close as its closest passage."""
        stored = self._vectors.of(self._embedder.id, rows)
        if not stored:
            return {}
        vectors, counts = self._unpacked(list(stored.values()))
        closest = np.maximum.reduceat(vectors @ query, np.cumsum(counts) - counts)
        return dict(zip(stored, closest.tolist(), strict=True))


@dataclass(frozen=True)
class _Closeness:
    index: VectorIndex
    query: NDArray[np.float32]
    shortlist: dict[int, float]
    unrelated: float
    factor: float

    def nearest(self, count: int) -> Mapping[int, float]:
        return self.of(nlargest(count, self.shortlist, key=self.shortlist.__getitem__))

    def of(self, rows: Collection[int]) -> Mapping[int, float]:
        known = self.shortlist | self.index.similarities(self.query, set(rows) - self.shortlist.keys())
        return {row: (known[row] - self.unrelated) * self.factor for row in rows if row in known}


def _passages(record: Unembedded) -> list[str]:
    """Its start, and what one vector would blur: a fact's cues, a preference said in passing, a long one's parts."""
    text = record.text
    passages = [record.cues.replace("\n", ", ")] if record.cues else []
    if record.role == "user":
        passages += islice(statements_in(text, detect(words_in(text[:PASSAGE_CHARS].lower()))), MAX_STATEMENTS)
        if len(text) > 1.5 * PASSAGE_CHARS:
            passages += split_text(text, PASSAGE_CHARS)
    return [text[:PREVIEW_CHARS], *(passage for passage in dict.fromkeys(passages) if passage.strip() != text.strip())]
