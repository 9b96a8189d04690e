"""The options that every command takes, declared once, and the memory that they name."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..base.files import remove_abandoned
from ..errors import Check, InputError, MemoryHonchoError
from ..hosts import NAMES
from ..hosts.shared.hooks import HookHost
from ..hosts.shared.host import DEFAULT_HOST, Host, as_the_host_sees_it, host_named, installed_on
from ..hosts.shared.memories import (
    FoundMemory,
    addressed,
    default_memory,
    flags_for,
    memories_found,
    memory_meant,
    rivals,
    settled_default,
)
from ..settings.paths import Paths
from .output import warn

if TYPE_CHECKING:
    from ..api.memory import Memory


HostName = StrEnum("HostName", {name: name for name in NAMES})  # type: ignore[misc]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Ask no questions.")]


# They change no memory, or are the cure, so several memories with no default do not stop them.
_NEED_NO_DEFAULT = ("setup", "demo", "status", "doctor")
_working_on: ContextVar[Paths | None] = ContextVar("working_on", default=None)


@dataclass(frozen=True)
class Place:
    paths: Paths
    host: Host  # Demiurge, if none is named
    names_host: bool = True
    names_memory: bool = True  # False for the default one, when no option or variable chose it

    @property
    def hosts(self) -> list[tuple[Host, Path]]:
        """Those that a command covers, each with its folder: the named one, and all that use this memory."""
        named = [(self.host, self.host.folder_for(self.paths))] if self.names_host else []
        return list(dict.fromkeys([*named, *installed_on(self.paths)]))

    @property
    def host_flag(self) -> str:
        """What a suggested command needs to reach this memory."""
        return flags_for(self.paths)

    def host_checks(self) -> Iterator[Check]:
        """Those of the named host, or else of each that uses this memory."""
        own = self.host, self.host.folder_for(self.paths)
        hosts = [own] if self.names_host else self.hosts
        if not hosts and self.paths.core_folder.is_dir():
            hosts = [own]
        if not hosts:
            yield Check("host", "skipped", "No host uses this memory.", "Run `memory-honcho setup`.")
        for host, folder in hosts:
            whose = f"{host.title}: " if len(hosts) > 1 else ""
            try:
                for check in host.installer(self.paths, folder=folder).diagnose():
                    yield replace(check, detail=whose + check.detail)
            except MemoryHonchoError as error:
                yield Check("host", "failed", f"{whose}{error}", exit_code=error.exit_code)

    def checks(self) -> Iterator[Check]:
        """What `doctor` checks outside the memory itself."""
        yield from self.host_checks()
        for other in self.second_memories():
            detail = f"There is another memory, which knows nothing of this one: {other}."
            yield Check("memories", "note", detail, "`memory-honcho setup` makes them one, or keeps them apart.")

    def second_memories(self) -> list[FoundMemory]:
        """Those that nobody chose to have, and that no other Honcho workspace accounts for."""
        others = rivals(self.paths)
        own = FoundMemory(self.paths, tuple(self.hosts), is_further_core=False).workspace if others else ""
        return [other for other in others if not own or other.workspace in ("", own)]

    @contextmanager
    def open(self, *, strict: bool = True) -> Iterator["Memory"]:
        """A chat goes on past a wrong setting, but a `strict` command stops: its user is there to correct it."""
        from ..api.hooked import HookedMemory
        from ..api.memory import Memory

        hosts = [self.host] if self.names_host else [host for host, _ in self.hosts]
        hooked = [host for host in hosts if isinstance(host, HookHost)]
        with_model = min(hooked, key=lambda host: bool(host.cannot_learn), default=None)
        with (HookedMemory if with_model else Memory)(self.paths.home, self.paths.core) as memory:
            if with_model:
                from ..hosts.shared.own_model import own_model, refused_model

                if all(host.cannot_learn for host, _ in self.hosts):
                    memory.use_host_model(refused_model(with_model))
                else:
                    memory.use_host_model(own_model(with_model, {host.name: dict(os.environ) for host in hooked}))
            admin = memory.admin
            if strict and admin.configuration.problems:
                raise InputError(" ".join(admin.configuration.problems))
            admin.catch_up()
            yield memory


def hint(message: object) -> str:
    """A message that suggests a command, for the memory that this one works on."""
    paths = _working_on.get()
    return addressed(message, paths) if paths else str(message)


def _default_for(command: str) -> Paths:
    settled = settled_default()
    if settled:
        return settled
    paths = default_memory()
    if command in _NEED_NO_DEFAULT:
        return paths
    listed = "; ".join(str(memory) for memory in memories_found() if not memory.is_further_core)
    several = f"This machine has several memories: {listed}. `memory-honcho setup` makes them one."
    if not paths.installed_config.exists():
        raise InputError(f"{several} Until then, choose with --host or --home.")
    warn(f"{several} This uses the first.")  # Scripts that name no host were written for Demiurge's.
    return paths


def placed(command: Callable[..., None]) -> Callable[..., None]:
    """Turns a command's first parameter, a `Place`, into --home, --core and --host."""

    def run(
        *,
        home: Annotated[
            Path | None,
            typer.Option(help="The home that holds the memory.", show_default="MEMORY_HONCHO_HOME, or the default"),
        ] = None,
        core: Annotated[
            str | None, typer.Option(help="The core whose memory it is.", show_default="the host's, or assistant")
        ] = None,
        host: Annotated[HostName | None, typer.Option(help="One host, and its memory.", show_default="all")] = None,
        **own: Any,
    ) -> None:
        name = command.__name__
        named = host_named(host) if host else None
        if name == "install" and not named:
            named = host_named(DEFAULT_HOST)
        meant = memory_meant(named, home, core)
        paths = meant or _default_for(name)
        # Any client may start `mcp`, so it is no installed host's unless it says so.
        place = Place(
            paths, named or host_named(DEFAULT_HOST), names_host=bool(named) or name == "mcp", names_memory=bool(meant)
        )
        token = _working_on.set(paths)
        try:
            with as_the_host_sees_it(place.host, paths.home, paths.core):
                remove_abandoned(paths.drafts)
                command(place, **own)
        except MemoryHonchoError as error:
            error.args = (hint(error),)
            raise
        finally:
            _working_on.reset(token)

    own, shared = (list(inspect.signature(function).parameters.values()) for function in (command, run))
    run.__signature__ = inspect.Signature([*own[1:], *shared[:-1]])  # type: ignore[attr-defined]
    return wraps(command, ("__name__", "__doc__"))(run)


def refuse_unconfirmed_json(as_json: bool, **flags: bool) -> None:
    """Each of `flags` is one that spares the command its question."""
    if as_json and not any(flags.values()):
        raise InputError(f"--json shows nothing to confirm, so it needs {' or '.join(f'--{name}' for name in flags)}.")
