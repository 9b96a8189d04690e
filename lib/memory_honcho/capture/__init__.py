"""The one path that cleans turns, imports, tool arguments and recall queries."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..base.text import encodable
from ..config.settings import Settings, noise_regex
from ..errors import InputError
from .credentials import redact
from .fences import strip_blocks

# A message as hosts give it: text, or a list of text parts and attachments.
Content = str | Sequence[str | Mapping[str, Any]]

MAX_MESSAGE_CHARS = 1_000_000
DEFAULT_NOISE = (
    "HEARTBEAT_OK",
    "A scheduled reminder has been triggered",
    "Execute your Session Startup sequence now",
    "Queued messages from",
)

_MERGED_BY_HOST = re.compile(
    r"^\[SYSTEM: Pending background task events merged into this user turn\]\r?$", re.MULTILINE
)
_INLINE_DATA = re.compile(r"data:(\w{1,20})/[\w.+-]{1,80};base64,[A-Za-z0-9+/=]{64,}")
_ATTACHMENT_KINDS = re.compile("image|photo|audio|voice|video")


class TooLongError(InputError):
    def __init__(self) -> None:
        super().__init__(f"A message of more than {MAX_MESSAGE_CHARS:,} characters was not stored.")


def clean(text: str, settings: Settings) -> str:
    """What may be written or sent of any text."""
    # NULs go first, since taking one out later could put a credential or a tag together.
    text = strip_blocks(encodable(text).replace("\0", ""))
    if ";base64," in text:
        text = _INLINE_DATA.sub(r"[\1]", text)
    return (redact(text) if settings.redact_secrets else text).strip()


def clean_message(content: Content, settings: Settings, *, from_user: bool) -> str:
    """What is kept of a message: nothing, if it is noise."""
    text = content if isinstance(content, str) else "\n".join(filter(None, map(_part_as_text, content)))
    if len(text) > MAX_MESSAGE_CHARS:
        raise TooLongError
    if from_user and (merged := _MERGED_BY_HOST.search(text)):
        text = text[: merged.start()]
    text = clean(text, settings)
    patterns = _noise(settings.noise_patterns, settings.default_noise)
    return "" if any(pattern.search(text) for pattern in patterns) else text


@lru_cache(maxsize=8)
def _noise(own: tuple[str, ...], defaults: bool) -> list[re.Pattern[str]]:
    return [noise_regex(pattern) for pattern in own + (DEFAULT_NOISE if defaults else ())]


def _part_as_text(part: str | Mapping[str, Any]) -> str:
    if isinstance(part, str):
        return part
    if isinstance(text := part.get("text"), str):
        return text
    described = " ".join(str(part.get(key, "")) for key in ("type", "kind", "media_type", "mimeType"))
    kind = _ATTACHMENT_KINDS.search(described)
    return f"[{kind[0] if kind else 'attachment'}]"
