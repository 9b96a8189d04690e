"""Where we left off: this person's last session in this project or chat."""

import time

import pytest

from memory_honcho import Origin
from support.helpers import direct, group

RED = "Stopping here, the login test is still red"


def left_off(memory, origin, message="carry on"):
    parts = memory.recall(origin, message).parts
    return [hit.record.text for part in parts if part.name == "Where we left off" for hit in part.matches]


@pytest.fixture
def shop(tmp_path):
    return lambda session: Origin(session, directory=tmp_path / "shop")


@pytest.mark.parametrize("message", ["carry on", "where did we leave off", "Pick up from our previous chat.", "继续"])
def test_picking_up_gives_the_last_sessions_closing_turns(memory, shop, message):
    memory.remember(shop("monday"), "Add a basket", "Added.")
    for said in ("Add a login", "Now test it", RED):
        memory.remember(shop("tuesday"), said, "Yes." if said == RED else "Done.")
    assert left_off(memory, shop("wednesday"), message) == ["Now test it", "Done.", RED, "Yes."]


def test_a_message_that_stands_alone_gets_none(memory, shop):
    memory.remember(shop("tuesday"), RED, "")
    assert left_off(memory, shop("wednesday"), "What is the capital of Mongolia?") == []


@pytest.mark.parametrize("strategy", ["per-directory", "per-session", "global"])
def test_it_is_never_another_projects(memory, shop, configure, tmp_path, strategy):
    configure(session_strategy=strategy)
    memory.remember(shop("tuesday"), RED, "")
    memory.remember(Origin("later", directory=tmp_path / "blog"), "The draft is half done", "")
    assert left_off(memory, shop("wednesday")) == [RED]
    assert left_off(memory, Origin("new", directory=tmp_path / "garden")) == []


def test_it_is_not_the_present_session_nor_one_imported_later(memory, shop):
    memory.remember(shop("tuesday"), RED, "")
    memory.remember(shop("last year"), "Start a shop", "", asked_at=time.time() - 3e7)
    memory.remember(shop("wednesday"), "Good morning", "")
    assert left_off(memory, shop("wednesday")) == [RED]


def test_a_chat_has_its_own_and_a_group_has_only_the_groups(memory):
    memory.remember(direct("17", session="old"), RED, "")
    assert left_off(memory, direct("17", session="new")) == [RED]
    assert left_off(memory, direct("42")) == []
    assert left_off(memory, group("17")) == []


def test_honchos_summary_comes_on_a_first_turn_and_when_picking_up(still, server):
    server.workspace().peers.add("owner")
    server.workspace().summaries["demiurge"] = "They planned the garden."
    assert left_off(still, Origin("new"), "Hello there") == ["They planned the garden."]
    still.remember(Origin("new"), "Hello there", "Hi.")
    assert left_off(still, Origin("new"), "What is the capital of Mongolia?") == []
    assert left_off(still, Origin("new")) == ["They planned the garden."]
