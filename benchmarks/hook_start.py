"""How long a prompt's hook takes at 100,000 messages, beside a Python that does nothing."""

import json
import os
import random
import subprocess
import sys
import time
from statistics import median

from common import put, throwaway
from memory_honcho.hosts.shared.installation import own_command
from memory_honcho.model.records import Record

MESSAGES, ROUNDS = 100_000, 21
FACT, PROMPT = "My kiln monitor listens on port 8431", "Which port does my kiln monitor use?"


def timed(command: list[str], event: object) -> tuple[float, float, str]:
    """Seconds on the clock, seconds of processor time, and the output."""
    started = time.perf_counter()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        with process.stdin:
            process.stdin.write(json.dumps(event))
        output, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, output


def main() -> None:
    draw, words = random.Random(0), ["port", "use", "monitor", *(f"word{n}" for n in range(2_000))]
    texts = [*(" ".join(draw.choices(words, k=12)) for _ in range(MESSAGES - 1)), FACT]
    with throwaway(recall_wait_ms=20_000) as memory:  # A recall that is cut short would flatter the figure.
        put(
            memory,
            [
                Record(f"m_{n}", "message", text, n, "owner", "user", "owner", f"s{n // 50}", "private")
                for n, text in enumerate(texts)
            ],
        )
        memory.close()
        bare, hooked = [], []
        for number in range(ROUNDS):
            event = {"hook_event_name": "UserPromptSubmit", "session_id": f"s{number}", "prompt_id": "t"}
            bare.append(timed([sys.executable, "-c", "input()"], ""))
            hooked.append(timed(own_command("hook", "claude-code", memory.paths), event | {"prompt": PROMPT}))
            if FACT not in hooked[-1][2]:
                sys.exit("The hook did not recall the fact.")
    for column, name in enumerate(("clock", "processor")):
        python, hook = (median(run[column] for run in runs) for runs in (bare, hooked))
        print(f"{name}: hook {hook * 1000:.0f} ms, bare Python {python * 1000:.0f} ms, {hook / python:.1f} times")


if __name__ == "__main__":
    main()
