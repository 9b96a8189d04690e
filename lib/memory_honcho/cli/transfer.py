"""`import` and `export`."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..api.memory import Memory
from ..base.files import replace_file
from ..config.paths import DEFAULT_CORE, Paths
from ..errors import InputError, MemoryHonchoError, storage_errors
from ..importers import pipeline
from ..importers.demiurge_history import History, database_of
from ..importers.finding import SourceLocator
from ..importers.native import to_line
from ..install.catalog import installer_of
from ..model.identity import peer_named
from . import importing
from .options import AsJson, Core, Home, Host, HostName, Yes, locate, opened
from .output import confirm, counted, on_terminal, progress, say, say_json, warn


def import_(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Files, zips or folders.", show_default=False)
    ] = None,
    history: Annotated[bool, typer.Option("--history", help="Demiurge's own past chats.")] = False,
    from_honcho: Annotated[bool, typer.Option("--from-honcho", help="The configured Honcho workspace.")] = False,
    mine: Annotated[
        list[str] | None,
        typer.Option("--mine", help="A Honcho session that was your own private chat. May be repeated, and hold *."),
    ] = None,
    me: Annotated[str, typer.Option("--me", help="Your user_id in a Mem0 export of several users.")] = "",
    preview: Annotated[bool, typer.Option("--preview", help="Check and count, and change nothing.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Bring in JSON Lines, a ChatGPT, Claude or Mem0 export, memory files, a list of facts, past chats or a
    Honcho workspace. Sources are never changed, and a second run adds only what is missing.
    """
    if not (files or history or from_honcho):
        raise InputError("Give a file or a folder to import, or --history or --from-honcho.")
    if mine and not from_honcho:
        raise InputError("--mine names sessions in Honcho, so it needs --from-honcho.")
    with opened(locate(home, core, host)) as memory:
        finder = SourceLocator(memory.stores.paths, memory.settings, me)
        sources = [source for path in files or () for source in finder.sources(path)]
        if history:
            sources.append(History(memory.stores))
        if from_honcho:
            asks = on_terminal() and not (mine or preview or yes or as_json)
            sources.append(importing.survey(memory, mine or (), asks=asks))
        if preview:
            importing.preview(memory, sources, as_json=as_json)
        else:
            importing.run(memory, sources, as_json=as_json)


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.", show_default="standard output")
    ] = None,
    peer: Annotated[
        str | None, typer.Option("--peer", help="Only one person's part: a peer, or a sender such as telegram:111.")
    ] = None,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Write every message, conclusion and card as JSON Lines, which `import` reads."""
    with opened(locate(home, core, host)) as memory:
        target = _target(output, memory.stores.paths) if output and str(output) != "-" else None
        person, archive = (
            None if peer is None else peer_named(peer, memory.settings),
            pipeline.existing_archive(memory.stores),
        )
        written = 0

        def lines(advance: pipeline.Progress) -> Iterator[bytes]:
            nonlocal written
            for record in archive.inventory.records(person=person) if archive else ():
                written += 1
                advance(1)
                yield to_line(record)
            if peer is not None and not written:
                raise InputError(f"Nothing is stored for {peer}. `memory-honcho show peers` lists the peers.")

        if not target:  # As bytes, since the format is UTF-8 whatever the console's encoding is.
            sys.stdout.buffer.writelines(lines(lambda _count: None))
            sys.stdout.buffer.flush()
            return
        with progress("Exporting") as advance:
            replace_file(target, lines(advance))
        if as_json:
            say_json({"output": str(target), "records": written})
        else:
            say(f"Wrote {counted(written, 'record')} to {target}.")


def _target(output: Path, paths: Paths) -> Path:
    target = output.expanduser().resolve()
    if target.is_relative_to(paths.data.parent.resolve()):
        raise InputError(f"{output} is among memory_honcho's own files. Give --output a path somewhere else.")
    if target.exists() and not target.is_file():
        raise InputError(f"{output} is not a regular file. Give --output a file's name, or leave it out.")
    return target


def offer_imports(paths: Paths, host: HostName) -> None:
    """The end of a first `install`. That has succeeded, so an import that fails is only a warning."""
    with opened(paths) as memory:
        # Honcho first: the others are sent there, and would make a new workspace look like an old one.
        for offer in (_offer_workspace, _offer_history, partial(_offer_memory_files, host=host)):
            try:
                with storage_errors():
                    offer(memory)
            except MemoryHonchoError as error:
                warn(f"{error} `memory-honcho import` can do this later.")


def _offer_history(memory: Memory) -> None:
    if database_of(memory.stores.paths).is_file():
        _offer(memory, [History(memory.stores)], "Demiurge's past chats")


def _offer_memory_files(memory: Memory, host: HostName) -> None:
    from ..install.plugin_installer import PluginInstaller  # Only `install` has a use for installers.

    paths, installer = memory.stores.paths, installer_of(host)
    folder = installer.host_home() if issubclass(installer, PluginInstaller) else paths.core_folder / "memory"
    if folder.is_dir():
        _offer(
            memory, list(SourceLocator(paths, memory.settings).memory_files(folder)), f"the memory files in {folder}"
        )


def _offer_workspace(memory: Memory) -> None:
    stores = memory.stores
    if not (server := stores.link.server(stores.configuration())) or not stores.link.client(server).sessions():
        return
    if confirm(f"Copy what the Honcho workspace {server.workspace} holds to this machine?", default=True):
        importing.run(memory, [importing.survey(memory, (), asks=True)])


def _offer(memory: Memory, sources: list[pipeline.Source], name: str) -> None:
    with progress("Looking") as advance:
        found = pipeline.preview(memory.stores, sources, advance).added.total()
    also = " They are sent to Honcho too." if memory.stores.link.is_wanted(memory.stores.configuration()) else ""
    if found and confirm(f"Import {counted(found, 'message')} from {name}?{also}", default=True):
        importing.run(memory, sources)
