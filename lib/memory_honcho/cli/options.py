"""The options that every command takes, declared once, and the memory that they name."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.files import remove_abandoned
from ..errors import InputError
from ..hosts import NAMES
from ..hosts.shared.hooks import HookHost
from ..hosts.shared.host import DEFAULT_HOST, Host, all_hosts, as_the_host_sees_it, host_named
from ..settings.paths import Paths
from .output import warn

if TYPE_CHECKING:
    from ..api.memory import Memory


HostName = StrEnum("HostName", {name: name for name in NAMES})  # type: ignore[misc]
_DEFAULT = HostName(DEFAULT_HOST)

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask no questions.")]


@dataclass(frozen=True)
class Place:
    paths: Paths
    host: Host

    @property
    def host_flag(self) -> str:
        """For a command that is suggested to the user."""
        return "" if self.host.name == DEFAULT_HOST else f" --host {self.host.name}"

    @contextmanager
    def open(self, *, strict: bool = True) -> Iterator["Memory"]:
        """A chat goes on past a wrong setting, but a `strict` command stops: its user is there to correct it."""
        from ..api.hooked import HookedMemory
        from ..api.memory import Memory

        with (HookedMemory if self.host.has_hooks else Memory)(self.paths.home, self.paths.core) as memory:
            if isinstance(self.host, HookHost):
                from ..hosts.shared.own_model import own_model

                memory.use_host_model(own_model(self.host))
            admin = memory.admin
            if strict and admin.configuration.problems:
                raise InputError(" ".join(admin.configuration.problems))
            admin.catch_up()
            yield memory


def _point_to_other_hosts(paths: Paths) -> None:
    """Without Demiurge, a forgotten --host has `import` or `forget` work on a memory that the agent does not read."""
    others = []
    for host in all_hosts():
        theirs = host.memory_in_use(host.folder())
        if theirs and theirs.home != paths.home:
            others.append(f"--host {host.name}")
    if others:
        warn(f"This uses the memory in {paths.home}. For your agent's, add {' or '.join(others)}.")


def placed(command: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's first parameter, a `Place`, into --home, --core and --host."""

    def run(
        *,
        home: Annotated[
            Path | None,
            typer.Option(help="The home that holds the memory.", show_default="MEMORY_HONCHO_HOME, or the host's"),
        ] = None,
        core: Annotated[
            str | None, typer.Option(help="The core whose memory it is.", show_default="the host's, or assistant")
        ] = None,
        host: Annotated[HostName, typer.Option(help="The host.")] = _DEFAULT,
        **own: Any,
    ) -> None:
        with as_the_host_sees_it(host_named(host), home, core) as paths:
            is_named = home or os.environ.get("MEMORY_HONCHO_HOME") or host != DEFAULT_HOST
            if not (is_named or paths.core_folder.is_dir() or command.__name__ == "demo"):
                _point_to_other_hosts(paths)
            remove_abandoned(paths.drafts)
            command(Place(paths, host_named(host)), **own)

    own, shared = (list(inspect.signature(function).parameters.values()) for function in (command, run))
    run.__signature__ = inspect.Signature([*own[1:], *shared[:-1]])  # type: ignore[attr-defined]
    return wraps(command, ("__name__", "__doc__"))(run)


def refuse_unconfirmed_json(as_json: bool, **flags: bool) -> None:
    """Each of `flags` is one that spares the command its question."""
    if as_json and not any(flags.values()):
        raise InputError(f"--json shows nothing to confirm, so it needs {' or '.join(f'--{name}' for name in flags)}.")
