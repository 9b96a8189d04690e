"""A fact's sources are recorded, never guessed. It goes when the last one goes, whoever saved it."""

import time

import pytest

from memory_honcho import Origin
from memory_honcho.errors import InputError
from support.doors import stored
from support.helpers import OPERATOR, direct, group
from support.learning import item, reply
from support.machines import settle

FIRST, SECOND = Origin("first", conversation="monday"), Origin("second", conversation="friday")
BEES = "Keeps bees"


def conclude(memory, origin, **arguments):
    result = memory.run_tool(origin, "honcho_conclude", arguments)
    assert "error" not in result, result
    return result


def turn(memory, origin, said, fact, **more):
    began = time.time()
    memory.recall(origin, said)
    result = conclude(memory, origin, conclusion=fact, **more)
    memory.remember(origin, said, "Noted.", asked_at=began)
    return result["id"]


def forget(memory, **choice):
    memory.admin.forget(plan := memory.admin.plan_forgetting(**choice))
    return plan


def facts(memory):
    return [fact.text for fact in memory.admin.facts(history=True)]


@pytest.fixture(params=["model", "learner"])
def state(request, still, configure):
    def by_the_learner(origin, said, fact):
        configure(learn_with="host")
        still.use_host_model(lambda _system, _prompt: reply(item(fact, said)))
        still.remember(origin, said, "Noted.")
        still.admin.learn()

    return by_the_learner if request.param == "learner" else lambda *arguments: turn(still, *arguments)


@pytest.mark.parametrize("choice", [{"conversation": "monday"}, {"chat": "first"}, {"text": "orchard"}])
def test_a_fact_from_two_chats_stays_until_both_are_gone(still, state, choice):
    state(FIRST, "I keep bees in the orchard", BEES)
    state(SECOND, "I keep bees, as you know", BEES)
    [fact] = still.admin.facts()
    assert not forget(still, **choice).counts["conclusion"]
    assert still.admin.detail(fact.id).source.text == "I keep bees, as you know"
    assert BEES in still.recall(Origin("third"), "Hello").text
    assert forget(still, text="as you know").counts["conclusion"] == 1
    assert facts(still) == []


def test_a_fact_goes_with_its_only_source_whoever_saved_it(server, still, state):
    state(FIRST, "Dr Okafor diagnosed me with diabetes", "Has diabetes")
    still.flush()
    assert "Has diabetes" in still.recall(SECOND, "Hello").text
    plan = forget(still, text="Dr Okafor")
    assert plan.samples[0].record.text == "Has diabetes"
    still.flush()
    assert "diabetes" not in still.recall(SECOND, "Hello").text
    assert facts(still) == server.workspace().conclusions == []


def test_what_the_operator_wrote_does_not_go_with_a_chat_that_repeated_it(still, state):
    still.admin.note(BEES)
    state(FIRST, "I keep bees in the orchard", BEES)
    forget(still, text="orchard")
    assert facts(still) == [BEES]


def test_a_fact_that_was_said_in_a_group_and_in_private_leaves_the_group_with_its_chat(still):
    turn(still, group("17"), "I keep bees in the orchard", BEES)
    turn(still, direct("17"), "I keep bees, as you know", BEES)
    assert BEES in still.recall(group("42"), "Who keeps bees?").text
    forget(still, text="orchard")
    assert BEES not in still.recall(group("42"), "Who keeps bees?").text
    assert BEES in still.recall(direct("17"), "Hello").text
    assert [check for check in still.admin.checks() if check.state == "failed"] == []


def test_a_fact_that_outlives_its_conversation_stays_in_honcho_and_on_the_other_machine(server, machine):
    laptop, desk = machine(), machine()
    server.workspace().deletes_at_once = True
    turn(laptop.memory, FIRST, "I keep bees in the orchard", BEES)
    turn(laptop.memory, SECOND, "I keep bees, as you know", BEES)
    settle(laptop, desk)
    laptop.forget(conversation="monday")
    settle(laptop, desk)
    assert [(one["content"], one["session_id"]) for one in server.workspace().conclusions] == [(BEES, "friday")]
    assert facts(laptop.memory) == facts(desk.memory) == [BEES]
    desk.forget(text="as you know")
    settle(desk, laptop)
    assert facts(laptop.memory) == facts(desk.memory) == server.workspace().conclusions == []


def test_sources_survive_an_export(still, cli, tmp_path, open_memory):
    turn(still, FIRST, "I keep bees in the orchard", BEES)
    turn(still, SECOND, "I keep bees, as you know", BEES)
    still.admin.export_to(tmp_path / "export.jsonl")
    assert cli("import", tmp_path / "export.jsonl", "--home", tmp_path / "new").code == 0
    other = open_memory(tmp_path / "new")
    forget(other, text="orchard")
    assert facts(other) == [BEES]
    forget(other, text="as you know")
    assert facts(other) == []


def test_deleting_a_fact_offers_its_turn_too(still, state, cli):
    state(FIRST, "I keep bees in the orchard", BEES)
    [fact] = still.admin.facts()
    shown = cli("forget", "--id", fact.id, stdin="n\n").out
    assert "--with-sources" in shown and "I keep bees in the orchard" in shown
    assert cli("forget", "--id", fact.id, "--with-sources", "--yes").code == 0
    assert facts(still) == stored(cli) == []


@pytest.mark.parametrize("origin", [OPERATOR, FIRST])
def test_a_source_is_never_guessed(still, cli, origin):
    fact = conclude(still, origin, conclusion="Lives in Lyon")["id"]
    still.remember(origin, "The hallway is green", "Noted.")
    assert still.admin.detail(fact).source is None
    assert conclude(still, origin, forget_ids=[fact])["forgotten"] == [fact]
    assert stored(cli) == ["The hallway is green", "Noted."]


def test_a_tool_shows_the_other_facts_that_would_go_before_it_erases_them(still):
    said, began = "I live in Lyon and I keep bees", time.time()
    still.recall(FIRST, said)
    lyon, bees = (conclude(still, FIRST, conclusion=text)["id"] for text in ("Lives in Lyon", BEES))
    still.remember(FIRST, said, "Noted.", asked_at=began)
    still.recall(SECOND, "Forget that I live in Lyon")
    shown = conclude(still, SECOND, forget_ids=[lyon])
    assert (shown["forgotten"], [one["id"] for one in shown["would_also_go"]]) == ([], [bees])
    assert len(facts(still)) == 2
    still.recall(SECOND, "Yes, forget Lyon and the bees")
    assert len(conclude(still, SECOND, forget_ids=[lyon, bees])["forgotten"]) == 4
    assert facts(still) == []


def test_a_correction_keeps_the_end_date_unless_it_is_cleared(still):
    old = still.admin.note("Is staying in Rome", until="2999-03-31")
    new = still.admin.note("Is staying in Naples", replaces=[old.id])
    assert new.traits.until == "2999-03-31"
    assert still.admin.note("Lives in Naples", replaces=[new.id], until="").traits.until == ""


@pytest.mark.parametrize("by_tool", [False, True])
def test_a_turn_is_erased_without_its_namesake_in_another_chat(still, cli, by_tool):
    still.remember(Origin("first"), "The hallway is green", "A calm colour.", turn="1")
    origin, said, began = Origin("second"), "I keep bees", time.time()
    still.recall(origin, said)
    fact = conclude(still, origin, conclusion=BEES)["id"]
    still.remember(origin, said, "Noted.", turn="1", asked_at=began)
    if by_tool:
        still.recall(origin, "Forget that I keep bees")
        conclude(still, origin, forget_ids=[fact])
    else:
        forget(still, id=fact, with_sources=True)
    assert stored(cli) == ["The hallway is green", "A calm colour."]


def test_a_chat_does_not_take_the_facts_that_came_from_no_chat(still):
    still.remember(group("1"), "The picnic is by the weir", "Noted.")
    [message, _] = still.admin.messages()
    still.admin.note("The club meets on Fridays", group=message.conversation)
    assert forget(still, chat=message.id).counts["message"] == 2
    assert facts(still) == ["The club meets on Fridays"]


@pytest.mark.parametrize("host", ["codex", "hermes", "openclaw"])
def test_a_chat_is_found_by_the_id_that_any_host_shows(still, cli, host):
    still.remember(Origin(f"{host}:abc"), "I keep bees", "")
    still.remember(Origin(f"{host}:abcd"), "The hallway is green", "")
    forget(still, chat="abc")
    assert stored(cli) == ["The hallway is green"]


def test_an_id_that_two_hosts_have_erases_nothing(still, cli):
    still.remember(Origin("codex:1"), "I keep bees", "")
    still.remember(Origin("gemini:1"), "The hallway is green", "")
    with pytest.raises(InputError, match="codex:1, gemini:1"):
        forget(still, chat="1")
    forget(still, chat="gemini:1")
    assert stored(cli) == ["I keep bees"]
