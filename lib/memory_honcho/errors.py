"""Errors, split by who must act. A message names its cause and fix, and never quotes a key or a chat."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal


class MemoryHonchoError(Exception):
    """The base of every error that this package raises on purpose."""

    exit_code = 1


class InputError(MemoryHonchoError):
    """A setting, an argument or a file that the user or the model has to correct."""


class PlanChangedError(InputError):
    def __init__(self) -> None:
        super().__init__("What matches has changed since the preview, so nothing was erased. Look again.")


class StorageError(MemoryHonchoError):
    """A local file cannot be read or written."""

    exit_code = 2


class BusyError(StorageError):
    """Somebody else holds a lock."""

    def __init__(self, name: object) -> None:
        super().__init__(f"Another process is holding {name}. Try again when it has finished.")


class NoLockError(BusyError):
    def __init__(self) -> None:
        StorageError.__init__(self, "filelock cannot be imported. Run `memory-honcho setup`.")


class DamagedError(StorageError):
    def __init__(self, name: object) -> None:
        super().__init__(
            f"{name} is damaged and is left as it is. Restore it from a backup, or move it away "
            "and import your history again."
        )


class NewerFormatError(StorageError):
    """A file was written by a later release, and is left untouched."""

    def __init__(self, name: object) -> None:
        super().__init__(f"{name} was written by a newer memory_honcho and is left untouched. Upgrade to use it.")


class HonchoError(MemoryHonchoError):
    """Honcho cannot be used, or did not do what it was asked."""

    exit_code = 3

    def __init__(
        self, message: str, *, status: int = 0, retry_after: float = 0, unfinished: bool = False, passing: bool = False
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        # The server may still be working on the request, so a write can land later.
        self.unfinished = unfinished
        self.passing = passing  # We stopped waiting, which says nothing about the server.


class ModelError(MemoryHonchoError):
    """The model that learns cannot be used, or gave no answer."""

    exit_code = 3

    def __init__(
        self, message: str, *, outage: bool = False, refusal: bool = False, paid: bool = False, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.outage = outage  # Any other prompt would have failed too.
        self.refusal = refusal  # of this prompt, as when it is too long
        self.paid = paid  # The model may have done the work, and charged for it.
        self.retry_after = retry_after


@contextmanager
def storage_errors(path: object = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        fix = "Check the folder's free space and permissions."
        if getattr(error, "winerror", 0) == 32:  # a sharing violation
            fix = "Stop the agents that use this memory, and try again."
        cause = error.strerror or type(error).__name__
        raise StorageError(f"Cannot use {path or error.filename or 'a file'}: {cause}. {fix}") from error


@dataclass(frozen=True)
class Check:
    """One line of `doctor`, from the library or from a host's installer."""

    name: str
    state: Literal["ok", "note", "skipped", "failed"]
    detail: str
    fix: str = ""
    exit_code: int = 1  # if it failed
