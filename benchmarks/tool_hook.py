"""The processor time of a tool call's hook beside a prompt's, in a project with over 200 turns of steps. Linux only."""

import json
import os
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

from coding_work import DATA, Replay
from hook_start import ROUNDS, no_worker, processor_seconds, timed
from memory_honcho.hosts.shared.installation import own_command
from memory_honcho.settings.paths import Paths

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.helpers import eventually
from support.workers import end_workers, listening

OUTPUT = "tests/test_cart.py:3: in test_total\n" * 100
EVENTS = {
    "A prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "add a coupon field to the cart"},
    "An edit": {"hook_event_name": "PreToolUse", "tool_name": "Edit", "tool_input": {"file_path": "src/cart.py"}},
    "A failed command": {"hook_event_name": "PostToolUseFailure", "error": f"{OUTPUT}KeyError: 'shelf'"},
}


def hook(paths: Paths, event: dict) -> float:
    chat = {"session_id": uuid.uuid4().hex, "prompt_id": "t", "cwd": str(paths.home.parent / "shop")}
    return timed(own_command("hook", "claude-code", paths), event | chat)[1]


def main(folder: Path) -> None:
    player = Replay(folder)
    player.now = time.time() - 86_400
    sessions = [one for file in DATA.glob("*.json") for one in json.loads(file.read_bytes())["sessions"]]
    for session in sessions * 5:
        player.session("shop", session)
    paths = Paths.find(player.home, "assistant")
    print(f"Python: {median(timed([sys.executable, '-c', 'input()'], '')[1] for _ in range(ROUNDS)) * 1000:.0f} ms")
    with no_worker(paths):
        print(f"An edit, with no worker: {hook(paths, EVENTS['An edit']) * 1000:.0f} ms")
    try:
        hook(paths, EVENTS["A prompt"])
        eventually(lambda: listening(paths), 60)
        worker = listening(paths)
        for name, event in EVENTS.items():
            hook(paths, event)
            before = processor_seconds(worker)
            own = median(hook(paths, event) for _ in range(ROUNDS))
            share = (processor_seconds(worker) - before) / ROUNDS
            print(f"{name}: {own * 1000:.0f} ms in the hook, and {share * 1000:.0f} ms in the worker")
    finally:
        end_workers(folder)


if __name__ == "__main__":
    os.environ["MEMORY_HONCHO_RECALL_WAIT_MS"] = "20000"  # A recall that is cut short would flatter the figure.
    os.environ["MEMORY_HONCHO_EMBEDDING_MODEL"] = ""
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
