"""How long to wait, in ways that no step of the wall clock can stretch."""

import time
from dataclasses import dataclass

FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 60.0
MAX_RETRY_AFTER_SECONDS = 3600.0


def backoff(failures: int, jitter: float, retry_after: float = 0) -> float:
    """Seconds until the next attempt. `jitter` is between 0 and 1."""
    delay = min(FIRST_RETRY_SECONDS * 2.0 ** min(failures - 1, 32), MAX_RETRY_SECONDS)
    return max(delay * (1 - jitter / 4), min(retry_after, MAX_RETRY_AFTER_SECONDS))


@dataclass(frozen=True)
class Moment:
    """Both clocks, saved beside a deadline. The monotonic one is the same for all processes until a reboot."""

    wall: float
    steady: float

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.time(), time.monotonic())

    def seconds_until(self, deadline: float) -> float:
        """What is left of a wait until `deadline`, a time on the wall clock as it was at this moment."""
        if (passed := time.monotonic() - self.steady) < 0:
            passed = max(time.time() - self.wall, time.monotonic())
        return deadline - self.wall - passed


def seconds_until(deadline: float, saved: Moment | None, longest: float) -> float:
    """A deadline that was saved with no moment is not believed if it is over `longest` away."""
    if saved:
        return saved.seconds_until(deadline)
    return left if (left := deadline - time.time()) <= longest else 0
