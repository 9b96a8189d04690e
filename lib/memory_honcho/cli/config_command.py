"""`config` and `disconnect`."""

import sys
from enum import StrEnum
from functools import partial
from typing import Annotated, Any

import typer

from ..api.admin import Admin
from ..base.text import counted, safe_id
from ..errors import InputError
from ..settings import editing
from ..settings.definitions import SECRETS, Settings
from ..settings.route import Server
from ..settings.sources import Configuration, SettingsReader, known_name, load, setting_name
from .options import AsJson, Place, Yes, hint
from .output import confirm, on_terminal, say, say_json, table, warn
from .rename import offer_rename
from .sync import confirm_keep_days

MASK = "********"


class Action(StrEnum):
    show = "show"
    set = "set"
    unset = "unset"


def config(
    place: Place,
    action: Annotated[Action, typer.Argument(help="`show`, `set` or `unset`.")] = Action.show,
    name: Annotated[
        str | None, typer.Argument(help="A setting, or one entry of a map, such as `peers.telegram:111`.")
    ] = None,
    value: Annotated[str | None, typer.Argument(help="Leave it out to type a secret unseen, or to pipe it in.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show each setting with its source, or set or unset one in settings.yaml."""
    paths = place.paths
    if action == Action.show:
        _show(SettingsReader(paths).read(), name and known_name(name), as_json)
        return
    if not name:
        raise InputError(f"Name the setting, as in `memory-honcho config {action} recall_mode`.")
    if action == Action.set and value is None:
        name, equals, value = name.partition("=")
        value = value if equals else _ask_value(name)
    if action == Action.set and setting_name(name) == "keep_days":
        confirm_keep_days(place, value or "", yes=yes)
    _change(place, name, value if action == Action.set else None, yes=yes)


def _ask_value(name: str) -> str:
    is_secret = known_name(name.partition(".")[0]) in SECRETS
    if on_terminal():
        value = str(typer.prompt(name, hide_input=is_secret))
    else:  # Windows would read a pipe in its code page.
        value = sys.stdin.buffer.readline().decode("utf-8-sig", "replace").strip()
    if value:
        return value
    how = "Type it on a terminal, or pipe it in" if is_secret else f"Run `memory-honcho config set {name} VALUE`"
    raise InputError(f"{name} was given no value. {how}. `config unset {name}` clears it.")


def described(configuration: Configuration) -> dict[str, dict[str, Any]]:
    values = configuration.settings.model_dump()
    for secret in SECRETS:
        if isinstance(values[secret], dict):
            values[secret] = dict.fromkeys(values[secret], MASK)
        elif values[secret]:
            values[secret] = MASK
    return {
        name: {"value": value, "source": configuration.sources.get(name, "default")} for name, value in values.items()
    }


def as_typed(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items())
    if isinstance(value, tuple):
        return ", ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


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


def _openings(settings: Settings) -> list[str]:
    """Who could pass for the operator."""
    openings = []
    if settings.unknown_senders == "owner":
        openings.append("Anybody who can write to the bot, on any channel, would count as you.")
    for sender, peer in settings.peers.items():
        if peer == settings.peer_name and sender.startswith(("email:", "webhook:")):
            openings.append(f"{sender} can be forged, and anybody who does so would count as you.")
    return openings


def _confirm_openings(before: Settings, after: Settings, *, yes: bool) -> None:
    new = [opening for opening in _openings(after) if opening not in _openings(before)]
    if not new:
        return
    for opening in new:
        say(opening)
    say("In a one-to-one chat they could read, change and erase your memory: your chats, facts and standing requests.")
    if not (yes or confirm("Allow that?")):
        raise InputError("Nothing has changed.")


def _approve(before: Settings, after: Settings, *, yes: bool) -> None:
    _confirm_openings(before, after, yes=yes)
    # A running host would send its next turn there, before the address of a server of one's own is set.
    turns_to_cloud = after.api_key and not (before.api_key or after.base_url)
    if turns_to_cloud and on_terminal() and not yes:
        say("No base_url is set, so this key sends your chats to Honcho Cloud.")
        if not confirm("Use Honcho Cloud?"):
            raise InputError("Nothing has changed. For a server of your own, set base_url first.")


def _change(place: Place, typed: str, value: str | None, *, yes: bool) -> None:
    """Set a setting or, with None, unset it, and say what follows."""
    name, before, after = editing.change(place.paths, typed, value, partial(_approve, yes=yes))
    now = described(after).get(name)
    say(f"{name} is {as_typed(now['value']) or 'not set'} ({now['source']})." if now else f"{name} is gone.")
    if now and value is not None and now["source"] != "settings.yaml":
        warn(f"It is saved in settings.yaml, but {now['source']} takes precedence.")
    with place.open(strict=False) as memory:
        _follow_up(memory.admin, name, before.settings, after.settings)


def _follow_up(admin: Admin, name: str, before: Settings, after: Settings) -> None:
    if name == "enable_tools":
        say("Run `memory-honcho setup` for this to take effect.")
    elif name in ("base_url", "api_key", "workspace"):
        old, new = Server.of(before), Server.of(after)
        if old and not new:
            _cut_link(admin)
        elif new and (not old or old.id != new.id):
            _say_connected(new, mirror=after.mirror)
    elif name == "mirror" and after.mirror:
        say(hint("A running host downloads the workspace in the background. `memory-honcho sync` does it now."))
    elif name == "peer_name" and before.peer_name != after.peer_name:
        _offer_move(admin, before.peer_name, after.peer_name)
    elif name == "peers":
        for sender in before.peers.keys() | after.peers.keys():
            old_peer, new_peer = (settings.peers.get(sender, safe_id(sender)) for settings in (before, after))
            if old_peer != new_peer and sender in after.peers and old_peer != after.peer_name:
                _offer_move(admin, old_peer, new_peer)


def _say_connected(server: Server, *, mirror: bool) -> None:
    say(f"New turns go to {server.address}, workspace {server.workspace}.")
    say(hint("`memory-honcho doctor` checks the connection, and `memory-honcho resync` sends it earlier turns."))
    if not mirror:
        say("To see your other machines' memory in `show` and `ui`, run `config set mirror true` and `sync`.")


def _offer_move(admin: Admin, old: str, new: str) -> None:
    say(f"New turns belong to {new}.")
    if admin.peers(old):
        offer_rename(admin, old, new)


def disconnect(place: Place) -> None:
    """Stop using Honcho, and go on with the archive alone. Nothing is deleted."""
    paths = place.paths
    changes = {"base_url": None, "api_key": None}
    sources = load(paths, own=editing.edited(paths, changes)).sources
    if elsewhere := [f"{name} is also set in {sources[name]}" for name in changes if name in sources]:
        raise InputError(
            f"{' and '.join(elsewhere)}. Unset a variable, or clear an option with "
            "`memory-honcho install --option base_url=`, and run this again."
        )
    editing.save(paths, changes)
    with place.open(strict=False) as memory:
        _cut_link(memory.admin)


def _cut_link(admin: Admin) -> None:
    admin.disconnect()
    say("Honcho is disconnected. Memory goes on from the archive, and nothing more is sent there.")
    if pending := admin.pending():
        say(f"The outbox keeps {counted(pending, 'write')}, to be sent if you connect again.")
