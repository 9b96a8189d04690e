"""What Honcho holds for us: all of a long list is read, an item outlives its twin, and what is erased goes."""

import time

import pytest

from memory_honcho import Origin
from support.machines import settle

GARDEN = Origin(conversation="garden")
RULE = "Always answer in Estonian"


def conclusions_in(honcho):
    """Those of every observer. It takes 100 at the most."""
    path = f"/v3/workspaces/{honcho.workspace_id}/conclusions/list"
    return [one["content"] for one in honcho._http.post(path, body={}, query={"size": 100})["items"]]


def conclude_in_batches(honcho, total=454):
    """The conclusions of one batch have one time, and the batches straddle the pages."""
    own = honcho.peer("owner").conclusions
    for start in range(0, total, 70):
        own.create([{"content": f"Kayak trip number {number}"} for number in range(start, min(start + 70, total))])


def delete_as_a_twin(honcho, text):
    """As the deriver does, which puts its own words in that place."""
    own = honcho.peer("owner").conclusions
    [ours] = [one for one in own.list(size=100) if one.content == text]
    own.create([{"content": f"owner says: {text}", "session_id": ours.session_id}])
    own.delete(ours.id)


def test_every_one_of_several_hundred_conclusions_is_deleted(honcho, machine):
    conclude_in_batches(honcho)
    laptop = machine(mirror=False)
    laptop.forget(peer="owner")
    laptop.poll()
    assert conclusions_in(honcho) == []


def test_a_mirror_gets_and_keeps_every_one_of_several_hundred_conclusions(honcho, machine):
    conclude_in_batches(honcho)
    desk = machine()
    desk.say("Hello there")
    for _ in range(2):
        desk.admin.sync()
        assert sum(text.startswith("Kayak trip") for text in desk.holds("conclusion")) == 454


def test_sessions_and_peers_that_were_made_at_one_time_are_all_listed(server, machine):
    workspace = server.workspace()
    for number in range(250):
        workspace.say(f"chat{number}", f"person{number}", f"Hello {number}")
        workspace.created[f"chat{number}"] = workspace.created[f"person{number}"] = "2025-01-01T00:00:00+00:00"
    desk = machine()
    assert len(desk.client().peers()) == 250
    assert desk.admin.sync().downloaded == 250


def test_long_lists_of_sessions_and_peers_are_whole(honcho, machine):
    people = {f"person{number}" for number in range(130)}
    for name in people:
        honcho.session(name, peers=[name])
    client = machine().client()
    assert sorted(client.peers()) == sorted(client.sessions()) == sorted(people)


def test_a_rule_that_honcho_deleted_as_a_twin_reaches_a_later_mirror(honcho, machine):
    laptop = machine()
    laptop.admin.note(RULE, kind="instruction", project="loom")
    laptop.poll()
    delete_as_a_twin(honcho, RULE)
    late = machine()
    for _ in range(2):
        late.admin.sync()
        rules = [(one.text, one.traits.scope) for one in late.admin.facts() if one.traits.kind == "instruction"]
        assert rules == [(RULE, "loom")]


@pytest.mark.parametrize("resent", [False, True], ids=["sent once", "sent again"])
@pytest.mark.parametrize("way", ["id", "text", "peer", "end", "text, elsewhere", "id, on a mirror"])
def test_a_fact_that_is_erased_or_ended_leaves_no_text_in_honcho(honcho, machine, way, resent):
    laptop, desk, stranger = machine(), machine(), machine(mirror=False)
    rule = laptop.admin.note(RULE, kind="instruction")
    settle(laptop, desk)
    own = honcho.peer("owner").conclusions
    own.delete(own.list().items[0].id)
    if resent:
        laptop.admin.queue_everything()
        settle(laptop, desk)
    assert any(RULE in text for text in conclusions_in(honcho))

    if way == "end":
        laptop.admin.end(rule.id)
    else:
        name, _, place = way.partition(", ")
        forgetting = {"": laptop, "elsewhere": stranger, "on a mirror": desk}[place]
        forgetting.forget(**{name: {"id": rule.id, "text": "Estonian", "peer": "owner"}[name]})
        forgetting.poll()
    if way == "end":
        laptop.poll()
    assert conclusions_in(honcho) == []


@pytest.mark.parametrize("choice", [{"text": "kayak"}, {"conversation": "garden"}], ids=str)
def test_an_item_saved_before_an_older_erasure_arrives_reaches_later_mirrors(server, machine, choice):
    server.workspace().deletes_at_once = True
    laptop, desk = machine(mirror=False), machine()
    laptop.say("My kayak is orange.", origin=GARDEN)
    laptop.poll()
    laptop.forget(**choice)
    desk.tool("conclude", GARDEN, conclusion="Has bought a new kayak")
    settle(desk, laptop)
    (late := machine()).poll()
    assert late.holds("conclusion") == desk.holds("conclusion") == ["Has bought a new kayak"]
    assert [one["content"] for one in server.workspace().conclusions] == ["Has bought a new kayak"]


def test_a_fact_said_on_two_machines_stays_everywhere_until_both_chats_are_gone(server, machine):
    laptop, desk = machine(), machine()
    for one, origin in ((laptop, GARDEN), (desk, Origin(conversation="hives"))):
        text = f"I keep bees, as I said in {origin.conversation}"
        began = time.time()
        one.memory.recall(origin, text)
        one.tool("conclude", origin, conclusion="Keeps bees")
        one.say(text, origin=origin, asked_at=began)
        settle(one, laptop, desk)
    assert [len(one.admin.facts()[0].traits.sources) for one in (laptop, desk)] == [2, 2]
    laptop.forget(conversation="garden")
    settle(laptop, desk, late := machine())
    assert [one.holds("conclusion") for one in (laptop, desk, late)] == [["Keeps bees"]] * 3
    desk.forget(conversation="hives")
    settle(desk, laptop, late)
    assert [one.holds("conclusion") for one in (laptop, desk, late)] == [[]] * 3
    assert server.workspace().conclusions == server.workspace().spares == []
