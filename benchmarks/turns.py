"""What memory adds to a turn of the real Demiurge, interleaved with a bare host and the built-in package.

Needs Linux, DEMIURGE_PYTHON and, but for --embedded, HONCHO_TEST_URL.
"""

import argparse
import io
import os
import shutil
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from statistics import median, quantiles

from common import drop_own_settings
from endurance import megabytes, message
from memory_honcho.cli import main as memory_honcho
from slow_link import SlowLink

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.real_demiurge import PYTHON, Host, demiurge, telegram

WARM_UP = 3
DO_NOTHING = """
async def bootstrap(ctx): pass
async def recall(ctx): pass
async def store(ctx): pass
async def run_tool(ctx, name, arguments): pass
"""


def make_home(folder: Path, kind: str, link: SlowLink | None) -> Path:
    home = folder / uuid.uuid4().hex
    demiurge(home, "init")
    options = [f"--option=base_url={link.url}", f"--option=workspace=benchmark-{home.name}"] if link else []
    if kind == "built-in":
        demiurge(
            home,
            "package",
            "install",
            "builtin/memory_honcho",
            "--core=assistant",
            "--option=peer_name=owner",
            *options,
        )
    elif kind != "bare":
        with redirect_stdout(io.StringIO()):
            if memory_honcho(["install", f"--home={home}", f"--demiurge={PYTHON}", "--yes", *options]):
                raise SystemExit(1)
    if kind == "do-nothing":  # Our slots, tools and skill, over a lib that does nothing.
        lib = home / "agents/assistant/agent/lib/memory_honcho"
        shutil.rmtree(lib)
        (lib / "hosts").mkdir(parents=True)
        (lib / "hosts/demiurge.py").write_text(DO_NOTHING)
    return home


def compare(folder: Path, url: str, turns: int) -> None:
    links = {"ours with Honcho": SlowLink(url), "built-in": SlowLink(url)}
    kinds = ("bare", "do-nothing", "ours", *links)
    with ExitStack() as stack:
        hosts = {k: stack.enter_context(Host(make_home(folder, k, links.get(k)), folder / "garden")) for k in kinds}
        times: dict[str, list[float]] = {kind: [] for kind in kinds}
        for number in range(WARM_UP + turns):
            for link in links.values() if number == WARM_UP else ():
                link.paths.clear()
            for kind, host in hosts.items():
                times[kind].append(host.turn(message(number))["seconds"] * 1000)
                time.sleep(1.5 if kind in links else 0)  # Honcho's own work must not fall on the next host.

        def added(kind: str, over: str) -> float:
            return median(a - b for a, b in list(zip(times[kind], times[over], strict=True))[WARM_UP:])

        print(
            f"Bare host: {median(times['bare'][WARM_UP:]):.0f} ms a turn, {megabytes(hosts['bare'].process.pid):.0f} MB"
        )
        for kind in kinds[1:]:
            requests = f", {len(links[kind].paths) / turns:.1f} requests in all" if kind in links else ""
            more = megabytes(hosts[kind].process.pid) - megabytes(hosts["bare"].process.pid)
            first = times[kind][0] - times["bare"][0]
            print(f"{kind}: {added(kind, 'bare'):+.0f} ms (first turn {first:+.0f}), {more:+.0f} MB{requests}")
        print(
            f"built-in over ours with Honcho: {added('built-in', 'bare') / added('ours with Honcho', 'bare'):.1f} times"
        )

        for link in links.values():
            link.hanging = True
        for kind, count in (("ours with Honcho", 8), ("built-in", 2)):
            turns_taken = [[hosts[k].turn(message(n))["seconds"] * 1000 for k in (kind, "ours")] for n in range(count)]
            print(f"{kind}, hanging, over ours with no server: {', '.join(f'{a - b:+.0f}' for a, b in turns_taken)} ms")


def embedded(folder: Path, turns: int) -> None:
    """Ours with no server over the do-nothing package. The host's own noise is larger, so this needs many turns."""
    with ExitStack() as stack:
        hosts = [
            stack.enter_context(Host(make_home(folder, k, None), folder / "garden")) for k in ("ours", "do-nothing")
        ]
        added = []
        for number in range(WARM_UP + turns):
            order = hosts[:: 1 if number % 2 else -1]
            times = {host: host.turn(message(number), at=telegram(1 + number // 20))["seconds"] for host in order}
            added.append((times[hosts[0]] - times[hosts[1]]) * 1000)
    low, middle, high = quantiles(added[WARM_UP:])
    print(f"ours over do-nothing: {middle:+.1f} ms (quartiles {low:+.0f} and {high:+.0f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--embedded", action="store_true", help="compare only with the do-nothing package")
    arguments = parser.parse_args()
    drop_own_settings()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.embedded:
            embedded(Path(folder), arguments.turns)
        else:
            compare(Path(folder), os.environ["HONCHO_TEST_URL"], arguments.turns)


if __name__ == "__main__":
    main()
