"""One memory on several machines: erasures in both modes, and the mirror."""

import json
import time
from datetime import UTC, datetime

import pytest

from memory_honcho import Origin
from memory_honcho.base.text import digest
from memory_honcho.cli import wizard
from memory_honcho.errors import HonchoError, PlanChangedError
from memory_honcho.honcho.wire import ACTIVITY, JOURNAL, SCRIBE
from memory_honcho.model.records import Record, Traits
from support.helpers import OPERATOR, archived, direct, eventually, files_holding, group, put
from support.machines import settle

KAYAK = "My kayak is orange, and is kept in the shed."
GARDEN = Origin(conversation="garden")
both_modes = pytest.mark.parametrize("mirror", [False, True], ids=["asking", "mirror"])


def journal(server):
    return [json.loads(entry["metadata"]["entry"]) for entry in server.workspace().logs.get(JOURNAL, [])]


def clock_at(monkeypatch, error, real=time.time):
    monkeypatch.setattr(time, "time", lambda: real() + error)


@both_modes
@pytest.mark.parametrize(
    "choice", [{"text": "kayak"}, {"conversation": "garden"}, {"peer": "owner"}, {"until": "2999-01-01"}], ids=str
)
def test_an_erasure_reaches_a_machine_whose_message_the_other_never_held(server, machine, mirror, choice):
    laptop, desk = machine(mirror=False), machine(mirror=mirror)
    desk.say(KAYAK, origin=GARDEN)
    desk.tool("conclude", GARDEN, conclusion="Owns an orange kayak")
    desk.poll()
    assert "orange" in desk.block("What colour is my kayak?")
    laptop.forget(**choice)
    laptop.admin.flush()
    assert desk.poll().erased == 2
    assert "orange" not in desk.block("What colour is my kayak?")
    assert not files_holding(desk.folder, "orange")


def test_an_erasure_travels_once_as_digests_and_does_not_bounce(server, machine):
    machines = laptop, desk, third = machine(), machine(), machine()
    laptop.say(KAYAK, "The bees have swarmed.")
    settle(*machines)
    assert len(third.holds()) == 2
    desk.forget(text="kayak")
    settle(*machines)
    assert [one.holds() for one in machines] == [["The bees have swarmed."]] * 3
    assert len(journal(server)) == 1
    assert "kayak" not in json.dumps(server.workspace().logs)


def test_a_tools_erasure_takes_only_that_persons_words(server, machine):
    laptop, desk = machine(), machine()
    for sender in ("111", "222"):
        laptop.say(KAYAK, origin=direct(sender))
    settle(laptop, desk)
    [found] = desk.tool("search", direct("111"), query="kayak")["items"]
    desk.tool("conclude", direct("111"), forget_ids=[found["id"]])
    settle(desk, laptop)
    assert "orange" not in laptop.block("What colour is my kayak?", direct("111"))
    assert "orange" in laptop.block("What colour is my kayak?", direct("222"))


def test_what_the_forgetting_machine_kept_is_kept_everywhere(server, machine):
    laptop, desk = machine(), machine()
    laptop.memory.remember(OPERATOR, KAYAK, f"You said: {KAYAK}")
    settle(laptop, desk)
    laptop.forget(id=next(laptop.memory._wiring.archive.inventory.records()).id)
    settle(laptop, desk, late := machine())
    assert [one.holds() for one in (laptop, desk, late)] == [[f"You said: {KAYAK}"]] * 3


@pytest.mark.parametrize("error", [0, 3600, -3600, 10**9], ids="clock off by {}".format)
def test_what_is_said_again_after_an_erasure_arrives(server, machine, monkeypatch, error):
    laptop, desk = machine(), machine()
    laptop.say(KAYAK)
    laptop.tool("conclude", conclusion="Owns a kayak")
    settle(laptop, desk)
    clock_at(monkeypatch, error)
    laptop.forget(text="kayak")
    laptop.poll()
    clock_at(monkeypatch, 0)
    desk.poll()
    assert desk.holds() == desk.holds("conclusion") == []
    desk.say(KAYAK)
    desk.tool("conclude", conclusion="Owns a kayak")
    settle(desk, laptop)
    assert laptop.holds() == [KAYAK]
    assert laptop.holds("conclusion") == ["Owns a kayak"]
    desk.forget(text="kayak")
    settle(desk, laptop)
    assert laptop.holds() == []


def test_a_card_loses_only_the_forgotten_line(server, machine):
    laptop, desk = machine(mirror=False), machine(mirror=False)
    desk.tool("profile", card=["Name: Ilka", "Owns a kayak"])
    laptop.forget(text="kayak")
    settle(laptop, desk)
    assert desk.holds("card") == ["Name: Ilka"]


@pytest.mark.parametrize("dropped", [False, True])
def test_what_was_learned_from_a_message_goes_with_it(server, machine, dropped):
    laptop, desk = machine(), machine()
    laptop.say(KAYAK, asked_at=time.time() - 90 * 86400)
    settle(laptop, desk)
    [said] = desk.memory._wiring.archive.inventory.records()
    traits = Traits(author="learner", source=said.id)
    put(
        desk.memory,
        [Record("c_1", "conclusion", "Paddles", said.at, "owner", "user", "owner", "x", "private", traits=traits)],
    )
    desk.configure(keep_days=30 * dropped)
    desk.admin.queue_everything()
    settle(desk, laptop)
    assert desk.holds() == [KAYAK] * (not dropped)
    assert desk.holds("conclusion") == laptop.holds("conclusion") == ["Paddles"]
    laptop.forget(id=said.id)
    settle(laptop, desk)
    assert desk.holds("conclusion") == laptop.holds("conclusion") == []


def test_an_import_on_a_new_machine_leaves_out_what_was_forgotten(honcho, machine, cli):
    laptop, new = machine(), machine(mirror=False)
    laptop.say(KAYAK, "The bees have swarmed.")
    laptop.admin.note("Use tabs", kind="instruction", project="loom", until="2999-01-01")
    laptop.admin.flush()
    laptop.forget(text="kayak")
    laptop.poll()
    preview = cli("import", "--from-honcho", "--home", new.home, "--preview", "--json")
    assert preview.json["forgotten"] >= 1
    assert [row["peers"] for row in preview.json["sessions"]] == [["owner"]]
    assert not cli("import", "--from-honcho", "--home", new.home, "--json").json["skipped"]
    assert new.holds() == ["The bees have swarmed."]
    [item] = [item for item in new.admin.facts() if item.text == "Use tabs"]
    assert (item.traits.kind, item.traits.scope, item.traits.until) == ("instruction", "loom", "2999-01-01")


def test_a_mirror_gets_everything_once_and_sends_nothing_back(honcho, machine):
    laptop, desk = machine(mirror=False), machine()
    laptop.say(*(f"Note {number}" for number in range(99)))
    laptop.say("word " * 6_000 + "<|endoftext|>")  # Its parts lie on two pages.
    laptop.say("My key is under the red pot.", origin=direct("111"))
    laptop.say("Lunch is at noon.", origin=group("111"))
    laptop.tool("profile", card=["Name: Ilka"])
    settle(laptop, desk)
    laptop.say("A backdated one.", asked_at=1e9)
    settle(laptop, desk)

    def messages(one):
        records = one.memory._wiring.archive.inventory.records()
        return sorted((r.id, r.text, r.readers, r.at) for r in records if r.kind == "message")

    assert len(messages(desk)) == 103
    assert messages(desk) == messages(laptop)
    assert desk.holds("card") == ["Name: Ilka"]
    assert "red pot" in desk.block("Where is my key?", direct("111"))
    assert "red pot" not in desk.block("Where is my key?", group("111"))
    desk.admin.queue_everything()
    assert desk.admin.sync().delivered == 0


def test_an_item_keeps_its_traits_and_its_history(honcho, machine):
    laptop, desk = machine(), machine()
    old = laptop.admin.note("Use tabs", kind="instruction", project="loom", until="2999-01-01")
    settle(laptop, desk)
    assert [(item.id, item.traits) for item in desk.admin.facts()] == [(old.id, old.traits)]
    new = desk.admin.note("Use spaces", replaces=[old.id])
    settle(desk, laptop)
    assert [(item.text, item.traits.kind, item.traits.scope) for item in laptop.admin.facts()] == [
        ("Use spaces", "instruction", "loom")
    ]
    assert laptop.admin.detail(old.id).replaced_by.id == new.id
    laptop.admin.end(new.id)
    settle(laptop, desk)
    assert desk.admin.facts() == []
    assert len(desk.admin.facts(history=True)) == 2


def test_an_item_that_was_downloaded_before_its_traits_is_not_doubled(server, machine):
    laptop, desk = machine(), machine()
    laptop.say(KAYAK)
    laptop.poll()
    server.fail(503, "append_to_log")
    laptop.admin.note("Use tabs", kind="instruction")
    laptop.admin.flush()
    desk.poll()
    assert [item.traits.kind for item in desk.admin.facts()] == ["detail"]
    server.heal()
    settle(laptop, desk)
    assert [item.traits.kind for item in desk.admin.facts()] == ["instruction"]


def test_honchos_conclusions_and_summaries_keep_their_audience(server, machine):
    laptop, desk, workspace = machine(mirror=False), machine(), server.workspace()
    laptop.say("Lunch is at noon.", origin=group("111"))
    settle(laptop, desk)
    peer, room = (workspace.messages[0][key] for key in ("peer_id", "session_id"))
    workspace.conclude(peer, "Brings soup to the picnic", room)
    workspace.conclude(peer, "Dreads the picnic", room, "deductive")
    workspace.cards[peer, peer], workspace.summaries[room] = ["Name: Bo"], "They planned a meal."
    desk.poll()
    server.requests.clear()
    in_group, alone = (desk.block("Who is coming to the picnic?", origin) for origin in (group("222"), direct("111")))
    assert [text in in_group for text in ("soup", "planned a meal", "Dreads", "Name: Bo")] == [True, True, False, False]
    assert [text in alone for text in ("soup", "planned a meal", "Dreads", "Name: Bo")] == [True, False, True, True]
    assert not desk.block("Who is coming to the picnic?", direct("222"))
    assert not server.requests

    workspace.conclusions.pop()
    desk.admin.sync()
    assert desk.holds("conclusion") == ["Brings soup to the picnic"]


def test_another_programs_messages_are_sealed(server, machine):
    workspace, desk = server.workspace(), machine()
    workspace.say("notes", "owner", KAYAK)
    workspace.conclude("owner", "Owns an orange kayak", "notes")
    workspace.cards["owner", "owner"] = ["Kayak: orange"]
    desk.poll()
    assert desk.holds() == [KAYAK]
    assert not desk.block("What colour is my kayak?")


def test_a_writer_that_leaves_no_word_is_found_by_a_survey(server, machine, monkeypatch):
    workspace, desk = server.workspace(), machine()
    desk.poll()

    def write(text):
        tags = {"message": f"m_{digest(text)}", "turn": text, "person": "owner", "audience": "private"}
        workspace.say("garden", "owner", text, tags, datetime(2020, 1, 1, tzinfo=UTC).isoformat())

    write("In a new session")
    assert desk.poll().downloaded == 1
    write("In the same session")
    assert desk.poll().downloaded == 0
    clock_at(monkeypatch, 25 * 3600)
    assert desk.poll().downloaded == 1


def test_a_session_that_is_deleted_and_used_again_is_read_from_its_start(server, machine):
    server.workspace().deletes_at_once = True
    laptop, desk = machine(), machine()
    laptop.say("One", origin=GARDEN)
    settle(laptop, desk)
    laptop.forget(conversation="garden")
    laptop.say("Two", "Three", origin=GARDEN)
    settle(laptop, desk)
    assert desk.holds() == ["Three", "Two"]


def test_a_journal_that_was_deleted_is_written_again(server, machine):
    laptop = machine()
    laptop.say(KAYAK)
    laptop.poll()
    laptop.forget(text="kayak")
    laptop.poll()
    server.workspace().logs[JOURNAL] = [server.workspace().say("junk", "x", "", {"entry": "{"})]
    settle(laptop, new := machine())
    assert KAYAK in server.texts()
    assert new.holds() == []


@pytest.mark.parametrize(("mirror", "requests"), [(False, 1), (True, 4)])
def test_an_idle_poll_costs_the_same_however_many_sessions_there_are(server, machine, monkeypatch, mirror, requests):
    for number in range(120):
        server.workspace().conclude("x", "A fact", server.workspace().say(f"chat{number}", "x", "Hello")["session_id"])
    (desk := machine(mirror=mirror)).poll()
    server.requests.clear()
    desk.admin.sync_if_due()
    assert not server.requests
    clock_at(monkeypatch, 60)
    desk.admin.sync_if_due()
    assert len(server.requests) == requests


def test_a_mirror_asks_honcho_only_until_its_copy_is_whole(server, machine):
    laptop, desk = machine(), machine()
    laptop.say(KAYAK)
    laptop.poll()
    assert [hit.source for hit in desk.memory.recall(OPERATOR, "Where is my kayak?").matches] == ["honcho"]
    desk.poll()
    server.fail("hang")
    server.requests.clear()
    recall = desk.memory.recall(OPERATOR, "Where is my kayak?", recent=[])
    assert "shed" in recall.text
    assert not recall.degraded
    assert not server.requests


def test_an_interrupted_download_goes_on_where_it_was(server, machine, cli):
    for number in range(250):
        server.workspace().say("notes", "user-1", f"Note {number}")
    desk = machine()
    server.fail(503, "list_messages", when=lambda request: request.query["page"] == "3")
    with pytest.raises(HonchoError):
        desk.poll()
    status = cli("status", "--home", desk.home).out
    assert "mirror not complete yet" in status
    assert "HTTP 503" in status
    server.heal()
    assert cli("sync", "--home", desk.home, "--json").json["downloaded"] == 50
    assert "mirror complete as of 20" in cli("status", "--home", desk.home).out


def test_a_host_syncs_by_itself(server, machine, configure, open_memory, monkeypatch):
    monkeypatch.setattr("memory_honcho.honcho.sync.POLL_SECONDS", 0.05)
    configure(mirror=True)
    laptop, host = machine(), open_memory()
    host.remember(OPERATOR, "The bees have swarmed.", "")
    laptop.say(KAYAK)
    laptop.poll()
    eventually(lambda: KAYAK in archived(host))
    laptop.forget(text="kayak")
    laptop.poll()
    eventually(lambda: not files_holding(host.paths.data, "orange"))
    eventually(lambda: laptop.poll() and laptop.holds() == ["The bees have swarmed."])


def test_sync_needs_a_server(cli):
    assert "No Honcho server is configured" in cli("sync").err


def test_a_machine_that_was_away_reads_erasures_before_it_asks_honcho(server, machine, monkeypatch):
    laptop, desk = machine(), machine(mirror=False)
    laptop.say(KAYAK)
    settle(laptop, desk)
    assert "shed" in desk.block("Where is my kayak?")
    laptop.forget(text="kayak")
    laptop.poll()
    clock_at(monkeypatch, 3600)
    assert "shed" not in desk.block("Where is my kayak?")


def test_what_arrives_while_the_preview_is_read_is_erased_only_once_shown(server, machine):
    laptop, desk = machine(), machine()
    laptop.say(KAYAK)
    plan = desk.admin.plan_forgetting(text="kayak")
    settle(laptop, desk)
    assert desk.holds() == [KAYAK]
    with pytest.raises(PlanChangedError):
        desk.admin.forget(plan)
    assert desk.holds() == [KAYAK]
    desk.forget(text="kayak")
    assert desk.holds() == []


def test_what_was_said_after_an_offline_erasure_outlives_the_sessions_deletion(server, machine):
    server.workspace().deletes_at_once = True
    laptop, desk = machine(mirror=False), machine()
    desk.say("Before", origin=GARDEN)
    desk.poll()
    laptop.forget(conversation="garden")
    desk.say("After", origin=GARDEN)
    desk.poll()
    server.fail(503, "delete_session")
    with pytest.raises(HonchoError):
        laptop.poll()
    assert len(server.named("delete_session")) == 1
    server.heal()
    settle(desk, laptop, late := machine())
    assert server.texts() == ["After"]
    assert desk.holds() == late.holds() == ["After"]


def test_honcho_reasons_every_so_many_turns_and_never_in_a_group(server, machine):
    desk = machine(mirror=False, reasoning_cadence=2)
    server.workspace().cards["owner", "owner"] = ["Name: Ilka"]
    for number in range(5):
        desk.say(f"Turn {number}")
        desk.say(f"Turn {number}", origin=group("111"))
        desk.admin.sync_if_due()
    assert [request.path.split("/")[-2] for request in server.named("chat")] == ["owner", "owner"]
    assert "Reasoned at low" in desk.block("Book a table.")
    desk.configure(peers={"telegram:1": "owner"})
    assert "Reasoned at low" in desk.block("Book a table.", direct("1"))
    assert "Reasoned at low" not in desk.block("Book a table.", group("1"))
    assert "Reasoned at low" not in desk.block("Book a table.", direct("111"))
    desk.forget(text="Turn 3")
    assert "Reasoned at low" not in desk.block("Book a table.")


def test_honcho_does_not_reason_unasked(server, machine):
    desk = machine()
    desk.say("One", "Two")
    desk.admin.sync_if_due()
    assert server.texts() == ["One", "Two"]
    assert not server.named("chat")


def test_the_wizard_offers_a_mirror_only_with_a_server(paths, monkeypatch):
    monkeypatch.setattr("typer.prompt", lambda *_question, default=None, **_more: default)
    monkeypatch.setattr(wizard, "confirm", lambda question: "copy of the whole workspace" in question)
    assert wizard.ask(paths, {"base_url": "http://127.0.0.1:1"}, [])["mirror"] is True
    assert "mirror" not in wizard.ask(paths, {}, [])


def test_an_inference_waits_for_the_messages_that_it_may_draw_on(server, machine):
    desk, workspace = machine(), server.workspace()
    desk.say(KAYAK, origin=GARDEN)
    workspace.conclude("owner", "Likes boats", "garden", "deductive")
    settle(desk)
    workspace.conclude("owner", "Likes boats a lot", "garden", "deductive")
    desk.poll()
    assert len(desk.holds("conclusion")) == 2
    workspace.say("garden", "owner", "Somebody else, through another program: I owe Bo money.")
    workspace.conclude("owner", "Is in debt", "garden", "deductive")
    desk.poll()
    assert "Is in debt" not in desk.holds("conclusion")


def test_a_mirror_drops_at_once_what_honcho_deleted_for_an_erasure(server, machine):
    laptop, desk = machine(), machine()
    laptop.tool("profile", card=["Name: Al"])
    settle(laptop, desk)
    assert desk.holds("card") == ["Name: Al"]
    laptop.forget(id=laptop.memory._wiring.archive.inventory.cards()[0].id)
    settle(laptop, desk)
    assert desk.holds("card") == [""]


def test_our_own_sessions_are_in_no_answer(honcho, machine, cli):
    desk = machine(mirror=False)
    desk.say(KAYAK, "The bees have swarmed.")
    desk.forget(text="bees")
    desk.poll()
    assert {session.id for session in honcho.sessions()} >= {JOURNAL, ACTIVITY}
    assert {found.content for found in honcho.search("entry tombstones kayak")} <= {KAYAK, "The bees have swarmed."}
    assert not honcho.queue_status(session=JOURNAL).total_work_units
    for command in (["doctor"], ["search", "entry"], ["show", "peers"], ["import", "--from-honcho", "--preview"]):
        shown = cli(*command, "--home", desk.home).out
        assert shown
        assert not [name for name in (JOURNAL, ACTIVITY, SCRIBE) if name in shown]


def test_honcho_is_not_asked_while_the_erasures_cannot_be_read(server, machine):
    desk = machine(mirror=False, timeout_seconds=1)
    server.workspace().say("notes", "owner", KAYAK)
    server.fail("hang", "read_log")
    result = desk.tool("search", query="kayak")
    assert "timed out after 1 s" in result["degraded"]
    assert not result["items"]
    assert len(server.named("read_log")) == 1
    server.heal()
    assert desk.tool("search", query="kayak")["items"]


def test_a_session_that_cannot_be_listed_holds_up_no_other(server, machine):
    for name in ("attic", "garden"):
        server.workspace().say(name, "user-1", f"In the {name}")
    server.fail(500, "list_messages", when=lambda request: "attic" in request.path)
    with pytest.raises(HonchoError):
        (desk := machine()).poll()
    assert desk.holds() == ["In the garden"]
    assert desk.admin.freshness().sessions_left == 1


@pytest.mark.parametrize("deletes_first", [False, True])
def test_a_clock_far_ahead_takes_no_later_message_with_a_session(server, machine, monkeypatch, deletes_first):
    server.workspace().deletes_at_once = True
    laptop, desk = machine(), machine()
    laptop.say("Before", origin=GARDEN)
    laptop.poll()
    clock_at(monkeypatch, 5 * 86400)
    laptop.forget(conversation="garden")
    clock_at(monkeypatch, 3600)
    desk.say("After", origin=GARDEN)
    desk.poll()
    if deletes_first:
        laptop.admin.flush()
    settle(laptop, desk, laptop)
    assert server.texts() == ["After"]
    assert laptop.holds() == desk.holds() == ["After"]
