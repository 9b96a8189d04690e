"""Run as a program: stores and drains three turns in home after home, killed one step later each time."""

import itertools
import os
import signal
import sys
import threading
from pathlib import Path

import memory_honcho.honcho.client  # noqa: F401 - imported before the forks, to keep each of them quick
from memory_honcho import Memory, Origin

# A step is a return from one of these: each changes the disk or the server.
STEPS = {"fsync", "replace", "truncate", "send", "__exit__"}


def is_step(function):
    owner = type(getattr(function, "__self__", None)).__name__
    return function.__name__ in STEPS and owner in ("module", "socket", "Connection")


def live(home, last_step):
    steps = itertools.count(1)

    def watch(_frame, event, function):
        if event == "c_return" and is_step(function) and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    memory = Memory(home)
    memory.close()
    threading.setprofile(watch)
    sys.setprofile(watch)
    for number in range(3):
        memory.remember(Origin(), f"question {number}", f"answer {number}")
        (home / f"stored-{number}").touch()
        if number:
            memory.flush()
    os._exit(0)


def main(folder, url):
    for step in itertools.count(1):
        home = Path(folder) / str(step)
        settings = home / "memory/honcho/assistant/settings.yaml"
        settings.parent.mkdir(parents=True)
        settings.write_text(f"base_url: {url}\nworkspace: w{step}\ntimeout_seconds: 20")
        if not (child := os.fork()):
            live(home, step)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
