"""The settings and peers of Hermes' own Honcho provider, as ours."""

import hashlib
import json
import re
import sqlite3
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...settings.definitions import Settings
from ...settings.sources import checked, read_first
from ..shared.installation import lookup
from .description import HOST

PROVIDER = "honcho"

_SETTINGS = {
    "peerName": "peer_name",
    "sessionStrategy": "session_strategy",
    "saveMessages": "capture",
    "contextTokens": "context_tokens",
    "contextCadence": "context_cadence",
}
_READ = {
    *_SETTINGS,
    *"hosts defaultHost enabled apiKey baseUrl base_url environment workspace aiPeer recallMode timeout".split(),
    *"requestTimeout userPeerAliases runtimePeerPrefix pinUserPeer pinPeerName".split(),
}


def known_senders(hermes_home: Path) -> list[tuple[str, str]]:
    """Who has written, and on which platform. If the database cannot be read, a link is missing, and never wrong."""
    database = hermes_home / "state.db"
    at_rest = "" if database.with_name("state.db-wal").exists() else "&immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro{at_rest}", uri=True)) as db:
        rows = db.execute("SELECT DISTINCT source, user_id FROM sessions WHERE user_id != '' ORDER BY 1, 2")
        return [(str(platform), str(sender)) for platform, sender in rows]
    return []


class HermesHoncho:
    """It reads the file that the provider would, where a host's block wins over the top level."""

    def __init__(self, home: Path, channels: Collection[str]) -> None:
        self._home = home
        self._channels = channels
        self._variables = HOST.variables(home)
        profile = home.name if home.parent.name == "profiles" else ""
        root = home.parents[1] if profile else home
        places = [home / "honcho.json", root / "honcho.json", Path("~/.honcho/config.json").expanduser()]
        self.path = next(filter(Path.exists, places), home / "honcho.json")
        try:
            self._top = dict(json.loads(read_first(self.path) or "{}"))
            usual = f"hermes_{profile}" if profile else self._top.get("defaultHost") or "hermes"
            self._host = self._variables.get("HERMES_HONCHO_HOST") or usual
            blocks = (lookup(self._top, "hosts", name) for name in (self._host, self._host.replace("_", ".", 1)))
            own = {name: value for name, value in next(filter(None, blocks), {}).items() if value not in (None, "")}
        except (ValueError, TypeError, AttributeError):
            raise InputError(f"{self.path} is not the provider's JSON. Correct it, or move it away.") from None
        self._old = self._top | own
        self.left_behind = sorted(self._old.keys() - _READ)

    def settings(self) -> dict[str, Any]:
        old, variables = self._old, self._variables
        key = old.get("apiKey") or variables.get("HONCHO_API_KEY")
        address = self._top.get("baseUrl") or self._top.get("base_url") or variables.get("HONCHO_BASE_URL")
        mode = str(old.get("recallMode") or "")
        found = {ours: old.get(theirs) for theirs, ours in _SETTINGS.items()} | {
            "api_key": key,
            "base_url": address or ("http://localhost:8000" if old.get("environment") == "local" else None),
            "workspace": old.get("workspace") or self._host,
            "ai_peer": _legal(old.get("aiPeer") or self._host),
            "peer_name": _legal(old.get("peerName") or ""),
            "recall_mode": "hybrid" if mode == "auto" else mode,
            "timeout_seconds": old.get("timeout") or old.get("requestTimeout"),
        }
        if old.get("enabled") is False or lookup(old, "oauth"):
            # Chats were not being sent; and a sign-in's token would run out within the hour.
            found["api_key"] = found["base_url"] = None
            self.left_behind.append("the server, which is turned off or needs an API key of its own")
        pinned = found["peer_name"] and old.get("pinUserPeer", old.get("pinPeerName"))
        found |= {"unknown_senders": "owner"} if pinned else {"peers": self._peers()}
        try:
            return dict(checked(name, value) for name, value in found.items() if value not in (None, "", {}))
        except InputError as error:
            raise InputError(f"A setting in {self.path} cannot be carried over. {error} Correct it there.") from None

    def _peers(self) -> dict[str, str]:
        """An alias names no platform, so it is linked only where Hermes has seen or allows that sender."""
        written = self._old.get("userPeerAliases")
        aliases = written if isinstance(written, dict) else {}
        senders = known_senders(self._home) + [
            (name.removesuffix("_ALLOWED_USERS").lower(), sender.strip())
            for name, listed in self._variables.items()
            if name.endswith("_ALLOWED_USERS") and name != "GATEWAY_ALLOWED_USERS"
            for sender in listed.split(",")
            if sender.strip() not in ("", "*")
        ]
        platforms = {*self._channels, *(platform for platform, _ in senders)}
        for sender in aliases.keys() - {sender for _, sender in senders}:
            if len(platforms) == 1:
                senders.append((min(platforms), sender))
            else:
                self.left_behind.append(f"the alias of {sender}, whose platform is not known")
        taken = {_legal(peer) for peer in (*aliases.values(), *(self._old.get(key) for key in ("peerName", "aiPeer")))}
        taken |= {Settings().peer_name, self._host}
        links = {f"{platform}:{one}": _legal(aliases.get(one) or self._unaliased(one)) for platform, one in senders}
        # A sender whose id happens to spell the operator's peer, or another sender's, stays apart.
        names = list(links.values())
        return {
            sender: peer
            for sender, peer in links.items()
            if aliases.get(sender.partition(":")[2]) or (peer not in taken and names.count(peer) == 1)
        }

    def _unaliased(self, sender: str) -> str:
        prefix = str(self._old.get("runtimePeerPrefix") or "").strip()
        name = prefix + sender
        changed = prefix and _legal(name) != name
        return f"{name}-{hashlib.sha256(name.encode()).hexdigest()[:8]}" if changed else name


def was_operators(session: str, peers: Collection[str], settings: Settings, *, pinned: bool = False) -> bool:
    """A gateway's sessions start with `agent-`. With no `peerName`, the terminal's user was `user-default-…`."""
    speakers = {peer for peer in peers if peer != settings.ai_peer}
    if session.startswith("agent-"):
        sure = not pinned or settings.unknown_senders == "owner"
        return sure and "-dm-" in session and speakers == {settings.peer_name}
    return speakers in ({settings.peer_name}, {f"user-default-{session}"})


def _legal(name: object) -> str:
    return re.sub(r"[^a-zA-Z0-9_-]", "-", str(name or "").strip())
