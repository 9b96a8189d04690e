"""`hook`: a client of the home's worker, which does without one where it must. Exit code 2 would block the prompt.

It runs before every prompt, so until it has to answer by itself it imports only what Python has loaded already.

1. The hook sends its release, host, environment and event.
2. The worker offers to answer within so many seconds, or hangs up.
3. The hook says GO. Without that the worker does nothing, so a late one cannot repeat what the hook has done.
4. The worker sends what the hook is to print.
"""

# `pathlib` and `contextlib` are slow to import, as `socket` and `json` are.
# ruff: noqa: PTH116, PTH118, SIM105

import _socket
import os
import sys
import time

from .. import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .options import Place

MAX_EVENT_BYTES = 32_000_000
OFFER_SECONDS = 0.5
HAND_OFF_SECONDS = 0.7  # Claude Code kills a plugin's SessionEnd after 1.5 s, whatever its `timeout`.
GO = b"go"
SOCKET = "socket"
CAN_LISTEN = hasattr(_socket, "AF_UNIX") and hasattr(os, "fork")


class LostAnswerError(Exception):
    """The worker began on the event, and is dead now."""


def hook(place: "Place") -> None:
    """Answer one event of a host with hooks, read from standard input. `install` sets this up. It always exits 0."""
    run(["--host", place.host.name, "--home", str(place.paths.home), "--core", place.paths.core])


def run(arguments: list[str], *, is_whole_process: bool = False) -> None:
    try:
        raw = sys.stdin.buffer.read(MAX_EVENT_BYTES)  # First, or the host's write fails when a flag is wrong.
        is_as_installed = len(arguments) == 6 and arguments[::2] == ["--host", "--home", "--core"]
        uses_worker = CAN_LISTEN and is_whole_process and is_as_installed
        if uses_worker and _ends_a_chat(raw) and _hand_off():
            return
        output, is_repeat = None, False
        try:
            if uses_worker:
                output = _ask(arguments[1], socket_folder(arguments[3], arguments[5]), raw)
        except LostAnswerError:
            is_repeat = True
        if output is None:
            from .worker import run_here

            run_here(arguments, raw, uses_worker=uses_worker, is_repeat=is_repeat)
        elif output:
            print(output.decode(), flush=True)
    except BaseException as error:  # noqa: BLE001 - Nothing may cost the user their prompt.
        _complain(error)


def _complain(error: BaseException) -> None:
    from getopt import GetoptError

    from ..errors import MemoryHonchoError

    known = isinstance(error, MemoryHonchoError | GetoptError)  # Any other might quote the chat.
    try:
        print(f"memory-honcho hook: {error if known else type(error).__name__}", file=sys.stderr, flush=True)
    except OSError:
        pass


def _ends_a_chat(raw: bytes) -> bool:
    if b'"SessionEnd"' not in raw:
        return False
    import json

    return bool(json.loads(raw.decode("utf-8-sig", "replace")).get("hook_event_name") == "SessionEnd")


def _hand_off() -> bool:
    """Forks, and is True in the process that the host waits for. The other is out of the host's reach."""
    from select import select

    finished, running = os.pipe()
    if os.fork():
        os.close(running)
        select([finished], [], [], HAND_OFF_SECONDS)  # The chat may be resumed at once, so its end should come first.
        return True
    os.setsid()
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    return False


def _ask(host: str, folder: str, raw: bytes) -> bytes | None:
    """What to print, or None if no worker has touched the event."""
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        try:
            connection.settimeout(OFFER_SECONDS)
            connect(connection, folder)
            environment = b"\0".join(name + b"=" + value for name, value in os.environb.items())
            for part in (release(), host.encode(), environment, raw):
                send(connection, part)
            seconds = float(receive(connection, OFFER_SECONDS))
            worker = process_behind(connection)
            send(connection, GO)
        except (OSError, ValueError):
            return None
        try:
            return receive(connection, seconds)
        except TimeoutError:
            _kill(worker)  # It may hold the turn's lock, or wake up later and store the turn again.
        except OSError:
            pass
        raise LostAnswerError
    finally:
        connection.close()


def _kill(process: int) -> None:
    from signal import SIGKILL

    try:
        if process > 0:  # One in another container has no number here.
            os.kill(process, SIGKILL)
    except OSError:
        pass


# What both ends use


def release() -> bytes:
    """It also tells two installations of one version apart."""
    return os.fsencode(f"{__version__} {os.path.realpath(__file__)} {os.stat(__file__).st_mtime_ns}")


def socket_folder(home: str, core: str) -> str:
    """In `Paths.data`."""
    return os.path.join(home, "memory", "honcho", core, ".worker")


def require_private(folder: str) -> None:
    status = os.stat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(folder)


def connect(connection: _socket.socket, folder: str) -> None:
    """From within the folder, since a socket's path may have only about 100 bytes."""
    earlier = os.open(".", os.O_RDONLY)
    try:
        os.chdir(folder)
        require_private(".")
        connection.connect(SOCKET)
    finally:
        os.fchdir(earlier)
        os.close(earlier)


def process_behind(connection: _socket.socket) -> int:
    """As the system has it, or else 0."""
    options = {"linux": (_socket.SOL_SOCKET, getattr(_socket, "SO_PEERCRED", 0)), "darwin": (0, 2)}  # LOCAL_PEERPID
    return connection.getsockopt(*options[sys.platform]) if sys.platform in options else 0


def send(connection: _socket.socket, part: bytes) -> None:
    connection.sendall(len(part).to_bytes(4) + part)


def receive(connection: _socket.socket, seconds: float) -> bytes:
    deadline = time.monotonic() + seconds

    def read(count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            connection.settimeout(max(deadline - time.monotonic(), 0.001))
            more = connection.recv(min(count - len(data), 1_000_000))
            if not more:
                raise ConnectionError
            data += more
        return bytes(data)

    return read(int.from_bytes(read(4)))
