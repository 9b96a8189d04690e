"""Real Demiurge hosts to compare, each in a home of its own. Needs Linux and DEMIURGE_PYTHON."""

import io
import re
import shutil
import sys
import uuid
from contextlib import redirect_stdout
from pathlib import Path

from memory_honcho.cli import main as memory_honcho

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import FakeServer
from support.real_demiurge import PYTHON, TERMINAL, Host, demiurge, telegram

__all__ = ["TERMINAL", "WARM_UP", "FakeServer", "Host", "gateway", "megabytes", "message", "start"]

TOPICS = "bees kayak kiln cello sourdough roses tyres passport glaze ferns".split()
TURNS_A_SENDER = 20
WARM_UP = 3  # turns that are not timed
DO_NOTHING = """
async def bootstrap(ctx): pass
async def recall(ctx): pass
async def store(ctx): pass
async def run_tool(ctx, name, arguments): pass
"""


def message(number: int) -> str:
    return f"My {TOPICS[number % 10]} needed work on day {number}. What did I say about my {TOPICS[number * 7 % 10]}?"


def gateway(number: int) -> dict[str, object]:
    """Where this turn comes from on a gateway that keeps meeting new people."""
    return telegram(1 + number // TURNS_A_SENDER)


def megabytes(host: Host) -> float:
    return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{host.process.pid}/status").read_text())[0]) / 1024


def start(folder: Path, kind: str, honcho_url: str = "") -> Host:
    """`kind` is bare, built-in or do-nothing; any other gets our package, and mirror is one."""
    home = folder / uuid.uuid4().hex
    demiurge(home, "init")
    options = [f"--option=base_url={honcho_url}", f"--option=workspace=benchmark-{home.name}"] if honcho_url else []
    options += ["--option=mirror=true"] * (kind == "mirror")
    if kind == "built-in":
        package = ("builtin/memory_honcho", "--core=assistant", "--option=peer_name=owner")
        demiurge(home, "package", "install", *package, *options)
    elif kind != "bare":
        with redirect_stdout(io.StringIO()):
            if memory_honcho(["install", f"--home={home}", f"--demiurge={PYTHON}", "--yes", *options]):
                raise SystemExit(1)
    if kind == "do-nothing":  # Our slots, tools and skill, over a lib that does nothing.
        lib = home / "agents/assistant/agent/lib/memory_honcho"
        shutil.rmtree(lib)
        (lib / "hosts/demiurge").mkdir(parents=True)
        (lib / "hosts/demiurge/slots.py").write_text(DO_NOTHING)
    return Host(home, folder / "garden")
