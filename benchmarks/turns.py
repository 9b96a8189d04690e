"""What memory adds to a turn of the real Demiurge, interleaved with a bare host and the built-in package.

Needs Linux, DEMIURGE_PYTHON and HONCHO_TEST_URL.
"""

import argparse
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from common import drop_own_settings
from real_hosts import WARM_UP, megabytes, message, start
from slow_link import SlowLink


def compare(folder: Path, url: str, turns: int) -> None:
    links = {"ours with Honcho": SlowLink(url), "mirror": SlowLink(url), "built-in": SlowLink(url)}
    kinds = ("bare", "do-nothing", "ours", *links)
    with ExitStack() as stack:
        hosts = {k: stack.enter_context(start(folder, k, links[k].url if k in links else "")) for k in kinds}
        times: dict[str, list[float]] = {kind: [] for kind in kinds}
        for number in range(WARM_UP + turns):
            for link in links.values() if number == WARM_UP else ():
                link.paths.clear()
            for kind, host in hosts.items():
                times[kind].append(host.turn(message(number))["seconds"] * 1000)
                time.sleep(1.5 if kind in links else 0)  # Honcho's own work must not fall on the next host.

        def added(kind: str, over: str) -> float:
            return median(a - b for a, b in list(zip(times[kind], times[over], strict=True))[WARM_UP:])

        print(f"Bare host: {median(times['bare'][WARM_UP:]):.0f} ms a turn, {megabytes(hosts['bare']):.0f} MB")
        for kind in kinds[1:]:
            requests = f", {len(links[kind].paths) / turns:.1f} requests in all" if kind in links else ""
            more = megabytes(hosts[kind]) - megabytes(hosts["bare"])
            first = times[kind][0] - times["bare"][0]
            print(f"{kind}: {added(kind, 'bare'):+.0f} ms (first turn {first:+.0f}), {more:+.0f} MB{requests}")
        for kind in ("ours with Honcho", "mirror"):
            print(f"built-in over {kind}: {added('built-in', 'bare') / added(kind, 'bare'):.1f} times")

        for link in links.values():
            link.hanging = True
        for kind, count in (("ours with Honcho", 8), ("mirror", 8), ("built-in", 2)):
            turns_taken = [[hosts[k].turn(message(n))["seconds"] * 1000 for k in (kind, "ours")] for n in range(count)]
            print(f"{kind}, hanging, over ours with no server: {', '.join(f'{a - b:+.0f}' for a, b in turns_taken)} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=30)
    arguments = parser.parse_args()
    drop_own_settings()
    with tempfile.TemporaryDirectory() as folder:
        compare(Path(folder), os.environ["HONCHO_TEST_URL"], arguments.turns)


if __name__ == "__main__":
    main()
