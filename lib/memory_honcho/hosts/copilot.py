"""Copilot CLI. It loads every file in its `hooks/`, and gets the tools from its `mcp-config.json`."""

from collections.abc import Iterable, Iterator

from ..model.steps import Step
from .shared.hooks import (
    STEP_TIMEOUT,
    TIMEOUTS,
    Event,
    HookHost,
    Json,
    TranscriptTurn,
    mapping,
    patched_files,
    text_field,
)
from .shared.installation import FOLDER, lookup, shell_line


class Copilot(HookHost):
    name, title, command = "copilot", "Copilot CLI", "copilot"
    calls_itself = "GitHub Copilot"  # AWS has a `copilot` too.
    folder_variable, usual_folder = "COPILOT_HOME", "~/.copilot"
    config_file = "settings.json"
    tells_of_start = False  # What is added there is lost on resuming.
    loads = ("agents.md", "claude.md", "gemini.md", "copilot-instructions.md")
    transcripts = "session-state/*/events.jsonl"
    plugin = f"hooks/{FOLDER}.json"
    tools_file, tools_key = "mcp-config.json", ("mcpServers", FOLDER)
    # A hook could approve the tools, but that would override the user's --deny-tool.
    last_words = "Restart Copilot CLI if it is running. It asks before memory's tools save or forget anything."
    shakes_hands_late = True
    cannot_learn = "it hides its model's address from hooks, so a chat could go to another provider than your own"

    def read_event(self, sent: Json) -> Event:
        if "agentName" in sent and "session_id" not in sent:  # This one event is never in Claude Code's format.
            sent = sent | {"hook_event_name": "SubagentStart", "session_id": sent.get("sessionId")}
        event = super().read_event(sent)
        transcript = event.transcript or str(self.folder() / self.transcripts.replace("*", event.chat))
        if sent.get("tool_name") != "Bash":
            return event._replace(transcript=transcript, paths=_edited(sent.get("tool_input")))
        output = text_field(mapping(sent.get("tool_result")), "text_result_for_llm")
        return event._replace(transcript=transcript, output="" if output.endswith("exit code 0>") else output)

    def output(self, event: Event, context: str, notices: list[str]) -> list[Json]:
        lines: list[Json] = [{"type": "progress", "message": notice} for notice in notices]
        if context:
            lines.append({"additionalContext": context})
        return lines

    def turns(self, lines: Iterable[Json], chat: str) -> Iterator[TranscriptTurn]:
        turn, place = None, Json()
        calls: dict[str, Json] = {}  # by id, until their results come
        for line in lines:
            kind = line.get("type")
            data = mapping(line.get("data"))
            at = text_field(line, "timestamp")
            if line.get("agentId"):  # a sub-agent's
                continue
            if kind in ("session.start", "session.resume"):
                chat = text_field(data, "sessionId") or chat
                place = mapping(data.get("context"))
            if kind == "user.message" and not (turn and turn.is_running):
                if turn:
                    yield turn
                turn = TranscriptTurn(chat, text_field(line, "id") or at, text_field(place, "cwd"), at)
                turn.branch = text_field(place, "branch")
            if turn:
                _follow(turn, kind, data, at, calls)
        if turn:
            yield turn

    def summary_in(self, line: Json) -> str:
        is_summary = line.get("type") == "session.compaction_complete" and not line.get("agentId")
        return text_field(mapping(line.get("data")), "summaryContent") if is_summary else ""

    def plugin_files(self, hook: list[str], tools: list[str] | None) -> dict[str, Json | str]:
        handler: Json = {"type": "command", "command": shell_line(hook)}
        events = ("UserPromptSubmit", "SubagentStart", "Stop", "SessionEnd")
        hooks = {event: [handler | {"timeoutSec": TIMEOUTS[event]}] for event in events}
        hooks["PostToolUse"] = [handler | {"matcher": "Bash|Edit|Write", "timeoutSec": STEP_TIMEOUT}]
        if tools:  # For no other tool, since a hook that cannot start denies the call.
            hooks["PreToolUse"] = [handler | {"matcher": f"{FOLDER}-.*", "timeoutSec": 30}]
        return {"": {"version": 1, "hooks": hooks}}

    def tools_defaults(self) -> Json:
        return {"tools": ["*"]}


def _follow(turn: TranscriptTurn, kind: object, data: Json, at: str, calls: dict[str, Json]) -> None:
    if kind == "user.message":  # One with a source is autopilot's, a schedule's or a skill's.
        turn.hear(None if data.get("source") not in (None, "user") else data.get("content"))
    elif kind in ("assistant.message", "session.task_complete"):
        turn.go_on()
        turn.reply, turn.answered_at = text_field(data, "content") or text_field(data, "summary"), at
        if data.get("toolRequests"):
            turn.go_on()
    elif kind == "tool.execution_start":
        calls[text_field(data, "toolCallId")] = data
        turn.note_call(data.get("toolName"), data.get("arguments"))
    elif kind == "tool.execution_complete" and data.get("success"):
        turn.steps += _steps(calls.pop(text_field(data, "toolCallId"), {}), data)
    elif kind in ("abort", "session.error", "session.resume"):
        turn.was_stopped = not turn.reply


def _steps(call: Json, done: Json) -> list[Step]:
    name = call.get("toolName")
    result = mapping(done.get("result"))
    output = text_field(result, "detailedContent") or text_field(result, "content")
    code = lookup(done, "shellExecution", "exitCode")
    if name in ("bash", "powershell") and code is not None:
        return [Step("failed" if code else "ran", text_field(mapping(call.get("arguments")), "command"), output)]
    if name in ("create", "edit", "apply_patch"):
        return [Step("edited", path) for path in _edited(call.get("arguments"))]
    return [Step("found", output)] if name == "task" else [Step("saw", "", output)]


def _edited(arguments: object) -> tuple[str, ...]:
    if isinstance(arguments, str):
        return patched_files(arguments)
    path = text_field(mapping(arguments), "path")
    return (path,) if path else ()


HOST = Copilot()
