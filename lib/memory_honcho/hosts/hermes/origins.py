"""Who is speaking in Hermes, and which of a message's words are theirs."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from ...model.people import Origin

_LOCAL = ("cli", "tui", "desktop", "acp")
_MACHINES = ("subagent", "curator", "webhook", "msgraph_webhook")
# Hermes calls every chat on these a direct message, whoever else can read it.
_ALWAYS_DM = ("ntfy", "raft")

# Hermes starts such turns by itself, in the user's name.
_AUTOMATIC = re.compile(r"\[(?:IMPORTANT: |SYSTEM: |ASYNC DELEGATION |Continuing toward )")
_BACKFILL_END = "\n\n[New message]\n"
_PREAMBLE = re.compile(r'\A(?:\[Replying to[^:\n]*: ".*?"\]\n\n|\[System note: .*?\](?:\n\n|\Z))+', re.DOTALL)


def origin_of(identity: Mapping[str, Any], session: str) -> Origin:
    """`identity` is what Hermes gave to `initialize`."""
    platform = str(identity.get("platform") or "")
    sender = str(identity.get("user_id") or "")
    context = identity.get("agent_context") or "primary"
    session = session and f"hermes:{session}"
    if "cron" in (platform, context):
        return Origin(session, kind="schedule")
    # A kanban worker is the command line, run by a dispatcher.
    if context != "primary" or platform in _MACHINES or os.environ.get("HERMES_KANBAN_TASK"):
        return Origin(session, kind="machine")
    chat = str(identity.get("chat_id") or identity.get("gateway_session_key") or "")
    if platform in _LOCAL and not sender and not identity.get("chat_id"):
        return Origin(session, directory=Path(os.environ.get("TERMINAL_CWD") or "."))
    kind = _kind(platform, str(identity.get("chat_type") or ""), chat) if sender else "unknown"
    return Origin(session, platform or "hermes", sender.lower() if platform == "email" else sender, chat, kind)


def _kind(platform: str, chat_type: str, chat: str) -> Literal["private", "shared", "unknown"]:
    if not chat_type or platform in _ALWAYS_DM:
        return "unknown"
    # On Slack, a direct message among several people is a `dm` too.
    return "private" if chat_type == "dm" and (platform != "slack" or chat.startswith("D")) else "shared"


def own_words(message: str, identity: Mapping[str, Any]) -> str:
    """Without the quotes, notes and other people's messages that Hermes puts first. Empty if nobody spoke."""
    message = _PREAMBLE.sub("", message)
    if identity.get("chat_type") not in (None, "dm"):
        message = message.rpartition(_BACKFILL_END)[2].removeprefix(f"[{identity.get('user_name')}] ")
    return "" if _AUTOMATIC.match(message) else message
