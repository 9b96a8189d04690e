"""Short processes that exit beside a backlog, on a busy machine: how many do not end with 0.

Usage: exits.py [RUNS] [PYTHON]. PYTHON must have memory_honcho installed, in any release.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.fake_server import FakeServer

WRITES = 6_000
LIMIT_SECONDS = 120


def command(python: str, home: Path, *arguments: object) -> subprocess.CompletedProcess[str]:
    # A key or a proxy in the environment must not send a benchmark's messages anywhere.
    environment = {name: value for name, value in os.environ.items() if "HONCHO" not in name}
    return subprocess.run(
        [python, "-m", "memory_honcho", *map(str, arguments), "--home", str(home)],
        env=environment | {"no_proxy": "*"},
        capture_output=True,
        text=True,
        timeout=LIMIT_SECONDS,
    )


def make_backlog(python: str, home: Path, server: FakeServer) -> None:
    rows = (
        {"role": "user", "text": f"Turn {n}: the bees swarmed", "conversation": f"c{n % 20}"} for n in range(WRITES)
    )
    source = home.with_suffix(".jsonl")
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    server.fail(503)
    command(python, home, "config", "set", "base_url", server.url).check_returncode()
    command(python, home, "import", source, "--yes").check_returncode()
    server.heal()
    # The outage would keep the worker idle. Release 0.2.0 notes it in a file.
    for health in home.rglob("health.json"):
        health.unlink()
    with closing(sqlite3.connect(next(home.rglob("archive.sqlite3")))) as db, db, suppress(sqlite3.OperationalError):
        db.execute("DELETE FROM state")
    if json.loads(command(python, home, "status", "--json").stdout)["pending"] != WRITES:
        raise SystemExit("The backlog is not waiting")


@contextmanager
def busy_cores() -> Iterator[None]:
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    spinners = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(os.cpu_count() or 1)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


def ending(python: str, home: Path) -> str:
    try:
        ended = command(python, home, "recall", "bees")
    except subprocess.TimeoutExpired:
        return "hung"
    return f"exit {ended.returncode}: {ended.stderr.strip()[-200:]}" if ended.returncode else ""


def main(runs: int, python: str) -> int:
    server, endings, delivering = FakeServer(), Counter[str](), 0
    with tempfile.TemporaryDirectory() as folder:
        original, home = Path(folder, "original"), Path(folder, "home")
        make_backlog(python, original, server)
        with busy_cores():
            for _ in range(runs):
                shutil.copytree(original, home)
                endings[ending(python, home)] += 1
                delivering += bool(server.texts())
                shutil.rmtree(home)
                server.workspaces.clear()
                server.requests.clear()
                server.connections.clear()
    failed = runs - endings.pop("", 0)
    print(f"{failed} of {runs} processes did not exit with 0; {delivering} had begun to deliver {WRITES:,} writes")
    for cause, count in endings.most_common():
        print(f"{count} times {cause}")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2] if sys.argv[2:] else sys.executable))
