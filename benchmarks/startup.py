"""How long `--help` and `status` take to answer, beside a Python that does nothing."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from common import put, throwaway
from memory_honcho.model.records import Record

MESSAGES = 100_000


def main() -> None:
    command = Path(sys.executable).with_name("memory-honcho")
    with throwaway() as memory:
        put(
            memory,
            [
                Record(f"m_{n}", "message", f"note {n}", n, "owner", "user", "owner", f"s{n // 50}", "private")
                for n in range(MESSAGES)
            ],
        )
        memory.close()
        runs = {
            "python": [sys.executable, "-c", ""],
            "--help": [command, "--help"],
            "status": [command, "status", "--home", memory.paths.home],
        }
        times: dict[str, list[float]] = {name: [] for name in runs}
        for _ in range(15):
            for name, arguments in runs.items():
                started = time.perf_counter()
                subprocess.run(arguments, check=True, capture_output=True)
                times[name].append(time.perf_counter() - started)
    for name, taken in times.items():
        print(f"{name}: {median(taken):.2f} s, {median(taken) / median(times['python']):.0f} times a bare Python")


if __name__ == "__main__":
    main()
