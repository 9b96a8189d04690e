"""The data exports of ChatGPT and Claude: the text of the branch that was kept, and what ChatGPT had saved."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..base.text import safe_id
from ..model.records import Record, Role, Terms, Traits, message_id
from ..settings.definitions import Settings
from ..store.writer import Copied, Writer
from .facts import Fact, fact_records
from .pipeline import FileSource, Report, cleaned_title, titled
from .reading import BadRecord, InputFile, Item, label, moment

NOT_TEXT = "system, tool or hidden messages, or without text"
OTHER_BRANCH = "on a branch that was not kept"
NOT_TO_REMEMBER = "conversations that ChatGPT was told not to remember"
ATTACHED = "attached files"


_ROLES: dict[str, Role] = {"user": "user", "human": "user", "assistant": "assistant"}
_CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"
# ChatGPT marks citations and widgets with characters that only its own page can show.
_WIDGET = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue203\ue204\ue206]|【[\\d:]{1,12}†[^【】\n]{0,200}】")
# Custom instructions: whom they are about, and their names in a message's metadata and in its content.
_CUSTOM: dict[Literal["profile", "instruction"], tuple[str, str]] = {
    "profile": ("about_user_message", "user_profile"),
    "instruction": ("about_model_message", "user_instructions"),
}


class _Said(NamedTuple):
    id: str
    role: Role | None
    text: str
    at: float | None
    saved: bool = False  # to ChatGPT's memory
    custom: tuple[Fact, ...] = ()


@dataclass
class ChatExport(FileSource):
    document: InputFile
    items: Callable[[InputFile], Iterator[Item]]
    settings: Settings
    product: str  # ChatGPT or Claude

    def __post_init__(self) -> None:
        self.name = f"{self.document} ({self.product} export)"
        self._titles: dict[str, str] = {}  # by conversation, until its first message is offered

    def checked(self) -> Iterator[object]:
        """Only broken JSON refuses an export."""
        for _, chat in self.items(self.document):
            messages = chat.get("mapping") or chat.get("chat_messages") if isinstance(chat, dict) else None
            yield from messages if isinstance(messages, dict | list) else ()

    def records(self, report: Report) -> Iterator[Record]:
        operator, modified = self.settings.peer_name, self.document.modified
        custom: tuple[float, tuple[Fact, ...]] = (0, ())  # Each chat repeats them as they then were.
        for conversation, began, said in self._chats(report):
            at = began or modified
            for message in said:
                at = message.at or at
                if message.custom:
                    custom = max(custom, (at, message.custom), key=lambda dated: dated[0])
                elif message.saved:
                    yield from fact_records(Fact(message.text, at=at), "", self.settings, report)
                elif not (message.role and message.text.strip()):
                    report.skipped[NOT_TEXT] += 1
                else:
                    text = report.cleaned(message.text, message.role, self.settings, conversation)
                    if text:
                        peer = operator if message.role == "user" else self.settings.ai_peer
                        key = message_id(conversation, message.id)
                        yield Record(key, "message", text, at, peer, message.role, operator, conversation, "private")
        for fact in custom[1]:
            yield from fact_records(fact._replace(at=custom[0]), "", self.settings, report)

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        firsts = {record.conversation: record.id for record in reversed(records)}
        titles = {first: self._titles.pop(conversation, "") for conversation, first in firsts.items()}
        return titled(writer, super().store(writer, records, terms), titles)

    def _chats(self, report: Report) -> Iterator[tuple[str, float | None, list[_Said]]]:
        for where, chat in self.items(self.document):
            try:
                if _object(chat, "conversation").get("is_do_not_remember"):
                    report.skipped[NOT_TO_REMEMBER] += 1
                    continue
                product, read = ("claude", _claude) if "chat_messages" in (chat or {}) else ("chatgpt", _chatgpt)
                said = list(read(chat or {}, report))
                if not said:
                    raise BadRecord("it has no messages")
                # Not the title, which can be changed between two exports.
                key = label(chat.get("conversation_id") or chat.get("id") or chat.get("uuid"), "id") or said[0].id
            except BadRecord as problem:
                reason = f"conversations where {str(problem).partition('.')[0]}"
                if not report.skipped[reason]:
                    report.notes.add(f"The first of the {reason} is at {where} of {self.document}.")
                report.skipped[reason] += 1
            else:
                conversation = safe_id(f"{product}-{key}")
                title = chat.get("title") or chat.get("name")
                if isinstance(title, str):
                    self._titles[conversation] = cleaned_title(title, self.settings)
                yield conversation, _time(chat.get("create_time") or chat.get("created_at")), said


def _chatgpt(chat: Mapping[str, Any], report: Report) -> Iterator[_Said]:
    nodes = {key: _object(node, "mapping") for key, node in _object(chat.get("mapping"), "mapping").items()}
    messages = {key: _object(node["message"], "message") for key, node in nodes.items() if node.get("message")}
    times = {key: _time(message.get("create_time")) for key, message in messages.items()}
    parents = {key: label(node.get("parent"), "parent") for key, node in nodes.items()}
    leaf = str(chat.get("current_node") or "").strip()
    if messages and (leaf not in nodes or leaf in parents.values()):
        report.notes.add("Where a conversation does not say which branch was kept, the newest is taken.")
    kept = [key for key in _branch(parents, leaf, times) if key in messages]
    report.skipped[OTHER_BRANCH] += len(messages) - len(kept)
    for key in kept:
        message = messages[key]
        content = _object(message.get("content"), "content")
        metadata = _object(message.get("metadata"), "metadata")
        # A part that is an object is an image or a sound, or the transcript of a voice message.
        parts = (part.get("text") if isinstance(part, dict) else part for part in _list(content.get("parts"), "parts"))
        text = _WIDGET.sub(_as_shown, "\n".join(part for part in parts if isinstance(part, str)))
        role = _role(_object(message.get("author"), "author").get("role"))
        recipient = message.get("recipient")
        shown = (
            content.get("content_type", "text") in ("text", "multimodal_text")
            and recipient in (None, "all")  # Anything else is a call to a tool.
            and not metadata.get("is_visually_hidden_from_conversation")
        )
        # It also tells its memory to forget things, in the same way.
        saved = (role, recipient) == ("assistant", "bio") and text.lstrip()[:6].lower() not in ("", "forget")
        report.skipped[ATTACHED] += len(_list(metadata.get("attachments"), "attachments"))
        yield _Said(key, role, text if shown or saved else "", times[key], saved, tuple(_custom(content, metadata)))


def _as_shown(widget: re.Match[str]) -> str:
    """A name or a link's title is part of the sentence. A citation is not."""
    kind, _, rest = (widget[1] or "").partition("\ue202")
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if kind.endswith("entity"):
            return str(json.loads(rest)[1])
    return rest.partition("\ue202")[0] if kind in ("url", "link_title") else ""


def _custom(content: Mapping[str, Any], metadata: Mapping[str, Any]) -> Iterator[Fact]:
    data = metadata.get("user_context_message_data")
    if data or content.get("content_type") == "user_editable_context":
        for kind, (bare, wrapped) in _CUSTOM.items():
            # The content has the user's words in a fence, after ChatGPT's own.
            text = str(content.get(wrapped) or "")
            text = _object(data, "metadata").get(bare) or text.partition("```")[2].rpartition("```")[0] or text
            yield from (Fact(line, traits=Traits(kind)) for line in str(text).splitlines() if line.strip())


def _claude(chat: Mapping[str, Any], report: Report) -> Iterator[_Said]:
    listed = (_object(message, "chat_messages") for message in _list(chat["chat_messages"], "chat_messages"))
    messages = {label(message.get("uuid"), "uuid") or str(number): message for number, message in enumerate(listed)}
    times = {key: _time(message.get("created_at")) for key, message in messages.items()}
    # Older exports name no parents, and are one line of messages.
    parents = {
        key: label(message.get("parent_message_uuid"), "parent") or before
        for before, (key, message) in zip(["", *messages], messages.items(), strict=False)
    }
    kept = _branch(parents, str(chat.get("current_leaf_message_uuid") or "").strip(), times)
    report.skipped[OTHER_BRANCH] += len(messages) - len(kept)
    for key in kept:
        message = messages[key]
        # `text` also holds the model's thinking, and stand-ins for its tool calls.
        blocks = [_object(block, "content") for block in _list(message.get("content"), "content")]
        texts = [block.get("text") for block in blocks if block.get("type") == "text"]
        text = "\n\n".join(text for text in (texts if blocks else [message.get("text")]) if isinstance(text, str))
        report.skipped[ATTACHED] += len(_list(message.get("attachments"), "attachments"))
        yield _Said(key, _role(message.get("sender")), text, times[key])


def _branch(parents: Mapping[str, str], leaf: str, times: Mapping[str, float | None]) -> list[str]:
    """From the root to the leaf that was on the screen, or else to the newest leaf."""
    by_age = sorted(parents, key=lambda key: times.get(key) or 0)
    inner = set(parents.values())
    if parents and (leaf not in parents or leaf in inner):  # To stop at an inner one would lose all that follows it.
        leaf = next((key for key in reversed(by_age) if key not in inner), by_age[-1])
    before = dict(zip(by_age[1:], by_age, strict=False))
    branch: dict[str, None] = {}
    while leaf in parents:
        if leaf in branch:
            raise BadRecord("the messages form a loop")
        branch[leaf] = None
        parent = parents[leaf]
        if parent not in parents and parent not in ("", _CLAUDE_ROOT):
            # The export has lost a message. What came just before it takes its place.
            parent = "" if before.get(leaf) in branch else before.get(leaf, "")
        leaf = parent
    return list(reversed(branch))


def _time(value: object) -> float | None:
    """A message with a wrong time is kept, with that of the one before."""
    with suppress(BadRecord):
        return moment(value, "time")
    return None


def _role(written: object) -> Role | None:
    return _ROLES.get(label(written, "role").lower())


def _object(value: object, field: str) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise BadRecord(f"`{field}` does not hold an object")
    return value or {}


def _list(value: object, field: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise BadRecord(f"`{field}` is not a list")
    return value or []
