"""The turns in a transcript of Claude Code or Codex, as the hooks would have seen them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .prompts import typed_words

Line = dict[str, Any]


@dataclass
class TranscriptTurn:
    session: str
    name: str
    folder: str
    asked_at: str
    words: list[str] = field(default_factory=list)  # none if the host began it
    reply: str = ""  # the last, as `Stop` gives it; none if the turn did not end in one
    answered_at: str = ""
    erased: bool = False  # It called on memory to forget, so it may name what was forgotten.
    branch: str = ""
    remote: str = ""

    def hear(self, content: object) -> None:
        self.words += filter(None, [typed_words(_text(content))])
        self.reply = ""

    def note_call(self, name: object, arguments: object) -> None:
        self.reply = ""
        if str(name).endswith("honcho_conclude") and _mapping(arguments).get("forget_ids"):
            self.erased = True


def _mapping(value: object) -> Line:
    return value if isinstance(value, dict) else {}


def _blocks(content: object) -> list[Line]:
    return list(map(_mapping, content)) if isinstance(content, list) else [{"type": "text", "text": content}]


def _text(content: object) -> str:
    return "\n".join(text for block in _blocks(content) if isinstance(text := block.get("text"), str))


def claude_code_turns(lines: Iterable[Line], session: str) -> Iterator[TranscriptTurn]:
    turn, message_id = None, None
    for line in lines:
        kind, message, queued = line.get("type"), _mapping(line.get("message")), _mapping(line.get("attachment"))
        blocks, at = _blocks(message.get("content")), str(line.get("timestamp") or "")
        if any(line.get(flag) for flag in ("isSidechain", "isCompactSummary", "isApiErrorMessage")):
            continue
        if kind == "user" and not any(block.get("type") == "tool_result" for block in blocks):
            name = str(line.get("promptId") or ("" if line.get("isMeta") else line.get("uuid") or at))
            if name and not (turn and turn.name == name):
                yield from filter(None, [turn])
                turn = TranscriptTurn(str(line.get("sessionId") or session), name, str(line.get("cwd") or ""), at)
                turn.branch = str(line.get("gitBranch") or "")
            if turn and not line.get("isMeta") and line.get("promptSource") != "system":
                turn.hear(blocks)
        elif turn and queued.get("type") == "queued_command" and queued.get("commandMode") == "prompt":
            turn.hear(None if queued.get("isMeta") else queued.get("prompt"))
        elif turn and kind == "assistant" and message.get("model") != "<synthetic>":
            if text := _text(blocks):  # A message has a line for each of its blocks.
                earlier = turn.reply if message_id and message.get("id") == message_id else ""
                turn.reply, turn.answered_at, message_id = f"{earlier}\n{text}".strip(), at, message.get("id")
            for call in (block for block in blocks if block.get("type") == "tool_use"):
                turn.note_call(call.get("name"), call.get("input"))
    yield from filter(None, [turn])


def codex_turns(lines: Iterable[Line], session: str) -> Iterator[TranscriptTurn]:
    turn, folder, current, git = None, "", "", Line()
    for number, line in enumerate(lines):
        payload, at = _mapping(line.get("payload")), str(line.get("timestamp") or "")
        if line.get("type") == "session_meta" and not folder:
            if isinstance(payload.get("source"), dict) or payload.get("thread_source") == "subagent":
                return
            session, git = str(payload.get("id") or session), _mapping(payload.get("git"))
        if line.get("type") in ("session_meta", "turn_context"):
            folder = str(payload.get("cwd") or folder)
        if line.get("type") != "event_msg":
            continue
        item, current = _mapping(payload.get("item")) or payload, str(payload.get("turn_id") or current)
        kind, content = item.get("type"), item.get("content") or item.get("message")
        if kind in ("UserMessage", "user_message"):
            if not (turn and turn.name == current):
                yield from filter(None, [turn])
                turn = TranscriptTurn(session, current or f"{session}-{number}", folder, at)
                turn.branch, turn.remote = str(git.get("branch") or ""), str(git.get("repository_url") or "")
            turn.hear(content)
        elif turn and current in ("", turn.name):
            _follow_codex(turn, item, content, at)
    yield from filter(None, [turn])


def _follow_codex(turn: TranscriptTurn, item: Line, content: object, at: str) -> None:
    if item.get("type") in ("AgentMessage", "agent_message") and item.get("phase") != "commentary":
        turn.reply, turn.answered_at = _text(content), at
    elif item.get("type") in ("McpToolCall", "CommandExecution", "turn_aborted"):
        turn.note_call(item.get("tool"), item.get("arguments"))
