"""Who can end up in the same OpenClaw session, as its configuration has it."""

from dataclasses import dataclass
from typing import Any

from ...config.settings import Settings
from ..nested import lookup

MAIN = "openclaw:main"  # what `private_conversations` calls the main session


@dataclass(frozen=True)
class Routing:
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
