import time

from memory_honcho.model.people import identify
from support.helpers import OPERATOR, put

DAY = 86400
CHORES = ("Sort the socks", "Sweep the porch", "Polish the brass", "Fold the towels", "Dust the piano")


def chatter(memory, count, days_ago, origin=OPERATOR):
    """Turns that bear on nothing."""
    person, at = identify(origin, memory.settings), time.time() - days_ago * DAY
    texts = (f"{CHORES[number % len(CHORES)]}, round {number + 1000}" for number in range(count))
    records = [person.record(f"m_{person.id}{n}", "message", "user", text, at=at) for n, text in enumerate(texts)]
    put(memory, records)


def _messages(memory, message, origin):
    return [hit for hit in memory.recall(origin, message, recent=[]).matches if hit.record.kind == "message"]


def recalled(memory, message, origin=OPERATOR):
    """In the block's order, the oldest first."""
    return [hit.record.text for hit in _messages(memory, message, origin)]


def best(memory, message):
    hits = _messages(memory, message, OPERATOR)
    return max(hits, key=lambda hit: hit.score).record.text if hits else None


def searched(memory, query):
    return [item["text"] for item in memory.run_tool(OPERATOR, "honcho_search", {"query": query})["items"]]
