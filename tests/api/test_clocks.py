"""No wall clock, and no date in an import, can wedge memory or change the order of things."""

import time
from datetime import datetime

import pytest

from memory_honcho import MemoryHonchoError, Origin
from support.doors import DAY, HOUR, clock_off_by, exported, heard, import_rows, meanwhile, stored
from support.helpers import OPERATOR, eventually, group


@pytest.fixture(params=["archive", "honcho"])
def either(request, still):
    if request.param == "honcho":
        request.getfixturevalue("server")
    return still


def replace_card(memory, line):
    assert memory.run_tool(OPERATOR, "honcho_profile", {"card": [line]})["replaced"]


def card(memory):
    return memory.run_tool(OPERATOR, "honcho_profile")["card"]


def test_a_card_is_replaced_after_the_clock_steps_back(either, cli):
    with clock_off_by(HOUR):
        replace_card(either, "Lives in Lyon")
    replace_card(either, "Lives in Porto")
    assert card(either) == ["Lives in Porto"]
    assert stored(cli, "card") == ["Lives in Porto"]


def test_a_card_that_was_imported_with_a_future_date_is_replaced(either, cli, tmp_path):
    import_rows(cli, tmp_path, {"kind": "card", "text": "Lives in Lyon", "at": time.time() + 365 * DAY})
    assert card(either) == ["Lives in Lyon"]
    replace_card(either, "Lives in Porto")
    assert card(either) == ["Lives in Porto"]


def test_what_honcho_adds_to_a_card_is_seen_after_the_clock_steps_back(server, still):
    with clock_off_by(HOUR):
        replace_card(still, "Lives in Lyon")
    server.workspace().cards["owner", "owner"].append("Keeps bees")
    assert card(still) == ["Lives in Lyon", "Keeps bees"]


@pytest.mark.parametrize("restart", [False, True])
def test_delivery_resumes_after_the_clock_steps_back(server, open_memory, cli, restart):
    memory = open_memory()
    server.fail(503)
    with clock_off_by(HOUR):
        memory.remember(OPERATOR, "First", "")
        eventually(lambda: "outage" in cli("status", "--json").json["honcho"])
        if restart:
            memory.close(0)
            memory = open_memory()
    server.heal()
    memory.remember(OPERATOR, "Second", "")
    eventually(lambda: len(server.texts()) >= 2)
    assert server.texts() == ["First", "Second"]


def test_an_outage_that_was_noted_in_the_future_does_not_keep_recall_from_honcho(server, still, open_memory):
    server.workspace().conclude("owner", "The kayak is orange")
    server.fail(503)
    with clock_off_by(DAY):
        still.remember(OPERATOR, "Hello", "")
        with pytest.raises(MemoryHonchoError):
            still.flush()
    server.heal()
    memory = open_memory()
    eventually(lambda: "orange" in memory.recall(OPERATOR, "What colour is the kayak?").text)


def test_flush_ends_though_a_write_fell_into_doubt_in_the_future(server, still, configure):
    still.remember(OPERATOR, "First", "")
    still.flush()
    configure(timeout_seconds=0.2)
    server.fail("reset", "add_messages", times=1)
    with clock_off_by(HOUR):
        still.remember(OPERATOR, "Second", "")
        with pytest.raises(MemoryHonchoError):
            still.flush()
    eventually(lambda: not meanwhile(still.flush).exception(20))
    assert server.texts() == ["First", "Second"]


def test_turns_keep_their_order_when_the_clock_steps_back(server, still):
    for text, error in (("First", HOUR), ("Second", 0), ("Third", -HOUR)):
        with clock_off_by(error):
            still.remember(OPERATOR, text, "")
    still.flush()
    assert server.texts() == ["First", "Second", "Third"]


def test_a_forgetting_in_the_future_does_not_hide_honcho(server, still, cli):
    still.remember(OPERATOR, "I grow plums", "")
    with clock_off_by(DAY):
        assert cli("forget", "--text", "plums", "--yes").code == 0
    server.workspace().conclude("owner", "The kayak is orange")
    assert "orange" in still.recall(OPERATOR, "What colour is the kayak?").text


def test_somebody_who_was_forgotten_in_the_future_can_have_a_card_again(either, cli):
    replace_card(either, "Lives in Lyon")
    with clock_off_by(DAY):
        assert cli("forget", "--peer", "owner", "--yes").code == 0
    replace_card(either, "Lives in Porto")
    assert card(either) == ["Lives in Porto"]


def test_a_forgetting_in_the_future_does_not_stop_the_note_of_the_last_block(memory, cli):
    memory.remember(OPERATOR, "I grow plums", "My kayak is orange")
    with clock_off_by(DAY):
        assert cli("forget", "--text", "plums", "--yes").code == 0
    assert "orange" in memory.recall(Origin("new"), "What colour is my kayak?").text
    eventually(lambda: "orange" in cli("show", "recall").out)


def test_until_takes_that_whole_day_though_the_clock_has_stepped_back(memory, cli):
    memory.remember(OPERATOR, "I grow plums", "")
    [day] = {datetime.fromisoformat(row["at"]).astimezone().date() for row in exported(cli)}
    with clock_off_by(-HOUR):
        assert cli("forget", "--until", day, "--yes").code == 0
    assert stored(cli) == []


@pytest.mark.parametrize(
    "selection", [("--text", "plums"), ("--peer", "owner"), ("--conversation", "telegram:group:-100")]
)
@pytest.mark.parametrize(("when_said", "when_forgotten"), [(HOUR, 0), (0, -HOUR)])
def test_what_is_forgotten_after_the_clock_steps_back_stays_hidden(
    server, still, configure, cli, selection, when_said, when_forgotten
):
    server.derives = True
    configure(peers={"telegram:17": "owner"})
    with clock_off_by(when_said):
        still.remember(group("17"), "I grow plums by the shed", "")
        still.flush()
    assert "plums" in heard(still, OPERATOR, "What do I grow by the shed?")
    with clock_off_by(when_forgotten):
        assert cli("forget", *selection, "--yes").code == 0
        assert "plums" not in heard(still, OPERATOR, "What do I grow by the shed?")
