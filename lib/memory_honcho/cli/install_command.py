"""`install` and `uninstall`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ..api.admin.merging import Merge
from ..errors import InputError, MemoryHonchoError
from ..hosts.shared.environment import Step
from ..hosts.shared.host import all_hosts, installed_on
from ..hosts.shared.installer import Installer
from ..hosts.shared.memories import memories_found
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..settings.sources import SettingsReader, checked, known_name
from . import wizard
from .options import Place, Yes
from .output import confirm, on_terminal, progress, say
from .setup_plan import merge, note_all_uninstalled, note_left_out, plan_merge

Program = Annotated[
    Path | None,
    typer.Option("--demiurge", "--program", help="The host's command, Python or checkout, if it is not found."),
]
Options = Annotated[list[str] | None, typer.Option("--option", help="A setting, as name=value. May be repeated.")]
Preview = Annotated[bool, typer.Option("--preview", help="Show the steps and change nothing.")]


def install(
    place: Place,
    option: Options = None,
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
    """Install into one host, or upgrade. On a terminal, a first install asks for what it needs."""
    asks = on_terminal() and not (yes or preview)
    shared = place.paths
    if asks:
        place = _offer_shared_memory(place, program)
    paths, options = place.paths, parse_options(option)
    if not place.host.runs_beside and (agents or beside is not None):
        names = " or ".join(host.name for host in all_hosts() if host.runs_beside)
        raise InputError(f"--beside, --replace and --agent are only for --host {names}.")
    installer = place.host.installer(paths, program=program, beside=beside, agents=agents or ())
    settings = SettingsReader(paths).read(keep=False).settings
    semantic = semantic or bool(options.get("embedding_model", settings.embedding_model))
    require_two_peers(settings, options)
    steps = installer.install_steps(options, semantic=semantic)
    first_time = asks and not installer.uninstall_steps()
    question = installer.replacing_question() if asks and beside is None else ""
    if question:
        installer.beside = not confirm(question, default=True)
        steps = installer.install_steps(options, semantic=semantic)
    if first_time:
        options |= wizard.ask(paths, installer.inherited | options, installer.channels())
        require_two_peers(settings, options)
        steps = installer.install_steps(options, semantic=semantic)
    upgrades, to_do = _upgrades_of_other_hosts(place, semantic=semantic)
    if _run(_moving_steps(installer) + steps + upgrades, preview, yes):
        if paths != shared:
            note_left_out(shared, place.host)
        say(f"Installed. Memory is kept in {paths.data}. {installer.last_words()}")
        for advice in to_do:
            say(advice)
        if first_time or installer.was_operators:
            from .transfer import offer_imports

            offer_imports(place, installer.was_operators, first_time=first_time, yes=yes)


def _offer_shared_memory(place: Place, program: Path | None) -> Place:
    """A host that is new here joins the default memory, unless the user wants it to have its own."""
    installer, own = place.host.installer(place.paths, program=program), Paths(place.host.folder())
    if installer.only_memory() or installer.memory_in_use() or place.paths == own or place.host_flag:
        return place
    sharers = ", ".join(dict.fromkeys(host.title for host, _ in installed_on(place.paths)))
    question = f"Share the memory of {sharers}? The model of {place.host.title} will see what is recalled from it."
    if sharers and not confirm(question, default=True):
        return replace(place, paths=own)
    return place


def _moving_steps(installer: Installer) -> list[Step]:
    """For a host that is given another home."""
    paths, old = installer.paths, installer.memory_in_use()
    if not old or old.followed() == paths or installer.only_memory() or not old.holds_memory():
        return []
    others = [host.title for host, folder in installed_on(old) if folder != installer.host_folder]
    planned = Merge(old, f"{others[0]} uses it too.") if others else plan_merge(paths, old)
    if planned.refusal:
        say(f"What {installer.host.title} knew stays in {old.data}. {planned.refusal}")
        return []
    description = " ".join([*planned.notes, f"Bring along the memory in {old.data}, after a backup"])
    return [Step(description, lambda: merge(paths, old), "optional")]


def uninstall(place: Place, program: Program = None, preview: Preview = False, yes: Yes = False) -> None:
    """Take it out of every host, or out of those that --host, --home or --core mean. The data stays."""
    installers = _installers_meant(place, program)
    kept, failures = [], []
    for installer in installers:
        try:
            steps = installer.uninstall_steps()
            if steps:
                kept.append(installer.paths.data)
                if _run(steps, preview, yes):
                    _note_uninstalled(place, installer)
        except MemoryHonchoError as error:
            if len(installers) == 1:
                raise
            failures.append(f"{installer.host.title}: {error}")
    if failures:
        raise InputError(" ".join(["It is out of every host but these.", *failures]))
    if not kept:
        say("memory_honcho is not installed there.")
    elif not preview:
        say(f"Uninstalled. Your memory is still in {', '.join(map(str, dict.fromkeys(kept)))}.")


def _note_uninstalled(place: Place, installer: Installer) -> None:
    if place.names_host:
        note_left_out(installer.paths, installer.host)
    else:
        note_all_uninstalled(installer.paths)


def _installers_meant(place: Place, program: Path | None) -> list[Installer]:
    if place.names_host:
        return [place.host.installer(place.paths, program=program)]
    installers = []
    for host, folder in place.hosts:  # `program` is --demiurge, as no host is named.
        installers.append(host.installer(place.paths, folder=folder, program=program if host is place.host else None))
    for memory in () if place.names_memory else memories_found():
        if memory.paths != place.paths:
            installers += [host.installer(memory.paths, folder=folder) for host, folder in memory.hosts]
    return installers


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


def parse_options(options: list[str] | None) -> dict[str, Any]:
    return dict(map(_parse, options or ()))


def _parse(option: str) -> tuple[str, Any]:
    """An empty value takes a setting back to its default."""
    name, equals, value = option.partition("=")
    if not equals:
        raise InputError("Write each --option as name=value, such as --option recall_mode=tools.")
    return checked(name, value) if value.strip() else (known_name(name), None)


def require_two_peers(settings: Settings, options: dict[str, Any]) -> None:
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
