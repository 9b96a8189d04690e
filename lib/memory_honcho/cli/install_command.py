"""`install` and `uninstall`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from ..hosts.shared.environment import Step
from ..hosts.shared.host import all_hosts, installed_on
from ..settings.definitions import Settings
from ..settings.sources import SettingsReader, checked, known_name
from . import wizard
from .options import Place, Yes
from .output import confirm, on_terminal, progress, say

Program = Annotated[
    Path | None,
    typer.Option("--demiurge", "--program", help="The host's command, Python or checkout, if it is not found."),
]
Preview = Annotated[bool, typer.Option("--preview", help="Show the steps and change nothing.")]


def install(
    place: Place,
    option: Annotated[
        list[str] | None, typer.Option("--option", help="A setting, as name=value. May be repeated.")
    ] = None,
    semantic: Annotated[bool, typer.Option("--semantic", help="Add what `embedding_model` needs to the host.")] = False,
    beside: Annotated[
        bool | None,
        typer.Option("--beside/--replace", help="OpenClaw: keep memory-core, or turn it off.", show_default=False),
    ] = None,
    agents: Annotated[
        list[str] | None, typer.Option("--agent", help="OpenClaw: an agent with a memory of its own. May be repeated.")
    ] = None,
    program: Program = None,
    preview: Preview = False,
    yes: Yes = False,
) -> None:
    """Install into a host, or upgrade. On a terminal, a first install asks for what it needs."""
    paths, options = place.paths, dict(map(_parse, option or ()))
    if not place.host.runs_beside and (agents or beside is not None):
        names = " or ".join(host.name for host in all_hosts() if host.runs_beside)
        raise InputError(f"--beside, --replace and --agent are only for --host {names}.")
    installer = place.host.installer(paths, program=program, beside=beside, agents=agents or ())
    settings = SettingsReader(paths).read(keep=False).settings
    semantic = semantic or bool(options.get("embedding_model", settings.embedding_model))
    _require_two_peers(settings, options)
    steps = installer.install_steps(options, semantic=semantic)
    asks = on_terminal() and not (yes or preview)
    first_time = asks and not installer.uninstall_steps()
    question = installer.replacing_question() if asks and beside is None else ""
    if question:
        installer.beside = not confirm(question, default=True)
        steps = installer.install_steps(options, semantic=semantic)
    if first_time:
        options |= wizard.ask(paths, installer.inherited | options, installer.channels())
        _require_two_peers(settings, options)
        steps = installer.install_steps(options, semantic=semantic)
    upgrades, to_do = _upgrades_of_other_hosts(place, semantic=semantic)
    if _run(steps + upgrades, preview, yes):
        say(f"Installed. Memory is kept in {paths.data}. {installer.last_words()}")
        for advice in to_do:
            say(advice)
        if first_time or installer.was_operators:
            from .transfer import offer_imports

            offer_imports(place, installer.was_operators, first_time=first_time, yes=yes)


def uninstall(place: Place, program: Program = None, preview: Preview = False, yes: Yes = False) -> None:
    """Remove the package from a host. The data stays."""
    paths = place.paths
    steps = place.host.installer(paths, program=program).uninstall_steps()
    if not steps:
        say("memory_honcho is not installed there.")
    elif _run(steps, preview, yes):
        say(f"Uninstalled. Your memory is still in {paths.data}.")


def _upgrades_of_other_hosts(place: Place, *, semantic: bool) -> tuple[list[Step], list[str]]:
    """The steps, and what the user then has to do. Only one release can work on a memory at a time."""
    steps, to_do = [], []
    for host, folder in installed_on(place.paths):
        if host is place.host and folder == host.folder_for(place.paths):
            continue
        other = host.installer(place.paths, folder=folder)
        name = f"{host.title} in {folder}"
        try:
            if not other.is_in_use():
                continue
            theirs = other.install_steps({}, semantic=semantic)
        except InputError as error:
            say(f"{name} shares this memory, and cannot be upgraded: {error} Then run `install --host {host.name}`.")
            continue
        # What is optional was offered when that host was installed.
        needed = [step for step in theirs if step.consent != "optional"]
        steps += [replace(step, description=f"{host.title}: {step.description}") for step in needed]
        to_do.append(f"{name} shares this memory, and was upgraded too. {other.last_words()}")
    return steps, to_do


def _parse(option: str) -> tuple[str, Any]:
    """An empty value takes a setting back to its default."""
    name, equals, value = option.partition("=")
    if not equals:
        raise InputError("Write each --option as name=value, such as --option recall_mode=tools.")
    return checked(name, value) if value.strip() else (known_name(name), None)


def _require_two_peers(settings: Settings, options: dict[str, Any]) -> None:
    if (options.get("peer_name") or settings.peer_name) == (options.get("ai_peer") or settings.ai_peer):
        raise InputError("peer_name and ai_peer are the same peer. Give each its own name.")


def _run(steps: list[Step], preview: bool, yes: bool) -> bool:
    """Every question is asked before the first change."""
    if preview:
        say("\n".join(["These steps would be taken:", *(f"- {step.description}" for step in steps)]))
        return False
    agreed = []
    for step in steps:
        if yes or step.consent == "none" or confirm(f"{step.description}?", default=True):
            agreed.append(step)
        elif step.consent == "required":
            raise InputError("Nothing has changed.")
    for step in agreed:
        say(f"- {step.description}")
        with progress("Working"):
            step.run()
    return True
