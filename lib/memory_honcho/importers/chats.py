"""The data exports of ChatGPT and Claude: the branch that was kept, and only its text."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..base.text import safe_id
from ..config.settings import Settings
from ..model.records import Record, Role, message_id
from .pipeline import FileSource, Report
from .reading import BadRecord, InputFile, Item, label, moment

NOT_TEXT = "system, tool or hidden messages, or without text"
OTHER_BRANCH = "on a branch that was not kept"

_ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant"}
# ChatGPT marks citations and widgets with private-use characters, which only its own page can show.
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue203\ue204\ue206]")

_Message = tuple[str, str, Role, str, float]  # the conversation, the export's id, the role, the text and the time


class _Said(NamedTuple):
    id: str
    role: Role | None
    text: str
    at: float | None


@dataclass
class ChatExport(FileSource):
    document: InputFile
    items: Callable[[InputFile], Iterator[Item]]
    settings: Settings
    product: str  # ChatGPT or Claude

    def __post_init__(self) -> None:
        self.name = f"{self.document} ({self.product} export)"

    def records(self, report: Report) -> Iterator[Record]:
        operator = self.settings.peer_name
        for conversation, name, role, written, at in self._messages(report):
            if text := report.cleaned(written, role, self.settings):
                record_id, peer = message_id(conversation, name), operator if role == "user" else self.settings.ai_peer
                yield Record(record_id, "message", text, at, peer, role, operator, conversation, "private")

    def checked(self) -> Iterator[object]:
        return self._messages(Report())

    def _messages(self, report: Report) -> Iterator[_Message]:
        for where, chat in self.items(self.document):
            try:
                yield from self._messages_of(_object(chat, "conversation"), report)
            except BadRecord as problem:
                raise self.document.refusal(where, problem) from None

    def _messages_of(self, chat: Mapping[str, Any], report: Report) -> Iterator[_Message]:
        said = list((_chatgpt if self.product == "ChatGPT" else _claude)(chat, report))
        if not said:
            return
        # Not the title, which can be changed between two exports.
        key = label(chat.get("conversation_id") or chat.get("id") or chat.get("uuid"), "id") or said[0].id
        conversation = safe_id(f"{self.product.lower()}-{key}")
        at = moment(chat.get("create_time") or chat.get("created_at"), "create_time") or self.document.modified
        for message in said:
            at = message.at or at
            if message.role and message.text.strip():
                yield conversation, message.id, message.role, message.text, at
            else:
                report.skipped[NOT_TEXT] += 1


def _chatgpt(chat: Mapping[str, Any], report: Report) -> Iterator[_Said]:
    if "mapping" not in chat:
        raise BadRecord("the conversation has no `mapping`. Remove it, or export again.")
    nodes = {key: _object(node, "mapping") for key, node in _object(chat["mapping"], "mapping").items()}
    messages = {key: _object(node["message"], "message") for key, node in nodes.items() if node.get("message")}
    times = {key: moment(message.get("create_time"), "create_time") for key, message in messages.items()}
    parents = {key: label(node.get("parent"), "parent") for key, node in nodes.items()}
    leaf = label(chat.get("current_node"), "current_node")
    if messages and leaf not in nodes:
        report.notes.add("Where a conversation does not say which branch was kept, the newest is taken.")
    kept = [key for key in _branch(parents, leaf, times) if key in messages]
    report.skipped[OTHER_BRANCH] += len(messages) - len(kept)
    for key in kept:
        message = messages[key]
        content = _object(message.get("content"), "content")
        shown = (
            content.get("content_type", "text") in ("text", "multimodal_text")
            and message.get("recipient") in (None, "all")  # Anything else is a call to a tool.
            and not _object(message.get("metadata"), "metadata").get("is_visually_hidden_from_conversation")
        )
        # A part that is an object is an image or a sound, or the transcript of a voice message.
        parts = (part.get("text") if isinstance(part, dict) else part for part in _list(content.get("parts"), "parts"))
        text = "\n".join(part for part in parts if isinstance(part, str)) if shown else ""
        role = _role(_object(message.get("author"), "author").get("role"))
        yield _Said(key, role, _CITATION.sub("", text), times[key])


def _claude(chat: Mapping[str, Any], report: Report) -> Iterator[_Said]:
    if "chat_messages" not in chat:
        raise BadRecord("the conversation has no `chat_messages`. Remove it, or export again.")
    listed = (_object(message, "chat_messages") for message in _list(chat["chat_messages"], "chat_messages"))
    messages = {label(message.get("uuid"), "uuid") or str(number): message for number, message in enumerate(listed)}
    times = {key: moment(message.get("created_at"), "created_at") for key, message in messages.items()}
    parents = {key: label(message.get("parent_message_uuid"), "parent") for key, message in messages.items()}
    # Older exports name no parents, and are one line of messages.
    leaf = label(chat.get("current_leaf_message_uuid"), "current_leaf_message_uuid")
    kept = _branch(parents, leaf, times) if any(parent in messages for parent in parents.values()) else list(messages)
    report.skipped[OTHER_BRANCH] += len(messages) - len(kept)
    for key in kept:
        message = messages[key]
        # `text` also holds the model's thinking, and stand-ins for its tool calls.
        blocks = [_object(block, "content") for block in _list(message.get("content"), "content")]
        texts = [block.get("text") for block in blocks if block.get("type") == "text"]
        text = "\n\n".join(text for text in (texts if blocks else [message.get("text")]) if isinstance(text, str))
        yield _Said(key, _role(message.get("sender")), text, times[key])


def _branch(parents: Mapping[str, str], leaf: str, times: Mapping[str, float | None]) -> list[str]:
    """From the root to the leaf that was on the screen, or else to the newest leaf."""
    if parents and leaf not in parents:
        inner = set(parents.values())
        leaves = [key for key in parents if key not in inner] or list(parents)
        leaf = max(reversed(leaves), key=lambda key: times.get(key) or 0)
    branch: dict[str, None] = {}
    while leaf in parents:
        if leaf in branch:
            raise BadRecord("the conversation's messages form a loop. Remove it, or export again.")
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))


def _role(written: object) -> Role | None:
    if not (role := label(written, "role").lower()):
        raise BadRecord("a message does not say who wrote it. Remove the conversation, or export again.")
    return _ROLES.get(role)


def _object(value: object, field: str) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise BadRecord(f"`{field}` does not hold an object. Remove the conversation, or export again.")
    return value or {}


def _list(value: object, field: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise BadRecord(f"`{field}` is not a list. Remove the conversation, or export again.")
    return value or []
