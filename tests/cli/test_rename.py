"""`rename-peer` moves a person's memory to another name, or merges two."""

import pytest

from support.helpers import OPERATOR, direct, group

QUESTION = "What colour is my kayak?"


@pytest.fixture
def two(memory):
    memory.remember(direct("17"), "My kayak is orange", "A fine kayak.")
    memory.remember(group("17"), "My kayak needs a paddle", "")
    memory.remember(direct("42"), "My kayak is a secret", "")
    memory.run_tool(direct("17"), "honcho_conclude", {"conclusion": "Answer in metric", "kind": "instruction"})
    memory.run_tool(direct("17"), "honcho_profile", {"card": ["Rows", "Name: Ilka"]})
    memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka", "Keeps bees"]})
    return memory


def test_a_merge_moves_all_that_is_theirs_and_nothing_else(two, cli):
    assert "cannot be parted again" in cli("rename-peer", "telegram:17", "owner", "--preview").out
    assert "orange" not in two.recall(OPERATOR, QUESTION).text
    assert "config set peers.telegram:17 owner" in cli("rename-peer", "telegram:17", "owner", "--yes").out
    block = two.recall(OPERATOR, QUESTION).text
    assert all(text in block for text in ("user: My kayak is orange", "paddle", "Answer in metric"))
    assert "secret" not in block
    assert two.run_tool(OPERATOR, "honcho_profile")["card"] == ["Name: Ilka", "Keeps bees", "Rows"]
    assert not two.recall(direct("17", session="new"), QUESTION)
    assert "orange" not in two.recall(group("42"), QUESTION, recent=[]).text
    assert "paddle" in two.recall(group("42"), QUESTION, recent=[]).text
    assert cli("doctor").code == 0


def test_what_was_moved_can_be_forgotten_under_its_new_name(two, cli):
    cli("rename-peer", "telegram:17", "ilka", "--yes")
    assert cli("forget", "--peer", "ilka", "--yes", "--json").json["erased"] == {
        "message": 3,
        "conclusion": 1,
        "card": 1,
    }
    assert cli("doctor").code == 0


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (("nobody", "owner"), "Nothing is stored for nobody"),
        (("owner", "owner"), "two different people"),
        (("owner", "demiurge-assistant"), "the assistant"),
        (("owner", " "), "Give the old name"),
    ],
)
def test_a_wrong_name_changes_nothing(two, cli, names, cause):
    before = cli("export").out
    assert cause in cli("rename-peer", *names, "--yes").err
    assert cli("export").out == before


def test_it_asks_first(two, cli):
    assert cli("rename-peer", "telegram:17", "owner", stdin="n\n").code == 1
    assert "orange" in two.recall(direct("17", session="new"), QUESTION).text
