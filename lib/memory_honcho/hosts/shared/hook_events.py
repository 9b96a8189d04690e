"""Turns one hook event into calls on memory, and gives what the hook prints."""

from collections.abc import Callable

from ...api.hooked import EventMemory
from ...model.people import Origin
from ...recall.block import Recall
from .following import begins_afresh, catch_up, disown_hosts_prompt, follow, with_turn
from .hooks import Event, HookHost, Json, typed_words


def answer(memory: EventMemory, host: HookHost, sent: Json, start_child: Callable[[], object]) -> list[Json]:
    event = host.read_event(sent)
    if not event.chat:
        return []
    origin = host.origin(event.chat, event.folder)
    disown_hosts_prompt(memory, host, event, origin)
    if event.kind in ("step", "sub_agent"):
        return host.output(event, _within_turn(memory, host, event, origin).text, [])
    event = event if host.turn_field else with_turn(memory, host, event, origin)
    guidance = _guidance_for_prompt(memory, host, event, origin)
    if event.kind in ("start", "prompt", "end"):
        follow(memory, host, event, origin)
    context = ""
    recall = Recall()
    ended = ""
    match event.kind:
        case "start" if event.source not in ("resume", "fork"):  # Either still has what it was given.
            context = _briefing(memory, host, origin, event.source)
        case "prompt":
            recall = _begin_turn(memory, host, event, origin, guidance)
            context = f"{guidance}\n\n{recall.text}".strip() if guidance else recall.text
        case "tool_call":
            memory.announce_call(origin, event.turn, event.call)
        case "reply":
            follow(memory, host, event, origin)  # First, since an output may show that a word of the reply is a secret.
            memory.close_turn(origin, event.turn, event.reply)
            memory.note_scheduled(origin, list(event.scheduled))
        case "end":
            memory.end_session(origin)
            ended = origin.session
    if event.kind in ("start", "reply", "end") and memory.needs_child(ended):
        start_child()
    notices = memory.notices(origin, recall) if event.kind in ("prompt", "reply") else []
    return host.output(event, context, notices)


def _guidance_for_prompt(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> str:
    if host.tells_of_start or event.kind != "prompt" or not begins_afresh(memory, host, event, origin):
        return ""
    memory.start_over(origin)
    return memory.guidance()


def _begin_turn(memory: EventMemory, host: HookHost, event: Event, origin: Origin, guidance: str) -> Recall:
    words = "" if memory.is_scheduled(origin, event.prompt) else typed_words(event.prompt)
    memory.open_turn(origin, event.turn, words)
    if not words:
        return Recall()
    catch_up(memory, origin)
    if not guidance:  # After a compaction, the transcript has blocks that the model no longer has.
        memory.inherit(origin, [event.transcript])
    return memory.recall_once(origin, words, lambda text: host.fits(guidance + text), host.loads)


def _within_turn(memory: EventMemory, host: HookHost, event: Event, origin: Origin) -> Recall:
    if event.kind == "sub_agent":
        return memory.recall_for_sub_agent(origin, host.fits)
    return memory.recall_for_call(origin, event.output, event.paths, host.fits)


def _briefing(memory: EventMemory, host: HookHost, origin: Origin, source: str) -> str:
    guidance = memory.guidance()
    if source in ("compact", "clear"):
        memory.start_over(origin)
    if source != "compact":
        return guidance
    # The turn may go on with no new prompt, so what always holds is given now.
    recall = memory.recall_once(origin, "", lambda text: host.fits(f"{guidance}\n\n{text}"))
    return f"{guidance}\n\n{recall.text}".strip()
