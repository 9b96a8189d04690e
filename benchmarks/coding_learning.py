"""The coding benchmark with a learner, whose replies are model-written and replayed: see coding/README.md."""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import coding_work
from common import drop_own_settings
from memory_honcho import Memory
from replies import Model, Replies, learning_by_hand


def lived(totals: Counter[str], answerer: Model | None = None) -> list[tuple[str, dict, str]]:
    """As `coding_work.replay`, with this process in the worker's place."""
    model = Replies(coding_work.DATA / "replies.jsonl", totals, answerer)

    class Learning(coding_work.Replay):
        def learn(self, ended: str = "") -> None:
            with Memory(self.home) as memory, learning_by_hand(memory, model):
                memory.admin.learn_due(ended=ended)

        def hook(self, host: str, event: dict) -> dict:
            printed = super().hook(host, event)
            if event["hook_event_name"] == "SessionEnd":
                self.learn(f"{host}:{event['session_id']}")
            return printed

        def session(self, repository: str, session: dict) -> None:
            self.learn()
            super().session(repository, session)
            totals["turns"] += len(session["turns"])

        def prompt(self, *arguments: object) -> str:
            self.learn()
            return super().prompt(*arguments)

    drop_own_settings()
    os.environ.update(MEMORY_HONCHO_RECALL_WAIT_MS="20000", MEMORY_HONCHO_LEARN_WITH="host")
    files = sorted(coding_work.DATA.glob("*.json"))
    no_worker = patch("memory_honcho.cli.worker.start")
    with tempfile.TemporaryDirectory() as folder, patch.object(coding_work, "Replay", Learning), no_worker:
        results = coding_work.replay(files, Path(folder))
        with Memory(Path(folder, "home")) as memory:
            state = memory.admin.learning()
    totals.update({f"dropped as {reason}": count for reason, count in state.dropped.items()}, kept=state.kept)
    return results


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--misses", action="store_true", help="show each block that fell short")
    misses = parser.parse_args().misses
    counts = Counter[str]()
    coding_work.report(lived(counts), misses=misses)
    print(", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
