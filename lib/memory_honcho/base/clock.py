"""Times and waits that hold on any clock.

Windows refuses to convert a time near or before 1970, and every system does at the calendar's ends. And the wall
clock may step, which must not stretch a wait.
"""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo

from ..errors import InputError

_REFUSED = (OSError, OverflowError, ValueError)
# A few days inside the years 1 to 9999, so that any zone's offset still fits.
_EARLIEST, _LATEST = -62_135_000_000, 253_402_000_000

FIRST_RETRY_SECONDS = 0.5
MAX_RETRY_SECONDS = 60.0
MAX_RETRY_AFTER_SECONDS = 3600.0


def utc_time(at: float) -> datetime:
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=max(_EARLIEST, min(at, _LATEST)))


def local_time(at: float) -> datetime:
    moment = utc_time(at)
    try:
        return moment.astimezone()
    except _REFUSED:
        return moment.astimezone(_early_zone())


def epoch_seconds(moment: datetime) -> float:
    """A time with no zone is local."""
    try:
        return moment.timestamp()
    except _REFUSED:
        return moment.replace(tzinfo=_early_zone()).timestamp()


def today() -> str:
    return local_time(time.time()).date().isoformat()


def when(at: float | None) -> str:
    return f"{local_time(at):%Y-%m-%d %H:%M}" if at else ""


def typed_time(written: str, name: str, *, end: bool = False) -> float:
    """A bare date is that whole day, in local time like the dates that are shown. An `end` is just past it."""
    with suppress(*_REFUSED):
        with suppress(ValueError):
            day = date.fromisoformat(written.strip()) + timedelta(days=1 if end else 0)
            return epoch_seconds(datetime.combine(day, datetime.min.time()))
        return epoch_seconds(datetime.fromisoformat(written.strip())) + (1e-6 if end else 0)
    raise InputError(f"{name}: expected a date such as 2026-03-01, or a time such as 2026-03-01T09:30:00Z.")


def timestamp(written: object) -> float:
    """An ISO time as a program wrote it: UTC unless it names a zone, and 0 if it cannot be read."""
    try:
        moment = datetime.fromisoformat(str(written))
    except ValueError:
        return 0
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _early_zone() -> tzinfo | None:
    """The local offset on one of the first days that every system converts."""
    return datetime(1970, 1, 5, tzinfo=UTC).astimezone().tzinfo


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
        passed = time.monotonic() - self.steady
        if passed < 0:
            passed = max(time.time() - self.wall, time.monotonic())
        return deadline - self.wall - passed


def seconds_until(deadline: float, saved: Moment | None, longest: float) -> float:
    """A deadline that was saved with no moment is not believed if it is over `longest` away."""
    if saved:
        return saved.seconds_until(deadline)
    left = deadline - time.time()
    return left if left <= longest else 0
