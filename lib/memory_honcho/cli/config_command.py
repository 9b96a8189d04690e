"""`config` and `disconnect`."""

import sys
from contextlib import closing
from enum import StrEnum
from typing import Annotated, Any

import typer

from ..api.parts import Stores
from ..base.text import safe_id
from ..config import editing
from ..config.paths import DEFAULT_CORE, Paths
from ..config.settings import SECRETS, Settings
from ..config.sources import Configuration, checked, known_name, load
from ..errors import InputError
from ..honcho.server import Server
from .options import AsJson, Core, Home, Host, HostName, locate
from .output import counted, on_terminal, say, say_json, table, warn

MASK = "********"


class Action(StrEnum):
    show = "show"
    set = "set"
    unset = "unset"


def config(
    action: Annotated[Action, typer.Argument(help="`show`, `set` or `unset`.")] = Action.show,
    name: Annotated[
        str | None, typer.Argument(help="A setting, or one entry of a map, such as `peers.telegram:111`.")
    ] = None,
    value: Annotated[str | None, typer.Argument(help="Leave it out to type a secret unseen, or to pipe it in.")] = None,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Show each setting with its source, or set or unset one in settings.yaml."""
    paths = locate(home, core, host)
    if action == Action.show:
        _show(load(paths), name and known_name(name), as_json)
        return
    if not name:
        raise InputError(f"Name the setting, as in `memory-honcho config {action} recall_mode`.")
    if action == Action.set and value is None:
        name, equals, value = name.partition("=")
        value = (
            value if equals else typer.prompt(name, hide_input=True) if on_terminal() else sys.stdin.readline().strip()
        )
    change(paths, name, value if action == Action.set else None)


def described(configuration: Configuration) -> dict[str, dict[str, Any]]:
    values = configuration.settings.model_dump()
    for secret in SECRETS:
        values[secret] = (
            dict.fromkeys(values[secret], MASK) if isinstance(values[secret], dict) else values[secret] and MASK
        )
    return {
        name: {"value": value, "source": configuration.sources.get(name, "default")} for name, value in values.items()
    }


def as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items())
    if isinstance(value, tuple):
        return ", ".join(value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def print_settings(settings: dict[str, dict[str, Any]]) -> None:
    rows = ((name, one["source"], as_typed(one["value"])) for name, one in settings.items())
    table(rows, ("setting", "source", "value"))


def _show(configuration: Configuration, only: str | None, as_json: bool) -> None:
    settings = {name: shown for name, shown in described(configuration).items() if only in (None, name)}
    if as_json:
        say_json({"settings": settings, "problems": configuration.problems})
    else:
        print_settings(settings)
    if configuration.problems:
        raise InputError(" ".join(configuration.problems))


def change(paths: Paths, typed: str, value: str | None) -> None:
    """Set a setting or, with None, unset it, and say what follows."""
    before, own = load(paths), editing.own_values(paths)
    typed, _, entry = typed.partition(".")
    name = typed.lower() if value is None and typed.lower() in own else known_name(typed)  # A stray key can go.
    new: Any = value
    if entry:
        if name not in ("peers", "headers"):
            raise InputError(f"{name} has no entries. Set it whole.")
        entries = own[name] if isinstance(own.get(name), dict) else {}
        new = {key: item for key, item in (entries | {entry: value}).items() if item is not None} or None
    changes = {name: None if new is None else checked(name, new)[1]}
    after = load(paths, own=editing.edited(paths, changes))
    if new_problems := [problem for problem in after.problems if problem not in before.problems]:
        raise InputError(" ".join(new_problems))
    editing.save(paths, changes)

    now = described(after).get(name)
    say(f"{name} is {as_typed(now['value']) or 'not set'} ({now['source']})." if now else f"{name} is gone.")
    if now and value is not None and now["source"] != "settings.yaml":
        warn(f"It is saved in settings.yaml, but {now['source']} takes precedence.")
    with closing(Stores(paths)) as stores:
        _follow_up(stores, name, before.settings, after.settings)


def _follow_up(stores: Stores, name: str, before: Settings, after: Settings) -> None:
    if name == "enable_tools":
        say("Run `memory-honcho install` for this to take effect.")
    elif name in ("base_url", "api_key", "workspace") and Server.of(before) and not Server.of(after):
        _cut_link(stores)
    elif name in ("base_url", "api_key", "workspace") and (server := Server.of(after)):
        if (old := Server.of(before)) is None or old.id != server.id:
            say("`memory-honcho doctor` checks the connection, and `memory-honcho resync` sends it earlier turns.")
    elif name == "peer_name" and before.peer_name != after.peer_name:
        _say_what_stays(stores, before.peer_name, after.peer_name)
    elif name == "peers":
        for sender in before.peers.keys() | after.peers.keys():
            old_peer, new_peer = (settings.peers.get(sender, safe_id(sender)) for settings in (before, after))
            if old_peer != new_peer:
                _say_what_stays(stores, old_peer, new_peer)


def _say_what_stays(stores: Stores, old: str, new: str) -> None:
    count = next((row["messages"] for row in stores.archive.inventory.people() if row["peer"] == old), 0)
    say(
        f"New turns belong to {new}. What was stored before ({counted(count, 'message')}, and any card and "
        f"conclusions) stays under {old}, here and in Honcho, and is not recalled for {new}. "
        f"`memory-honcho export --peer {old}` copies it out, and `forget --peer {old}` erases it."
    )


def disconnect(home: Home = None, core: Core = DEFAULT_CORE, host: Host = HostName.demiurge) -> None:
    """Stop using Honcho, and go on with the archive alone. Nothing is deleted."""
    paths, changes = locate(home, core, host), dict.fromkeys(("base_url", "api_key"))
    sources = load(paths, own=editing.edited(paths, changes)).sources
    if elsewhere := [f"{name} is also set in {sources[name]}" for name in changes if name in sources]:
        raise InputError(
            f"{' and '.join(elsewhere)}. Unset a variable, or clear an option with "
            "`memory-honcho install --option base_url=`, and run this again."
        )
    editing.save(paths, changes)
    with closing(Stores(paths)) as stores:
        _cut_link(stores)


def _cut_link(stores: Stores) -> None:
    stores.link.disconnect()
    stores.health.end_outage(quietly=True)
    stores.cache.clear()
    say("Honcho is disconnected. Memory goes on from the archive, and nothing leaves this machine.")
    if pending := stores.pending():
        say(f"The outbox keeps {counted(pending, 'write')}, to be sent if you connect again.")
