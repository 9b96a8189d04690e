"""Two memories become one."""

from dataclasses import replace

import pytest

from memory_honcho import Memory, Origin
from memory_honcho.api.admin.merging import Merging
from memory_honcho.errors import InputError
from memory_honcho.learning.agents import note_owner, owner_of
from memory_honcho.model.people import identify
from memory_honcho.model.records import Traits, new_id
from memory_honcho.settings import editing
from memory_honcho.settings.paths import Paths
from memory_honcho.store import merging, schema
from memory_honcho.store.writer import Writer
from support.helpers import OPERATOR, archived, direct, files_holding, group, let_doubts_settle, stop_jobs, tell
from support.released import RELEASES, released_home


@pytest.fixture
def other(tmp_path):
    """The other memory, with a host that goes on running."""
    paths = Paths(tmp_path / "other")
    editing.save(paths, {"recall_wait_ms": 20_000})
    with Memory(paths.home) as opened:
        stop_jobs(opened)
        yield opened


def forget(memory, **choice):
    plan = memory.admin.plan_forgetting(**choice)
    memory.admin.forget(plan)
    return plan


def recalled(memory, origin, question):
    return memory.recall(origin, question).text


def test_the_operator_is_one_person_and_namesakes_are_two(still, other, configure):
    configure(peer_name="ilka", peers={"telegram:1": "sam", "telegram:5": "bo"})
    editing.save(other.paths, {"peers": {"telegram:2": "sam", "telegram:3": "ilka", "telegram:5": "robert"}})
    tell(still, "My kayak is red", origin=direct("1"))
    said = {"2": "My kayak is green", "3": "My kayak is blue", "5": "My kayak is pink"}
    for sender, text in said.items():
        tell(other, text, origin=direct(sender))
    tell(other, "My kayak is orange")

    done = still.admin.merge(other.paths)

    assert done.people == {"owner": "ilka", "sam": "sam-2", "ilka": "ilka-2", "robert": "bo"}
    said["1"] = "My kayak is red"
    everybody = {direct(sender): text for sender, text in said.items()} | {OPERATOR: "My kayak is orange"}
    for origin, own in everybody.items():
        block = recalled(still, replace(origin, session=own), "What colour is my kayak?")
        assert [text for text in everybody.values() if text in block] == [own]


def test_a_sender_who_is_the_operator_in_only_one_keeps_them_apart(still, other, configure):
    configure(peers={"telegram:1": "sam"})
    editing.save(other.paths, {"peers": {"telegram:1": "owner"}})
    assert "telegram:1" in still.admin.plan_merge(other.paths).refusal


def test_a_chat_keeps_its_audience_and_its_host(still, other):
    tell(other, "The picnic is by the weir", origin=group("1"))
    note_owner(other.paths, group("1").session, "hermes")
    still.admin.merge(other.paths)
    still.remember(replace(direct("1"), session=group("1").session), "My PIN is a secret", "")
    assert archived(still) == ["The picnic is by the weir"]
    assert owner_of(still.paths, group("1").session) == "hermes:"


def test_a_folder_is_one_project_and_its_namesake_another(still, other, tmp_path):
    places = {name: Origin(directory=tmp_path / name) for name in ("a/api", "b/api", "shop")}
    for origin in places.values():
        origin.directory.mkdir(parents=True)
    for memory, name, rule in (
        (still, "a/api", "Use tabs"),
        (other, "b/api", "Use spaces"),
        (still, "shop", "Use uv"),
        (other, "shop", "Use ruff"),
    ):
        memory.remember(places[name], rule, "")
        project = memory._context(places[name], memory._configuration()).person.project
        memory.admin.note(rule, kind="instruction", project=project)
    still.admin.merge(other.paths)
    rules = {
        name: sorted(word for word in ("tabs", "spaces", "uv", "ruff") if f"Use {word}" in recalled(still, at, "hello"))
        for name, at in places.items()
    }
    assert rules == {"a/api": ["tabs"], "b/api": ["spaces"], "shop": ["ruff", "uv"]}


def test_steps_come_along_and_do_not_stay_behind(still, other, configure):
    configure(peer_name="ilka")
    person = identify(Origin("chat"), other.settings)
    other._wiring.writer.keep_worklog(person.record("w_1", "worklog", "assistant", "ran: make kayak", turn="1"), 5)
    still.admin.merge(other.paths)
    assert [(one.person, one.text) for one in still._wiring.archive.worklogs.all()] == [("ilka", "ran: make kayak")]
    assert not files_holding(other.paths.home, "kayak")


def test_turns_that_two_programs_numbered_alike_are_both_kept(still, other):
    still.remember(Origin("1"), "My kayak is red", "", turn="1")
    other.remember(Origin("1"), "My tent is blue", "", turn="1")
    still.admin.merge(other.paths)
    assert archived(still) == ["My kayak is red", "My tent is blue"]


def test_what_either_forgot_goes_from_both(still, other, configure):
    configure(peer_name="ilka")
    for memory in (still, other):
        tell(memory, "The word is marzipan", "The key is under the gnome", "My kayak is orange", days_ago=1)
        fact = memory.admin.note("Dislikes rhubarb")
    forget(still, text="marzipan")
    forget(other, text="gnome")
    forget(other, id=fact.id)
    plan = still.admin.plan_merge(other.paths)
    assert plan.erases == 2
    assert "What was forgotten here is in 1 record there, which will be left out." in plan.notes
    still.admin.merge(other.paths)
    assert archived(still) == ["My kayak is orange"] * 2
    assert archived(still, "conclusion") == []


@pytest.mark.parametrize("choice", [{"conversation": "shop"}, {"peer": "owner"}])
@pytest.mark.parametrize("here", [True, False])
def test_a_forgotten_name_does_not_take_its_namesake(still, other, choice, here):
    forgetting, keeping = (still, other) if here else (other, still)
    keeping.remember(Origin(conversation="shop"), "My kayak is red", "")
    forgetting.remember(Origin(conversation="shop"), "My tent is blue", "")
    forget(forgetting, **choice)
    assert "forgotten" not in " ".join(still.admin.plan_merge(other.paths).notes)
    still.admin.merge(other.paths)
    assert archived(still) == ["My kayak is red"]


def test_a_later_turn_of_a_running_host_arrives_and_is_forgotten_everywhere(still, other, cli, tmp_path):
    tell(other, "The word is marzipan")
    backups = still.admin.merge(other.paths).backups
    tell(other, "Marzipan again", "My kayak is orange")
    remains = " ".join(still.admin.what_remains(forget(still, text="marzipan")))
    assert archived(still) == ["My kayak is orange"]
    assert files_holding(tmp_path, "marzipan") == [backups[-1].name]
    assert str(backups[-1]) in remains
    assert Memory(other.paths.home).paths == still.paths


@pytest.mark.parametrize(
    "step",
    [
        (editing, "save"),
        (Writer, "copy_in"),
        (merging.ArchiveMerge, "_carry"),
        (Writer, "drop"),
        (Merging, "_clear_out"),
    ],
)
def test_a_merge_that_was_stopped_can_be_run_again(still, other, server, step, monkeypatch):
    editing.save(other.paths, {"base_url": server.url, "peer_name": "ilka"})
    tell(other, "My kayak is orange")
    whole = getattr(*step)

    def stopped(*arguments, **more):
        whole(*arguments, **more)
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(*step, stopped)
        still.admin.merge(other.paths)
    still.admin.merge(other.paths)
    still.flush()
    other.flush()
    assert (archived(still), archived(other), server.texts()) == (["My kayak is orange"], [], ["My kayak is orange"])


def test_other_workspaces_and_further_cores_stay_apart(still, other, server):
    editing.save(other.paths, {"base_url": server.url, "workspace": "bees"})
    tell(other, "My kayak is orange")
    with pytest.raises(InputError, match="different Honcho workspaces"):
        still.admin.merge(other.paths)
    assert "another agent" in still.admin.plan_merge(Paths(other.paths.home, "gardener")).refusal
    assert (archived(still), archived(other)) == ([], ["My kayak is orange"])


def test_the_more_private_setting_holds(still, other, configure):
    configure(unknown_senders="owner", noise_patterns=["ping"])
    editing.save(
        other.paths, {"capture": False, "machine_recall": True, "noise_patterns": ["pong"], "learn_with": "host"}
    )
    notes = " ".join(still.admin.merge(other.paths).notes)
    now = still.settings
    assert (now.unknown_senders, now.capture, now.machine_recall, now.learns) == ("per-sender", False, False, False)
    assert now.noise_patterns == ("ping", "pong")
    assert all(name in notes for name in ("unknown_senders", "capture", "machine_recall"))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_home_arrives_whole_and_honcho_gets_the_same(release, tmp_path):
    def sent_from(folder, merged):
        with released_home(folder, RELEASES / release) as fake:
            old = Paths(folder / "home")
            with Memory(folder / "new" if merged else old.home) as memory:
                stop_jobs(memory)
                if merged:
                    before = old.archive.read_bytes()
                    assert not memory.admin.plan_merge(old).refusal
                    assert old.archive.read_bytes() == before
                    memory.admin.merge(old)
                    assert not files_holding(old.home, "greenhouse")
                memory.admin.catch_up()
                let_doubts_settle(memory.paths)
                memory.admin.flush(retry_rejected=True)
                kept = list(memory._wiring.archive.inventory.records())
                stones = set(memory._wiring.archive.tombstones.all())
                summaries = memory._wiring.archive.learning.summaries()
            return sorted(fake.texts()), [(one, one.traits) for one in kept], {one.mark for one in stones}, summaries

    alone, merged = sent_from(tmp_path / "alone", False), sent_from(tmp_path / "merged", True)
    assert alone[1]
    assert merged == alone


def test_no_table_is_left_out(still):
    """Whoever adds a table has to say what a merge does with it."""
    by_the_writer = {
        "records",
        "conversations",
        "readers",
        "facts",
        "owed",
        "tombstones",
        "awaited_sources",
        "worklogs",
    }
    of_one_archive = {"blocks", "briefings", "counters", "state", "cached_profiles", "migrations", "sqlite_sequence"}
    queries = " ".join([*merging._CARRIED, merging._FORMER_NAMES, merging._SUMMARIES])
    with still._wiring.archive.database.connect() as db:
        tables = {name for name in schema.tables(db) if not name.startswith("words")}
    assert {name for name in tables - by_the_writer - of_one_archive if f"FROM {name}" not in queries} == set()


def test_a_merge_can_be_undone_as_the_manual_says(still, other, cli):
    tell(still, "My kayak is red")
    tell(other, "My tent is blue")
    ours, theirs = still.admin.merge(other.paths).backups
    other.paths.merged_into.unlink()
    assert cli("restore", theirs, "--home", other.paths.home, "--yes").code == cli("restore", ours, "--yes").code == 0
    assert (archived(still), archived(other)) == (["My kayak is red"], ["My tent is blue"])


def test_steps_stay_off_if_either_memory_kept_none(still, other):
    editing.save(other.paths, {"capture_steps": False})
    done = still.admin.merge(other.paths)
    assert not still.settings.capture_steps
    assert "capture_steps becomes false for all." in done.notes


def test_a_chat_that_goes_on_after_a_merge_still_knows_its_secrets(still, other):
    chat = Origin("codex:1")
    other.remember(chat, "My password is Tr0ub4dor&3x", "")
    still.admin.merge(other.paths)
    still.remember(chat, "Try Tr0ub4dor&3x again", "")
    assert archived(still) == ["My password is [credential]", "Try [credential] again"]


def learn(memory, said, text="Keeps bees", origin=OPERATOR, **traits):
    """A fact with a message of its own as its source."""
    tell(memory, said, origin=origin)
    [message] = [one for one in memory._wiring.archive.inventory.records() if one.text == said]
    traits = Traits(**{"author": "learner", "source": message.id, "quote": said} | traits)
    fact = replace(message, id=new_id("conclusion"), kind="conclusion", text=text, turn="", traits=traits)
    return memory._wiring.writer.save_fact(fact, [], None)


def facts_of(memory):
    return {fact.id: fact.traits for fact in memory._wiring.archive.facts.all()}


@pytest.mark.parametrize("order", [1, -1])
def test_a_fact_of_both_is_one_and_goes_with_the_last_of_its_sources(still, other, configure, cli, tmp_path, order):
    configure(peer_name="ilka")
    said = ["I have hives", "My bees swarmed"]
    ours, theirs = learn(still, said[0]), learn(other, said[1], essential=True)
    other.admin.export_to(tmp_path / "earlier.jsonl")
    still.admin.merge(other.paths)
    assert facts_of(still) == {ours.id: replace(ours.traits, more_sources=theirs.traits.sources, essential=True)}

    first, last = [ours, theirs][::order]
    forget(still, id=first.traits.source)
    [left] = facts_of(still).values()
    assert (left.sources, left.quote) == (last.traits.sources, last.traits.quote)
    forget(still, id=last.traits.source)
    assert cli("import", tmp_path / "earlier.jsonl").code == 0
    assert facts_of(still) == {}


def test_a_joined_fact_that_is_forgotten_does_not_return_under_its_other_id(still, other, cli, tmp_path):
    ours = still.admin.note("Keeps bees")
    other.admin.note("Keeps bees")
    other.admin.export_to(tmp_path / "earlier.jsonl")
    still.admin.merge(other.paths)
    forget(still, id=ours.id)
    assert cli("import", tmp_path / "earlier.jsonl", "--json").json["forgotten"] == 1
    assert facts_of(still) == {}


def test_a_joined_fact_keeps_the_operators_word_its_history_and_its_results(still, other):
    ours, old = learn(still, "I have hives"), other.admin.note("Keeps wasps")
    theirs = other.admin.note("Keeps bees")
    other._wiring.writer.save_fact(theirs, [old], None)
    result = learn(other, "I like insects", "Likes insects", form="pattern", grounds=(theirs.id,))
    still.admin.merge(other.paths)
    facts = facts_of(still)
    assert theirs.id not in facts
    assert (facts[ours.id].author, facts[old.id].replaced_by) == ("operator", ours.id)
    assert facts[result.id].grounds == (ours.id,)


@pytest.mark.parametrize(
    "difference",
    [{"origin": direct("2")}, {"origin": group("1")}, {"scope": "shop"}, {"kind": "detail"}, {"until": "2999-01-01"}],
)
def test_facts_that_only_read_the_same_stay_two(still, other, difference):
    ours = learn(still, "I have hives", origin=direct("1"))
    theirs = learn(other, "My bees swarmed", **{"origin": direct("1")} | difference)
    still.admin.merge(other.paths)
    assert facts_of(still) == {ours.id: ours.traits, theirs.id: theirs.traits}


def test_a_fact_that_honcho_has_keeps_its_id(still, other, server):
    editing.save(other.paths, {"base_url": server.url})
    ours, theirs = still.admin.note("Keeps bees"), other.admin.note("Keeps bees")
    other.flush()
    still.admin.merge(other.paths)
    assert facts_of(still).keys() == {ours.id, theirs.id}
