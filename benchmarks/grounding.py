"""How many true facts the learner's checks drop, and how many invented ones they let through.

The true facts are those of the recorded replies, which a large model wrote. Each is judged again with a model-written,
invented clause at its end, and with another person's fact in place of its text.
"""

import argparse
import random
from collections import Counter, defaultdict
from unittest.mock import patch

from everyday_learning import DATA, PEOPLE, lived
from memory_honcho.language.lexicon import detect
from memory_honcho.language.spelling import lower_words
from memory_honcho.learning.judging import Judge
from memory_honcho.learning.prompts import Proposal, Reply
from replies import lines


def calls_of(name: str, *, with_year: bool) -> list[tuple[tuple, list[Proposal]]]:
    """For each call, what its judge was made from, and the facts in its reply."""
    calls = []

    class Watched(Judge):
        def __init__(self, *arguments: object) -> None:
            super().__init__(*arguments)
            self.arguments = arguments

        def learned(self, reply: Reply):
            calls.append((self.arguments, [one for one in reply.proposals if one and one.kind != "instruction"]))
            return super().learned(reply)

    with patch("memory_honcho.learning.learner.Judge", Watched):
        for _ in lived(name, defaultdict(Counter)):
            if not with_year:
                break
    return calls


def kept_of(arguments: tuple, proposal: Proposal, text: str) -> str:
    reply = Reply([proposal.model_copy(update={"text": text})], [], [], is_whole=True)
    return "".join(fact.text for fact in Judge(*arguments).learned(reply).facts)


def language_of(text: str) -> str:
    return "pt" if detect(lower_words(text))[0].code == "pt" else "en"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--year", action="store_true")
    parser.add_argument("--misses", action="store_true", help="Show each true fact that is not kept as written.")
    options = parser.parse_args()
    chance, counts = random.Random(0), Counter[str]()
    clauses = lines(DATA / "invented_clauses.jsonl")
    calls = {name: calls_of(name, with_year=options.year) for name in PEOPLE}
    for name, own in calls.items():
        others = [fact.text for other in PEOPLE if other != name for _, facts in calls[other] for fact in facts]
        for arguments, facts in own:
            for fact in facts:
                clause = chance.choice([one["clause"] for one in clauses if one["language"] == language_of(fact.text)])
                kept = kept_of(arguments, fact, fact.text)
                counts["facts"] += 1
                counts["true, but dropped"] += not kept
                counts["true, but kept as their sentence"] += bool(kept) and fact.text.rstrip(".") not in kept
                counts["invented clause kept"] += clause in kept_of(arguments, fact, fact.text.rstrip(".") + clause)
                counts["another's fact kept"] += bool(kept_of(arguments, fact, chance.choice(others)))
                if options.misses and fact.text.rstrip(".") not in kept:
                    print(f"{fact.text!r}, from {fact.quote!r}, is kept as {kept!r}")
    print(", ".join(f"{name} {count} ({count / counts['facts']:.1%})" for name, count in counts.items()))


if __name__ == "__main__":
    main()
