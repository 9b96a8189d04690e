"""Invented exports of other programs."""

import io
import json
import zipfile

AT = 1772443800


def node(parent, role, *parts, at=AT, kind="text", **more):
    content = {"content_type": kind, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "create_time": at, "content": content, **more}}


CHATGPT = {
    "title": "Ferns",
    "conversation_id": "c0ffee",
    "create_time": AT - 0.5,
    "current_node": "kept",
    "mapping": {
        "kept": node("tool", "assistant", "It needs shade.\ue200cite\ue202turn0search1\ue201", at=AT + 9.5),
        "root": {"parent": None, "message": None},
        "system": node("root", "system", "You are helpful."),
        "hidden": node("system", "user", "About me", metadata={"is_visually_hidden_from_conversation": True}),
        "ask": node("hidden", "user", {"asset_pointer": "file-1"}, "Is it healthy?", at=None, kind="multimodal_text"),
        "dropped": node("ask", "assistant", "It is a cactus.", at=AT + 99),
        "call": node("ask", "assistant", "search(fern)", recipient="web"),
        "tool": node("call", "tool", "Ten results"),
    },
}
FERNS = ["Is it healthy?", "It needs shade."]


def claude_message(uuid, parent, sender, second, text, *blocks):
    at = f"2026-03-02T09:30:{second:02}.000000Z"
    message = {"uuid": uuid, "sender": sender, "created_at": at, "text": text, "content": list(blocks)}
    return message | ({"parent_message_uuid": parent} if parent else {})


THINKING, ANSWER = {"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Try rye."}
CLAUDE = {
    "uuid": "decaf",
    "name": "Bread",
    "chat_messages": [
        claude_message("a", "00000000-0000-4000-8000-000000000000", "human", 0, "Which flour?"),
        claude_message("b", "a", "assistant", 1, "Try sand."),
        claude_message("c", "a", "assistant", 2, "Hmm. Try rye.", THINKING, ANSWER),
    ],
}


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str | bytes) else json.dumps(content))
    return file.getvalue()


def mem0(text, user="ilka", **more):
    return {"id": text, "memory": text, "user_id": user, "created_at": "2026-03-02T01:30:00-08:00", **more}
