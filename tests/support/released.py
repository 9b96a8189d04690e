"""The releases: the homes that they wrote, and their code running in another process."""

import io
import json
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import time
from contextlib import chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from unittest.mock import patch

import memory_honcho
from memory_honcho import Memory, Origin
from memory_honcho.cli import main

from .fake_honcho import Workspace
from .fake_server import FakeServer

COMMITS = {"0.1.0": "b3c02d5", "0.2.0": "064c353"}
TESTS = Path(__file__).parents[1]
RELEASES = TESTS / "released"
FIXTURES = RELEASES / "0.1.0"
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


def hook(name, session, **fields):
    """What Claude Code's hook prints for one event. It starts no child."""
    event = {"hook_event_name": name, "session_id": session, "prompt_id": "1", "cwd": str(Path.cwd()), **fields}
    stdin = io.TextIOWrapper(io.BytesIO(json.dumps(event).encode()))
    with patch("sys.stdin", stdin), patch("subprocess.Popen"):
        code, out, err = run("hook", "--host", "claude-code")
    assert (code, err) == (0, "")
    return out


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


@contextmanager
def released_home(folder, fixtures=FIXTURES):
    """Copies the fixtures to `folder` and works there, an hour after they were made. Yields their fake Honcho.

    Receipts, the cache and the delivery state belong to one address. So the home keeps the address that it had,
    and this process's connections to that port go to the fake's.
    """
    shutil.copytree(fixtures, folder, dirs_exist_ok=True)
    for path in (folder / "home").rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    saved, fake = json.loads((fixtures / "honcho.json").read_text()), FakeServer()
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


def unpack_release(folder, release):
    """The release's `lib/`, or None without git or that commit."""
    try:
        packed = subprocess.run(
            ["git", "archive", COMMITS[release], "lib"], cwd=TESTS.parent, capture_output=True, check=True
        )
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
        return self._memory.recall(Origin(**origin), question).text

    def tool(self, origin, name, arguments):
        return self._memory.run_tool(Origin(**origin), name, arguments)

    def hook(self, name, session, fields):
        return hook(name, session, **fields)

    def notices(self):
        return self._memory.notices(Origin())

    def flush(self):
        self._memory.flush()

    def command(self, *arguments):
        return command(*arguments)

    def close(self):
        self._memory.close()


@contextmanager
def released_host(lib):
    """Yields a function that calls a method of `Host` by name, in a process that runs the code in `lib`."""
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
    # Only a release runs this. As in conftest.py, no result may depend on how busy the machine is.
    with patch(f"{Memory.__module__}.STORE_WAIT_SECONDS", 20), closing(Host()) as host:
        for line in sys.stdin:
            method, *given = json.loads(line)
            print(json.dumps(getattr(host, method)(*given)), flush=True)
