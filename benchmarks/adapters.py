"""What each adapter adds to a warm `Memory.recall`: `uv run python benchmarks/adapters.py`. It needs Node.

Each round asks one question of bare `Memory` and of every adapter, in a shuffled order, and the differences
are taken round by round. MCP has no recall, so its `honcho_search` is set against `Memory.run_tool`.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from anyio.from_thread import start_blocking_portal
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from memory_honcho import Memory, Origin
from memory_honcho.hosts.demiurge.rehearsal import Rehearsal
from memory_honcho.hosts.hermes.adapter import Provider
from memory_honcho.hosts.openclaw.installer import ChildRuntime, stage_plugin
from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import is_setting_variable

# Takes a session and a question. Returns the milliseconds that the host waited, and what it was given.
Ask = Callable[[str, str], tuple[float, str]]

WARM_UP_ROUNDS = 20
THINGS = "kayak cello greyhound allotment bicycle telescope teapot loom canoe piano".split()
PLACES = "Cremona Lisbon Tromso Kyoto Oaxaca Nairobi Hobart Quebec Tbilisi Cusco".split()
AGAINST = {"Demiurge": "recall", "Hermes": "recall", "OpenClaw": "recall", "MCP": "run_tool"}

_NODE_HOST = """
import { createInterface } from "node:readline";
const hooks = {};
const api = { logger: console, on: (name, handler) => (hooks[name] = handler), registerTool() {} };
(await import(process.argv[1])).default.register(api);
for await (const line of createInterface({ input: process.stdin })) {
  const [sessionId, prompt] = JSON.parse(line), began = performance.now();
  const given = await hooks.before_prompt_build({ prompt }, { sessionId, sessionKey: "main", trigger: "user" });
  console.log(JSON.stringify([performance.now() - began, given?.appendSystemContext ?? ""]));
}
await hooks.gateway_stop();
"""


def timed(call: Callable[[str, str], object]) -> Ask:
    def ask(session: str, question: str) -> tuple[float, str]:
        began = time.perf_counter()
        given = call(session, question)
        return (time.perf_counter() - began) * 1000, str(given)

    return ask


def demiurge(paths: Paths, running: ExitStack) -> Ask:
    """This includes the rehearsal's own cost of loading the slot and starting an event loop."""
    rehearsal = Rehearsal(paths, Path.cwd())
    running.callback(rehearsal.quit)
    return timed(lambda session, question: rehearsal.turn(session, question, None).system)


def hermes(paths: Paths, running: ExitStack) -> Ask:
    provider = Provider(paths.home)
    provider.initialize("", platform="cli")
    running.callback(provider.shutdown)
    return timed(lambda session, question: provider.on_session_switch(session) or provider.prefetch(question))


def openclaw(paths: Paths, running: ExitStack) -> Ask:
    """Timed inside Node, from the hook's call to its result."""
    runtime, plugin = ChildRuntime(paths.home / "runtime"), paths.home / "plugin"
    runtime.stage()
    stage_plugin(plugin, [sys.executable, *runtime.command(paths)[1:]], with_tools=True)
    command = ["node", "--input-type=module", "-e", _NODE_HOST, (plugin / "index.js").as_uri()]
    node = running.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    running.callback(node.communicate)

    def ask(session: str, question: str) -> tuple[float, str]:
        print(json.dumps([session, question]), file=node.stdin, flush=True)
        return json.loads(node.stdout.readline())

    return ask


def mcp(paths: Paths, running: ExitStack) -> Ask:
    """Timed in the SDK's client."""
    arguments = ["-m", "memory_honcho", "mcp", "--home", str(paths.home)]
    server = StdioServerParameters(command=sys.executable, args=arguments)
    portal = running.enter_context(start_blocking_portal())
    streams = running.enter_context(portal.wrap_async_context_manager(stdio_client(server)))
    client = running.enter_context(portal.wrap_async_context_manager(portal.call(ClientSession, *streams)))
    portal.call(client.initialize)
    return timed(lambda _session, question: portal.call(client.call_tool, "honcho_search", {"query": question}))


def measure(turns: int, rounds: int) -> dict[str, list[float]]:
    dice = random.Random(0)
    with ExitStack() as running:
        paths = Paths.find(running.enter_context(tempfile.TemporaryDirectory()))
        memory = running.enter_context(Memory(paths.home))
        for turn in range(turns):
            fact = f"My {THINGS[turn % len(THINGS)]} number {turn} came from {dice.choice(PLACES)}."
            memory.remember(Origin(f"earlier{turn // 20}"), fact, "I will keep that in mind.")
        asks = {
            "recall": timed(lambda session, question: memory.recall(Origin(session), question).text),
            "run_tool": timed(
                lambda _, question: memory.run_tool(Origin("tool"), "honcho_search", {"query": question})
            ),
            "Demiurge": demiurge(paths, running),
            "Hermes": hermes(paths, running),
            "OpenClaw": openclaw(paths, running),
            "MCP": mcp(paths, running),
        }
        times: dict[str, list[float]] = {name: [] for name in asks}
        for number in range(-WARM_UP_ROUNDS, rounds):
            question = f"Where did my {dice.choice(THINGS)} come from?"
            for name in dice.sample(list(asks), len(asks)):
                milliseconds, given = asks[name](name, question)
                if number >= 0:
                    if "came from" not in given:
                        sys.exit(f"{name} recalled nothing, so its time would mean nothing.")
                    times[name].append(milliseconds)
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=500, help="turns in the archive")
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    for name in list(filter(is_setting_variable, os.environ)):  # No server, whatever the shell has set.
        del os.environ[name]
    times = measure(options.turns, options.rounds)
    print(f"{options.turns} turns, {options.rounds} rounds, in milliseconds")
    print(f"{'':10}{'bare':>8}{'adapter':>9}{'added':>8}{'added p95':>11}")
    for name, bare in AGAINST.items():
        added = [ours - theirs for ours, theirs in zip(times[name], times[bare], strict=True)]
        medians = [statistics.median(series) for series in (times[bare], times[name], added)]
        print("{:10}{:8.2f}{:9.2f}{:8.2f}{:11.2f}".format(name, *medians, statistics.quantiles(added, n=20)[-1]))


if __name__ == "__main__":
    main()
