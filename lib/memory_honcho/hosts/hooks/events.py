"""Turns one hook event into calls on memory, and gives what the hook prints."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ...api.hooked import EventMemory
from ...base.text import encodable
from ...model.people import Origin
from ...recall.block import Recall
from .agents import CodingAgent
from .prompts import host_prompt, typed_words


def answer(
    memory: EventMemory, agent: CodingAgent, event: Mapping[str, Any], start_child: Callable[[], object]
) -> dict[str, Any]:
    def field(name: str) -> str:
        return encodable(value) if isinstance(value := event.get(name), str) else ""

    if not field("session_id") or field("agent_id"):  # A sub-agent's prompt is a model's text.
        return {}
    name, turn = field("hook_event_name"), field(agent.turn_field)
    origin = agent.origin(field("session_id"), field("cwd"))
    context, recall = "", Recall()
    if name in ("PreToolUse", "Stop") and field("prompt_id"):
        memory.disown_prompt(origin, turn, host_prompt(Path(field("transcript_path")), turn))
    match name:
        case "SessionStart" if field("source") != "resume":  # A resumed session still has what it was given.
            context = _briefing(memory, agent, origin, field("source"))
        case "UserPromptSubmit":
            words = "" if memory.is_scheduled(origin, field("prompt")) else typed_words(field("prompt"))
            memory.open_turn(origin, turn, words)
            recall = memory.recall_once(origin, words, agent.fits) if words else recall
        case "PreToolUse":
            memory.announce_call(origin, turn, field("tool_use_id"))
        case "Stop":
            memory.close_turn(origin, turn, field("last_assistant_message"))
            memory.note_scheduled(origin, _scheduled_prompts(event))
        case "SessionEnd":
            memory.end_session(origin)
    memory.count_losses()
    if name in ("SessionStart", "Stop", "SessionEnd") and memory.needs_child(origin.session * (name == "SessionEnd")):
        start_child()

    notices = memory.notices(origin, recall) if name in ("UserPromptSubmit", "Stop") else []
    added = context or recall.text
    output = {"hookSpecificOutput": added and {"hookEventName": name, "additionalContext": added}}
    return {key: value for key, value in (output | {"systemMessage": "\n".join(notices)}).items() if value}


def _scheduled_prompts(event: Mapping[str, Any]) -> list[str]:
    crons = event.get("session_crons")
    prompts = [cron.get("prompt") for cron in crons if isinstance(cron, dict)] if isinstance(crons, list) else []
    return [encodable(prompt) for prompt in prompts if isinstance(prompt, str)]


def _briefing(memory: EventMemory, agent: CodingAgent, origin: Origin, source: str) -> str:
    guidance = memory.guidance()
    if source in ("compact", "clear"):
        memory.start_over(origin)
    if source != "compact":
        return guidance
    # The turn may go on with no new prompt, so what always holds is given now.
    recall = memory.recall_once(origin, "", lambda text: agent.fits(f"{guidance}\n\n{text}"))
    return f"{guidance}\n\n{recall.text}".strip()
