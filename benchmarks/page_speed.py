"""Each screen's time at 100,000 messages as a multiple of its time at 1,000, through the real `ui` command."""

import argparse
import random
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import accumulate, islice
from statistics import median

import httpx

from common import put, throwaway
from memory_honcho.model.records import Record, Traits

VIEWS = {
    "About": "",
    "About, one project": "?project=project3",
    "About, history": "?view=history",
    "A fact": "facts/c_0",
    "Chats": "chats",
    "Chats of a person": "chats?person=person1",
    "Chats of a project and a week": "chats?project=project3&since={since}&until={until}",
    "Search, a common word": "chats?q=word1",
    "Search, two words": "chats?q=word3+word20",
    "A chat": "chats/chat3",
    "Try a message": "try?message=What+did+I+say+about+word40+and+word300%3F",
    "Health": "health",
}


def history(messages: int) -> Iterator[Record]:
    """A year of chats of 20 messages, a fifth of them other people's, and a fact for every 20 messages."""
    chance, words = random.Random(0), [f"word{rank}" for rank in range(1, 20_000)]
    weights, began = list(accumulate(1 / rank for rank in range(1, 20_000))), time.time() - 365 * 86400
    for number in range(messages):
        chat, at = number // 20, began + 365 * 86400 * number / messages
        person, project = (f"person{chat // 5 % 50}", "") if chat % 5 == 4 else ("owner", f"project{chat % 10}")
        peer, role = ("demiurge-assistant", "assistant") if number % 2 else (person, "user")
        text = " ".join(chance.choices(words, cum_weights=weights, k=30))
        said = Record(f"m_{number}", "message", text, at, peer, role, person, f"chat{chat}", "private", "", project)
        yield said
        if number % 20 == 0:
            kind = chance.choices(["instruction", "profile", "detail"], [1, 3, 6])[0]
            traits = Traits(kind, project * (chat % 3 == 0), "", "learner", said.id, text[:30])
            traits = replace(traits, ended_at=at + 1) if chat % 7 == 6 else traits
            yield replace(said, id=f"c_{number}", kind="conclusion", text=text[:60], traits=traits)


@contextmanager
def page_on(messages: int) -> Iterator[httpx.Client]:
    with throwaway() as memory:
        records = history(messages)
        while chunk := list(islice(records, 5_000)):
            put(memory, chunk)
        command = [sys.executable, "-m", "memory_honcho", "ui", "--no-open", "--home", memory.paths.home]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
            try:
                address = process.stdout.readline().strip()
                with httpx.Client(base_url=address.partition("?")[0], trust_env=False, timeout=60) as client:
                    client.get(address)
                    yield client
            finally:
                process.send_signal(signal.SIGINT)


def milliseconds(client: httpx.Client, view: str) -> float:
    started = time.perf_counter()
    client.get(view).raise_for_status()
    return (time.perf_counter() - started) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=31)
    rounds = parser.parse_args().rounds
    since, until = (time.strftime("%Y-%m-%d", time.localtime(time.time() - days * 86400)) for days in (200, 193))
    with ExitStack() as stack:
        clients = [stack.enter_context(page_on(messages)) for messages in (1_000, 100_000)]
        print("| Screen | 1,000 (ms) | 100,000 (ms) | Ratio |\n| --- | --- | --- | --- |")
        for name, view in VIEWS.items():
            view = view.format(since=since, until=until)
            times = [[milliseconds(client, view) for client in clients] for _ in range(rounds + 1)][1:]
            small, large = map(median, zip(*times, strict=True))
            print(f"| {name} | {small:.1f} | {large:.1f} | {large / small:.1f} |")


if __name__ == "__main__":
    main()
