import json

import pytest
from honcho import Peer

from memory_honcho import Origin
from memory_honcho.base.text import safe_id
from memory_honcho.errors import HonchoError
from support.fake_honcho import LOGS
from support.helpers import OPERATOR, archived, direct, eventually, files_holding, group, spawn

SECRET = "My zanzibarq locker is number nine"
THEM, LATER = direct("17"), direct("17", session="later")
SELECTIONS = {
    "text": ("--text", "ZANZIBARQ  locker"),
    "conversation": ("--conversation", "telegram:dm:17"),
    "peer": ("--peer", "telegram:17"),
}


def selection(memory, way):
    first = next(record for record in memory._wiring.archive.inventory.records() if record.text == SECRET)
    return SELECTIONS.get(way, ("--id", first.id))


def everything_shown(memory):
    calls = [("search", {"query": "zanzibarq locker"}), ("context", {}), ("reasoning", {"query": "my locker?"})]
    results = [memory.run_tool(LATER, f"honcho_{name}", arguments) for name, arguments in calls]
    return memory.recall(LATER, "Which is my locker?").text + json.dumps(results)


@pytest.mark.parametrize("way", ["id", *SELECTIONS])
@pytest.mark.parametrize("state", ["embedded", "delivered", "pending", "rejected"])
def test_the_bytes_are_in_no_file_and_nothing_brings_them_back(request, still, cli, paths, way, state):
    server = None if state == "embedded" else request.getfixturevalue("server")
    if server:
        server.derives = True
        server.fail(422, "add_messages", when=lambda sent: state == "rejected" and sent.holds(SECRET))
    still.remember(OPERATOR, "The hallway is green", "")
    still.remember(THEM, SECRET, "Noted")
    if state != "pending":
        still.flush()
    assert "zanzibarq" in everything_shown(still)
    eventually(lambda: "zanzibarq" in still.admin.last_recall()[0])
    assert "archive.sqlite3-wal" in files_holding(paths.home, "zanzibarq")

    assert cli("forget", *selection(still, way), "--yes").code == 0
    assert files_holding(paths.home, "zanzibarq") == []
    if server:
        server.heal()
        server.workspace().deleting.clear()
        assert cli("flush", "--retry-rejected").code == cli("resync").code == 0
        assert server.texts().count(SECRET) == (state == "delivered" and way in ("id", "text"))
    assert "zanzibarq" not in everything_shown(still)
    still.remember(THEM, "Hello again", "")
    still.flush()
    assert files_holding(paths.home, "zanzibarq") == []
    assert "The hallway is green" in archived(still)
    assert cli("doctor").code == 0


def test_it_shows_what_will_go_and_asks(memory, cli):
    memory.remember(OPERATOR, SECRET, "Noted")
    for answer in ("n\n", ""):
        declined = cli("forget", "--text", "locker", stdin=answer)
        assert (declined.code, SECRET in declined.out, archived(memory)) == (1, True, [SECRET, "Noted"])
    agreed = cli("forget", "--text", "locker", stdin="y\n")
    assert (agreed.code, "host's own chat history" in agreed.out, archived(memory)) == (0, True, ["Noted"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "exactly one"),
        (("--text", "a", "--peer", "b"), "exactly one"),
        (("--text", " "), "exactly one"),
        (("--id", "m_0"), "Nothing has the id"),
        (("--peer", "demiurge-assistant"), "the assistant"),
    ],
)
def test_a_bad_selection_erases_nothing(memory, cli, arguments, cause):
    memory.remember(OPERATOR, SECRET, "Noted")
    outcome = cli("forget", *arguments, "--yes")
    assert (outcome.code, cause in outcome.err, len(archived(memory))) == (1, True, 2)


def test_text_takes_only_its_lines_off_a_card_and_its_conclusions_out_of_honcho(honcho, still, cli):
    owner = Peer("owner", honcho)
    still.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka", "Dislikes plums"]})
    owner.set_card(["Name: Ilka", "Dislikes plums", "Added by Honcho"])
    owner.conclusions.create([{"content": "Will not eat Plums"}, {"content": "Keeps bees"}])
    outcome = cli("forget", "--text", "plums", "--yes")
    assert "deletes only whole sessions" in outcome.out
    assert archived(still, "card") == ["Name: Ilka"]
    assert owner.get_card() == still.run_tool(OPERATOR, "honcho_profile")["card"] == ["Name: Ilka", "Added by Honcho"]
    assert [one.content for one in owner.conclusions.list()] == ["Keeps bees"]


def test_a_conclusion_that_only_honcho_has_goes_by_its_id(honcho, still, cli):
    [gone, kept] = honcho.peer("owner").conclusions.create([{"content": "Dislikes plums"}, {"content": "Keeps bees"}])
    assert "Dislikes plums" in cli("forget", "--id", gone.id, "--yes").out
    assert [one.id for one in Peer("owner", honcho).conclusions.list()] == [kept.id]


def test_a_peer_loses_their_sessions_conclusions_and_card_but_the_group_stays(honcho, still, cli):
    still.remember(THEM, SECRET, "")
    still.remember(group("17"), "My turn in the group", "")
    still.remember(group("42"), "Another turn in the group", "")
    still.run_tool(THEM, "honcho_profile", {"card": ["Has a locker"]})
    still.run_tool(THEM, "honcho_conclude", {"conclusion": "Has a locker"})
    them = Peer(safe_id("telegram:17"), honcho)
    eventually(lambda: them.conclusions.list().total >= 3, 90)
    assert cli("forget", "--peer", them.id, "--yes", "--json").json["erased"] == {
        "message": 2,
        "card": 1,
        "conclusion": 1,
    }
    assert (them.conclusions.list().total, them.get_card() or []) == (0, [])
    assert [session.id for session in honcho.sessions() if session.id not in LOGS] == [safe_id("telegram:group:-100")]
    assert [
        hit.record.text
        for hit in still.recall(group("42"), "my turn in the group?", recent=[]).matches
        if hit.record.kind == "message"
    ] == ["Another turn in the group"]


def test_honchos_part_is_done_after_an_outage_without_keeping_the_text(still, server, cli, paths):
    server.derives = True
    still.remember(THEM, SECRET, "")
    still.flush()
    server.stop()
    outcome = cli("forget", "--text", "zanzibarq", "--yes")
    assert (outcome.code, "are queued" in outcome.err) == (0, True)
    assert files_holding(paths.home, "zanzibarq") == []
    with pytest.raises(HonchoError):
        still.flush()
    server.start()
    still.flush()
    assert server.workspace().conclusions == []


def test_a_reply_that_was_on_its_way_does_not_bring_it_back(still, server, cli, paths, monkeypatch):
    still.remember(THEM, SECRET, "")
    still.flush()
    monkeypatch.setattr(
        server.workspace(), "_representation", lambda peer, query: "[2999-01-01 00:00:00] A zanzibarq locker"
    )
    late = server.fail("late", "context", times=1)
    in_flight = spawn(lambda: still.recall(LATER, "Which is my locker?"))
    assert late.reached.wait(20)
    assert cli("forget", "--conversation", "telegram:dm:17", "--yes").code == 0
    late.release.set()
    assert "zanzibarq" not in in_flight.result(20).text
    assert files_holding(paths.home, "zanzibarq") == []


def test_what_is_said_again_afterwards_is_remembered(memory, cli):
    memory.remember(OPERATOR, SECRET, "")
    cli("forget", "--text", "zanzibarq", "--yes")
    memory.remember(OPERATOR, SECRET, "")
    assert SECRET in memory.recall(Origin("new"), "my locker?").text


def test_text_is_found_inside_chinese(still, server, cli):
    server.workspace().say("elsewhere", "owner", "我的猫对金枪鱼过敏")
    assert still.run_tool(OPERATOR, "honcho_search", {"query": "过敏"})["items"]
    cli("forget", "--text", "金枪鱼", "--yes")
    assert not still.run_tool(OPERATOR, "honcho_search", {"query": "过敏"})["items"]


def test_an_imported_conclusion_is_deleted_under_the_old_peer_that_honcho_has_it_for(server, cli):
    server.workspace().say("old", "old-peer", "Hello")
    server.workspace().conclude("old-peer", "Dislikes plums", "old")
    assert cli("import", "--from-honcho", "--mine", "old").code == cli("forget", "--text", "plums", "--yes").code == 0
    assert server.workspace().conclusions == []


def test_every_assistant_that_has_spoken_is_swept(still, server, cli):
    still.remember(Origin(assistant="agent-gardener"), "Hello", "Hi")
    server.workspace().conclude("owner", "Dislikes plums", observer="agent-gardener")
    cli("forget", "--text", "plums", "--yes")
    assert [message["peer_id"] for message in server.workspace().messages] == ["owner", "agent-gardener"]
    assert server.workspace().conclusions == []


@pytest.mark.parametrize(
    ("choice", "left"), [(("--peer", "telegram:17"), "in a group"), (("--until", "2999-01-01"), "after that date")]
)
def test_it_says_what_that_way_of_choosing_leaves_in_honcho(server, still, cli, choice, left):
    still.remember(THEM, SECRET, "Noted")
    assert left not in cli("forget", "--text", "hallway", "--yes").out
    assert left in cli("forget", *choice, "--yes").out
