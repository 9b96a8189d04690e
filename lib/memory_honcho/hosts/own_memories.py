"""What Hermes' and OpenClaw's own memories hold, which `forget` does not reach."""

from pathlib import Path

from ..base.text import counted
from ..model.phrases import Matcher
from ..settings.paths import Paths
from ..settings.sources import read_first
from .installation import lookup
from .variables import host_home, installed_on, openclaw_config, read_json5

NAMED_FILES = 5


def elsewhere(host: str, paths: Paths, text: str | None = None) -> list[str]:
    """A sentence for each host of this memory that has one of its own. With `text`, only the files with it count."""
    places = dict.fromkeys([*installed_on(paths), *([(host, host_home(host))] if host in _HOLDERS else ())])
    return list(filter(None, (holdings(name, folder, text) for name, folder in places if name in _HOLDERS)))


def holdings(host: str, folder: Path, text: str | None = None) -> str:
    title, find, advice = _HOLDERS[host]
    files, matcher = list(filter(Path.is_file, find(folder))), text and Matcher.of(text)
    if matcher:
        files = [file for file in files if matcher.matches(read_first(file).decode(errors="replace"))]
    more = f" and {counted(len(files) - NAMED_FILES, 'more file')}" * (len(files) > NAMED_FILES)
    return f"In {title}: {', '.join(map(str, files[:NAMED_FILES]))}{more}. {advice}" if files else ""


def _of_hermes(home: Path) -> list[Path]:
    return [home / "memories" / name for name in ("MEMORY.md", "USER.md")]


def _of_memory_core(state: Path) -> list[Path]:
    agents = lookup(read_json5(openclaw_config(state)), "agents")
    entries = lookup(agents, "entries") or {}
    named = [lookup(agents, "defaults"), *(lookup(agents, "list") or ()), *(lookup(entries, one) for one in entries)]
    folders = [Path(str(folder)).expanduser() for one in named if (folder := lookup(one, "workspace"))]
    return [
        file
        for folder in dict.fromkeys([*folders, *sorted(state.glob("workspace*"))])
        for file in (folder / "MEMORY.md", folder / "DREAMS.md", *sorted(folder.glob("memory/**/*.md")))
    ]


_HOLDERS = {
    "hermes": ("Hermes' built-in memory", _of_hermes, "Edit them there."),
    "openclaw": (
        "OpenClaw's memory-core",
        _of_memory_core,
        "Edit them there. Its index keeps a copy until it is on and `openclaw memory index --force` is run.",
    ),
}
