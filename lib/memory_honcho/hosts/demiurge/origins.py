"""Who is speaking in Demiurge. Only the `channel` is beyond a webhook caller's reach, so it decides the rest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from ...model.people import Origin

_SENDER_KEYS = {
    "telegram": ("telegram_user_id",),
    "slack": ("slack_team_id", "slack_user_id"),
    "matrix": ("matrix_sender",),
    "mattermost": ("mattermost_user_id",),
    "email": ("email_sender",),
}


def origin_of(metadata: Mapping[str, Any], session: str, workspace: str | Path | None = None) -> Origin:
    channel = str(metadata.get("channel") or "")
    automatic = metadata.get("trigger") in ("schedule", "background_task") or metadata.get("synthetic")
    directory = Path(workspace) if workspace else None
    if channel == "schedule" and metadata.get("trigger") != "background_task":
        return Origin(session, kind="schedule", directory=directory)
    if channel in ("agent", "schedule") or automatic or metadata.get("delegation_depth"):
        return Origin(session, kind="machine")
    # A turn with no channel comes from a program that runs the core directly, as the operator.
    if channel in ("tui", ""):
        return Origin(session, directory=directory)

    names = [str(metadata.get(key) or "") for key in _SENDER_KEYS.get(channel, ("source",))]
    sender = ":".join(names) if names[-1] else ""
    conversation = str(metadata.get("conversation_key") or metadata.get("source") or "")
    return Origin(session, channel, sender.lower() if channel == "email" else sender, conversation, _kind(metadata))


def _kind(metadata: Mapping[str, Any]) -> Literal["private", "shared", "unknown"]:
    match metadata["channel"]:
        case "telegram":
            return "private" if metadata.get("telegram_chat_type") == "private" else "shared"
        case "slack":
            return "private" if str(metadata.get("slack_channel_id", "")).startswith("D") else "shared"
        case "email":
            return "private"
    return "unknown"


def event_log(home: Path, session: str) -> Path:
    return home / "runtime" / "session-events" / f"{session}.jsonl"
