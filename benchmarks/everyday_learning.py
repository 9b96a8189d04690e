"""The everyday benchmark with a learner, whose replies are model-written and replayed: see everyday/README.md.

The chats are played turn by turn at their own times, so the learner calls when it would have. A reply is filed under
the last message of its batch, so it outlives a change in the prompt's wording. `--next NAME` prints the first prompt
that has no reply yet, and `--answer NAME` files standard input as its reply.
"""

import argparse
import json
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from unittest.mock import patch

from common import put, throwaway, warm_up
from everyday import SENT, Method, Person, newest, origin, ours, read_people, report
from memory_honcho import Memory
from memory_honcho.base.text import count_tokens, digest
from memory_honcho.errors import ModelError
from memory_honcho.language.own_words import wording
from memory_honcho.learning.learner import Learning
from memory_honcho.learning.tidying import TIDY

DATA = Path(__file__).with_name("everyday")
MARKED_AS_OLD = re.compile(r"^.*(?:\(outdated\):|\(no longer true since ).*$", re.MULTILINE)


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []


def key_of(prompt: str) -> str:
    last = next(line for line in map(json.loads, prompt.splitlines()[::-1]) if line["role"] == "user")
    return digest(last["text"])


@contextmanager
def lived(chats: list[dict], model: Callable[[str, str], str], **settings: object) -> Iterator[Memory]:
    """A memory that has been through these chats, or as far as the model answers."""
    now = 0.0
    with patch("time.time", lambda: now), throwaway(learn_with="host", recall_wait_ms=5_000, **settings) as memory:
        del memory._wiring.scheduler.entries[Learning]  # Its alarms follow the real clock.
        memory.use_host_model(model)
        for asked, answered in zip(chats[::2], chats[1::2], strict=True):
            now = datetime.fromisoformat(asked["at"]).timestamp()
            memory.admin.learn_due()
            place = origin(memory.paths.home / "projects", asked["project"], asked["session"])
            memory.remember(place, asked["text"], answered["text"])
        now = SENT
        memory.admin.learn_due()
        yield memory


def replay(name: str, unanswered: list[str]) -> Callable[[str, str], str]:
    replies = {line["after"]: line["reply"] for line in lines(DATA / f"{name}.replies.jsonl")}
    items = [item for reply in replies.values() for item in json.loads(reply)["items"]]
    quotes = {item["text"]: wording(item["quote"]) for item in items if item["kind"] == "instruction"}

    def as_stored(text: str, known: list[str]) -> str:
        """The replies name a rule in the model's wording, where the prompt now lists the person's sentence."""
        return next((one for one in known if text in quotes and quotes[text] in wording(one)), text)

    def model(system: str, prompt: str) -> str:
        if system == TIDY:  # No replies are recorded for it, so only its prompts are counted.
            return '{"changes": []}'
        if key_of(prompt) not in replies:
            unanswered.append(prompt)
            raise ModelError(f"{name} has a batch with no recorded reply. See --next.")
        reply = json.loads(replies[key_of(prompt)])
        days = [json.loads(line) for line in prompt.partition("The chat:")[0].splitlines() if '"texts"' in line]
        known = [text for day in days for text in day["texts"]]
        for item in reply["items"]:
            if "replaces" in item:
                item["replaces"] = [as_stored(text, known) for text in item["replaces"]]
        return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))

    return model


def next_prompt(name: str) -> str:
    unanswered: list[str] = []
    try:
        with lived(lines(DATA / f"{name}.chats.jsonl"), replay(name, unanswered)):
            return ""
    except ModelError:
        return unanswered[0]


def learning(totals: Counter[str], **settings: object) -> Method:
    def blocks(person: Person) -> list[str]:
        answer = replay(person.name, [])

        def counted(system: str, prompt: str) -> str:
            totals["tokens"] += round(count_tokens(system + prompt + (reply := answer(system, prompt))))
            return reply

        with lived(person.chats, counted, **settings) as memory:
            warm_up(memory)
            state = memory.admin.learning()
            totals.update(state.dropped, turns=len(person.chats) // 2, calls=state.calls, kept=state.kept)
            poor = {line["text"] for line in lines(DATA / "poor_items.jsonl")}
            current = [fact.text for fact in memory.admin.facts()]
            totals.update({"current items": len(current), "labelled as poor": len(poor.intersection(current))})
            folders = memory.paths.home / "projects"
            places = (origin(folders, message.project, f"new-{n}") for n, message in enumerate(person.messages))
            given = [memory.recall(place, each.text).text for place, each in zip(places, person.messages, strict=True)]
            for message, block in zip(person.messages, given, strict=True):
                if message.kind == "changed":
                    totals["messages about a changed fact"] += 1
                    totals["given the old one as current"] += message.is_misled(MARKED_AS_OLD.sub("", block))
            return given

    return blocks


def with_a_real_model(model: str, address: str, turns: int) -> None:
    """Its facts are not scored. What counts is that it ends, and that all that is kept has its quote."""
    chats = lines(DATA / "denise.chats.jsonl")[: 2 * turns]
    with throwaway(learn_with=model, learn_base_url=address) as memory:
        put(memory, Person("denise", chats, []).records(memory.paths.home))
        memory.admin.learn()
        print(memory.admin.learning())
        for fact in memory.admin.facts(history=True):
            print(f"{fact.text!r} quotes {fact.traits.quote!r} of {memory.admin.detail(fact.id).source.text!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--next", metavar="NAME")
    parser.add_argument("--answer", metavar="NAME")
    parser.add_argument("--embedding-model")
    parser.add_argument("--real", nargs=2, metavar=("MODEL", "URL"), help="Try a real model on 15 turns instead.")
    arguments = parser.parse_args()
    if arguments.real:
        with_a_real_model(*arguments.real, turns=15)
        return
    if arguments.answer:
        line = {"after": key_of(next_prompt(arguments.answer)), "reply": sys.stdin.read().strip()}
        with (DATA / f"{arguments.answer}.replies.jsonl").open("a", encoding="utf-8") as file:
            print(json.dumps(line, ensure_ascii=False), file=file)
    if name := arguments.next or arguments.answer:
        print(next_prompt(name) or "All are answered.")
        return
    people, totals = list(read_people(DATA)), Counter[str]()
    settings = {"embedding_model": arguments.embedding_model} if arguments.embedding_model else {}
    report("the newest messages", newest, people)
    report("no learner", ours(**settings), people)
    report("with the learner", learning(totals, **settings), people)
    print(", ".join(f"{name} {count}" for name, count in totals.items()))


if __name__ == "__main__":
    main()
