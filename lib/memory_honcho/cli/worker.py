"""The worker: one process for a home, which runs its slow jobs and answers its hooks. `hook.py` has their exchange."""

import faulthandler
import getopt
import json
import os
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import chdir, suppress
from pathlib import Path
from typing import NoReturn

from ..api.hooked import EventMemory, WorkerMemory
from ..base.files import open_to_append, remove_file
from ..base.threads import Pool
from ..errors import InputError
from ..hosts.shared.hook_events import answer
from ..hosts.shared.hooks import HookHost, Json, text_field
from ..hosts.shared.host import all_hosts, as_the_host_sees_it, installed_on
from ..hosts.shared.installation import installation_file, own_command
from ..hosts.shared.variables import NETWORK, Variables
from ..settings.paths import DEFAULT_CORE, Paths
from ..settings.sources import is_setting_variable
from . import hook

if sys.platform != "win32":
    import fcntl

IDLE_SECONDS = 300
LOOK_SECONDS = 0.5  # between two looks at the home
STUCK_SECONDS = 60
# An event has this long on top of `recall_wait_ms`. The limit leaves a hook the time to do it again by itself.
SLACK_SECONDS = 4
MAX_ANSWER_SECONDS = 15
_ROUNDS = Pool("round", 1)


def run_here(arguments: list[str], raw: bytes, *, uses_worker: bool, is_repeat: bool) -> None:
    """Answer an event in this process, or with `--child` be the worker, which stays for `--stay` idle seconds."""
    flags = dict(getopt.getopt(arguments, "", ["host=", "home=", "core=", "child", "stay="])[0])
    host = _host_named(flags.get("--host", ""))
    home = Path(flags["--home"]) if "--home" in flags else None
    environment = dict(os.environ)
    with as_the_host_sees_it(host, home, flags.get("--core", DEFAULT_CORE)) as paths:
        if "--child" in flags:
            _Worker(host, paths, environment, float(flags.get("--stay", 0))).run()
            return
        event, asked = _event(raw), []
        with EventMemory(paths.home, paths.core) as memory, memory.steady_settings():
            if is_repeat:  # The block that was lost may have been noted as given.
                memory.start_over(host.origin(host.read_event(event).chat, ""))
            output = _answer(memory, host, event, lambda: asked.append(True))
            if output:
                print(output, flush=True)
    if uses_worker and paths.data.is_dir():
        start(host.name, paths, IDLE_SECONDS)
    elif asked:
        start(host.name, paths, 0)


def start(host: str, paths: Paths, stay: float) -> None:
    """Unless there is one. It holds none of the host's pipes, nor the project's folder, and outlives the host.

    Its standard input is a locked file, so the lock is held from before its start to its end, however either goes.
    """
    import subprocess

    with suppress(OSError), open_to_append(_lock_file(paths)) as held:
        if sys.platform != "win32":  # There a second one may start, and leaves when it finds the first at work.
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        subprocess.Popen(
            _command(host, paths, stay),
            stdin=held,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=paths.home,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


class _Worker:
    """It answers one event at a time, and runs the jobs on other threads."""

    def __init__(self, host: HookHost, paths: Paths, environment: Variables, stay: float) -> None:
        """`environment` is that of the hook that started it."""
        self._host = host
        self._paths = paths
        self._environment = environment
        self._stay = stay
        self._memory = WorkerMemory(paths.home, paths.core)
        self._sign_ins = {host.name: dict(os.environ)}
        self._socket = Path(hook.socket_folder(str(paths.home), paths.core), hook.SOCKET)
        self._release = hook.release()
        self._successor: tuple[str, Variables] | None = None  # a hook's host and environment, unlike this one's
        self._watched: dict[Path, object] = {}

    def run(self) -> None:
        from ..hosts.shared.own_model import own_model

        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # More would spin after each search, while the host needs the cores.
        with self._memory as memory:
            memory.use_host_model(own_model(self._host, self._sign_ins))
            listener = self._listen() if self._stay else None
            if listener:
                with listener:
                    self._serve(listener)
                remove_file(self._socket)
            worked = not self._paths.work_wanted.exists() or memory.work()
        if sys.platform != "win32":
            with suppress(OSError):
                fcntl.flock(sys.stdin, fcntl.LOCK_UN)
        if worked and self._paths.work_wanted.exists():  # A hook asked just as this process was leaving.
            start(self._host.name, self._paths, self._stay)

    def _listen(self) -> socket.socket | None:
        """None where the disk has no sockets, or no private folders."""
        listener, folder = socket.socket(socket.AF_UNIX), self._socket.parent
        try:
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(0o700)
            hook.require_private(str(folder))
            remove_file(self._socket)
            with chdir(folder):
                listener.bind(hook.SOCKET)
            self._socket.chmod(0o600)
            self._watched = {path: _state(path) for path in self._files_it_rests_on()}
            self._paths.work_wanted.touch(0o600)  # The first round loads the model.
            listener.listen()
        except OSError:
            listener.close()
            return None
        listener.settimeout(LOOK_SECONDS)
        return listener

    def _files_it_rests_on(self) -> list[Path]:
        """An upgrade, an `install`, an `uninstall`, an edit of a host's variables or a removed home changes one."""
        files = [Path(hook.__file__), self._socket, _lock_file(self._paths)]
        places = [(host, host.folder_for(self._paths)) for host in all_hosts()]
        for host, folder in (*places, *installed_on(self._paths)):
            files += [installation_file(folder).path, folder / ".env"]
            if host.config_file:
                files.append(folder / host.config_file)
        return files

    def _serve(self, listener: socket.socket) -> None:
        """Until it has been idle for long enough."""
        erasures, idle_since = self._memory.erasures(), time.monotonic()
        jobs: Future[bool] | None = None
        while True:
            faulthandler.dump_traceback_later(STUCK_SECONDS, exit=True)
            self._leave_if_outdated()
            if self._memory.erasures() not in (erasures, None):
                # Vectors, caches and freed memory all hold some of what was erased. A new process holds none.
                self._become(self._host.name, self._environment)
            if not jobs or jobs.done():
                if self._successor:
                    self._become(*self._successor)
                if time.monotonic() - idle_since > self._stay:
                    break
                if self._paths.work_wanted.exists():
                    jobs = _ROUNDS.submit(self._memory.work)
            with suppress(OSError), listener.accept()[0] as connection:
                if self._take(connection):
                    idle_since = time.monotonic()
        faulthandler.cancel_dump_traceback_later()

    def _take(self, connection: socket.socket) -> bool:
        """Whether it has answered. The hook answers what it is hung up on, and reports any error in the event."""
        release, name, variables, raw = (hook.receive(connection, hook.OFFER_SECONDS) for _ in range(4))
        if release != self._release:
            self._leave()
        self._leave_if_outdated()
        environment = dict(entry.partition("=")[::2] for entry in os.fsdecode(variables).split("\0") if entry)
        try:
            host, event = _host_named(name.decode()), _event(raw)
        except InputError:
            return False
        if _deciding(host, environment) != _deciding(host, self._environment):
            self._successor = host.name, environment
            return False
        folder = text_field(event, "cwd")
        if folder and not Path(folder).is_absolute():
            return False
        self._sign_ins[host.name] = environment
        if host.root_variable:
            os.environ[host.root_variable] = environment.get(host.root_variable, "")
        with self._memory.for_event() as memory, memory.steady_settings() as settings:
            seconds = min(settings.recall_wait_ms / 1000 + SLACK_SECONDS, MAX_ANSWER_SECONDS)
            hook.send(connection, str(seconds).encode())
            hook.receive(connection, SLACK_SECONDS)
            output = None
            with self._memory.guard("answering a hook"):
                output = _answer(memory, host, event, lambda: None)
            if output is not None:
                hook.send(connection, output.encode())
            connection.close()
        return True

    def _leave_if_outdated(self) -> None:
        if any(_state(path) != state for path, state in self._watched.items()):
            self._leave()

    def _leave(self) -> NoReturn:
        """At once, as closing might load another release's code or write to a removed home. Any job may be killed."""
        if _state(self._socket) == self._watched[self._socket]:
            remove_file(self._socket)
        os._exit(0)

    def _become(self, host: str, environment: Variables) -> NoReturn:
        """Start anew in the same process, which keeps the lock."""
        remove_file(self._socket)
        self._memory.close()
        os.execve(sys.executable, _command(host, self._paths, self._stay), environment)


def _answer(memory: EventMemory, host: HookHost, event: Json, wants_work: Callable[[], object]) -> str:
    return "\n".join(map(json.dumps, answer(memory, host, event, wants_work)))


def _event(raw: bytes) -> Json:
    try:
        event = json.loads(raw.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise InputError(f"Standard input must be one JSON object, of up to {hook.MAX_EVENT_BYTES:,} bytes.")
    return event


def _host_named(name: str) -> HookHost:
    hosts = {host.name: host for host in all_hosts() if isinstance(host, HookHost)}
    if name not in hosts:
        raise InputError(f"--host must be {' or '.join(hosts)}.")
    return hosts[name]


def _deciding(host: HookHost, environment: Variables) -> Variables:
    """The variables on which the settings for this host's events depend."""
    return {
        name: value
        for name, value in environment.items()
        if is_setting_variable(name) or name.upper() in NETWORK or name in ("HOME", host.folder_variable)
    }


def _state(path: Path) -> object:
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _lock_file(paths: Paths) -> Path:
    return paths.data / ".child.lock"


def _command(host: str, paths: Paths, stay: float) -> list[str]:
    return [*own_command("hook", host, paths), "--child", "--stay", str(stay)]
