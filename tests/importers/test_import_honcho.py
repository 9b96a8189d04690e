from datetime import UTC, datetime

import pytest

from memory_honcho.cli import importing, transfer
from memory_honcho.cli.options import Place
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.model.records import Record
from support.helpers import OPERATOR, archived, direct, group, put

ASSISTANT = "demiurge-assistant"


def readers(memory, kind="message"):
    found = memory._wiring.archive.inventory.records()
    return {record.text: record.readers for record in found if record.kind == kind}


@pytest.fixture
def old(server):
    """As the built-in package leaves a workspace: no tags, and a peer for each host session."""
    workspace = server.workspace()
    for session, peer, text in [("notes", "user-1", "My kayak is orange."), ("gateway", "user-2", "I owe Bo money.")]:
        workspace.say(session, peer, text)
        workspace.say(session, ASSISTANT, f"Noted in {session}.")
        workspace.conclude(peer, f"A fact from {session}", session)
        workspace.cards[peer, peer] = [f"The card of {peer}"]
    return workspace


def test_a_new_machine_gets_what_the_old_one_wrote(honcho, memory, open_memory, cli, paths, tmp_path):
    memory.remember(OPERATOR, "My kayak is orange. " + "word " * 6_000, "A <|endoftext|> token.")
    memory.remember(direct("111"), "My key is under the red pot.", "Safe with me.")
    memory.remember(group("111"), "Lunch is at noon.", "See you all.")
    memory.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Keeps bees"})
    memory.run_tool(group("111"), "honcho_conclude", {"conclusion": "Brings the soup"})
    memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka"]})
    memory.flush()
    new = open_memory(tmp_path / "new")
    new.paths.data.mkdir(parents=True)
    new.paths.settings.write_bytes(paths.settings.read_bytes())

    report = cli("import", "--from-honcho", "--home", tmp_path / "new", "--json").json
    assert (report["added"]["messages"], report["sealed"], report["delivered"], report["pending"]) == (6, 0, 0, 0)
    assert readers(new) == readers(memory)
    assert readers(new, "card") == readers(memory, "card")
    assert readers(new, "conclusion").items() >= readers(memory, "conclusion").items()
    assert cli("resync", "--home", tmp_path / "new", "--json").json["delivered"] == 0

    assert cli("import", "--from-honcho", "--json").json["added"]["messages"] == 0
    assert archived(memory, "conclusion").count("Keeps bees") == 1


def test_another_programs_sessions_are_sealed_until_they_are_named(honcho, memory, cli):
    for session, text in [("notes", "My kayak is orange."), ("gateway", "My kayak is stolen.")]:
        honcho.session(session).add_messages([honcho.peer("old-user").message(text)])
    cli("import", "--from-honcho")
    assert readers(memory) == {"My kayak is orange.": (), "My kayak is stolen.": ()}
    for options in (["--mine", "notes"], []):
        cli("import", "--from-honcho", *options)
        assert sorted(archived(memory)) == ["My kayak is orange.", "My kayak is stolen."]
        block = memory.recall(OPERATOR, "What about my kayak?").text
        assert ("orange" in block, "stolen" in block) == (True, False)
    assert [len(list(honcho.session(name).messages())) for name in ("notes", "gateway")] == [1, 1]


def test_the_preview_lists_sessions_and_changes_nothing(old, cli, paths):
    report = cli("import", "--from-honcho", "--preview", "--mine", "no*", "--json").json
    assert [(row["session"], row["speakers"], row["opening"]) for row in report["sessions"]] == [
        ("notes", "you", "My kayak is orange."),
        ("gateway", "unknown", "I owe Bo money."),
    ]
    assert "I owe Bo money." in cli("import", "--from-honcho", "--preview").out
    assert [file.name for file in paths.data.iterdir()] == ["settings.yaml"]
    done = cli("import", "--from-honcho", "--mine", "no*", "--json").json
    assert (done["added"], done["sealed"]) == (report["added"], report["sealed"])


def test_conclusions_and_cards_follow_their_sessions(old, memory, cli):
    own = ("person:owner",)
    cli("import", "--from-honcho", "--mine", "notes")
    assert readers(memory, "conclusion") == {
        "A fact from notes": own,
        "The card of user-1": own,
        "A fact from gateway": (),
    }
    cli("import", "--from-honcho", "--mine", "gateway")
    assert list(readers(memory, "conclusion").values()) == [own] * 4
    assert len(archived(memory, "conclusion")) == 4
    assert not memory._wiring.archive.has_sealed_peer("user-2")
    assert (len(old.messages), len(old.conclusions), memory.admin.pending()) == (4, 2, 0)


def test_a_peer_that_was_several_people_gives_no_card_and_no_inference(server, memory, cli):
    workspace = server.workspace()
    for session in ("notes", "gateway"):
        workspace.say(session, "owner", f"Said in {session}")
    workspace.conclude("owner", "Drawn from both", "notes", level="deductive")
    workspace.cards["owner", "owner"] = ["Owes money"]
    cli("import", "--from-honcho", "--mine", "notes")
    assert (readers(memory, "conclusion"), readers(memory, "card")) == ({"Drawn from both": ()}, {})
    cli("import", "--from-honcho", "--mine", "gateway")
    assert readers(memory, "conclusion") == {"Drawn from both": ("person:owner",)}
    assert readers(memory, "card") == {"Owes money": ("person:owner",)}


def test_an_inference_never_reaches_a_group(server, memory, cli):
    memory.remember(group("111"), "Lunch is at noon.", "")
    memory.flush()
    [message] = server.workspace().messages
    server.workspace().conclude(message["peer_id"], "Drawn from private words", message["session_id"], "deductive")
    cli("import", "--from-honcho")
    assert readers(memory, "conclusion") == {"Drawn from private words": (f"person:{message['peer_id']}",)}
    assert "somebody else's" in cli("import", "--from-honcho", "--mine", message["session_id"]).err
    assert "no session typo" in cli("import", "--from-honcho", "--mine", "typo").err


def test_what_was_forgotten_while_sealed_stays_out(old, memory, cli):
    old.say("notes", "user-1", "Hush")
    cli("import", "--from-honcho")
    [hush] = [record for record in memory._wiring.archive.inventory.records() if record.text == "Hush"]
    cli("forget", "--id", hush.id, "--yes")
    cli("forget", "--text", "kayak", "--yes")
    assert cli("import", "--from-honcho", "--mine", "notes", "--json").json["forgotten"] == 2
    assert sorted(archived(memory)) == ["I owe Bo money.", "Noted in gateway.", "Noted in notes."]


def test_a_turn_from_the_hosts_history_is_not_doubled(server, memory, cli):
    for at in (1_000_030, 9_000_000):
        server.workspace().say("notes", "user-1", "Yes", created_at=datetime.fromtimestamp(at, UTC).isoformat())
    put(memory, [Record("m_1", "message", "Yes", 1e6, "owner", "user", "owner", "x", "private", "t1")])
    for _ in range(2):
        cli("import", "--from-honcho", "--mine", "notes")
        assert [record.at for record in memory._wiring.archive.inventory.records()] == [1e6, 9e6]


@pytest.mark.parametrize("key", ["shared", "another"])
def test_a_phrase_that_another_machine_forgot_stays_out(server, machine, cli, key):
    speaker = machine(mirror=False, api_key="shared")
    speaker.say("The gate opens with 4821.", "The bees have swarmed.")
    speaker.poll()
    laptop = machine(mirror=False, api_key="shared")  # It never held the message, so its tombstone is a sealed phrase.
    laptop.forget(text="4821")
    laptop.poll()
    assert any("4821" in message["content"] for message in server.workspace().messages)

    desk = machine(mirror=False, api_key=key)
    result = cli("import", "--from-honcho", "--home", desk.memory.paths.home, "--json")
    if key == "shared":
        assert result.json["forgotten"] == 1
        assert desk.holds() == ["The bees have swarmed."]
    else:
        assert result.code == 3
        assert "journal_secret" in result.out + result.err
        assert desk.holds() == []


def test_an_outage_fails_the_import(old, server, cli):
    server.fail(503, "list_messages")
    assert cli("import", "--from-honcho").code == 3


def test_the_wizard_asks_about_each_session(old, memory, paths, monkeypatch):
    monkeypatch.setattr(transfer, "on_terminal", lambda: True)
    monkeypatch.setattr(transfer, "confirm", lambda question, default: "workspace demiurge" in question)
    monkeypatch.setattr(importing, "confirm", lambda question: question == "Was notes your own private chat?")
    transfer.offer_imports(Place(paths, host_named("demiurge")))
    assert [text for text, keys in readers(memory).items() if keys] == ["My kayak is orange.", "Noted in notes."]
