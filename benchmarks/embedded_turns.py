"""What memory with no server adds to a turn of the real Demiurge, over a package that does nothing.

The host's own noise is larger than the answer, so this takes many turns and gives the median's confidence interval.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from common import drop_own_settings
from real_hosts import TERMINAL, WARM_UP, gateway, message, start

PLACES = {"terminal": lambda _number: TERMINAL, "gateway": gateway}


def one_round(place: Callable[[int], object], turns: int) -> list[tuple[float, float]]:
    """Each turn's milliseconds with our package and with the other, in new hosts that take turns to go first."""
    with (
        tempfile.TemporaryDirectory() as folder,
        start(Path(folder), "ours") as ours,
        start(Path(folder), "do-nothing") as idle,
    ):
        pairs = []
        for number in range(WARM_UP + turns):
            order = (ours, idle) if number % 2 else (idle, ours)
            times = {host: host.turn(message(number), at=place(number))["seconds"] * 1000 for host in order}
            pairs.append((times[ours], times[idle]))
    return pairs[WARM_UP:]


def describe(pairs: list[tuple[float, float]]) -> str:
    added = sorted(ours - idle for ours, idle in pairs)
    beyond = max(round(len(added) / 2 - 0.98 * len(added) ** 0.5) - 1, 0)  # by the sign test
    interval = f"95% between {added[beyond]:.1f} and {added[-1 - beyond]:.1f}"
    base = median(idle for _, idle in pairs)
    return f"{median(added):+.1f} ms ({interval}), {median(added) / base:.1%} of {base:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=12)
    parser.add_argument("--turns", type=int, default=100)
    arguments = parser.parse_args()
    drop_own_settings()
    for name, place in PLACES.items():
        pairs = [pair for _ in range(arguments.rounds) for pair in one_round(place, arguments.turns)]
        print(f"{name}: {describe(pairs)}", flush=True)


if __name__ == "__main__":
    main()
