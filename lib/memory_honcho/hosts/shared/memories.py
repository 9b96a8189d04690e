"""The memories on this machine, and which of them is the default."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...settings.paths import DEFAULT_CORE, Choice, Paths, choice_file, own_home
from ...settings.sources import SettingsReader
from .host import DEFAULT_HOST, Host, all_hosts, host_named, installed_on
from .installation import installation_file, shell_words
from .variables import HOME_VARIABLE, combined, lent, unlent

# A command that one of our messages suggests. `setup` is about the whole machine.
_HINT = re.compile(r"`memory-honcho (?!setup(?! --meaning))(?![^`]* --home )[^`]+(?=`)")


@dataclass(frozen=True)
class FoundMemory:
    paths: Paths
    hosts: tuple[tuple[Host, Path], ...]  # those that use it, each with its folder
    is_further_core: bool  # another agent of a host, which is meant to have a memory of its own

    @property
    def workspace(self) -> str:
        """Its Honcho workspace and server, as its own hosts see them. Empty if it has none."""
        with unlent():
            environments = [host.variables(folder) for host, folder in self.hosts] or [dict(os.environ)]
            with lent(combined(environments)):
                server = SettingsReader(self.paths).read(keep=False).route.server
        return f"{server.workspace} at {server.address}" if server else ""

    @property
    def is_fixed(self) -> bool:
        """Whether a host can use it only where it is, so that others must be merged into it."""
        return self.paths.is_fixed()

    def __str__(self) -> str:
        titles = ", ".join(dict.fromkeys(host.title for host, _ in self.hosts))
        core = "" if self.paths.core == DEFAULT_CORE else f", core {self.paths.core}"
        return f"{self.paths.home}{core} ({titles or 'no host'})"


def memories_found() -> list[FoundMemory]:
    """Each that holds anything or that a host uses. The first is the best one to be the default."""
    recorded = choice_file().read().paths
    main = [recorded] if recorded else []
    homes = [own_home()]
    for host in all_hosts():
        for folder in (host.folder(), *host.profile_folders()):
            homes.append(folder)
            installation = installation_file(folder).find() if folder.is_dir() else None
            if installation and installation.home:
                main.append(Paths(Path(installation.home), installation.core))
    candidates = list(main)
    for home in dict.fromkeys([*homes, *(paths.home for paths in main)]):
        candidates += [Paths(home), *Paths(home).siblings()]
    found = []
    for paths in dict.fromkeys(candidates):
        hosts = tuple(installed_on(paths))
        if (hosts or paths.holds_memory()) and paths.followed() == paths:
            found.append(FoundMemory(paths, hosts, paths.core != DEFAULT_CORE and paths not in main))
    return sorted(found, key=lambda one: _precedence(one, recorded), reverse=True)


def _precedence(memory: FoundMemory, recorded: Paths | None) -> tuple[int, ...]:
    paths = memory.paths
    size = paths.archive.stat().st_size if paths.archive.is_file() else 0
    is_chosen = not memory.is_further_core, paths == recorded, paths.home == own_home()
    return *is_chosen, memory.is_fixed, paths.connection.exists(), len(memory.hosts), size


def default_memory() -> Paths:
    """The one that was recorded, or else the best that exists, or else where a new one goes. See also `rivals`."""
    recorded = choice_file().read().paths
    if recorded:
        return recorded.followed()
    for memory in memories_found():
        if not memory.is_further_core:
            return memory.paths
    host = host_named(DEFAULT_HOST)  # It can use no memory but the one in its own folder.
    in_host = Paths(host.folder())
    return in_host if in_host.core_folder.is_dir() or os.environ.get(host.folder_variable) else Paths(own_home())


def settled_default() -> Paths | None:
    """None while several memories could be meant."""
    paths = default_memory()
    if choice_file().read().paths or paths.home == own_home() or not rivals(paths):
        return paths
    return None


def record_default(paths: Paths, *, apart: Iterable[Paths] = ()) -> None:
    """`apart` are memories that the user keeps separate on purpose, so that nothing points them out again."""
    choice = Choice(home=str(paths.home), core=paths.core, apart=[str(one.data) for one in apart])
    choice_file().write(choice)


def rivals(paths: Paths) -> list[FoundMemory]:
    """The other memories that nobody has chosen to keep apart from this one."""
    apart = choice_file().read().apart
    found = [one for one in memories_found() if not one.is_further_core and str(one.paths.data) not in apart]
    if paths != default_memory() and all(one.paths != paths for one in found):
        return []
    return [one for one in found if one.paths != paths]


def memory_meant(host: Host | None, home: Path | None, core: str | None) -> Paths | None:
    """The memory that a command's options choose. None if they leave it to the default."""
    if home or os.environ.get(HOME_VARIABLE):
        return (host or host_named(DEFAULT_HOST)).locate(home, core)
    if not (host or core):
        return None
    own = (host or host_named(DEFAULT_HOST)).locate(None, core)
    was_installed = host and (host.name == DEFAULT_HOST or installation_file(host.folder()).find())
    if was_installed or own.holds_memory() or own.core_folder.is_dir():
        return own
    return Paths.find(default_memory().home, core) if core else None


def flags_for(paths: Paths) -> str:
    """What a suggested command needs, after a space, to reach this memory."""
    if paths == (memory_meant(None, None, None) or settled_default()):
        return ""
    core = [] if paths.core == DEFAULT_CORE else ["--core", paths.core]
    return " " + shell_words(["--home", str(paths.home), *core])


def addressed(message: object, paths: Paths) -> str:
    """One of our messages, whose commands work on this memory as they are printed. Never for stored text."""
    return _HINT.sub(lambda hint: hint[0] + flags_for(paths), str(message))
