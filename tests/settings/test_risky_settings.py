"""An edit that closes something holds despite a typo, and one that lets others in is asked about."""

import pytest

from memory_honcho import Origin
from support.doors import heard, stored
from support.helpers import OPERATOR, direct

TYPO = 'workspace: "garden\n'
SECRET, QUESTION = "The spare key is under the red pot", "Where is the spare key?"


@pytest.mark.parametrize("before", [None, True])
@pytest.mark.parametrize("edit", [f"capture: false\n{TYPO}", "capture:false\n", f"{TYPO}Captrue: no\n"])
def test_capture_is_off_from_the_edit_that_also_broke_the_file(open_memory, configure, paths, cli, edit, before):
    configure(capture=before)
    memory = open_memory()
    memory.remember(OPERATOR, "Before", "")
    paths.settings.write_text(paths.settings.read_text().replace("capture: true\n", "") + edit)
    for one in (memory, open_memory()):
        one.remember(OPERATOR, "Said in doubt", "")
    notices = " ".join(memory.notices(OPERATOR))
    configure(capture=False)
    assert stored(cli) == ["Before"]
    assert "no turn is captured" in notices


@pytest.mark.parametrize("before", [None, True])
def test_a_typo_that_leaves_capture_alone_loses_no_turn(memory, configure, paths, cli, before):
    configure(capture=before)
    memory.remember(OPERATOR, "Before", "")
    paths.settings.write_text(f"{paths.settings.read_text()}# capture: false\n{TYPO}")
    memory.remember(OPERATOR, "Meanwhile", "")
    configure()
    assert stored(cli) == ["Before", "Meanwhile"]


def test_a_file_that_is_read_while_an_editor_saves_it_keeps_its_last_good_settings(memory, configure, paths, cli):
    memory.remember(OPERATOR, "Before", "")
    text = paths.settings.read_text()
    paths.settings.write_text("")
    assert memory.settings.capture
    paths.settings.write_text(text + TYPO)
    memory.remember(OPERATOR, "Meanwhile", "")
    configure()
    assert stored(cli) == ["Before", "Meanwhile"]


@pytest.mark.parametrize(
    ("opening", "listener"),
    [
        ({"unknown_senders": "owner"}, direct("17")),
        ({"peers": {"telegram:17": "owner"}}, direct("17")),
        ({"machine_recall": True}, Origin(kind="schedule")),
    ],
)
def test_whoever_is_shut_out_by_the_edit_that_broke_the_file_stays_out(memory, configure, paths, opening, listener):
    closed = paths.settings.read_text()
    configure(**opening)
    memory.remember(OPERATOR, SECRET, "")
    paths.settings.write_text(paths.settings.read_text() + TYPO)
    assert "red pot" in heard(memory, listener, QUESTION)
    paths.settings.write_text(closed + TYPO)
    assert "red pot" not in heard(memory, listener, QUESTION)


@pytest.mark.parametrize(
    ("name", "value", "who", "in_doctor"),
    [
        ("unknown_senders", "owner", "Anybody who can write to the bot", "reads the operator's memory"),
        ("peers.email:ann@example.com", "owner", "email:ann@example.com can be forged", "can be forged"),
        ("peers", "{webhook:door: owner}", "webhook:door can be forged", "can be forged"),
        ("peer_name", "bob", "email:bob@example.com can be forged", "can be forged"),
    ],
)
def test_letting_others_pass_for_the_operator_is_asked_about(cli, configure, paths, name, value, who, in_doctor):
    configure(peers={"email:bob@example.com": "bob"})
    before = paths.settings.read_bytes()
    for answer in ("n\n", ""):
        refused = cli("config", "set", name, value, stdin=answer)
        assert refused.code != 0
        assert who in refused.out
        assert "read, change and erase your memory" in refused.out
        assert paths.settings.read_bytes() == before
    assert in_doctor not in cli("doctor").out
    assert cli("config", "set", name, value, "--yes").code == 0
    assert in_doctor in " ".join(cli("doctor").out.split())
    assert cli("config", "set", "peers.telegram:17", "owner").code == 0


@pytest.mark.parametrize("edit", ["capture_steps: flase\n", "capture_step: false\n", f"capture_steps: false\n{TYPO}"])
def test_steps_are_off_from_an_edit_that_has_a_typo(memory, paths, edit):
    assert memory.settings.capture_steps
    paths.settings.write_text(paths.settings.read_text() + edit)
    assert memory.settings.capture
    assert not memory.settings.capture_steps
