"""What memory adds to a turn of the real Demiurge, interleaved with a bare host and the built-in package.

Needs Linux, DEMIURGE_PYTHON and HONCHO_TEST_URL.
"""

from contextlib import ExitStack
from pathlib import Path
from statistics import median

from real_hosts import WARM_UP, megabytes, message, start
from rotation import added, rotate, run
from slow_link import SlowLink


def compare(folder: Path, url: str, turns: int) -> None:
    links = {"ours with Honcho": SlowLink(url), "mirror": SlowLink(url), "built-in": SlowLink(url)}
    kinds = ("bare", "do-nothing", "ours", *links)
    with ExitStack() as stack:
        hosts = {k: stack.enter_context(start(folder, k, links[k].url if k in links else "")) for k in kinds}
        times = rotate(kinds, links, turns, lambda kind, text: hosts[kind].turn(text)["seconds"])

        print(f"Bare host: {median(times['bare'][WARM_UP:]):.0f} ms a turn, {megabytes(hosts['bare']):.0f} MB")
        for kind in kinds[1:]:
            requests = f", {len(links[kind].paths) / turns:.1f} requests in all" if kind in links else ""
            more = megabytes(hosts[kind]) - megabytes(hosts["bare"])
            first = times[kind][0] - times["bare"][0]
            print(f"{kind}: {added(times, kind):+.0f} ms (first turn {first:+.0f}), {more:+.0f} MB{requests}")
        for kind in ("ours with Honcho", "mirror"):
            print(f"built-in over {kind}: {added(times, 'built-in') / added(times, kind):.1f} times")

        for link in links.values():
            link.hanging = True
        for kind, count in (("ours with Honcho", 8), ("mirror", 8), ("built-in", 2)):
            turns_taken = [[hosts[k].turn(message(n))["seconds"] * 1000 for k in (kind, "ours")] for n in range(count)]
            print(f"{kind}, hanging, over ours with no server: {', '.join(f'{a - b:+.0f}' for a, b in turns_taken)} ms")


if __name__ == "__main__":
    run(compare, __doc__)
