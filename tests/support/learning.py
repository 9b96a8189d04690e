"""A scripted model for the learner."""

import json
import sqlite3
from contextlib import closing

from .loopback import Loopback


def item(text, quote, kind="profile", **more):
    return {"kind": kind, "text": text, "quote": quote, "project": False, "until": None, "replaces": []} | more


def reply(*items, summary=""):
    return json.dumps({"items": items, "summary": summary}, ensure_ascii=False)


def change(form, *facts, text=""):
    return {"form": form, "facts": facts, "text": text}


def facts_shown(prompt):
    lines = [json.loads(line) for line in prompt.partition("The facts:\n")[2].splitlines()]
    groups = [line.get(kind, {}) for line in lines for kind in ("essential", "brief", "profile", "detail")]
    texts = {int(number): text for group in groups for number, text in group.items()}
    return [texts[number] for number in sorted(texts)]


def tidying(model, *changes):
    """A reply to a call that tidies. A change may name its facts by their texts."""

    def answer():
        numbers = {text: number for number, text in enumerate(facts_shown(model.prompts[-1]), 1)}
        numbered = [one | {"facts": [numbers.get(fact, fact) for fact in one["facts"]]} for one in changes]
        return json.dumps({"changes": numbered})

    return answer


def learned(memory, *, history=False):
    return sorted(one.text for one in memory.admin.facts(history=history) if one.traits.author == "learner")


def let_chats_go_quiet(paths, seconds=3600):
    with closing(sqlite3.connect(paths.archive, timeout=20)) as db, db:
        db.execute("UPDATE records SET at = at - ?", (seconds,))
        db.execute("UPDATE facts SET ended_at = ended_at - ?", (seconds,))


class ScriptedModel(Loopback):
    """Each of `replies` is a text, an HTTP status, a status and a body, or a function that gives one of these.

    A `standing` reply, which may be a function of the request, is given when `replies` has none left.
    """

    def __init__(self):
        super().__init__("/v1")
        self.replies, self.usage, self.standing = [], None, reply()

    def answer(self, path, headers, request):
        self.requests.append(request | {"path": path, "key": headers["Authorization"]})
        if self.replies:
            said = self.replies.pop(0)
            said = said() if callable(said) else said
        else:
            said = self.standing(request) if callable(self.standing) else self.standing
        if isinstance(said, tuple):
            return said[0], "application/json", said[1] if isinstance(said[1], str) else json.dumps(said[1])
        status, said = (said, "") if isinstance(said, int) else (200, said)
        body = {"choices": [{"message": {"content": said}}], "usage": self.usage}
        return status, "application/json", json.dumps(body)

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]
