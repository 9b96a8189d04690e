"""`import` and `export`."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from ..api.admin import Admin
from ..base.text import counted
from ..errors import InputError, MemoryHonchoError, storage_errors
from ..hosts.shared.installer import WasOperators
from ..hosts.shared.transcripts import transcripts_at
from ..importers.history import History, NoHistoryError
from ..importers.pipeline import Source
from ..importers.reading import read_errors
from . import importing
from .options import AsJson, Place, Yes, hint
from .output import confirm, on_terminal, progress, say, say_json, warn


def import_(
    place: Place,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Files, zips or folders.", show_default=False)
    ] = None,
    history: Annotated[
        bool, typer.Option("--history", help="The past chats of each host that uses this memory.")
    ] = False,
    from_honcho: Annotated[bool, typer.Option("--from-honcho", help="The configured Honcho workspace.")] = False,
    mine: Annotated[
        list[str] | None,
        typer.Option("--mine", help="A Honcho session that was your own private chat. May be repeated, and hold *."),
    ] = None,
    me: Annotated[str, typer.Option("--me", help="Your user_id in a Mem0 export of several users.")] = "",
    preview: Annotated[bool, typer.Option("--preview", help="Check and count, and change nothing.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Bring in JSON Lines, a ChatGPT, Claude or Mem0 export, memory files, a list of facts, past chats or a
    Honcho workspace. Sources are never changed, and a second run adds only what is missing.
    """
    if not (files or history or from_honcho):
        raise InputError("Give a file or a folder to import, or --history or --from-honcho.")
    if mine and not from_honcho:
        raise InputError("--mine names sessions in Honcho, so it needs --from-honcho.")
    with place.open() as memory:
        admin = memory.admin
        sources = [source for path in files or () for source in _sources(admin, path.expanduser(), me)]
        if history:
            sources += map(admin.history, _histories(place))
        if from_honcho:
            asks = on_terminal() and not (mine or preview or yes or as_json)
            sources.append(importing.survey(admin, mine or (), asks=asks))
        if preview:
            importing.preview(admin, sources, as_json=as_json)
        else:
            importing.run(admin, sources, place.host_flag, as_json=as_json, asks=not yes)


def export(
    place: Place,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The file to write.", show_default="standard output")
    ] = None,
    peer: Annotated[
        str | None, typer.Option("--peer", help="Only one person's part: a peer, or a sender such as telegram:111.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write every message, fact, card and step as JSON Lines, which `import` reads."""
    with place.open() as memory:
        if not output or str(output) == "-":  # As bytes, since the format is UTF-8 whatever the console's is.
            sys.stdout.buffer.writelines(memory.admin.export(peer))
            sys.stdout.buffer.flush()
            return
        with progress("Exporting") as advance:
            written, target = memory.admin.export_to(output, peer, advance), output.expanduser().resolve()
        if as_json:
            say_json({"output": str(target), "records": written})
        else:
            say(f"Wrote {counted(written, 'record')} to {target}.")


def offer_imports(
    place: Place, was_operators: WasOperators | None = None, *, first_time: bool = True, yes: bool = False
) -> None:
    """The end of an `install`. That has succeeded, so an import that fails is only a warning."""
    offers: list[Callable[[Admin, Place], None]] = [partial(_offer_workspace, was_operators=was_operators, yes=yes)]
    offers += [_offer_history, _offer_memory_files] if first_time else []
    with place.open() as memory:
        # Honcho first: the others are sent there, and would make a new workspace look like an old one.
        for offer in offers:
            try:
                with storage_errors():
                    offer(memory.admin, place)
            except MemoryHonchoError as error:
                warn(hint(f"{error} `memory-honcho import` can do this later."))


def _histories(place: Place) -> list[History]:
    if place.names_host or not place.hosts:
        return [place.host.history(place.paths)]
    histories, reasons = [], []
    for host, folder in place.hosts:
        if folder != host.folder_for(place.paths):
            reasons.append(f"For {host.title}'s chats in {folder}, set {host.folder_variable} to that folder.")
            continue
        try:
            histories.append(host.history(place.paths))
        except NoHistoryError as error:
            reasons.append(str(error))
    if not histories:
        raise NoHistoryError(" ".join(reasons))
    for reason in reasons:
        warn(reason)
    return histories


def _sources(admin: Admin, path: Path, me: str) -> list[Source]:
    with read_errors(path):
        sources = [admin.history(transcripts) for transcripts in transcripts_at(path)]
    if not sources:
        return admin.sources(path, me=me)
    if path.is_dir():
        sources += admin.sources(path.resolve(), memory_files_only=True)
    return sources


def _offer_history(admin: Admin, place: Place) -> None:
    with suppress(NoHistoryError):
        source = admin.history(place.host.history(place.paths))
        _offer(admin, place, [source], source.name)


def _offer_memory_files(admin: Admin, place: Place) -> None:
    folder = place.host.notes_folder(place.paths)
    if folder and folder.is_dir():
        _offer(admin, place, admin.sources(folder, memory_files_only=True), f"the memory files in {folder}")


def _offer_workspace(admin: Admin, place: Place, *, was_operators: WasOperators | None, yes: bool) -> None:
    if admin.configuration.route and admin.honcho_has_sessions():
        workspace = admin.configuration.settings.workspace
        if yes or confirm(f"Copy what the Honcho workspace {workspace} holds to this machine?", default=True):
            importing.run(admin, [_survey(admin, was_operators, asks=on_terminal() and not yes)], place.host_flag)


def _survey(admin: Admin, was_operators: WasOperators | None, *, asks: bool) -> Source:
    workspace = importing.survey(admin, (), asks=False)
    for session in workspace.undecided():
        session.own = bool(was_operators and was_operators(session.id, session.peers, admin.configuration.settings))
    if asks:
        importing.ask_whose(workspace)
    return workspace


def _offer(admin: Admin, place: Place, sources: list[Source], name: str) -> None:
    with progress("Looking") as advance:
        found = admin.preview_import(sources, advance).added.total()
    also = " They are sent to Honcho too." if admin.configuration.route else ""
    if found and confirm(f"Import {counted(found, 'message')} from {name}?{also}", default=True):
        importing.run(admin, sources, place.host_flag)
