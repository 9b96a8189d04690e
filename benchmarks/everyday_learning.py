"""The everyday benchmark with a learner, whose replies are model-written and replayed: see everyday/README.md.

The chats are played turn by turn at their own times, so the learner and tidying call when they would have. A person
with a NAME-year history is asked again at its end.
"""

import argparse
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

from common import put, throwaway, warm_up
from everyday import SENT, Person, origin, read_people, report
from memory_honcho import Memory
from memory_honcho.base.clock import today
from memory_honcho.recall.block import PROFILE, REQUESTS
from replies import Model, Replies, learning_by_hand, lines

DATA = Path(__file__).with_name("everyday")
PEOPLE = ("callum", "denise", "iolanda")
YEAR_SENT = datetime(2027, 3, 1, 9, tzinfo=UTC).timestamp()
MARKED_AS_OLD = re.compile(r"^.*(?:\(outdated\):|\(no longer true since ).*$", re.MULTILINE)


def lived(
    name: str, totals: dict[str, Counter[str]], answerer: Model | None = None, **settings: object
) -> Iterator[tuple[str, Memory]]:
    """The memory at the end of each part of a person's history, with the part's name."""
    now = 0.0
    with patch("time.time", lambda: now), throwaway(learn_with="host", recall_wait_ms=5_000, **settings) as memory:
        for part, end in ((name, SENT), (f"{name}-year", YEAR_SENT)):
            chats = lines(DATA / f"{part}.chats.jsonl")
            if not chats:
                return
            with learning_by_hand(memory, Replies(DATA / f"{part}.replies.jsonl", totals[part], answerer)):
                for asked, answered in zip(chats[::2], chats[1::2], strict=True):
                    now = datetime.fromisoformat(asked["at"]).timestamp()
                    memory.admin.learn_due()
                    place = origin(memory.paths.home / "projects", asked["project"], asked["session"])
                    memory.remember(place, asked["text"], answered["text"])
                now = end
                memory.admin.learn_due()
            totals[part]["turns"] = len(chats) // 2
            yield part, memory


def ask(memory: Memory, person: Person, totals: Counter[str]) -> list[str]:
    """The block for each of the person's messages. What else is measured goes into `totals`."""
    warm_up(memory)
    facts = memory.admin.facts()
    essential = [fact for fact in facts if fact.traits.essential]
    labelled = lines(DATA / f"{person.name.removesuffix('-year')}-year.essential.jsonl")
    blocks, standing, missed = [], [], set()
    for number, message in enumerate(person.messages):
        place = origin(memory.paths.home / "projects", message.project, f"new-{person.name}-{number}")
        recall = memory.recall(place, message.text)
        blocks.append(recall.text)
        standing.append(sum(part.tokens for part in recall.parts if part.name in (REQUESTS, PROFILE)))
        due = [fact for fact in essential if fact.traits.scope in ("", message.project)]
        missed.update(fact.text for fact in due if fact.text not in recall.text)
        if message.kind == "changed":
            totals["messages about a changed fact"] += 1
            totals["given the old one as current"] += message.is_misled(MARKED_AS_OLD.sub("", recall.text))
    totals.update(f"current {fact.traits.kind} facts" for fact in facts)
    totals.update(f"made by {fact.traits.form}" for fact in facts if fact.traits.form)
    totals.update({"essential facts": len(essential), "essential facts not always given": len(missed)})
    totals.update({f"dropped as {reason}": count for reason, count in memory.admin.learning().dropped.items()})
    print(f"{person.name}: the standing parts have {fmean(standing):.0f} tokens, and at most {max(standing)}")
    for text in sorted(missed):
        print(f"  marked as essential, but not always given: {text}")
    for label in labelled:
        if label["since"] <= today():
            given = sum(any(word in block.casefold() for word in label["must"]) for block in blocks)
            print(f"  labelled as essential: {' or '.join(label['must'])} is in {given} of {len(blocks)} blocks")
    return blocks


def show_totals(totals: Counter[str]) -> None:
    tokens = totals["learning tokens"] + totals["tidying tokens"]
    counts = ", ".join(f"{name} {count}" for name, count in sorted(totals.items()))
    print(f"  {tokens / totals['turns']:.0f} tokens a turn with tidying; {counts}")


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
    parser.add_argument("names", nargs="*", default=PEOPLE)
    parser.add_argument("--no-year", action="store_true", help="Stop after the first months.")
    parser.add_argument("--embedding-model")
    parser.add_argument("--real", nargs=2, metavar=("MODEL", "URL"), help="Try a real model on 15 turns instead.")
    arguments = parser.parse_args()
    if arguments.real:
        with_a_real_model(*arguments.real, turns=15)
        return
    settings = {"embedding_model": arguments.embedding_model} if arguments.embedding_model else {}
    people = {person.name: person for person in read_people(DATA)}
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    blocks = {}
    for name in arguments.names:
        for part, memory in lived(name, totals, **settings):
            blocks[part] = ask(memory, people[part], totals[part])
            report(f"  {part}", lambda person: blocks[person.name], [people[part]])
            show_totals(totals[part])
            if arguments.no_year:
                break
    report("All first months", lambda person: blocks[person.name], [people[name] for name in arguments.names])
    show_totals(sum((totals[name] for name in arguments.names), Counter()))


if __name__ == "__main__":
    main()
