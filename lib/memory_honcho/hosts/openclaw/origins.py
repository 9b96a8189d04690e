"""Who is speaking in OpenClaw. A hook has no flag for groups, so the session's key and the routing decide."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ...model.people import Origin
from ...settings.definitions import Settings
from ..shared.installation import lookup

MAIN = "openclaw:main"  # what `private_conversations` calls the main session


@dataclass(frozen=True)
class Routing:
    """Who can end up in the same OpenClaw session, as its configuration has it."""

    config: Any
    settings: Settings

    @property
    def channels(self) -> list[str]:
        return enabled_channels(self.config)

    @property
    def one_user(self) -> bool:
        """The operator has said that nobody else writes to the bot directly."""
        return self.settings.unknown_senders == "owner" or MAIN in self.settings.private_conversations

    @property
    def team(self) -> bool:
        """People sign in to the gateway as themselves, and a turn from its own chat does not say who."""
        gateway = lookup(self.config, "gateway")
        served = lookup(gateway, "tailscale", "mode") == "serve"
        tailnet = served and lookup(gateway, "auth", "allowTailscale") is not False
        signs_in = tailnet or lookup(gateway, "auth", "mode") == "trusted-proxy" or lookup(gateway, "roles")
        return bool(signs_in) and not self.one_user

    @property
    def groups_in_main(self) -> bool:
        return bool(self.channels) and (self._is_global or "main" in self._scopes("groupScope", "per-group"))

    @property
    def main_is_mixed(self) -> bool:
        """Whether anybody but the operator may be in the main session."""
        direct = bool(self.channels) and "main" in self._scopes("dmScope", "main") and not self.one_user
        return direct or self.groups_in_main or self.team

    @property
    def _is_global(self) -> bool:
        return bool(lookup(self.config, "session", "scope") == "global")

    def _scopes(self, name: str, default: str) -> list[object]:
        overrides = (lookup(binding, "session", name) for binding in lookup(self.config, "bindings") or ())
        return [lookup(self.config, "session", name) or default, *overrides]


def enabled_channels(config: Any) -> list[str]:
    channels = lookup(config, "channels")
    return [
        name
        for name in (channels if isinstance(channels, dict) else ())
        if name not in ("defaults", "modelByChannel") and lookup(channels, name, "enabled") is not False
    ]


# The gateway's own chat names the program as the sender, or nobody.
_OWN_CLIENTS = ("", "cli", "openclaw-macos", "openclaw-linux", "openclaw-ios", "openclaw-android")


@dataclass(frozen=True)
class _HookTurn:
    key: str
    session: str
    channel: str
    sender: str
    chat: str
    directory: Path | None

    @property
    def parts(self) -> list[str]:
        """The key after `agent:<id>:`."""
        parts = self.key.lower().split(":")
        return parts[2:] if parts[0] == "agent" else parts


def origin_of(context: Mapping[str, Any], routing: Routing) -> Origin:
    """`context` is a hook's `ctx`."""
    names = ("sessionKey", "sessionId", "channel", "senderId", "chatId", "workspaceDir")
    key, session, channel, sender, chat, folder = (str(context.get(name) or "") for name in names)
    turn = _HookTurn(key, f"openclaw:{session or key}", channel.lower(), sender, chat, Path(folder) if folder else None)
    if context.get("trigger") == "cron" and turn.parts[:1] == ["cron"]:
        return Origin(turn.session, kind="schedule", directory=turn.directory)
    human = context.get("trigger") == "user" and lookup(context, "inputProvenance", "kind") in (None, "external_user")
    hidden = any(part == "subagent" or part.startswith("incognito-") for part in turn.parts)
    if not (human and turn.parts and key) or hidden or turn.parts[0] in ("cron", "hook"):
        return Origin(turn.session, kind="machine")
    if {"group", "channel"} & set(turn.parts[:3]):
        return _in_chat(turn, "shared")
    if {"direct", "dm"} & set(turn.parts[:3]):
        return _in_chat(turn, "private")
    return _elsewhere(turn, routing)


def _in_chat(turn: _HookTurn, kind: Literal["private", "shared"]) -> Origin:
    # The operator can type into anybody's session, and is then neither its person nor alone.
    if turn.channel in ("", "webchat") or (kind == "private" and not turn.sender):
        return Origin(turn.session, kind="machine")
    return Origin(turn.session, turn.channel, turn.sender, turn.chat or turn.key, kind)


def _elsewhere(turn: _HookTurn, routing: Routing) -> Origin:
    """The main session and any other whose key names no chat. Each audience in one is a session of ours."""
    main = turn.parts[0] in ("main", "global", str(lookup(routing.config, "session", "mainKey")).lower())
    terminal = not (turn.channel or turn.sender)
    own_chat = turn.channel == "webchat" and turn.sender in _OWN_CLIENTS and (main or turn.chat == turn.key)
    if terminal or own_chat:
        if not (routing.main_is_mixed if main else own_chat and routing.team):
            return Origin(turn.session, directory=turn.directory)
        return Origin(f"{turn.session}:local", "openclaw", "", MAIN if main else turn.key, "unknown")

    named = turn.sender and turn.chat not in ("", turn.channel)
    chat = turn.chat if named else turn.key
    alone = main and named and turn.channel != "webchat" and routing.one_user and not routing.main_is_mixed
    session, channel = f"{turn.session}:{turn.channel}:{chat}", turn.channel or "openclaw"
    return Origin(session, channel, turn.sender, chat, "private" if alone else "unknown")
