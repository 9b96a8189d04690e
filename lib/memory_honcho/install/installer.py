"""What `install`, `uninstall` and `doctor` need of a host."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from ..config.paths import Paths
from ..config.settings import Settings
from ..model.checks import Check

__all__ = ["Check", "Installer", "Step"]

# From the name and the peers of a session in Honcho: whether it was the operator's private chat.
WasOperators = Callable[[str, Collection[str], Settings], bool]


@dataclass(frozen=True)
class Step:
    description: str
    run: Callable[[], object]
    # Whether the user is asked first and, if so, whether installing can go on after a no.
    consent: Literal["none", "optional", "required"] = "none"


@dataclass
class Installer(ABC):
    title: ClassVar[str] = "Demiurge"

    paths: Paths
    program: Path | None = None  # where the user says that the host is
    beside: bool | None = None  # whether the host's own memory goes on; None for as it was
    agents: Sequence[str] = ()  # those that are to have a memory of their own
    inherited: dict[str, Any] = field(default_factory=dict, init=False)  # an earlier provider's settings
    was_operators: WasOperators | None = None  # set once there is an earlier provider's history to bring in
    folder: Path | None = None  # the host's own, if it is not where its variables say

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

    def is_in_use(self) -> bool:
        """Whether the package is installed, and has not been turned off in the host since."""
        return bool(self.uninstall_steps())

    def replacing_question(self) -> str:
        """Where the user has yet to choose between replacing the host's own memory and running `beside` it."""
        return ""

    def last_words(self) -> str:
        """What is left for the user to do once it is installed."""
        return f"Restart {self.title} if it is running."

    def channels(self) -> list[str]:
        """The channels on which other people reach the host, as far as is known."""
        return []
