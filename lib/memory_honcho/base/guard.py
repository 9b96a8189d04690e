"""The one guard between memory and a host, and the log of what it caught."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from ..errors import MemoryHonchoError
from .files import open_to_append

LOG_BYTES = 256_000


class Guard:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._told: dict[str, bool] = {}

    @contextmanager
    def __call__(self, doing: str) -> Iterator[None]:
        """Run a block that must not fail its caller."""
        try:
            yield
        except MemoryHonchoError as error:
            self.report(str(error))
        except Exception as error:  # noqa: BLE001
            self.report_bug(doing, error)

    def report(self, problem: str, *, again: bool = False) -> None:
        """Log a problem and keep it for the operator: once however often it is met, unless `again`."""
        if again or problem not in self._told:
            self._told[problem] = False
            self.log(problem)

    def report_bug(self, doing: str, error: Exception) -> None:
        # A foreign error's message may quote a chat or a key, so only its class and place are kept.
        frames = traceback.extract_tb(error.__traceback__)
        place = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames[-3:])
        self.report(f"Unexpected {type(error).__name__} while {doing} ({place}). Run `memory-honcho doctor`.")

    def untold(self) -> list[str]:
        problems = [problem for problem, told in self._told.copy().items() if not told]
        self._told.update(dict.fromkeys(problems, True))
        return problems

    def log(self, line: str) -> None:
        with suppress(OSError):  # The disk may be the very thing that is being reported.
            with open_to_append(self._log) as file:
                file.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {line}\n".encode(errors="replace"))
                full = file.tell() > LOG_BYTES
            if full:
                self._log.replace(self._log.with_suffix(".log.1"))
