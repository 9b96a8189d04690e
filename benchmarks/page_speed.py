"""Each screen's CPU time at 100,000 messages and 5,000 facts, and at a tenth and a hundredth of that."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path
from statistics import median

from common import drop_own_settings
from memory_honcho import Memory, Origin
from memory_honcho.model.records import Record, Traits
from memory_honcho.recall.noting import RecallNotes
from memory_honcho.web.site import Access, build_site
from memory_honcho.web.visit import Served

VIEWS = {
    "New": "new",
    "Given": "given",
    "Projects": "projects",
    "A project": "project?name=project3",
    "About": "",
    "About, one project": "?project=project3",
    "About, history": "?view=history",
    "A fact": "facts/c_0",
    "People": "people",
    "Chats": "chats",
    "Chats of a person": "chats?person=person1",
    "Chats of a project and a week": "chats?project=project3&since={since}&until={until}",
    "Search, a common word": "chats?q=word1",
    "Search, two words": "chats?q=word3+word20",
    "Search, a rare word": "chats?q=word9000",
    "Search, no match": "chats?q=nowhere",
    "A chat": "messages/m_60",
    "Try a message": "try?message=What+did+I+say+about+word40+and+word300%3F",
    "Health": "health",
}


def history(messages: int) -> Iterator[Record]:
    """A year of chats of 20 messages, a fifth of them other people's. Each has a fact, and half the turns steps."""
    chance, words = random.Random(0), [f"word{rank}" for rank in range(1, 20_000)]
    weights, began = list(accumulate(1 / rank for rank in range(1, 20_000))), time.time() - 365 * 86400
    for number in range(messages):
        chat, at = number // 20, began + 365 * 86400 * number / messages
        person, project = (f"person{chat // 5 % 50}", "") if chat % 5 == 4 else ("owner", f"project{chat % 10}")
        peer, role = ("demiurge-assistant", "assistant") if number % 2 else (person, "user")
        text = " ".join(chance.choices(words, cum_weights=weights, k=30))
        place = (project or person, "private", f"turn{number // 2}", project, f"codex:{chat}")
        said = Record(f"m_{number}", "message", text, at, peer, role, person, *place)
        yield said
        if project and number % 4 == 1:
            steps = (f"ran: {' '.join(chance.choices(words, cum_weights=weights, k=5))}" for _ in range(6))
            yield replace(said, id=f"w_{number}", kind="worklog", text="\n".join(steps))
        if number % 20 == 0:
            kind = chance.choices(["instruction", "profile", "detail"], [1, 3, 6])[0]
            traits = Traits(kind, project * (chat % 3 == 0), "", "learner", said.id, text[:30])
            traits = replace(traits, ended_at=at + 1) if chat % 7 == 6 else traits
            yield replace(said, id=f"c_{number}", kind="conclusion", text=text[:60], turn="", traits=traits)


@contextmanager
def page_on(messages: int, folder: Path) -> Iterator[Callable[[str], float]]:
    """Yields what gives a view's milliseconds."""
    with Memory(folder / str(messages)) as memory:
        records = iter(()) if memory.paths.archive.exists() else history(messages)
        while chunk := list(islice(records, 5_000)):
            memory._wiring.writer.copy_in(chunk, None)
        for chat in range(20):
            memory.recall(Origin(f"codex:now{chat}"), "What did I say about word40 and word300?")
        memory._wiring.scheduler.run_now(RecallNotes, 60)
        access = Access()
        client = build_site(Served(memory), access).test_client()
        client.get(access.address(8123))

        def milliseconds(view: str) -> float:
            started = time.process_time()
            answer = client.get(access.address(8123).partition("?")[0] + view, follow_redirects=True)
            if answer.status_code != 200:
                raise SystemExit(f"{view}: {answer.status}")
            return (time.process_time() - started) * 1000

        yield milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--keep", type=Path, help="a folder in which the homes are kept for the next run")
    arguments = parser.parse_args()
    drop_own_settings()
    since, until = (time.strftime("%Y-%m-%d", time.localtime(time.time() - days * 86400)) for days in (200, 193))
    with ExitStack() as stack:
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        pages = [stack.enter_context(page_on(messages, folder)) for messages in (1_000, 10_000, 100_000)]
        print("| Screen | 1,000 (ms) | 10,000 (ms) | 100,000 (ms) | To 1,000 | To 10,000 |")
        print("| --- | --- | --- | --- | --- | --- |")
        for name, view in VIEWS.items():
            view = view.format(since=since, until=until)
            times = [[milliseconds(view) for milliseconds in pages] for _ in range(arguments.rounds + 1)][1:]
            small, middle, large = map(median, zip(*times, strict=True))
            print(f"| {name} | {small:.0f} | {middle:.0f} | {large:.0f} | {large / small:.1f} | {large / middle:.1f} |")


if __name__ == "__main__":
    main()
