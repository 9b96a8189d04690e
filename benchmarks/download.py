"""A mirror's first download, against a bare loop that lists the same messages with the SDK. Needs Linux.

It fills a new workspace at HONCHO_TEST_URL or, with --fake, in the tests' fake. Each request is delayed by 50 ms.
"""

import argparse
import multiprocessing
import os
import re
import time
import uuid
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from honcho import Honcho
from honcho.api_types import SessionConfiguration

from common import throwaway
from memory_honcho.honcho.wire import tags_of
from memory_honcho.model.records import Record
from real_hosts import FakeServer, message
from slow_link import SlowLink

A_SESSION = 1_000
UNREASONED = SessionConfiguration.model_validate({name: {"enabled": False} for name in ("reasoning", "summary")})


def fill(url: str, workspace: str, messages: int) -> None:
    honcho = Honcho(base_url=url, api_key=os.environ.get("HONCHO_TEST_KEY", "local"), workspace_id=workspace)
    peer = honcho.peer("owner")
    for start in range(0, messages, 100):
        if start % A_SESSION == 0:
            session = honcho.session(f"chat-{start}", configuration=UNREASONED)
        records = (
            Record(f"m_{n}", "message", message(n), 0, "owner", "user", "owner", session.id, "private", f"t{n}")
            for n in range(start, min(start + 100, messages))
        )
        session.add_messages([peer.message(record.text, metadata=tags_of(record, 1, 1)) for record in records])


def bare(url: str, workspace: str) -> tuple[int, float]:
    honcho, began = Honcho(base_url=url, api_key="local", workspace_id=workspace), time.perf_counter()
    count = sum(1 for session in honcho.sessions(size=100) for _ in session.messages(size=100))
    return count, time.perf_counter() - began


def mirror(url: str, workspace: str) -> tuple[int, float, list[float]]:
    megabytes = []

    def watch(_count: int) -> None:
        megabytes.append(int(re.findall(r"VmRSS:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024)

    with throwaway(base_url=url, workspace=workspace, mirror=True, timeout_seconds=30) as memory:
        began = time.perf_counter()
        return memory.admin.sync(downloading=watch).downloaded, time.perf_counter() - began, megabytes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000)
    parser.add_argument("--fake", action="store_true")
    arguments, workspace = parser.parse_args(), f"benchmark-{uuid.uuid4().hex}"
    fill(url := FakeServer().url if arguments.fake else os.environ["HONCHO_TEST_URL"], workspace, arguments.messages)
    link = SlowLink(url)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as apart:
        listed, bare_seconds = apart.submit(bare, link.url, workspace).result()
        stored, seconds, megabytes = apart.submit(mirror, link.url, workspace).result()
    if not listed == stored == arguments.messages:
        raise SystemExit(f"The loop listed {listed:,} and the mirror stored {stored:,}, so the times mean nothing.")
    print(f"{stored:,} messages: bare loop {bare_seconds:.1f} s, mirror {seconds:.1f} s")
    print(f"The mirror has {bare_seconds / seconds:.2f} of the loop's speed")
    print(f"Memory: {megabytes[len(megabytes) // 10]:.0f} MB a tenth of the way, {max(megabytes):.0f} MB at most")


if __name__ == "__main__":
    main()
