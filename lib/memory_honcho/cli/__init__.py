"""`memory-honcho`. A command parses its arguments, calls the lib and prints."""

import atexit
import gc
import io
import os
import sys

TYPE_CHECKING = False  # Every hook loads this file, so it imports only what Python has loaded already.
if TYPE_CHECKING:
    from collections.abc import Sequence

USAGE_ERROR = 2  # as typer has it; to us 2 is a storage error


class Finished(Exception):
    """A command has said all there is to say, and ends with this exit code."""

    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


def _start_quickly() -> None:
    """Modules hold no garbage, so looking through them for it, while they load and at exit, is wasted."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")  # Looking for one reads every package's metadata.


def main(arguments: "Sequence[str] | None" = None) -> int:
    is_whole_process = arguments is None
    if is_whole_process:
        _start_quickly()
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments and arguments[0] == "hook" and list(arguments[1:]) != ["--help"]:
        from .hook import run

        run(list(arguments[1:]), is_whole_process=is_whole_process)
        if is_whole_process:
            sys.stdout = sys.stderr = io.StringIO()  # A pipe that the host has closed would fail again at exit.
        return 0
    from ..base.text import one_line
    from ..errors import InputError, MemoryHonchoError, storage_errors
    from .app import build

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A terminal may not have every script. Windows' has, but its pipes and files default to a code page.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="replace")
    try:
        option = arguments[0].partition("=")[0] if arguments else ""
        if option in ("--host", "--home", "--core"):
            raise InputError(f"Put {option} after the command's name, as in `memory-honcho status {option} ...`.")
        words = [word for word in arguments if word != "--"]
        with storage_errors():
            app = build(wanted=words[:1])
            app(arguments, prog_name="memory-honcho")
    except MemoryHonchoError as error:
        print(f"Error: {one_line(str(error))}", file=sys.stderr)
        return error.exit_code
    except Finished as finished:
        return finished.exit_code
    except SystemExit as exit_:
        return 1 if exit_.code == USAGE_ERROR else int(exit_.code or 0)
    return 0
