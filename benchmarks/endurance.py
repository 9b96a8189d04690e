"""The memory that the real slots hold over 10,000 turns, without Demiurge's own growth or its time a turn. Linux."""

import multiprocessing
import re
import sys
import tempfile
from pathlib import Path

from common import drop_own_settings
from memory_honcho import settings_file
from memory_honcho.hosts.demiurge.rehearsal import Rehearsal
from memory_honcho.paths import Paths

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import FakeServer

TURNS = 10_000
TOPICS = "bees kayak kiln cello sourdough roses tyres passport glaze ferns".split()


def message(number: int) -> str:
    return f"My {TOPICS[number % 10]} needed work on day {number}. What did I say about my {TOPICS[number * 7 % 10]}?"


def megabytes(pid: int | str = "self") -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def chat(url: str) -> None:
    """A new sender every 20 turns, so that whatever is kept per person or session would show."""
    with tempfile.TemporaryDirectory() as home:
        settings_file.save(Paths.find(home), {"base_url": url})
        host, before = Rehearsal(Paths.find(home), Path(home)), megabytes()
        for number in range(1, TURNS + 1):
            sender = str(1 + number // 20)
            metadata = {"channel": "telegram", "telegram_user_id": sender, "telegram_chat_type": "private"}
            host.turn(sender, message(number), "Noted.", metadata)
            if number % 20 == 0:
                host._histories.clear()  # The stand-in host's, not ours.
            if number % 1_000 == 0:
                print(f"{number:,} turns: {megabytes() - before:+.1f} MB", flush=True)
        host.quit()


if __name__ == "__main__":
    drop_own_settings()
    server = FakeServer(derives=True)
    child = multiprocessing.get_context("spawn").Process(target=chat, args=(server.url,))
    child.start()
    while child.is_alive():
        child.join(5)
        with server.lock:  # The fake searches all that it holds, which is not what is measured here.
            del server.workspace().messages[:-200], server.workspace().conclusions[:-200], server.requests[:]
    sys.exit(child.exitcode)
