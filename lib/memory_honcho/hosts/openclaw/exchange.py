"""Picks the new turn out of a session's messages, and takes out what the host wrote."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ...cleaning.markup import is_silent

Message = Mapping[str, Any]
Part = str | Mapping[str, Any]

_MARK = "⟦openclaw:ctx⟧"
_HOSTS_OWN = re.compile(
    rf"""^<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>$ (?s:.*?) (?:^<<<END_OPENCLAW_INTERNAL_CONTEXT>>>$|\Z)
       | ^Context:\n<active_memory_plugin>$ (?s:.*?) (?:^</active_memory_plugin>$|\Z)
       | ^Context:[ ]{_MARK}$ (?s:.*)
       | ^.*(?:{_MARK}|\(untrusted[ ]metadata\):)$ (?: \n```json$ (?s:.*?) (?:^```$|\Z) | (?:\n.+)* )
       | ^Delivery:[ ].*`message`[ ]tool.*$
       | ^System:[ ]\[\d{{4}}-\d\d-\d\d[ ].*$""",
    re.MULTILINE | re.VERBOSE,
)
_TIMESTAMP = re.compile(r"\A\[[A-Za-z]{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\] *")
_HISTORY_END = "[Current message - respond to this]\n"
_DIRECTIVES = re.compile(r"\[\[\s*(?:reply_to[^\]\n]{0,200}|audio_as_voice\s*)\]\]")
_SENDING = ("send", "reply", "thread-reply")
_UNFINISHED = ("error", "aborted")


@dataclass(frozen=True)
class Exchange:
    user: list[Part]
    assistant: str
    asked_at: float | None


def own_words(text: str) -> str:
    text = _HOSTS_OWN.sub("", _TIMESTAMP.sub("", text)).rpartition(_HISTORY_END)[2]
    return _TIMESTAMP.sub("", text.strip())


def with_sent_replies(messages: Sequence[Message], context: Mapping[str, Any]) -> list[Message]:
    """What the `message` tool sent to this chat is a reply. What it sent to anybody else is not."""
    channel, chat = str(context.get("channel") or "").lower(), _address(context.get("chatId"))

    def came_here(call: Mapping[str, Any]) -> bool:
        places = [place for key in ("target", "to", "channelId") if (place := call.get(key))]
        same_channel = str(call.get("channel") or channel).lower() == channel
        return same_channel and not call.get("targets") and all(_address(place) == chat for place in places)

    def sent(message: Message) -> list[str]:
        calls = (call for call in message.get("sent", ()) if call.get("action") in _SENDING and not call.get("dryRun"))
        return [text for call in calls if came_here(call) and isinstance(text := call.get("message"), str)]

    return [
        said
        for message in messages
        for said in (message, *({"role": "assistant", "content": [text]} for text in sent(message)))
    ]


def _address(place: object) -> str:
    """One chat is written as `111`, `telegram:111` or `channel:111`."""
    return re.sub(r"\A(?:[a-z]+:)+", "", str(place or "").lower())


def new_exchange(messages: Sequence[Message], prompt: str, *, private: bool) -> Exchange | None:
    """None for a turn that did not end in a reply. `prompt` is what the run began with, if that is known."""
    asked = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if not asked or messages[-1]["role"] != "assistant" or messages[-1].get("stopReason") in _UNFINISHED:
        return None
    words = own_words(prompt)
    start = next(
        (index for index in reversed(asked) if words and own_words(_text(messages[index])) == words), asked[-1]
    )
    turn = messages[start:]
    # A message steered into a running turn names no sender, so only a private chat says whose it is.
    said = [message for message in (turn if private else turn[:1]) if message["role"] == "user"]
    parts = [own_words(part) if isinstance(part, str) else part for message in said for part in message["content"]]
    replies = (_DIRECTIVES.sub("", _text(message)).strip() for message in turn if message["role"] == "assistant")
    spoken = "\n\n".join(reply for reply, _ in groupby(replies) if reply and not is_silent(reply))
    at = turn[0].get("timestamp")
    return Exchange(parts, spoken, at / 1000 if isinstance(at, int | float) else None)


def _text(message: Message) -> str:
    return "\n".join(part for part in message["content"] if isinstance(part, str))
