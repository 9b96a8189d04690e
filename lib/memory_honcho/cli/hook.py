"""`hook`. It runs before every prompt, so it goes without typer, and exit code 2 would block that prompt."""

import getopt
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError, MemoryHonchoError

if sys.platform != "win32":
    import fcntl

if TYPE_CHECKING:
    from ..settings.paths import Paths
    from .options import Place

MAX_EVENT_BYTES = 32_000_000


def hook(place: "Place") -> None:
    """Answer one event of Claude Code or Codex, read from standard input. `install` sets this up. It always exits 0."""
    run(["--host", place.host.name, "--home", str(place.paths.home), "--core", place.paths.core])


def run(arguments: Sequence[str]) -> None:
    try:
        _run(arguments)
    except BaseException as error:  # noqa: BLE001 - Nothing may cost the user their prompt.
        known = isinstance(error, MemoryHonchoError | getopt.GetoptError)  # Any other might quote the chat.
        with suppress(OSError):
            print(f"memory-honcho hook: {error if known else type(error).__name__}", file=sys.stderr, flush=True)


def _run(arguments: Sequence[str]) -> None:
    raw = sys.stdin.buffer.read(MAX_EVENT_BYTES)  # First, or the host's write fails when a flag is wrong.
    from ..api.hooked import EventMemory
    from ..hosts.shared.hook_events import answer
    from ..hosts.shared.hooks import HookHost
    from ..hosts.shared.host import all_hosts, as_the_host_sees_it
    from ..settings.paths import DEFAULT_CORE

    flags = dict(getopt.getopt(list(arguments), "", ["host=", "home=", "core=", "child"])[0])
    hosts = {host.name: host for host in all_hosts() if isinstance(host, HookHost)}
    host = hosts.get(flags.get("--host", ""))
    if not host:
        raise InputError(f"--host must be {' or '.join(hosts)}.")
    home = Path(flags["--home"]) if "--home" in flags else None
    with as_the_host_sees_it(host, home, flags.get("--core", DEFAULT_CORE)) as paths:
        if "--child" in flags:
            from ..api.hooked import ChildMemory
            from ..hosts.shared.own_model import own_model

            with ChildMemory(paths.home, paths.core) as child:
                child.use_host_model(own_model(host))
                worked = child.work()
            _let_go()
            if worked and paths.work_wanted.exists():  # A hook asked just as this child was leaving.
                _start_child(host.name, paths)
            return
        event = _event(raw)
        with EventMemory(paths.home, paths.core) as memory, memory.steady_settings():
            output = answer(memory, host, event, lambda: _start_child(host.name, paths))
            if output:
                print(json.dumps(output), flush=True)


def _event(raw: bytes) -> dict[str, object]:
    try:
        event = json.loads(raw.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise InputError(f"Standard input must be one JSON object, of up to {MAX_EVENT_BYTES:,} bytes.")
    return event


def _start_child(host: str, paths: "Paths") -> None:
    """It holds none of the host's pipes, nor the project's folder, and outlives the host.

    Its standard input is a locked file, so the lock is held from before its start to its end, however either goes.
    """
    import subprocess

    from ..base.files import open_to_append
    from ..hosts.shared.installation import own_command

    with open_to_append(paths.data / ".child.lock") as held, suppress(BlockingIOError):
        if sys.platform != "win32":  # There a second one may start, and leaves when it finds the first at work.
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        subprocess.Popen(
            [*own_command("hook", host, paths), "--child"],
            stdin=held,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=paths.home,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _let_go() -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            fcntl.flock(sys.stdin, fcntl.LOCK_UN)
