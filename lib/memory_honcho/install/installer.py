"""What `install`, `uninstall` and `doctor` need of a host."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..config.paths import Paths
from ..model.checks import Check

__all__ = ["Check", "Installer", "Step"]


@dataclass(frozen=True)
class Step:
    description: str
    run: Callable[[], object]
    # Whether the user is asked first and, if so, whether installing can go on after a no.
    consent: Literal["none", "optional", "required"] = "none"


@dataclass
class Installer(ABC):
    paths: Paths
    program: Path | None = None  # where the user says that the host is

    def __post_init__(self) -> None:  # noqa: B027 - Most hosts have nothing to set up.
        """For a subclass's own state."""

    @abstractmethod
    def install_steps(self, options: dict[str, Any], *, semantic: bool) -> list[Step]:
        """Check everything and change nothing. `options` are valid settings by name, or None to unset one."""

    @abstractmethod
    def uninstall_steps(self) -> list[Step]:
        """Empty if the package is not installed."""

    @abstractmethod
    def diagnose(self) -> Iterator[Check]: ...

    def last_words(self) -> str:
        """What is left for the user to do once it is installed."""
        return "Restart the host if it is running."

    def channels(self) -> list[str]:
        """The channels on which other people reach the host, as far as is known."""
        return []
