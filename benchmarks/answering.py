"""Has a model answer the learner's and tidying's requests blind, one at a time, and files its replies.

    python benchmarks/answering.py HISTORY                 prints the first request that has no reply
    python benchmarks/answering.py HISTORY NUMBER < reply  files the reply to that request, and prints the next

HISTORY is an everyday person, with their year if they have one, or `coding`. The first call starts a process that
plays it and waits at each request. That leaves after an idle hour, and the next call starts where it left off.
To have a history answered anew, delete its replies files.
"""

import json
import socket
import subprocess
import sys
import tempfile
import zlib
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

HISTORIES = ("callum", "denise", "iolanda", "coding")
IDLE_SECONDS = 3_600


def receive(connection: socket.socket) -> str:
    with connection.makefile(encoding="utf-8") as stream:
        return stream.read()


def fault_of(reply: str, system: str) -> str:
    """A slip of the shell must not be filed as the model's reply."""
    try:
        fields = json.loads(reply)
    except ValueError as error:
        return f"it is not JSON: {error}"
    needed = "changes" if '{"changes"' in system else "items"
    if not (isinstance(fields, dict) and isinstance(fields.get(needed), list)):
        return f'it has no list "{needed}"'
    if not all(isinstance(one, dict) and isinstance(one.get("facts"), list) for one in fields.get("changes", ())):
        return 'each change needs a list "facts"'
    return ""


class Desk:
    """A model whose replies come from the callers of this script."""

    def __init__(self, listener: socket.socket) -> None:
        self._listener = listener
        self._last_system = ""
        self._caller: socket.socket | None = None  # who has replied, and waits for the next request

    def __call__(self, system: str, prompt: str) -> str:
        number = str(zlib.crc32(prompt.encode()) % 9000 + 1000)  # The same after a restart.
        in_full = f"=== SYSTEM PROMPT ===\n{system}\n=== REQUEST {number} ===\n{prompt}"
        in_short = f"=== REQUEST {number} (same system prompt) ===\n{prompt}"
        if self._caller:
            self.tell(in_short if system == self._last_system else in_full)
        self._last_system = system
        while True:
            answered, reply = self._next_call()
            fault = fault_of(reply, system)
            if answered != number:
                self.tell(f"Not filed: the open request is {number}.\n{in_full}" if answered else in_full)
            elif fault:
                self.tell(f"Not filed, as {fault}. Answer request {number} again.")
            else:
                return reply

    def _next_call(self) -> list[str]:
        self._caller = self._listener.accept()[0]
        return json.loads(receive(self._caller))

    def tell(self, text: str) -> None:
        if not self._caller:
            self._next_call()
        with self._caller, suppress(BrokenPipeError):  # It gave up waiting, and will ask again.
            self._caller.sendall(text.encode())
        self._caller = None


def serve(history: str, descriptor: int) -> None:
    import coding_learning
    import everyday_learning

    with socket.socket(fileno=descriptor) as listener:
        listener.settimeout(IDLE_SECONDS)
        desk = Desk(listener)
        if history == "coding":
            coding_learning.lived(Counter(), desk)
            parts = [history]
        else:
            parts = [part for part, _ in everyday_learning.lived(history, defaultdict(Counter), desk)]
        desk.tell(f"All are answered: {', '.join(parts)}.")


def call(history: str, number: str = "") -> None:
    address = Path(tempfile.gettempdir(), f"answering-{history}-{zlib.crc32(__file__.encode())}")
    log = address.with_suffix(".log")
    reply = sys.stdin.read() if number else ""
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(str(address)):
            address.unlink(missing_ok=True)
            with socket.socket(socket.AF_UNIX) as listener, log.open("w") as output:
                listener.bind(str(address))
                listener.listen()
                command = [sys.executable, __file__, "--serve", history, str(listener.fileno())]
                streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
                subprocess.Popen(command, pass_fds=[listener.fileno()], start_new_session=True, **streams)
            connection.connect(str(address))
        connection.sendall(json.dumps([number, reply]).encode())
        connection.shutdown(socket.SHUT_WR)
        print(receive(connection) or f"The history's process has stopped. Its errors are in {log}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--serve", history, descriptor]:
            serve(history, int(descriptor))
        case [history, *number] if history in HISTORIES and len(number) < 2:
            call(history, *number)
        case _:
            sys.exit(__doc__)
