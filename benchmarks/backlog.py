"""Storing beside a backlog, and draining one. With HONCHO_TEST_URL, also against a bare loop on a real server."""

import gc
import os
import sys
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from statistics import median

from honcho import Honcho, Peer, Session
from honcho.api_types import SessionPeerConfig

from common import put, throwaway
from memory_honcho import Memory, Origin
from memory_honcho.model.people import identify
from memory_honcho.model.records import Terms
from slow_link import SlowLink

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import FakeServer

ROLES = ("user", "assistant")
REAL_TURNS = 500
SETTLE_SECONDS = 8  # Honcho goes on embedding one run's messages, which must not fall on the next.


def text(number: int, role: str) -> str:
    return f"Turn {number}, from the {role}: the bees swarmed again, so we moved the second hive behind the shed."


def queue(memory: Memory, turns: int) -> None:
    """As an outage would leave it, with the worker stopped."""
    memory.close()
    person, terms = identify(Origin(), memory.settings), Terms.on(memory.admin.configuration.route)
    for start in range(0, turns, 250):
        numbers = range(start, min(start + 250, turns))
        records = [person.record(f"m_{n}{r}", "message", r, text(n, r), turn=f"t{n}") for n in numbers for r in ROLES]
        put(memory, records, terms)


def seconds(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def store_and_drain() -> None:
    """Against an in-memory server, so that only our own work could grow."""
    gc.disable()  # Or it would walk all that the server holds, in our time.
    server = FakeServer()
    with throwaway(base_url=server.url) as empty, throwaway(base_url=server.url) as full:
        queue(empty, 0)
        queue(full, 100_000)
        pairs = [[seconds(lambda m=m: m.remember(Origin(), "hello", "hi")) for m in (empty, full)] for _ in range(200)]
        none, many = (median(times) * 1000 for times in zip(*pairs, strict=True))
        print(f"Storing: {none:.2f} ms with none pending, {many:.2f} ms with 100,000: {many / none:.2f} times")
    for turns in (10_000, 100_000):
        with throwaway(base_url=server.url, workspace=f"w{turns}") as memory:
            queue(memory, turns)
            print(f"Draining {turns:,} turns: {seconds(memory.flush) / turns * 1e6:.0f} µs a turn")
        if len(server.workspaces.pop(f"w{turns}").messages) != 2 * turns:
            raise SystemExit("The server does not hold every message once")
        server.requests.clear()
    gc.enable()


def bare_loop(url: str) -> None:
    honcho = Honcho(base_url=url, api_key="local", workspace_id=f"benchmark-{uuid.uuid4().hex}", max_retries=0)
    honcho.session("s", peers=[(role, SessionPeerConfig(observe_me=role == "user")) for role in ROLES])
    for start in range(0, REAL_TURNS, 50):
        batch = [Peer(role, honcho).message(text(n, role)) for n in range(start, start + 50) for role in ROLES]
        Session("s", honcho).add_messages(batch)


def against_a_bare_loop(url: str) -> None:
    link, bare, ours, requests = SlowLink(url), [], [], 0
    for _ in range(5):
        time.sleep(SETTLE_SECONDS)
        bare.append(seconds(lambda: bare_loop(link.url)))
        with throwaway(base_url=link.url, workspace=f"benchmark-{uuid.uuid4().hex}") as memory:
            queue(memory, REAL_TURNS)
            link.paths.clear()
            time.sleep(SETTLE_SECONDS)
            ours.append(seconds(memory.flush))
            requests = max(requests, len(link.paths))
    print(
        f"Real Honcho: {REAL_TURNS / median(ours):.0f} turns/s, {median(bare) / median(ours):.0%} of a bare loop's "
        f"{REAL_TURNS / median(bare):.0f}; {requests / REAL_TURNS:.3f} requests a turn"
    )


if __name__ == "__main__":
    store_and_drain()
    if url := os.environ.get("HONCHO_TEST_URL"):
        against_a_bare_loop(url)
