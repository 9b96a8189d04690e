"""The one guard between memory and a host, and the log of what it caught."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from ..errors import MemoryHonchoError
from .files import DataFolder, open_to_append

LOG_BYTES = 256_000


@dataclass
class Attempt:
    failed: bool = True


class Guard:
    """Keeps each problem for the operator: once however often it is met, and again if it ends and comes back."""

    def __init__(self, folder: DataFolder, log: Path) -> None:
        self._folder = folder
        self._log = log
        self._met_while: dict[str, set[str]] = {}  # by problem
        self._untold: dict[str, None] = {}

    @contextmanager
    def __call__(self, doing: str) -> Iterator[Attempt]:
        """Run a block that must not fail its caller."""
        attempt = Attempt()
        try:
            yield attempt
        except MemoryHonchoError as error:
            self.report(doing, str(error))
        except Exception as error:  # noqa: BLE001
            self.report_bug(doing, error)
        else:
            attempt.failed = False
            self.report(doing)

    def report(self, doing: str, *problems: str) -> None:
        """Note what is wrong with `doing` now. Whatever else it met before has ended."""
        for problem, activities in self._met_while.copy().items():
            if doing in activities and problem not in problems:
                self._met_while.pop(problem, None)
        for problem in problems:
            if problem not in self._met_while:
                self.tell(problem)
            self._met_while.setdefault(problem, set()).add(doing)

    def report_bug(self, doing: str, error: Exception) -> None:
        # A foreign error's message may quote a chat or a key, so only its class and place are kept.
        frames = traceback.extract_tb(error.__traceback__)
        place = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-3:])
        self.report(doing, f"Unexpected {type(error).__name__} while {doing} ({place}). Run `memory-honcho doctor`.")

    def tell(self, event: str) -> None:
        self._untold[event] = None
        self.log(event)

    def untold(self) -> list[str]:
        untold, self._untold = self._untold, {}
        return list(untold)

    def log(self, line: str) -> None:
        with suppress(OSError, MemoryHonchoError):  # The disk may be the very thing that is being reported.
            self._folder.require()
            with open_to_append(self._log) as file:
                file.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}\n".encode(errors="replace"))
                full = file.tell() > LOG_BYTES
            if full:
                self._log.replace(self._log.with_suffix(".log.1"))
