"""The settings and peers of the `openclaw-honcho` plugin, as ours."""

import json
import re
from pathlib import Path
from typing import Any

from ...base.text import safe_id
from ...errors import InputError
from ...settings.sources import checked, read_first
from ..shared.config_files import HostConfig
from ..shared.installation import lookup
from .adapter import AGENT_PREFIX
from .description import HOST, REFERENCE
from .origins import enabled_channels

PLUGIN = "openclaw-honcho"
OWNER = "owner"

_SETTINGS = {
    "noisePatterns": "noise_patterns",
    "crossSessionSearch": "cross_session_search",
    "ownerObserveOthers": "owner_observe_others",
}


def carried_settings(config: HostConfig, state: Path) -> dict[str, Any]:
    """Empty unless that plugin is the one in use."""
    entry = config.get("plugins", "entries", PLUGIN)
    slot = config.get("plugins", "slots", "memory")
    if slot != PLUGIN and (slot or entry is None or lookup(entry, "enabled") is False):
        return {}
    old = lookup(entry, "config") or {}
    variables = HOST.variables(state)
    if old.get("workspaceIdByAgent") or old.get("workspaceRoutingRules"):
        raise InputError(
            f"{PLUGIN} keeps several workspaces apart, and this plugin has one. To merge them, remove "
            f"workspaceIdByAgent and workspaceRoutingRules from {config.path}."
        )
    timeout = old.get("timeoutMs")
    found = {ours: old.get(theirs) for theirs, ours in _SETTINGS.items()} | {
        "api_key": _text(old, "apiKey", variables) or variables.get("HONCHO_API_KEY"),
        "base_url": _text(old, "baseUrl", variables) or variables.get("HONCHO_BASE_URL"),
        "workspace": _text(old, "workspaceId", variables) or variables.get("HONCHO_WORKSPACE_ID") or "openclaw",
        "peer_name": old.get("peerName") or OWNER,
        "ai_peer": f"{AGENT_PREFIX}{agents(config)[0]}",
        "default_noise": False if old.get("disableDefaultNoisePatterns") else None,
        "timeout_seconds": min(timeout / 1000, 600) if isinstance(timeout, int | float) else None,
    }
    found |= _peers(config, variables, str(found["peer_name"]))
    try:
        return dict(checked(name, value) for name, value in found.items() if value not in (None, "", [], {}))
    except InputError as error:
        raise InputError(f"A setting of {PLUGIN} cannot be carried over. {error} Correct it there.") from None


def _text(old: dict[str, Any], name: str, variables: dict[str, str]) -> str:
    """Guessing at a missing address would send a self-hosted server's chats to Honcho Cloud."""

    def value_of(reference: re.Match[str]) -> str:
        if not variables.get(reference[1]):
            raise InputError(f"The {name} of {PLUGIN} needs {reference[1]}, which is not set. Set it for this command.")
        return variables[reference[1]]

    written = old.get(name) or ""
    if not isinstance(written, str):
        raise InputError(f"The {name} of {PLUGIN} is not text. Write it as text or as ${{VARIABLE}} there.")
    return REFERENCE.sub(value_of, written)


def agents(config: HostConfig) -> list[str]:
    """The default one first."""
    listed = {lookup(agent, "id"): agent for agent in config.get("agents", "list") or ()}
    found = config.get("agents", "entries") or listed or {"main": {}}
    return [str(name).lower() for name in sorted(found, key=lambda name: not lookup(found[name], "default"))]


def _peers(config: HostConfig, variables: dict[str, str], owner: str) -> dict[str, Any]:
    """That map names no channels, so a sender is linked on each one. The operator's link needs more than that."""
    path = Path(variables.get("OPENCLAW_HONCHO_PEERS_FILE") or "~/.honcho/openclaw-peers.json").expanduser()
    raw = read_first(path)
    if not raw:
        return {}
    try:
        document = json.loads(raw)
        senders = {sender: safe_id(peer) for sender, peer in document["peers"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path} is not a map of peers. Correct it, or move it away.") from None
    channels = enabled_channels(config.data)
    links: dict[str, str] = {}
    for sender, peer in senders.items():
        allowing = [name for name in channels if _allows(config.get("channels", name), name, sender)]
        places = allowing or (channels if peer != owner or len(channels) == 1 else [])
        links |= {f"{channel}:{sender}": peer for channel in places}
    merged = document.get("defaultUnknownPolicy", OWNER) == OWNER
    return {"peers": links, "unknown_senders": "owner" if merged else None}


def _allows(channel: object, name: str, sender: str) -> bool:
    allowed = lookup(channel, "allowFrom") or lookup(channel, "dm", "allowFrom") or ()
    return any(str(one).removeprefix(f"{name}:") == sender for one in allowed)
