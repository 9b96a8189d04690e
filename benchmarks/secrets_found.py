"""How many pasted secrets are redacted, and how many harmless texts are changed.

`secrets.jsonl` is model-written, by a model that had not seen the rules, and all in it is invented. Its "¦" marks
keep secret scanners from taking it for real.
"""

import json
from pathlib import Path

from memory_honcho.cleaning import clean
from memory_honcho.settings.definitions import Settings

PIECE_CHARS = 8  # A secret of which so much is left in one piece has leaked.


def has_leaked(secret, kept):
    starts = range(max(len(secret) - PIECE_CHARS, 0) + 1)
    return any(secret[start : start + PIECE_CHARS] in kept for start in starts)


def score(name, cases):
    leaks, alarms = [], []
    for case in cases:
        kept = clean(case["text"], Settings())
        leaks += [has_leaked(secret, kept) for secret in case["secrets"]]
        if not case["secrets"]:
            alarms.append(kept != clean(case["text"], Settings(redact_secrets=False)))
    found = leaks.count(False)
    print(f"{name}: recall {found}/{len(leaks)} = {found / len(leaks):.2f}, false alarms {sum(alarms)}/{len(alarms)}")


if __name__ == "__main__":
    lines = Path(__file__).with_name("secrets.jsonl").read_text(encoding="utf-8").replace("¦", "").splitlines()
    cases = [json.loads(line) for line in lines]
    score("All", cases)
    score("Odd lines", cases[::2])
    score("Even lines", cases[1::2])
