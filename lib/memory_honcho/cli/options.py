"""The options that every command takes, and the memory that they name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..config.paths import Paths
from ..errors import InputError

if TYPE_CHECKING:
    from ..api.memory import Memory


class HostName(StrEnum):
    demiurge = "demiurge"
    hermes = "hermes"
    openclaw = "openclaw"


Home = Annotated[
    Path | None,
    typer.Option("--home", help="The home that holds the memory.", show_default="MEMORY_HONCHO_HOME, or the host's"),
]
Core = Annotated[str, typer.Option("--core", help="The core whose memory it is.")]
Host = Annotated[HostName, typer.Option("--host", help="The host.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask no questions.")]


def locate(home: Path | None, core: str, host: HostName) -> Paths:
    if host != HostName.demiurge and not home and not os.environ.get("MEMORY_HONCHO_HOME"):
        from ..install.catalog import installer_of

        home = installer_of(host).default_home()
    return Paths.find(home, core)


@contextmanager
def opened(paths: Paths) -> Iterator["Memory"]:
    """A chat goes on past a wrong setting, but a command stops: its user is there to correct it."""
    from ..api.memory import Memory

    with Memory(paths.home, paths.core) as memory:
        if problems := memory.stores.configuration().problems:
            raise InputError(" ".join(problems))
        yield memory
