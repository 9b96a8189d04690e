"""The first release: a home that it wrote, and its code running in another process."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import memory_honcho
from memory_honcho import Memory, Origin
from memory_honcho.cli import main

from .fake_honcho import Workspace
from .fake_server import FakeServer

COMMIT = "b3c02d5"
TESTS = Path(__file__).parents[1]
FIXTURES = TESTS / "released" / "0.1.0"
DATA = Path("memory", "honcho", "assistant")

ILKA = Origin(conversation="garden")  # the operator
BO = Origin(channel="telegram", sender="222", conversation="dm:222")
CY = Origin(channel="telegram", sender="333", conversation="dm:333")


def in_group(sender, room="-100"):
    return Origin(channel="telegram", sender=sender, conversation=f"group:{room}", kind="shared")


def run(*arguments):
    """A command's exit code, output and error output."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    out.seek(0)
    return code, out.read(), err.getvalue()


def command(*arguments):
    """What a command that has to succeed prints with --json. `export` gives a list of its records."""
    code, out, err = run(*arguments, "--json")
    assert code == 0, err
    return json_lines(out) if arguments[0] == "export" else json.loads(out)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def released_home(folder):
    """Copies the fixtures to `folder` and works there, an hour after they were made. Yields their fake Honcho.

    Receipts, the cache and the delivery state belong to one address. So the home keeps the address that it had,
    and this process's connections to that port go to the fake's.
    """
    shutil.copytree(FIXTURES, folder, dirs_exist_ok=True)
    for path in (folder / "home").rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    saved, fake = json.loads((FIXTURES / "honcho.json").read_text()), FakeServer()
    held = saved["workspace"]
    held |= {"peers": set(held["peers"]), "cards": {(peer, peer): card for peer, card in held["cards"].items()}}
    fake.workspaces[held["id"]] = Workspace(**held)
    resolve, clock, shift = socket.getaddrinfo, time.time, saved["at"] + 3600 - time.time()

    def redirected(host, port, *arguments, **more):
        return resolve(host, fake.port if port == saved["port"] else port, *arguments, **more)

    with (
        chdir(folder),
        patch.dict(os.environ, MEMORY_HONCHO_HOME=str(folder / "home")),
        patch("socket.getaddrinfo", redirected),
        patch("time.time", lambda: clock() + shift),
    ):
        try:
            yield fake
        finally:
            fake.stop()


def unpack_release(folder):
    """The release's `lib/`, or None without git or that commit."""
    try:
        packed = subprocess.run(["git", "archive", COMMIT, "lib"], cwd=TESTS.parent, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder / "lib"


class Host:
    """A running host and its command line, on whichever code this process has. All arguments are JSON."""

    def __init__(self):
        self._memory = Memory()

    def source(self):
        return memory_honcho.__file__

    def remember(self, origin, text, turn=""):
        self._memory.remember(Origin(**origin), text, "", turn=turn)

    def recall(self, origin, question):
        recall = self._memory.recall(Origin(**origin), question)
        assert not recall.degraded
        return recall.text

    def tool(self, origin, name, arguments):
        result = self._memory.run_tool(Origin(**origin), name, arguments)
        assert "error" not in result, result
        return result

    def notices(self):
        return self._memory.notices(Origin())

    def flush(self):
        self._memory.flush()

    def command(self, *arguments):
        return command(*arguments)

    def close(self):
        self._memory.close()


@contextmanager
def todays_host():
    """Yields a function that calls a method of `Host` by name."""
    host = Host()
    try:
        yield lambda name, *arguments: getattr(host, name)(*json.loads(json.dumps(arguments, default=asdict)))
    finally:
        host.close()


@contextmanager
def released_host(lib):
    """The same, in a process that runs the code in `lib`."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(lib), str(TESTS)])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", __name__], env=environment, **pipes) as child:

        def call(*request):
            print(json.dumps(request, default=asdict), file=child.stdin, flush=True)
            reply = child.stdout.readline()
            assert reply, f"the release failed in {request}; its traceback is in the error output"
            return json.loads(reply)

        try:
            assert Path(call("source")).is_relative_to(lib)
            yield call
        except BaseException:
            child.kill()
            raise


if __name__ == "__main__":
    # Only the release runs this. As in conftest.py, no result may depend on how busy the machine is.
    with patch("memory_honcho.memory.STORE_WAIT_SECONDS", 20), todays_host() as serve:
        for line in sys.stdin:
            print(json.dumps(serve(*json.loads(line))), flush=True)
