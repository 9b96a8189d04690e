"""LoCoMo evidence recall in 1,200 tokens, through `Memory.recall`, beside baselines in the same run."""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import mean

from common import Dialogue, PlainFts, put, read_locomo, throwaway
from memory_honcho import Origin
from memory_honcho.recall.block import PREFACE

BUDGET_CHARS = 4_800
CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
# Model-written questions on matters that no dialogue is about.
OFF_TOPIC = Path(__file__).with_name("off_topic.txt").read_text(encoding="utf-8").splitlines()


def share_found(evidence: list[str], block: str) -> float:
    """A block gives each message one line, so spacing is ignored."""
    block = " ".join(block.split())
    return mean(" ".join(text.split()) in block for text in evidence)


def packed(dialogue: Dialogue, ranked: Iterable[int]) -> str:
    """A baseline's block, with the same overhead as ours."""
    block = f"<memory-context>\n{PREFACE}\n## Earlier messages\n</memory-context>"
    for record in map(dialogue.records.__getitem__, ranked):
        line = f"\n- {record.date} {record.peer}: {record.text}"
        block += line if len(block + line) <= BUDGET_CHARS else ""
    return block


def plain_fts(dialogue: Dialogue, asked: list[str]) -> list[str]:
    index = PlainFts(record.text for record in dialogue.records)
    return [packed(dialogue, index.search(question)) for question in asked]


def vectors_alone(model: str) -> Callable[[Dialogue, list[str]], list[str]]:
    from memory_honcho.recall.embeddings import Embedder

    embedder = Embedder(model)

    def blocks(dialogue: Dialogue, asked: list[str]) -> list[str]:
        import numpy as np

        vectors = np.concatenate([embedder.embed([f"{r.peer}: {r.text}"]) for r in dialogue.records])
        return [packed(dialogue, np.argsort(-vectors @ embedder.embed([q])[0])[:100]) for q in asked]

    return blocks


def ours(model: str | None) -> Callable[[Dialogue, list[str]], list[str]]:
    def blocks(dialogue: Dialogue, asked: list[str]) -> list[str]:
        with throwaway(peer_name=dialogue.user, ai_peer=dialogue.assistant, embedding_model=model) as memory:
            put(memory, dialogue.records)
            memory.admin.warm_up()
            if memory._parts.meaning.problem:
                raise SystemExit(memory._parts.meaning.problem)
            return [memory.recall(Origin(), question).text for question in asked]

    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="locomo10.json, or a part of it")
    parser.add_argument("--embedding-model")
    arguments = parser.parse_args()
    dialogues, model = read_locomo(arguments.locomo), arguments.embedding_model
    methods = {"plain FTS5": plain_fts, "memory_honcho": ours(None)}
    if model:
        methods |= {"vectors alone": vectors_alone(model), "memory_honcho with the model": ours(model)}

    print(f"{sum(len(dialogue.questions) for dialogue in dialogues)} questions")
    for name, method in methods.items():
        scores: dict[str, list[float]] = defaultdict(list)
        for number, dialogue in enumerate(dialogues, 1):
            blocks = method(dialogue, [question.text for question in dialogue.questions] + OFF_TOPIC)
            if max(map(len, blocks)) > BUDGET_CHARS:
                raise SystemExit(f"{name} went over the budget")
            for question, block in zip(dialogue.questions, blocks, strict=False):
                for group in ("all", CATEGORIES[question.category], f"dialogue {number}"):
                    scores[group].append(share_found(question.evidence, block))
            scores["off-topic with messages"] += ["\n- " in block for block in blocks[len(dialogue.questions) :]]
        print(f"{name}: " + ", ".join(f"{group} {mean(shares):.3f}" for group, shares in sorted(scores.items())))


if __name__ == "__main__":
    main()
