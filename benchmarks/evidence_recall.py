"""LoCoMo evidence recall in 1,200 tokens, through `Memory.recall`, beside baselines in the same run."""

import argparse
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import mean

from common import BUDGET_CHARS, OFF_TOPIC, Dialogue, PlainFts, packed, put, read_locomo, throwaway, warm_up
from memory_honcho import Origin
from memory_honcho.base.text import count_tokens

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}


def share_found(evidence: list[str], block: str) -> float:
    """A block gives each message one line, so spacing is ignored."""
    block = " ".join(block.split())
    return mean(" ".join(text.split()) in block for text in evidence)


def plain_fts(dialogue: Dialogue, asked: list[str]) -> list[str]:
    index = PlainFts(record.text for record in dialogue.records)
    return [packed(dialogue.records[place] for place in index.search(question)) for question in asked]


def plain_fts_of_user(dialogue: Dialogue, asked: list[str]) -> list[str]:
    theirs = [record for record in dialogue.records if record.role == "user"]
    return plain_fts(replace(dialogue, records=theirs), asked)


def vectors_alone(model: str) -> Callable[[Dialogue, list[str]], list[str]]:
    from memory_honcho.recall.embeddings import Embedder

    embedder = Embedder(model)

    def blocks(dialogue: Dialogue, asked: list[str]) -> list[str]:
        import numpy as np

        vectors = np.concatenate([embedder.embed([f"{r.peer}: {r.text}"]) for r in dialogue.records])
        nearest = (np.argsort(-vectors @ embedder.embed([question])[0])[:100] for question in asked)
        return [packed(dialogue.records[place] for place in places) for places in nearest]

    return blocks


def ours(model: str | None) -> Callable[[Dialogue, list[str]], list[str]]:
    def blocks(dialogue: Dialogue, asked: list[str]) -> list[str]:
        with throwaway(
            peer_name=dialogue.user, ai_peer=dialogue.assistant, embedding_model=model, recall_wait_ms=5_000
        ) as memory:
            put(memory, dialogue.records)
            warm_up(memory)
            return [memory.recall(Origin(), question).text for question in asked]

    return blocks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="locomo10.json, or a part of it")
    parser.add_argument("--embedding-model")
    arguments = parser.parse_args()
    dialogues, model = read_locomo(arguments.locomo), arguments.embedding_model
    methods = {
        "plain FTS5": plain_fts,
        "plain FTS5, the user's messages": plain_fts_of_user,
        "memory_honcho": ours(None),
    }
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
                scores["tokens"].append(count_tokens(block))
            scores["off-topic with messages"] += ["\n- " in block for block in blocks[len(dialogue.questions) :]]
        print(f"{name}: " + ", ".join(f"{group} {mean(shares):.3f}" for group, shares in sorted(scores.items())))


if __name__ == "__main__":
    main()
