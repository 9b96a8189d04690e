"""The settings of two memories that become one: whether they can, and what is carried over."""

from typing import Any

from pydantic import SecretStr

from ...settings.definitions import Settings
from ...settings.paths import Paths
from ...settings.sources import SAFE, Configuration

# Where the two differ, the value that shows and keeps less.
_CLOSED = SAFE | {"cross_session_search": False}
_SERVER = ("base_url", "api_key", "headers", "workspace", "journal_secret", "mirror", "keep_days")
_LISTS = ("private_conversations", "noise_patterns")


def share_a_workspace(own: Configuration, their: Configuration) -> bool:
    return bool(own.route.server) and own.route.server_id == their.route.server_id


def why_apart(own: Configuration, their: Configuration, other: Paths) -> str:
    for whose, configuration in (("this memory", own), (other.data, their)):
        problem = " ".join(configuration.problems) or configuration.route.problem
        if problem:
            return f"The settings of {whose} have to be right first. {problem}"
    if own.route.server and their.route.server and not share_a_workspace(own, their):
        places = (f"{one.workspace} at {one.address}" for one in (own.route.server, their.route.server))
        return f"They are tied to different Honcho workspaces: {' and '.join(places)}."
    return ""


def carried_settings(own: Configuration, their: Configuration, *, is_new: bool) -> dict[str, Any]:
    """What costs money or names a model is carried only into an empty memory, since nobody chose it for the rest."""
    chosen = [name for name, source in their.sources.items() if source.endswith(".yaml")]
    values = {name: _plain(getattr(their.settings, name)) for name in chosen if name != "peers"}
    carried = dict(values) if is_new and not own.sources else {}
    if their.route and not own.route:
        carried |= {name: values[name] for name in _SERVER if name in values}
        carried["workspace"] = their.settings.workspace
    for name in _LISTS:
        ours = getattr(own.settings, name)
        theirs = getattr(their.settings, name)
        if not set(theirs) <= set(ours):
            carried[name] = list(dict.fromkeys([*ours, *theirs]))
    for name, closed in _CLOSED.items():
        if getattr(their.settings, name) == closed and getattr(own.settings, name) != closed:
            carried[name] = closed
    return carried


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return list(value)
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def what_closes(carried: dict[str, Any], merged: Settings, their: Settings) -> list[str]:
    """A sentence for each setting by which one of the two will show or keep less than it did."""
    notes = [f"{name} becomes {str(carried[name]).lower()} for all." for name in _CLOSED if name in carried]
    for name, closed in _CLOSED.items():
        if getattr(merged, name) == closed and getattr(their, name) != closed:
            notes.append(f"Its {name}: {str(getattr(their, name)).lower()} is not carried over.")
    return notes
