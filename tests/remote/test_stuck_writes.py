"""A write that Honcho keeps refusing holds up only its own session, and one person's edit touches nobody else."""

from contextlib import suppress

import pytest

from memory_honcho import MemoryHonchoError
from support.doors import meanwhile
from support.helpers import direct, eventually

ANN, BOB = direct("ann"), direct("bob")


def conclude(memory, _cli):
    memory.run_tool(BOB, "honcho_conclude", {"conclusion": "Keeps wasps"})


def replace_card(memory, _cli):
    memory.run_tool(BOB, "honcho_profile", {"card": ["Keeps wasps"]})


def delete_conclusion(memory, _cli):
    [found] = memory.run_tool(BOB, "honcho_search", {"query": "bees", "kind": "conclusion"})["items"]
    assert "deleted" in memory.run_tool(BOB, "honcho_conclude", {"delete_id": found["id"]})


def forget_text(_memory, cli):
    cli("forget", "--text", "bees", "--yes")


def forget_conversation(_memory, cli):
    cli("forget", "--conversation", "telegram:dm:bob", "--yes")


# Bob's write, and the request of it that is refused.
STUCK = [
    (conclude, "query_conclusions", 500),
    (conclude, "create_conclusions", 500),
    (conclude, "create_conclusions", 403),
    (replace_card, "set_card", 500),
    (replace_card, "set_card", 403),
    (delete_conclusion, "delete_conclusion", 403),
    (delete_conclusion, "delete_conclusion", 500),
    (forget_text, "list_conclusions", 500),
    (forget_conversation, "delete_session", 403),
    (forget_conversation, "delete_session", 500),
]


def meet_bob(memory):
    memory.remember(BOB, "Hello from Bob", "")
    memory.run_tool(BOB, "honcho_conclude", {"conclusion": "Keeps bees"})
    memory.flush()


@pytest.mark.parametrize(("write", "request_name", "status"), STUCK)
def test_other_sessions_are_delivered_past_a_stuck_write(server, still, cli, write, request_name, status):
    meet_bob(still)
    fault = server.fail(status, request_name)
    write(still, cli)
    still.remember(ANN, "Hello from Ann", "")
    with suppress(MemoryHonchoError):
        still.flush()
    assert fault.reached.is_set()
    assert "Hello from Ann" in server.texts()
    state = cli("status", "--json").json
    assert state["pending"] + state["rejected"] > 0


@pytest.mark.parametrize("request_name", ["create_session", "list_messages"])
def test_a_session_that_honcho_cannot_serve_holds_up_no_other(server, still, request_name):
    server.fail("lost", "add_messages", times=1, when=lambda sent: sent.holds("from Bob"))
    fault = server.fail(500, request_name, when=lambda sent: "bob" in sent.path or sent.holds("bob"))
    still.remember(BOB, "Hello from Bob", "")
    with suppress(MemoryHonchoError):
        still.flush()
    still.remember(ANN, "Hello from Ann", "")
    with suppress(MemoryHonchoError):
        still.flush()
    assert fault.reached.is_set()
    assert "Hello from Ann" in server.texts()


def test_flush_says_that_a_write_is_stuck_and_sends_it_once_it_can(server, still, cli):
    meet_bob(still)
    server.fail(500, "query_conclusions")
    conclude(still, cli)
    with pytest.raises(MemoryHonchoError):
        still.flush()
    server.heal()
    still.flush()
    assert [one["content"] for one in server.workspace().conclusions] == ["Keeps bees", "Keeps wasps"]


def test_a_stuck_deletion_is_made_once_it_can_be(server, still, cli):
    meet_bob(still)
    server.fail(403, "delete_conclusion")
    delete_conclusion(still, cli)
    assert server.workspace().conclusions
    server.heal()
    assert cli("flush", "--retry-rejected").code == 0
    assert server.workspace().conclusions == []


def test_the_worker_delivers_past_a_stuck_write(server, memory, cli):
    meet_bob(memory)
    server.fail(403, "delete_conclusion")
    delete_conclusion(memory, cli)
    memory.remember(ANN, "Hello from Ann", "")
    eventually(lambda: "Hello from Ann" in server.texts())


def test_a_stuck_write_is_no_outage_to_anybody_else(server, still, cli):
    meet_bob(still)
    server.fail(403, "delete_conclusion")
    delete_conclusion(still, cli)
    assert "degraded" not in still.run_tool(ANN, "honcho_conclude", {"conclusion": "Plays the cello"})
    assert not still.recall(ANN, "Do I play the cello?").degraded


@pytest.mark.parametrize("edit", [replace_card, delete_conclusion])
def test_one_persons_edit_leaves_anothers_recall_whole(server, still, cli, edit):
    still.remember(ANN, "Hello from Ann", "")
    still.flush()
    ann = server.workspace().messages[0]["peer_id"]
    server.workspace().cards[ann, ann] = ["Plays the cello"]
    meet_bob(still)
    still.run_tool(BOB, "honcho_profile", {"card": ["Has a shed"]})
    slow = server.fail("late", "context", times=1, when=lambda sent: sent.holds(ann))
    recall = meanwhile(lambda: still.recall(ANN, "Which instrument is mine?"))
    assert slow.reached.wait(20)
    edit(still, cli)
    slow.release.set()
    assert "Plays the cello" in recall.result(20).text
