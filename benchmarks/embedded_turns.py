"""What memory with no server adds to a turn of the real Demiurge, over a package that does nothing.

Two hosts with the same package can differ by several milliseconds for as long as they run. So each round starts
new ones, and a second do-nothing host shows how large that noise is.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle, permutations
from pathlib import Path
from statistics import median

from common import drop_own_settings
from real_hosts import TERMINAL, gateway, message, start

WARM_UP = 3
PLACES = {"terminal": lambda _number: TERMINAL, "gateway": gateway}


def one_round(place: Callable[[int], object], turns: int) -> list[tuple[float, float, float]]:
    """For each turn, the do-nothing host's milliseconds, and what ours and the control took over that."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        hosts = [stack.enter_context(start(Path(folder), kind)) for kind in ("ours", "do-nothing", "do-nothing")]
        added = []
        for number, order in zip(range(WARM_UP + turns), cycle(permutations(hosts))):
            times = {host: host.turn(message(number), at=place(number))["seconds"] * 1000 for host in order}
            ours, control, yardstick = map(times.get, hosts)
            added.append((yardstick, ours - yardstick, control - yardstick))
    return added[WARM_UP:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="*", default=list(PLACES), help=" or ".join(PLACES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--turns", type=int, default=48)
    arguments = parser.parse_args()
    drop_own_settings()
    for place in arguments.places:
        rounds = [one_round(PLACES[place], arguments.turns) for _ in range(arguments.rounds)]
        for column, name in enumerate(("do-nothing", "ours over it", "control over it")):
            pooled = median(turn[column] for turns in rounds for turn in turns)
            each = ", ".join(f"{median(turn[column] for turn in turns):.0f}" for turns in rounds)
            print(f"{place}, {name}: {pooled:.1f} ms (by round: {each})", flush=True)


if __name__ == "__main__":
    main()
