"""What one machine learns and tidies, the others know. The chats are invented, and the replies model-written."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from memory_honcho import Origin
from memory_honcho.honcho.wire import JOURNAL
from memory_honcho.model.steps import worklog_id
from support.doors import clock_off_by
from support.helpers import OPERATOR, direct, files_holding, group
from support.learning import ScriptedModel, change, item, reply
from support.machines import settle
from support.released import released_host, unpack_release

FEET = "Has wide feet"
CAT, AGE, FUR = "Has a cat called Miso", "The cat Miso is twelve years old", "The cat Miso has grey fur"
WITH_AGE = change("merge", CAT, AGE, text="Has a cat called Miso, twelve years old")
WITH_FUR = change("merge", CAT, FUR, text="Has a cat called Miso, with grey fur")
PORTO, GHENT = "Lives in Porto", "Lives in Ghent"
RAN, RAN_AGAIN = "Ran along the canal before breakfast", "Ran ten laps before breakfast"
SUMMARY = "They planned the move of the beehives to the orchard."
NEW_CHAT = Origin("new")
both_modes = pytest.mark.parametrize("mirror", [False, True], ids=["default", "mirror"])


@pytest.fixture
def home(machine):
    """A machine with default settings but for the learner."""
    return lambda mirror=False: machine(mirror=mirror, learn_with="host")


@pytest.fixture
def pair(honcho, home):
    """Two machines that know the same facts, enough to tidy."""
    laptop, desk = home(), home()
    boxes = [f"Keeps box {number} in the attic" for number in range(9)]
    laptop.say(". ".join(boxes))
    laptop.learn(*(item(box, box, "detail") for box in boxes))
    for text in (CAT, AGE, FUR):
        tell(laptop, text)
    settle(laptop, desk)
    return laptop, desk


def tell(one, text, origin=None, **more):
    one.say(f"As I was saying. {text}", origin=origin or Origin(text))
    one.learn(item(text, text, **more))
    return next(fact for fact in one.admin.facts() if fact.text == text)


def tidy(one, *changes):
    results = one.tidy(lambda _texts: changes)
    assert len(results) == len(changes)
    return results


def current(one):
    facts = (fact for fact in one.admin.facts() if fact.traits.author != "import")
    return sorted(fact.text for fact in facts if "attic" not in fact.text)


def agreed(*machines):
    settle(*machines)
    for one in machines[1:]:
        assert one.facts() == machines[0].facts()
    return current(machines[0])


def held_for_machines(honcho):
    """Every text that Honcho has in the scribe's view or in the journal."""
    path = f"/v3/workspaces/{honcho.workspace_id}/conclusions/list"
    filters = {"observer_id": "memory-honcho-sync"}
    spares = honcho._http.post(path, body={"filters": filters}, query={"size": 100})["items"]
    return json.dumps(
        [[one["content"] for one in spares], [one.metadata for one in honcho.session(JOURNAL).messages()]]
    )


@both_modes
def test_a_learned_fact_arrives_with_its_traits_and_is_not_paid_for_again(honcho, home, mirror):
    laptop, desk = home(), home(mirror)
    tell(laptop, FEET, kind="detail", cues=["galoshes"])
    tell(laptop, "Is allergic to walnuts", essential=True, until="2999-01-01")
    assert agreed(laptop, desk) == [FEET, "Is allergic to walnuts"]
    assert FEET in desk.block("Which galoshes should I buy?", NEW_CHAT)
    assert "walnuts" in desk.block("Plan a picnic.", NEW_CHAT)
    desk.configure(mirror=True)
    desk.poll()
    assert len(desk.holds()) == 2
    assert desk.learn() == []
    assert FEET not in [one.content for one in honcho.peer("owner").conclusions.list()]
    journal = json.dumps([one.metadata for one in honcho.session(JOURNAL).messages()])
    assert not [word for word in ("wide feet", "galoshes", "walnuts") if word in journal]


def test_turns_that_wait_here_are_done_once_another_machine_has_read_them(server, home):
    laptop, desk = home(), home(mirror=True)
    laptop.say(FEET)
    settle(laptop, desk)
    assert len(desk.learn(item(FEET, FEET))) == 1
    assert agreed(desk, laptop) == [FEET]
    assert laptop.learn() == []


def test_audiences_and_projects_hold_on_the_other_machine(server, home, tmp_path):
    laptop, desk = home(), home()
    for name in ("loom", "kiln"):
        (tmp_path / name).mkdir()
    loom, kiln = (Origin(name, directory=tmp_path / name) for name in ("loom", "kiln"))
    said = {"Owes the bank money": direct("111"), "Brings soup on Fridays": group("111"), "Builds with bazel": loom}
    for text, origin in said.items():
        tell(laptop, text, origin, project=origin is loom)
    settle(laptop, desk)
    readers = {"them": direct("111"), "room": group("222"), "other": direct("222"), "loom": loom, "kiln": kiln}
    blocks = {name: desk.block("Plan my day.", origin) for name, origin in readers.items()}
    told = {name: [text for text in said if text in block] for name, block in blocks.items()}
    assert told == {
        "them": ["Owes the bank money", "Brings soup on Fridays"],
        "room": ["Brings soup on Fridays"],
        "other": [],
        "loom": ["Builds with bazel"],
        "kiln": [],
    }


def test_an_ending_arrives_and_a_later_machine_gets_the_history(honcho, home):
    laptop, desk = home(), home()
    tell(laptop, PORTO)
    saved = laptop.tool("conclude", conclusion="Works in Porto")
    assert saved
    desk.configure(mirror=True)
    settle(laptop, desk)
    tell(desk, GHENT, replaces=[PORTO, "Works in Porto"])
    assert agreed(desk, laptop) == [GHENT]
    assert "Works in Porto" not in [one.content for one in honcho.peer("owner").conclusions.list()]
    (late := home()).poll()
    assert sorted((fact.text, fact.outdated) for fact in late.facts()) == [(GHENT, False), (PORTO, True)]


def test_a_fact_that_is_ended_and_resumed_is_current_everywhere(server, home):
    laptop, desk = home(), home()
    fact = tell(laptop, PORTO)
    settle(laptop, desk)
    desk.admin.end(fact.id)
    assert agreed(desk, laptop) == []
    laptop.admin.resume(fact.id)
    assert agreed(laptop, desk) == [PORTO]


@pytest.mark.parametrize("heard", [False, True], ids=["at once", "once it has arrived"])
def test_what_the_operator_decided_outlasts_the_learner_until_they_undo_it(server, home, heard):
    laptop, desk = home(), home()
    tell(laptop, PORTO)
    settle(laptop, desk)
    admin = desk.admin
    admin.note(PORTO, kind="detail", essential=True)
    desk.admin.flush()
    tell(laptop, PORTO, Origin("again"))
    laptop.admin.flush()
    if heard:
        agreed(laptop, desk)
        assert [(one.traits.author, one.traits.kind) for one in laptop.facts()] == [("operator", "detail")]
    admin.undo(admin.changes())
    agreed(desk, laptop, late := home())
    assert [(one.traits.author, one.traits.essential) for one in late.facts()] == [("learner", False)]


@pytest.mark.parametrize("where", ["laptop", "desk"])
@pytest.mark.parametrize("way", ["fact", "message", "text", "words of the message", "peer"])
def test_an_erasure_on_either_machine_takes_the_fact_and_its_text_in_honcho(honcho, home, where, way):
    machines = {"laptop": home(), "desk": home()}
    fact = tell(machines["laptop"], FEET, cues=["galoshes"])
    settle(*machines.values())
    assert FEET in held_for_machines(honcho)
    choices = {
        "fact": {"id": fact.id},
        "message": {"id": fact.traits.source},
        "text": {"text": "wide feet"},
        "words of the message": {"text": "was saying"},
        "peer": {"peer": "owner"},
    }
    machines[where].forget(**choices[way])
    machines[where].poll()
    if (where, way) != ("desk", "words of the message"):  # Only the laptop has those.
        assert FEET not in held_for_machines(honcho)
    assert agreed(*machines.values(), home()) == []
    assert "galoshes" not in held_for_machines(honcho)
    assert not files_holding(machines["desk"].folder, "galoshes")


def test_a_fact_from_a_message_that_was_erased_meanwhile_is_deleted_by_whoever_sees_it(server, home):
    laptop, desk = home(), home(mirror=True)
    laptop.say(FEET)
    settle(laptop, desk)
    desk.forget(id=next(desk.memory._wiring.archive.inventory.records()).id)
    laptop.learn(item(FEET, FEET))
    laptop.poll()
    assert server.workspace().spares
    desk.poll()
    assert current(desk) == server.workspace().spares == []


@pytest.mark.parametrize("where", ["laptop", "desk"])
def test_a_forgotten_cue_leaves_honcho_and_the_fact_stays(honcho, home, where):
    machines = {"laptop": home(), "desk": home()}
    tell(machines["laptop"], FEET, direct("111"), cues=["galoshes", "boots"])
    settle(*machines.values())
    machines[where].forget(text="galoshes")
    machines[where].poll()
    assert "galoshes" not in held_for_machines(honcho)
    assert agreed(*machines.values(), late := home()) == [FEET]
    assert [fact.traits.cues for fact in late.facts()] == [("boots",)]


@pytest.mark.parametrize("way", ["id", "conversation"])
def test_a_fact_that_was_said_again_in_private_leaves_the_room_everywhere(server, home, way):
    server.workspace().deletes_at_once = True
    laptop, desk = home(), home()
    fact = tell(laptop, FEET, group("111"))
    laptop.say(FEET, origin=direct("111"))
    laptop.learn(item(FEET, FEET))
    settle(laptop, desk)
    assert FEET in desk.block("Plan my day.", group("222"))
    laptop.forget(**{way: fact.traits.source if way == "id" else fact.conversation})
    assert agreed(laptop, desk, home()) == [FEET]
    assert FEET not in desk.block("Plan my day.", group("222"))
    assert FEET in desk.block("Plan my day.", direct("111"))


def test_a_result_and_its_undoing_arrive(honcho, pair, home):
    laptop, desk = pair
    [result] = tidy(laptop, WITH_AGE)
    assert agreed(laptop, desk, late := home()) == [result.text, FUR]
    assert [ground.text for ground in late.admin.detail(result.id).grounds] == [CAT, AGE]
    desk.admin.undo_tidying()
    assert agreed(desk, laptop, late) == [CAT, FUR, AGE]
    assert result.text not in held_for_machines(honcho)
    assert laptop.tidy(lambda _texts: [WITH_AGE]) == []


def test_erasing_a_ground_elsewhere_gives_the_other_again(pair):
    laptop, desk = pair
    [result] = tidy(laptop, WITH_AGE)
    settle(laptop, desk)
    desk.forget(id=result.traits.grounds[1])
    assert agreed(desk, laptop) == [CAT, FUR]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("second", [WITH_AGE, WITH_FUR], ids=["the same", "a clash"])
def test_two_machines_that_tidy_at_once_end_up_with_the_earlier_run(pair, home, second, first):
    tidy(pair[0], WITH_AGE)
    tidy(pair[1], second)
    assert agreed(pair[first], pair[1 - first], home()) == [WITH_AGE["text"], FUR]


@pytest.mark.parametrize("first", [0, 1])
def test_a_pattern_that_two_machines_word_differently_ends_up_in_one_wording(honcho, pair, home, first):
    tell(pair[0], RAN)
    tell(pair[1], RAN_AGAIN)
    settle(*pair)
    for one, text in zip(pair, ("Usually runs before breakfast", "Often runs before breakfast"), strict=True):
        tidy(one, change("pattern", RAN, RAN_AGAIN, text=text))
    assert "(inferred) Usually runs before breakfast" in agreed(pair[first], pair[1 - first], home())
    assert "Often" not in held_for_machines(honcho)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("what", ["replaced", "erased", "made essential"])
def test_a_result_gives_way_to_what_became_of_a_ground_meanwhile(pair, home, what, first):
    laptop, desk = pair
    [result] = tidy(laptop, WITH_AGE)
    left = [CAT, FUR]
    if what == "replaced":
        left.append(tell(desk, "The cat Miso is thirteen years old", replaces=[AGE]).text)
    elif what == "erased":
        desk.forget(id=result.traits.grounds[1])
    else:
        left.append(desk.admin.note(AGE, essential=True).text)
    assert agreed(pair[first], pair[1 - first], home()) == left


def test_the_commands_send_what_they_have_made_before_they_end(server, home, configure, cli, open_memory):
    desk = home()
    with closing(open_memory()) as memory:
        memory.remember(OPERATOR, FEET, "")
    with ScriptedModel() as model:
        configure(learn_with="scripted", learn_base_url=model.url)
        model.standing = reply(item(FEET, FEET))
        assert cli("learn", "--yes").code == 0
    desk.poll()
    assert current(desk) == [FEET]


def test_facts_count_as_new_to_tidying_only_where_they_were_learned(pair):
    assert [bool(one.memory._wiring.archive.tidying.shelves(unread=1)) for one in pair] == [True, False]


def test_what_was_learned_before_honcho_was_connected_waits_for_resync(server, home):
    laptop, desk = home(), home()
    laptop.configure(base_url="")
    for text in (CAT, AGE, *(f"Keeps box {number} in the attic" for number in range(6))):
        tell(laptop, text)
    laptop.configure(base_url=server.url)
    tidy(laptop, WITH_AGE)
    settle(laptop, desk)
    assert "Miso" not in repr(server.workspaces)
    laptop.admin.queue_everything()
    assert agreed(laptop, desk) == [WITH_AGE["text"]]


class TestSummaries:
    @pytest.fixture
    def summarised(self, home):
        laptop = home()
        laptop.say("Help me plan the move of the beehives.", "They go to the orchard.", origin=Origin("bees"))
        laptop.learn(summary=SUMMARY)
        laptop.poll()
        return laptop

    @both_modes
    def test_the_other_machine_knows_where_we_left_off(self, honcho, home, mirror):
        laptop, desk = home(), home(mirror)
        desk.say("We talked about the roof.", origin=Origin("roof"))
        desk.learn(summary="They talked about the roof.")
        laptop.say("We planned the move of the beehives to the orchard.", origin=Origin("bees"))
        laptop.learn(summary=SUMMARY)
        settle(desk, laptop)
        for one in (laptop, desk):
            assert one.block("Where did we leave off?", NEW_CHAT).count(SUMMARY) == 1
            assert SUMMARY in one.block("Good morning, what is new?", NEW_CHAT)
            assert "beehives" not in one.block("Where did we leave off?", direct("111"))
        assert "roof" not in held_for_machines(honcho)

    @pytest.mark.parametrize("way", ["message", "text", "summary"])
    def test_it_goes_with_an_erasure_while_its_machine_is_away(self, honcho, summarised, home, way):
        desk = home()
        desk.poll()
        assert SUMMARY in desk.block("Where did we leave off?", NEW_CHAT)
        first, last = summarised.memory._wiring.archive.inventory.records()
        forgetting = summarised if way == "summary" else home(mirror=True)
        forgetting.poll()
        forgetting.forget(
            **{"message": {"id": first.id}, "text": {"text": "planned"}, "summary": {"summary": last.id}}[way]
        )
        forgetting.admin.flush()
        assert SUMMARY not in held_for_machines(honcho)
        desk.poll()
        assert SUMMARY not in desk.block("Where did we leave off?", NEW_CHAT)
        assert not files_holding(desk.folder, "planned")

    def test_one_that_is_written_after_an_erasure_arrives(self, server, summarised, home):
        summarised.forget(text="beehives")
        summarised.say("We planted pears in the orchard.", origin=Origin("bees"))
        summarised.learn(summary="They planted pears in the orchard.")
        settle(summarised, desk := home())
        assert "They planted pears" in desk.block("Where did we leave off?", NEW_CHAT)


def test_nothing_with_words_of_steps_is_sent(server, home, tmp_path):
    laptop, desk = home(), home()
    chat = Origin("build", directory=tmp_path)
    laptop.memory.remember(chat, "I want the nightly build to pass. Keep the target fast.", "It passes now.", turn="1")
    writer = laptop.memory._wiring.writer
    _, answer = writer.archive.inventory.records()
    steps = "failed: make all\nerror: no rule for the quokka target\nran: make quokka"
    writer.keep_worklog(replace(answer, id=worklog_id(answer.session, answer.turn), kind="worklog", text=steps), 1)
    wish = item("Wants the nightly build to pass", "I want the nightly build to pass", cues=["quokka", "pipeline"])
    from_steps = item("The build has no rule for a target", "no rule for the quokka target", "detail")
    with_a_name = item("Keep the quokka target fast", "Keep the target fast", "detail")
    laptop.learn(wish, from_steps, with_a_name, summary="The nightly build passes with make quokka.")
    assert len(current(laptop)) == 3
    assert "quokka" in writer.archive.learning.summaries()[0].text
    for _ in range(2):
        settle(laptop, desk)
        assert [(fact.text, fact.traits.cues) for fact in desk.facts()] == [(wish["text"], ("pipeline",))]
        assert "quokka" not in repr(server.workspaces)
        laptop.admin.queue_everything()


def test_a_machine_on_the_last_release_passes_over_it_all_and_still_erases(server, home, configure, tmp_path):
    lib = unpack_release(tmp_path / "release", "0.2.0") or pytest.skip("The release is not in this clone's history.")
    configure(mirror=True)
    laptop = home()
    laptop.say("My shoes never fit.")
    laptop.admin.note("Keeps bees")
    laptop.learn(item(FEET, "My shoes never fit", cues=["galoshes"]) | {"text": "Has shoes that never fit"})
    laptop.poll()
    assert "Has shoes that never fit" in repr(server.workspace().spares)
    with released_host(lib) as old:
        old("command", "sync")
        assert sorted(row["text"] for row in old("command", "export") if "text" in row) == [
            "Keeps bees",
            "My shoes never fit.",
        ]
        old("command", "forget", "--text", "my shoes", "--yes")
        old("command", "sync")
    laptop.poll()
    assert current(laptop) == ["Keeps bees"]
    assert "never fit" not in repr(server.workspace().spares)


def test_a_call_is_not_paid_for_twice_because_a_delivery_spared_a_message(honcho, home):
    laptop = home()
    laptop.say("The gate code is 4711")
    with clock_off_by(86_400):
        laptop.forget(peer="owner")
    laptop.poll()
    laptop.say(FEET, origin=NEW_CHAT)  # By the clock, the erasure covers it.
    prompts = []

    def deliver_meanwhile(_system, prompt):
        prompts.append(prompt)
        laptop.poll()
        return reply(item(FEET, FEET))

    laptop.memory.use_host_model(deliver_meanwhile)
    laptop.admin.learn()
    assert len(prompts) == 1
    assert current(laptop) == [FEET]
