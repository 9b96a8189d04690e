"""The one path that cleans turns, imports, tool arguments and recall queries."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Number
from typing import Any

from ..base.text import encodable
from ..errors import InputError
from ..settings.definitions import Settings, noise_regex
from .markup import (
    disarm_fence,
    is_silent,
    strip_blocks,
    strip_escapes,
    strip_markup,
    strip_planning,
    strip_tag_characters,
)
from .redaction import Redactor

# A message as hosts give it: text, a list of text parts and attachments, one such part, a number or nothing.
Content = str | Sequence[str | Mapping[str, Any]] | Mapping[str, Any] | float | None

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
_REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning", "reasoning_text")


class TooLongError(InputError):
    def __init__(self) -> None:
        super().__init__(f"A message of more than {MAX_MESSAGE_CHARS:,} characters was not stored.")


def clean(text: str, settings: Settings, redactor: Redactor | None = None) -> str:
    """What may be written or sent of any text."""
    return _clean(_visible(text), settings, redactor, reply=False)


def clean_reply(text: str, settings: Settings) -> str:
    """What is kept of a summary, a conclusion or an answer that Honcho's model wrote."""
    return _clean(strip_planning(_visible(text)), settings, None, reply=True)


def clean_message(content: Content, settings: Settings, *, from_user: bool, redactor: Redactor | None = None) -> str:
    """What is kept of a message: nothing, if it is noise. The texts of one turn share a `redactor`."""
    text = content if isinstance(content, str) else _as_text(content)
    if len(text) > MAX_MESSAGE_CHARS:
        raise TooLongError
    text = _visible(text)
    merged = _MERGED_BY_HOST.search(text) if from_user else None
    if merged:
        text = text[: merged.start()]
    text = _clean(text, settings, redactor, reply=not from_user)
    if not from_user and is_silent(text):
        return ""
    patterns = _noise(settings.noise_patterns, settings.default_noise)
    return "" if any(pattern.search(text) for pattern in patterns) else text


def with_each_text(value: Any, change: Callable[[str], str]) -> Any:
    """A tool's arguments or result, with every text in it changed."""
    if isinstance(value, Mapping):
        return {key: with_each_text(one, change) for key, one in value.items()}
    if isinstance(value, list):
        return [with_each_text(one, change) for one in value]
    return change(value) if isinstance(value, str) else value


def _visible(text: str) -> str:
    """The first step, since taking these out later could put a credential or a tag together."""
    return strip_escapes(strip_tag_characters(encodable(text).replace("\0", "")))


def _clean(text: str, settings: Settings, redactor: Redactor | None, *, reply: bool) -> str:
    stripped = strip_markup(strip_blocks(text), reply=reply)
    # What was on both sides of a cut may now read as a block. To cut again and again would not be linear.
    text = disarm_fence(stripped) if stripped != text and strip_blocks(stripped) != stripped else stripped
    if ";base64," in text:
        text = _INLINE_DATA.sub(r"[\1]", text)
    if settings.redact_secrets:
        text = (redactor or Redactor()).redact(text)
    return text.strip()


@lru_cache(maxsize=8)
def _noise(own: tuple[str, ...], defaults: bool) -> list[re.Pattern[str]]:
    return [noise_regex(pattern) for pattern in own + (DEFAULT_NOISE if defaults else ())]


def _as_text(content: object) -> str:
    if isinstance(content, Mapping) and "content" in content and ("role" in content or "type" not in content):
        content = content["content"]  # A whole chat message, not a part of one.
    parts = content if isinstance(content, Iterable) and not isinstance(content, str | bytes | Mapping) else [content]
    return "\n".join(filter(None, map(_part_as_text, parts)))


def _part_as_text(part: object) -> str:
    if isinstance(part, bytes):
        return part.decode(errors="replace")
    if isinstance(part, str | Number):
        return str(part)
    if not part:
        return ""
    if not isinstance(part, Mapping):
        return "[attachment]"
    if part.get("type") in _REASONING_PARTS or part.get("thought") is True:
        return ""
    text = part.get("text")
    if isinstance(text, str):
        return text
    described = " ".join(str(part.get(key, "")) for key in ("type", "kind", "media_type", "mimeType"))
    kind = _ATTACHMENT_KINDS.search(described)
    return f"[{kind[0] if kind else 'attachment'}]"
