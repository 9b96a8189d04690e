"""The memory that we add to the real Demiurge over many turns, beside a bare host that takes the same turns.

A new sender comes every 20 turns, so that whatever is kept per person or session would show. Honcho is in memory.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import drop_own_settings
from real_hosts import FakeServer, Host, gateway, megabytes, message, start

REPORT_EVERY = 500


def chat(host: Host, numbers: range) -> int:
    """How many of these turns were given a block."""
    turns = (host.turn(message(number), at=gateway(number)) for number in numbers)
    return sum("<memory-context>" in turn["prompts"][0][0]["content"] for turn in turns)


def forget_old(server: FakeServer) -> int:
    """The fake searches all that it holds, which is not what is measured here. Returns the messages dropped."""
    with server.lock:
        dropped = sum(len(workspace.messages) for workspace in server.workspaces.values())
        for workspace in server.workspaces.values():
            del workspace.messages[:], workspace.conclusions[:-200]
        server.requests.clear()
    return dropped


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=10_000)
    turns = parser.parse_args().turns
    drop_own_settings()
    server, blocks, delivered = FakeServer(derives=True), 0, 0
    with (
        tempfile.TemporaryDirectory() as folder,
        start(Path(folder), "bare") as bare,
        start(Path(folder), "ours", server.url) as ours,
        ThreadPoolExecutor(1) as beside,
    ):
        for done in range(100, turns + 1, 100):
            bare_chat = beside.submit(chat, bare, range(done - 100, done))
            blocks += chat(ours, range(done - 100, done))
            bare_chat.result()
            delivered += forget_old(server)
            if done == 100 or done % REPORT_EVERY == 0:
                sizes = f"{megabytes(ours) - megabytes(bare):+.1f} MB over the bare host's {megabytes(bare):.0f}"
                print(f"{done:,} turns: {sizes}; {blocks:,} blocks, {delivered:,} messages delivered", flush=True)
    print(f"{delivered + forget_old(server):,} messages delivered in all")


if __name__ == "__main__":
    main()
