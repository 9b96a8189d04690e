"""Times several hosts' turns in rotation, so that the machine's drift falls on all alike."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from statistics import median

from common import drop_own_settings
from real_hosts import WARM_UP, message
from slow_link import SlowLink

Times = dict[str, list[float]]  # each host's turns, in milliseconds


def rotate(
    kinds: Collection[str], links: Mapping[str, SlowLink], turns: int, say: Callable[[str, str], float]
) -> Times:
    """`say` gives one kind of host a message, and returns the turn's seconds."""
    times: Times = {kind: [] for kind in kinds}
    for number in range(WARM_UP + turns):
        for link in links.values() if number == WARM_UP else ():
            link.paths.clear()
        for kind in kinds:
            times[kind].append(say(kind, message(number)) * 1000)
            time.sleep(1.5 if kind in links else 0)  # Honcho's own work must not fall on the next host.
    return times


def added(times: Times, kind: str) -> float:
    return median(a - b for a, b in list(zip(times[kind], times["bare"], strict=True))[WARM_UP:])


def run(compare: Callable[[Path, str, int], None], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--turns", type=int, default=30)
    arguments = parser.parse_args()
    drop_own_settings()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), os.environ["HONCHO_TEST_URL"], arguments.turns)
