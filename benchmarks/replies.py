"""Model-written replies to the learner's and tidying's requests: filing them, and replaying them.

A reply to the learner is filed under its batch's first and last user message, and a change of tidying under the texts
of its facts. So both outlive a change in a prompt's wording, in what is listed as known, and in the facts' numbers.
"""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from memory_honcho import Memory
from memory_honcho.base.text import count_tokens, digest
from memory_honcho.learning.learner import Learning
from memory_honcho.learning.models import Completion, LanguageModel
from memory_honcho.learning.tidying import TIDY

Model = Callable[[str, str], str]  # from a system prompt and a request to the reply


def lines(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()] if path.exists() else []


def _objects(prompt: str) -> list[dict]:
    return [json.loads(line) for line in prompt.split("\n") if line.startswith("{")]


def key_of(prompt: str) -> str:
    said = [line["text"] for line in _objects(prompt) if line.get("role") == "user"]
    return digest(said[0], said[-1])


def _as_shown(name: str, known: list[str]) -> str:
    """Tidying may have folded the fact that a reply names into a longer one, which its writer would then have named."""
    holders = [text for text in known if name.rstrip(".") in text]
    return holders[0] if len(holders) == 1 and name not in known else name


class Replies:
    """A model that replays a file. `answerer` is asked for what that lacks; with none, the request is counted."""

    def __init__(self, path: Path, totals: Counter[str], answerer: Model | None = None) -> None:
        self._path = path
        self._totals = totals
        self._answerer = answerer
        filed = lines(path)
        self._replies = {line["after"]: line["reply"] for line in filed if "after" in line}
        self._runs = [line for line in filed if "changes" in line]

    def __call__(self, system: str, prompt: str) -> str:
        work = "tidying" if system == TIDY else "learning"
        fields = self._tidy(prompt) if system == TIDY else self._learn(system, prompt)
        reply = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        self._totals[f"{work} calls"] += 1
        self._totals[f"{work} tokens"] += round(count_tokens(system + prompt + reply))
        return reply

    def _learn(self, system: str, prompt: str) -> dict:
        key = key_of(prompt)
        if key not in self._replies:
            if not self._answerer:
                self._totals["batches with no reply"] += 1
                return {"items": []}
            self._replies[key] = json.loads(self._answerer(system, prompt))
            self._file({"after": key, "reply": self._replies[key]})
        reply = self._replies[key]
        known = [text for line in _objects(prompt) for text in line.get("texts", ())]
        items = [
            one | {"replaces": [_as_shown(name, known) for name in one["replaces"]]} if one.get("replaces") else one
            for one in reply["items"]
        ]
        return reply | {"items": items}

    def _tidy(self, prompt: str) -> dict:
        about, *chats = _objects(prompt)
        groups = [chat.get(kind, {}) for chat in chats for kind in ("essential", "brief", "profile", "detail")]
        texts = {int(number): text for group in groups for number, text in group.items()}
        numbers = {text: number for number, text in texts.items()}
        earlier = [run for run in self._runs if run["project"] == about["project"] and run["today"] <= about["today"]]
        own = next((run for run in earlier if run["today"] == about["today"] and not run.get("is_used")), None)
        if not own and self._answerer:
            written = json.loads(self._answerer(TIDY, prompt))["changes"]
            changes = [change | {"facts": [texts.get(one) for one in change["facts"]]} for change in written]
            own = about | {"changes": changes}
            self._file(own)
        offered = []
        if own:
            own["is_used"] = True
            offered = _take(own["changes"], numbers, room=None)
        else:  # Tidying now runs on other days, so it gets the changes that were written by then and are still unused.
            self._totals["tidyings with no reply of their own"] += 1
            for run in earlier:
                room = len(texts) // 4 - sum(len(change["facts"]) for change in offered)
                offered += _take(run["changes"], numbers, room)
        return {"changes": offered}

    def _file(self, line: dict) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            print(json.dumps(line, ensure_ascii=False), file=file)


def _take(changes: list[dict], numbers: dict[str, int], room: int | None) -> list[dict]:
    """Removes and numbers the changes whose facts are all shown, up to `room` facts."""
    taken: list[dict] = []
    used = 0
    for change in list(changes):
        facts = change["facts"]
        if all(text in numbers for text in facts) and (room is None or used + len(facts) <= room):
            changes.remove(change)
            taken.append(change | {"facts": [numbers[text] for text in facts]})
            used += len(facts)
    return taken


@contextmanager
def learning_by_hand(memory: Memory, model: Model) -> Iterator[None]:
    """`learn_due` calls the model in this thread, for however long it takes. No job does, as those follow real time."""
    os.environ["TZ"] = "UTC"  # The prompts have dates.
    time.tzset()
    memory._wiring.scheduler.entries.pop(Learning, None)
    memory.use_host_model(model)
    with patch.object(LanguageModel, "complete", lambda _, request: Completion(model(request.system, request.prompt))):
        yield
