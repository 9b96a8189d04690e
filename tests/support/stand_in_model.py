"""A chat model on loopback, for real hosts. It calls a tool when told `CALL <name> <JSON>`, and else says `Noted.`"""

import json
import re

from memory_honcho.learning.prompts import OWN_CALL

from .loopback import Loopback

USAGE = {"prompt_tokens": 7_000, "completion_tokens": 21, "total_tokens": 7_021}
_SPLIT_USAGE = {"input_tokens": 7_000, "output_tokens": 21}


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _answer(messages):
    replies = [index for index, message in enumerate(messages) if message["role"] == "assistant"]
    fresh = messages[replies[-1] + 1 :] if replies else messages
    said = "\n".join(text_of(message) for message in fresh if message["role"] == "user")
    order = re.search(r"^(?!- ).*?CALL (\w+) (\{.*\})", said, re.MULTILINE)  # A recalled line is no order.
    if order and not any(message["role"] == "tool" for message in fresh):
        call = {"name": order[1], "arguments": order[2]}
        calls = [{"index": 0, "id": f"call{len(messages)}", "type": "function", "function": call}]
        return {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    return {"role": "assistant", "content": "Noted."}, "stop"


def _responses(model, text):
    """OpenAI's Responses API, streamed."""
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
    response = {"id": "resp_1", "object": "response", "model": model, "status": "completed", "output": [item]}
    place = {"output_index": 0, "content_index": 0, "item_id": item["id"]}
    usage = _SPLIT_USAGE | {"total_tokens": USAGE["total_tokens"]}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        {"type": "response.content_part.added", "part": part | {"text": ""}} | place,
        {"type": "response.output_text.delta", "delta": text} | place,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
    return 200, "text/event-stream", "".join(f"event: {one['type']}\ndata: {json.dumps(one)}\n\n" for one in events)


def _messages(model, text):
    """Anthropic's Messages API, not streamed."""
    reply = {"type": "message", "role": "assistant", "model": model, "content": [{"type": "text", "text": text}]}
    return 200, "application/json", json.dumps(reply | {"stop_reason": "end_turn", "usage": _SPLIT_USAGE})


class StandInModel(Loopback):
    def __init__(self):
        super().__init__("/v1")
        self.lesson, self.lessons = {"items": []}, []  # the reply to the learner, and its requests

    def answer(self, path, _headers, request):
        if path.endswith(("/responses", "/messages")):
            is_lesson = OWN_CALL in json.dumps(request)
            (self.lessons if is_lesson else self.requests).append(request)
            protocol = _responses if path.endswith("/responses") else _messages
            return protocol(request["model"], json.dumps(self.lesson) if is_lesson else "Noted.")
        if not path.endswith("/chat/completions"):
            return self.NOT_FOUND
        if OWN_CALL in text_of(request["messages"][0]):
            self.lessons.append(request)
            message, reason = {"role": "assistant", "content": json.dumps(self.lesson)}, "stop"
        else:
            self.requests.append(request)
            message, reason = _answer(request["messages"])
        head = {"id": "stand-in", "created": 0, "model": request["model"], "usage": USAGE}
        if request.get("stream"):
            choices = [{"index": 0, "delta": message}, {"index": 0, "delta": {}, "finish_reason": reason}]
            chunks = [json.dumps(head | {"object": "chat.completion.chunk", "choices": [one]}) for one in choices]
            return 200, "text/event-stream", "".join(f"data: {chunk}\n\n" for chunk in [*chunks, "[DONE]"])
        choice = {"index": 0, "message": message, "finish_reason": reason}
        return 200, "application/json", json.dumps(head | {"object": "chat.completion", "choices": [choice]})

    def was_sent(self, role):
        """The messages of one role in the latest request."""
        return [text_of(message) for message in self.requests[-1]["messages"] if message["role"] == role]

    @property
    def tools(self):
        return [tool["function"]["name"] for tool in self.requests[-1].get("tools", ())]
