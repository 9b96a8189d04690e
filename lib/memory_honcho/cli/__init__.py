"""`memory-honcho`. A command parses its arguments, calls the lib and prints."""

import io
import sys
from collections.abc import Sequence

from ..base.text import one_line
from ..errors import InputError, MemoryHonchoError, storage_errors

USAGE_ERROR = 2  # as typer has it; to us 2 is a storage error


class Finished(Exception):
    """A command has said all there is to say, and ends with this exit code."""

    def __init__(self, exit_code: int) -> None:
        self.exit_code = exit_code


def main(arguments: Sequence[str] | None = None) -> int:
    arguments, is_whole_process = (sys.argv[1:], True) if arguments is None else (arguments, False)
    if arguments and arguments[0] == "hook" and list(arguments[1:]) != ["--help"]:
        from .hook import run

        run(arguments[1:], hurry=is_whole_process and "--child" not in arguments)
        return 0
    from .app import build

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A console may not have every script.
    try:
        if arguments and (option := arguments[0].partition("=")[0]) in ("--host", "--home", "--core"):
            raise InputError(f"Put {option} after the command's name, as in `memory-honcho status {option} ...`.")
        with storage_errors():
            build(wanted=[word for word in arguments if word != "--"][:1])(arguments, prog_name="memory-honcho")
    except MemoryHonchoError as error:
        print(f"Error: {one_line(str(error))}", file=sys.stderr)
        return error.exit_code
    except Finished as finished:
        return finished.exit_code
    except SystemExit as exit_:
        return 1 if exit_.code == USAGE_ERROR else int(exit_.code or 0)
    return 0
