"""What has nothing to do with a turn adds no work to it. Work is counted in SQLite's steps, never timed."""

import pytest

from memory_honcho.model.people import identify
from support.helpers import direct, put, stop_jobs

ANA = direct("ana")
ACTIONS = {
    "recall": lambda memory: memory.recall(ANA, "Which port does my kiln monitor use?"),
    "search": lambda memory: memory.run_tool(ANA, "honcho_search", {"query": "kiln monitor"}),
    "context": lambda memory: memory.run_tool(ANA, "honcho_context", {}),
    "profile": lambda memory: memory.run_tool(ANA, "honcho_profile", {}),
    "remember": lambda memory: memory.remember(ANA, "My glaze cracked", "Cool it more slowly"),
}


def chatter(memory, origin, numbers):
    person = identify(origin, memory.settings)
    put(memory, [person.record(f"m_{n}", "message", "user", f"Rain, {n} drops") for n in numbers])


@pytest.mark.parametrize("talker", [ANA, direct("ben")], ids=["same conversation", "another person"])
@pytest.mark.parametrize("action", ACTIONS)
def test_unrelated_messages_add_no_work(memory, steps, action, talker):
    def cost():
        steps.clear()
        assert "error" not in str(ACTIONS[action](memory))
        return len(steps)

    stop_jobs(memory)  # Their steps would be counted too.
    memory.remember(ANA, "My kiln monitor listens on port 8431", "Noted")
    chatter(memory, ANA, range(10))
    chatter(memory, talker, range(10, 20))
    few = cost()
    chatter(memory, talker, range(20, 3_000))
    assert 0 < cost() < 1.5 * few
