"""Run as a program: forgets a text in copy after copy of a home, killed one step later each time."""

import itertools
import os
import shutil
import signal
import sys
import threading
from pathlib import Path

from memory_honcho.cli import main as command

# A step is a return from one of these: each makes a change to the disk last.
STEPS = {"module": ("fsync", "replace"), "Connection": ("__exit__", "commit")}


def forget(home, text):
    command(["forget", "--text", text, "--yes", "--home", str(home)])


def die_at(last_step):
    steps = itertools.count(1)

    def watch(_frame, event, function):
        if event != "c_return":
            return
        owner = type(getattr(function, "__self__", None)).__name__
        if function.__name__ in STEPS.get(owner, ()) and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    threading.setprofile(watch)
    sys.setprofile(watch)


def main(original, folder, text):
    forget(shutil.copytree(original, f"{folder}-rehearsal"), text)  # Imports it all, to keep each fork quick.
    for step in itertools.count(1):
        home = shutil.copytree(original, Path(folder) / str(step))
        if not (child := os.fork()):
            die_at(step)
            forget(home, text)
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
