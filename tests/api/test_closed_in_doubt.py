"""Where the settings, the speaker or the audience is in doubt, memory shows less and stores less."""

from contextlib import suppress

import pytest

from memory_honcho import Memory, MemoryHonchoError, Origin
from support.doors import damaged, dropped, heard, locked, stored
from support.helpers import OPERATOR, direct, files_holding, group

SECRET, QUESTION = "The spare key is under the red pot", "Where is the spare key?"
DAMAGE = {
    "stray quote": b'workspace: "garden\n',
    "cp1252 byte": b"# caf\xe9\n",
    "tab": b"peers:\n\ttelegram:1: ilka\n",
    "conflict": b"context_tokens: 900\ncontext_tokens: 800\n",
}


def spoil(paths, damage="stray quote"):
    with paths.settings.open("ab") as file:
        file.write(DAMAGE[damage])


def install_options(paths, text):
    paths.installed_config.parent.mkdir(parents=True)
    paths.installed_config.write_text(text)


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("damage", DAMAGE)
def test_capture_stays_off_while_the_settings_cannot_be_read(open_memory, configure, paths, cli, damage, restart):
    memory = open_memory()
    memory.remember(OPERATOR, "Said with capture on", "")
    configure(capture=False)
    memory.remember(OPERATOR, "Said with capture off", "")
    spoil(paths, damage)
    (open_memory() if restart else memory).remember(OPERATOR, "Said in doubt", "")
    configure(capture=True)
    assert stored(cli) == ["Said with capture on"]


def test_a_setting_made_by_the_command_holds_though_no_turn_has_seen_it(open_memory, configure, paths, cli):
    open_memory().remember(OPERATOR, "Said with capture on", "")
    assert cli("config", "set", "capture", "false").code == 0
    spoil(paths)
    open_memory().remember(OPERATOR, "Said in doubt", "")
    configure()
    assert stored(cli) == ["Said with capture on"]


@pytest.mark.parametrize("restart", [False, True])
def test_an_overridden_option_does_not_come_back(open_memory, configure, paths, restart):
    install_options(paths, "unknown_senders: owner\n")
    memory = open_memory()
    memory.remember(OPERATOR, SECRET, "")
    assert "red pot" in heard(memory, direct("17"), QUESTION)
    configure(unknown_senders="per-sender")
    assert "red pot" not in heard(memory, direct("42"), QUESTION)
    spoil(paths)
    assert "red pot" not in heard(open_memory() if restart else memory, direct("99"), QUESTION)


def test_memory_goes_on_with_the_last_good_settings(open_memory, configure, paths):
    configure(peer_name="ilka")
    open_memory().remember(OPERATOR, "My kayak is orange", "")
    spoil(paths)
    memory = open_memory()
    memory.remember(OPERATOR, SECRET, "")
    given = memory.recall(OPERATOR, "What colour is my kayak?").matches
    assert ("ilka", "My kayak is orange") in [(match.record.peer, match.record.text) for match in given]
    given = memory.recall(OPERATOR, QUESTION).matches
    assert ("ilka", SECRET) in [(match.record.peer, match.record.text) for match in given]
    assert "settings.yaml" in " ".join(memory.notices(OPERATOR))


def test_the_last_good_settings_hold_no_secret(server, still, configure, paths):
    configure(api_key="key-zanzibarq", headers={"X-Gate": "gate-zanzibarq"})
    still.remember(OPERATOR, SECRET, "")
    still.flush()
    assert files_holding(paths.home, "zanzibarq") == ["settings.yaml"]


def test_nothing_goes_to_honcho_until_the_settings_are_mended(server, still, configure, paths):
    still.remember(OPERATOR, "Before", "")
    still.flush()
    asked = len(server.requests)
    spoil(paths)
    still.remember(OPERATOR, "Meanwhile", "")
    heard(still, OPERATOR, QUESTION)
    with pytest.raises(MemoryHonchoError):
        still.flush()
    assert len(server.requests) == asked
    configure()
    still.flush()
    assert server.texts() == ["Before", "Meanwhile"]


@pytest.mark.parametrize("damage", DAMAGE)
def test_with_no_good_settings_nothing_is_captured_and_the_operator_is_told(memory, configure, paths, cli, damage):
    spoil(paths, damage)
    memory.remember(OPERATOR, "Said in doubt", "")
    assert "settings.yaml" in " ".join(memory.notices(OPERATOR))
    configure()
    memory.remember(OPERATOR, "Said afterwards", "")
    assert stored(cli) == ["Said afterwards"]
    assert dropped(cli, "no_settings") == 1


def test_with_no_good_settings_nothing_is_recalled(open_memory, configure, paths, tmp_path):
    with Memory(tmp_path / "other") as other:
        other.remember(OPERATOR, SECRET, "")
    for path in (tmp_path / "other").rglob("archive.sqlite3*"):
        path.rename(paths.data / path.name)
    spoil(paths)
    memory = open_memory()
    assert "red pot" not in heard(memory, OPERATOR, QUESTION)
    assert memory.recall(OPERATOR, QUESTION).degraded
    configure()
    assert "red pot" in heard(memory, OPERATOR, QUESTION)


def test_unreadable_package_options_do_not_turn_capture_on(open_memory, paths, cli):
    open_memory().remember(OPERATOR, "Said with capture on", "")
    install_options(paths, "capture: false\n")
    open_memory().remember(OPERATOR, "Said with capture off", "")
    with paths.installed_config.open("ab") as file:
        file.write(DAMAGE["stray quote"])
    open_memory().remember(OPERATOR, "Said in doubt", "")
    paths.installed_config.unlink()
    assert stored(cli) == ["Said with capture on"]


@pytest.mark.parametrize("slip", [{"capture": "flase"}, {"captrue": False}])
def test_a_slip_in_capture_turns_it_off(memory, configure, cli, slip):
    memory.remember(OPERATOR, "Before", "")
    configure(**slip)
    memory.remember(OPERATOR, "Said in doubt", "")
    configure(**dict.fromkeys(slip))
    assert stored(cli) == ["Before"]


@pytest.mark.parametrize("slip", [{"redact_secrets": "ture"}, {"redact_secret": True}])
def test_a_slip_in_redact_secrets_redacts(memory, configure, paths, cli, slip):
    install_options(paths, "redact_secrets: false\n")
    memory.remember(OPERATOR, "First password=hunter2hunter2", "")
    configure(**slip)
    memory.remember(OPERATOR, "Second password=hunter3hunter3", "")
    configure(**dict.fromkeys(slip))
    first, second = stored(cli)
    assert "hunter2" in first
    assert "hunter3" not in second


@pytest.mark.parametrize(
    ("option", "slip", "listener"),
    [
        ("unknown_senders: owner", {"unknown_senders": "per sender!"}, direct("17")),
        ("unknown_senders: owner", {"unknown_sender": "per-sender"}, direct("17")),
        ("machine_recall: true", {"machine_recall": "flase"}, Origin(kind="schedule")),
        ("machine_recall: true", {"machine_recal": False}, Origin(kind="schedule")),
    ],
)
def test_a_slip_in_who_may_read_keeps_them_out(memory, configure, paths, option, slip, listener):
    install_options(paths, option)
    memory.remember(OPERATOR, SECRET, "")
    assert "red pot" in heard(memory, listener, QUESTION)
    configure(**slip)
    assert "red pot" not in heard(memory, listener, QUESTION)


NAMELESS = {
    "None at the terminal": lambda session: Origin(session, sender=None),
    "None on a channel": lambda session: Origin(session, "web", None),
    "empty": lambda session: Origin(session, "web", ""),
    "blank": lambda session: Origin(session, "web", "  "),
    "direct": lambda session: Origin.direct("web", None, session=session),
    "direct, on the terminal's channel": lambda session: Origin.direct("local", "", session=session),
}


@pytest.mark.parametrize("unknown_senders", ["per-sender", "owner"])
@pytest.mark.parametrize("session", ["", "visit"])
@pytest.mark.parametrize("nameless", NAMELESS)
def test_a_missing_sender_is_never_the_operator(memory, configure, nameless, session, unknown_senders):
    configure(unknown_senders=unknown_senders)
    memory.remember(OPERATOR, SECRET, "")
    assert "red pot" in heard(memory, Origin(), QUESTION)
    assert "red pot" not in heard(memory, NAMELESS[nameless](session), QUESTION)


@pytest.mark.parametrize("nameless", NAMELESS)
def test_two_missing_senders_are_two_people(memory, nameless):
    first, second = NAMELESS[nameless]("first"), NAMELESS[nameless]("second")
    memory.remember(first, SECRET, "")
    assert "red pot" in heard(memory, first, QUESTION)
    assert "red pot" not in heard(memory, second, QUESTION)
    assert "red pot" not in heard(memory, OPERATOR, QUESTION)


def test_two_missing_senders_are_two_peers_in_honcho(server, still):
    for session in ("first", "second"):
        still.remember(Origin(session, "web", ""), f"Hello from the {session}", "")
    still.flush()
    assert len({message["peer_id"] for message in server.workspace().messages}) == 2


@pytest.mark.parametrize("nameless", NAMELESS)
def test_a_turn_with_no_sender_and_no_place_is_closed_and_counted(memory, cli, nameless):
    memory.remember(NAMELESS[nameless]("visit"), "Said in a session", "")
    memory.remember(NAMELESS[nameless](""), "Said nowhere", "")
    assert stored(cli) == ["Said in a session"]
    assert dropped(cli, "no_sender") == 1


def test_a_missing_sender_gets_no_notices(memory, configure):
    configure(context_tokens="many")
    memory.recall(OPERATOR, QUESTION)
    assert memory.notices(Origin("visit", sender=None)) == []
    assert "context_tokens" in " ".join(memory.notices(OPERATOR))


def test_a_sender_numbered_zero_is_somebody(memory):
    memory.remember(Origin.direct("web", 0, session="first"), SECRET, "")
    assert "red pot" in heard(memory, Origin.direct("web", "0", session="second"), QUESTION)


def test_a_direct_origin_is_one_person_in_every_session(memory):
    memory.remember(Origin.direct("web", "ann", session="first"), SECRET, "")
    assert "red pot" in heard(memory, Origin.direct("web", "ann", session="second"), QUESTION)
    assert "red pot" not in heard(memory, Origin.direct("web", "bob"), QUESTION)
    assert "red pot" not in heard(memory, Origin.group("web", "ann", conversation="porch"), QUESTION)


def test_a_group_origin_is_one_room_for_every_member(memory):
    memory.remember(Origin.group("web", "ann", conversation="porch"), SECRET, "")
    assert "red pot" in heard(memory, Origin.group("web", "bob", conversation="porch"), QUESTION)
    assert "red pot" not in heard(memory, Origin.group("web", "bob", conversation="cellar"), QUESTION)


@pytest.mark.parametrize("conversation", ["", "  ", None])
def test_a_group_needs_a_conversation(conversation):
    with pytest.raises(MemoryHonchoError, match="conversation"):
        Origin.group("web", "ann", conversation=conversation)


def test_two_groups_without_a_name_are_not_one_room(memory):
    memory.remember(group("17"), SECRET, "")
    assert "red pot" in heard(memory, group("42"), QUESTION)
    memory.remember(Origin("", "web", "ann", kind="shared"), SECRET, "")
    assert "red pot" not in heard(memory, Origin("", "web", "bob", kind="shared"), QUESTION)


def test_a_damaged_archive_does_not_open_somebody_elses_session(server, open_memory, cli, paths):
    server.workspace().cards["owner", "owner"] = [SECRET]
    server.workspace().peers.add("owner")
    with open_memory() as memory:
        memory.remember(direct("17", session="theirs"), "Their first turn", "")
        memory.flush()
        assert "red pot" in heard(memory, Origin("mine"), QUESTION)
    with damaged(paths.archive), open_memory() as memory:
        assert "red pot" not in heard(memory, Origin("theirs"), QUESTION)
        memory.remember(Origin("theirs"), "The operator looks in", "")
        memory.remember(direct("17", session="theirs"), "Their second turn", "")
        with suppress(MemoryHonchoError):
            memory.flush()
    open_memory().flush()
    assert server.texts() == ["Their first turn", "Their second turn"]
    assert dropped(cli, "other_audience") == 1


def test_a_locked_archive_does_not_open_somebody_elses_session(memory, paths):
    memory.remember(OPERATOR, SECRET, "")
    memory.remember(direct("17", session="theirs"), "Their first turn", "")
    with locked(paths.archive):
        assert "red pot" in memory.recall(Origin("mine"), QUESTION).text
        assert "red pot" not in memory.recall(Origin("theirs"), QUESTION).text


def test_a_session_that_began_while_the_archive_was_locked_keeps_its_audience(memory, paths):
    memory.remember(OPERATOR, SECRET, "")
    with locked(paths.archive):
        memory.recall(direct("17", session="theirs"), "Hello there")
        assert "red pot" not in memory.recall(Origin("theirs"), QUESTION).text
    assert "red pot" not in memory.recall(Origin("theirs"), QUESTION).text
    assert "red pot" in memory.recall(Origin("mine"), QUESTION).text
