"""Recall time and memory on a large archive, beside plain FTS5 in the same run."""

import argparse
import multiprocessing
import random
import re
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import count, islice
from pathlib import Path
from statistics import mean, quantiles

from common import Dialogue, PlainFts, put, read_locomo, throwaway
from memory_honcho import Memory, Origin
from memory_honcho.model.records import Record

QUESTIONS = 150


def history(dialogues: list[Dialogue], repeats: bool, one_conversation: bool) -> Iterator[Record]:
    """LoCoMo's messages over and over, as one person's, a minute apart. A serial word makes each distinct."""
    serials = count()
    for copy in count():
        for number, dialogue in enumerate(dialogues):
            for record in dialogue.records:
                serial = next(serials)
                yield replace(
                    record,
                    id=f"m_{serial}",
                    text=record.text if repeats else f"{record.text} x{copy}",
                    at=1_660_000_000 + 60 * serial,
                    peer="owner" if record.role == "user" else "demiurge-assistant",
                    person="owner",
                    conversation="one" if one_conversation else f"{copy}-{number}-{record.conversation}",
                )


def embed_each_text_once(memory: Memory, model: str) -> None:
    """A message's copies share its vector. Embedding them all would take half an hour, and time nothing more."""
    import numpy as np

    from memory_honcho.recall.embeddings import Embedder
    from memory_honcho.recall.nearness import VectorIndex

    embedder = Embedder(model)
    embed = embedder.embed
    once = cache(lambda text: embed([text])[0])
    embedder.embed = lambda texts: np.stack([once(re.sub(r" x\d+$", "", text)) for text in texts])
    index = VectorIndex(memory._wiring.archive.vectors, embedder)
    while index.advance() is not None:
        pass


def time_recalls(home: Path, questions: list[str]) -> tuple[list[float], int, float]:
    """Runs in a new process, so that its peak memory is recall's own."""
    times, misses = [], 0
    with Memory(home) as memory:
        memory.admin.warm_up()
        memory.recall(Origin(), "warm up")
        for question in questions:
            started = time.perf_counter()
            misses += bool(memory.recall(Origin(), question).degraded)
            times.append((time.perf_counter() - started) * 1000)
    return times, misses, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(dialogues: list[Dialogue], size: int, model: str | None, repeats: bool, one_conversation: bool) -> None:
    questions = random.Random(0).sample([q.text for dialogue in dialogues for q in dialogue.questions], QUESTIONS)

    def messages() -> Iterator[Record]:
        return islice(history(dialogues, repeats, one_conversation), size)

    with throwaway(embedding_model=model) as memory:
        home, records = memory.paths.home, messages()
        while chunk := list(islice(records, 2_000)):
            put(memory, chunk)
        if model:
            embed_each_text_once(memory, model)
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
            ours, misses, peak = pool.submit(time_recalls, home, questions).result()
        plain = PlainFts((record.text for record in messages()), home / "plain.sqlite3")
        started = time.perf_counter()
        for question in questions:
            plain.search(question)
        baseline = (time.perf_counter() - started) * 1000 / len(questions)
    print(
        f"{size:,} messages: mean {mean(ours):.1f} ms, p95 {quantiles(ours, n=20)[-1]:.1f} ms, max {max(ours):.0f} ms, "
        f"{misses} cut short, peak {peak:.0f} MB; plain FTS5 {baseline:.0f} ms, {baseline / mean(ours):.1f} times ours"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path)
    parser.add_argument("--messages", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--embedding-model")
    parser.add_argument("--repeats", action="store_true", help="leave out the serial word")
    parser.add_argument("--one-conversation", action="store_true", help="as in one project's terminal")
    arguments = parser.parse_args()
    dialogues = read_locomo(arguments.locomo)
    for size in arguments.messages:
        measure(dialogues, size, arguments.embedding_model, arguments.repeats, arguments.one_conversation)


if __name__ == "__main__":
    main()
