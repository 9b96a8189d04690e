"""What turns were given, what is new, and projects, through `memory.admin` and the hooks. The chats are invented."""

import json
import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest

from memory_honcho import Origin
from memory_honcho.api import hooked
from memory_honcho.errors import BusyError, InputError
from memory_honcho.model.people import Person
from memory_honcho.model.records import Traits
from memory_honcho.recall import briefing
from memory_honcho.store import given, visits
from memory_honcho.store.state import MOMENT_SECONDS
from support.helpers import direct, eventually, files_holding, put, tell
from support.transcripts import Chat, check_out

ERROR = "E   shop.errors.StockLocked: shelf 12 is locked by worker w_8f31ac"
FIXING = [
    {"run": "pytest -q", "output": f"{ERROR}\n1 failed", "exit": 1},
    {"say": "The fixture never releases the zanzibarq shelf."},
    {"edit": "tests/conftest.py"},
    {"run": "pytest -q", "output": "12 passed", "exit": 0},
]
LETTER = "A long letter. " * 200 + "The spare key is\nunder the <b>zeppelin</b>. " + "More of it. " * 200


@pytest.fixture(autouse=True)
def patient(configure, monkeypatch):
    monkeypatch.setattr(hooked, "MOMENT_SECONDS", 60)
    configure(recall_wait_ms=60_000)


@pytest.fixture
def start(cli, tmp_path):
    def hook(host, event):
        done = cli("hook", "--host", host, stdin=json.dumps(event))
        assert (done.code, done.err) == (0, "")
        return done.json if done.out else {}

    return lambda project="shop", host="claude-code": Chat(hook, host, check_out(tmp_path / project, "main"))


def noted(memory, origin, message):
    """Takes a turn, and returns its block and the note of it."""
    block = memory.recall(origin, message).text
    memory.remember(origin, message, "Noted.")

    def find():
        return next((turn for turn in memory.admin.given() if turn.block.chat == origin.session and turn.message), None)

    assert eventually(find)
    return block, find()


def given_in(memory, chat):
    """The note of a hooked chat's first block."""

    def find():
        return [turn for turn in memory.admin.given() if turn.block.chat == f"{chat.host}:{chat.name}"]

    assert eventually(find)
    return find()[-1]


def mark(memory, turn, words):
    [name] = [one.line.mark for one in turn.lines if words in one.text]
    return memory.admin.mark_unwanted(turn.number, name)


def documents(paths):
    with closing(sqlite3.connect(paths.archive)) as db:
        return " ".join(document for (document,) in db.execute("SELECT document FROM blocks"))


class TestBlocks:
    def test_one_is_shown_as_it_was_given_and_kept_without_its_words(self, memory, paths, cli):
        memory.admin.note("Answer in metric units", kind="instruction")
        tell(memory, LETTER)
        block, turn = noted(memory, Origin("hermes:1"), "Where is the spare key?")
        assert "metric" in block
        assert "… " in block
        assert "zeppelin" in block
        assert (turn.text, turn.host, turn.message.text) == (block, "hermes", "Where is the spare key?")
        assert "zeppelin" not in documents(paths)
        assert "metric" not in documents(paths)
        shown = cli("show", "recall").out
        assert all(part in shown for part in (block, "hermes", "Always given", "Matches: ", turn.lines[0].line.id))
        assert cli("show", "recall", "--json").json["turns"][0]["lines"][0]["text"] == "Answer in metric units"

    def test_an_erasure_takes_its_line_and_leaves_the_others(self, memory, paths, cli):
        memory.admin.note("Answer in metric units", kind="instruction")
        tell(memory, LETTER)
        noted(memory, Origin("one"), "Where is the spare key?")
        noted(memory, Origin("two"), "What about the zeppelin?")
        assert cli("forget", "--text", "zeppelin", "--yes").code == 0
        [turn] = memory.admin.given()
        assert [one.text for one in turn.lines] == ["Answer in metric units", "[no longer stored]"]
        assert files_holding(paths.home, "zeppelin") == []

    def test_erasing_a_person_takes_their_blocks_and_marks(self, memory, paths, cli):
        tell(memory, "My kayak is orange", origin=direct("quillon"))
        mark(memory, noted(memory, direct("quillon", session="new"), "Where is my kayak?")[1], "orange")
        assert cli("forget", "--peer", "telegram:quillon", "--yes").code == 0
        assert (memory.admin.given(), memory._wiring.archive.given.marks()) == ([], [])

    def test_they_are_bounded_in_number_and_in_age(self, memory, paths, monkeypatch):
        monkeypatch.setattr(given, "MAX_BLOCKS", 2)
        for chat in "abc":
            noted(memory, Origin(chat), "Hello")
        assert [turn.block.chat for turn in memory.admin.given()] == ["c", "b"]
        with memory._wiring.archive.database.transaction() as db:
            db.execute("UPDATE blocks SET at = at - 8 * 86400")
        assert memory.admin.given() == []
        noted(memory, Origin("d"), "Hello")
        assert memory._wiring.archive.database.column("SELECT chat FROM blocks") == ["d"]

    def test_a_locked_archive_costs_neither_the_turn_nor_its_note(self, memory, paths):
        tell(memory, "My kayak is orange")
        with closing(sqlite3.connect(paths.archive, 60, isolation_level=None)) as db:
            db.execute("BEGIN IMMEDIATE")
            block = memory.recall(Origin("new"), "What colour is my kayak?").text
            assert "orange" in block
        assert eventually(lambda: [turn.text for turn in memory.admin.given()] == [block])

    def test_a_hook_waits_only_a_moment_to_write_its_note(self, memory, start, monkeypatch):
        memory.admin.note("Answer in metric units", kind="instruction")
        monkeypatch.setattr(hooked, "MOMENT_SECONDS", MOMENT_SECONDS)
        waits = []

        def locked(blocks, _blocks, _days, patience):
            waits.append(patience)
            raise BusyError(blocks.database.path)

        monkeypatch.setattr(given.GivenBlocks, "add", locked)
        assert "metric" in start().prompt("add a cart")
        assert eventually(lambda: waits)
        assert set(waits) == {MOMENT_SECONDS}

    def test_health_has_the_time_of_the_last_and_none_of_its_words(self, memory):
        memory.admin.note("Answer in metric units", kind="instruction")
        _, turn = noted(memory, Origin("one"), "Hello")
        assert eventually(lambda: abs(memory.admin.status().last_recall - turn.block.at) < 0.001)
        memory.close(20)
        assert "metric" not in str(memory._wiring.archive.database.rows("SELECT * FROM state"))

    def test_a_full_block_is_the_same_though_few_facts_are_read(self, memory, configure, monkeypatch):
        configure(context_tokens=400, recall_wait_ms=60_000)
        said = memory.admin.note("Is allergic to walnuts", essential=True)
        chance = random.Random(0)
        brief = replace(said, id="c_brief", text="Ship with make", traits=Traits(author="learner", form="brief"))
        kinds = ["instruction"] * 4 + ["profile"] * 90
        facts = [
            replace(said, id=f"c_{n}", text=f"Fact {n}{' is so' * chance.randrange(2, 12)}", traits=Traits(kind))
            for n, kind in enumerate(kinds)
        ]
        put(memory, [brief, *facts])
        person = Person(said.person, "", said.conversation, private=True)
        assert len(briefing.standing(memory._wiring.archive, person, 400).matches) < 50
        block = memory.recall(Origin(), "Hello").text
        assert all(part in block for part in ("walnuts", "Ship with make", "More of the profile"))
        monkeypatch.setattr(briefing, "MAX_MISFITS", 1_000)
        assert memory.recall(Origin(), "Hello").text == block

    def test_hooks_note_what_they_print_also_within_a_turn(self, memory, paths, start, cli):
        memory.admin.note("Answer in metric units", kind="instruction")
        start().play("fix the stock test", FIXING)
        chat = start(host="codex")
        printed = chat.play(f"This is back: {ERROR}")
        assert "zanzibarq" in printed
        turn = given_in(memory, chat)
        assert (turn.text, turn.host, turn.block.project) == (printed, "codex", "shop")
        chat = start()
        printed = chat.send("SubagentStart", agent_type="Explore")
        assert "metric" in printed
        turn = given_in(memory, chat)
        assert (turn.text, turn.block.occasion) == (printed, "sub-agent")
        assert cli("forget", "--text", "metric", "--yes").code == 0
        assert any("zanzibarq" in turn.text for turn in memory.admin.given())
        assert cli("forget", "--text", "zanzibarq", "--yes").code == 0
        assert files_holding(paths.home, "zanzibarq") == []


class TestNoUse:
    def test_it_holds_only_there_until_it_is_undone(self, memory, start):
        memory.admin.note("Plays the cello")
        chat = start()
        assert "cello" in chat.play("add a cart")
        marked = mark(memory, given_in(memory, chat), "cello")
        assert "cello" not in start(host="codex").prompt("add a cart")
        assert "cello" in start("ledger").prompt("add a cart")
        assert "cello" in memory.recall(Origin("elsewhere"), "add a cart").text
        assert "cello" in str(memory.run_tool(Origin(directory=start().folder), "honcho_search", {"query": "cello"}))
        memory.admin.unmark(marked)
        assert "cello" in start().prompt("add a cart")

    def test_it_holds_for_a_line_from_steps(self, memory, start):
        start().play("fix the stock test", FIXING)
        chat = start()
        assert "Solved" in chat.prompt(f"This is back: {ERROR}")
        mark(memory, given_in(memory, chat), "Solved")
        assert "Solved" not in start().prompt(f"This is back: {ERROR}")

    def test_an_essential_fact_is_always_given(self, memory):
        fact = memory.admin.note("Is allergic to walnuts")
        mark(memory, noted(memory, Origin("one"), "Hello")[1], "walnuts")
        memory.admin.note(fact.text, essential=True, replaces=[fact.id])
        block, turn = noted(memory, Origin("two"), "Hello")
        assert "walnuts" in block
        with pytest.raises(InputError, match="essential"):
            mark(memory, turn, "walnuts")

    def test_a_merge_of_two_memories_carries_it(self, memory, tmp_path):
        with type(memory)(tmp_path / "other") as other:
            other.admin.note("Plays the cello")
            mark(other, noted(other, Origin("one"), "Hello")[1], "cello")
            noted(other, Origin("later"), "Hello")
            other.close(60)
        assert documents(other.paths)
        memory.admin.merge(other.paths)
        assert not documents(other.paths)
        assert [fact.text for fact in memory.admin.unwanted().values()] == ["Plays the cello"]
        assert "cello" not in memory.recall(Origin("two"), "Hello").text


def test_what_is_new_stays_for_a_visit_and_counts_a_fact_from_an_old_chat(memory, cli, save, monkeypatch):
    def learn(text, days_ago):
        line = {"kind": "conclusion", "text": text, "at": time.time() - days_ago * 86400, "item": {"author": "learner"}}
        assert cli("import", save(f"{days_ago}.jsonl", json.dumps(line)), "--yes").code == 0

    def new():
        return [fact.text for fact in memory.admin.news("learned", memory.admin.look()).items]

    learn("Keeps bees", 1)
    learn("Kept hens", 30)
    assert new() == new() == ["Keeps bees"]
    learn("Was born in Ghent", 400)
    with monkeypatch.context() as later:
        later.setattr(visits, "PAUSE_SECONDS", -60)
        assert new() == ["Was born in Ghent"]
    assert new() == ["Was born in Ghent"]
    memory.admin.look(anew=True)
    assert new() == []


class TestProjects:
    @pytest.fixture(autouse=True)
    def two(self, patient, memory, start):
        start().play("fix the stock test", FIXING)
        start("copy").play("add a cart")
        memory.admin.note("Never touch the till", kind="instruction", project="shop")

    def test_a_renamed_one_keeps_its_folder_rules_and_steps(self, memory, start):
        with pytest.raises(InputError, match="already"):
            memory.admin.rename_project("shop", "copy")
        memory.admin.rename_project("shop", "web/store")
        block = start().play(f"This is back: {ERROR}")
        assert "Never touch the till" in block
        assert "Solved: " in block
        assert {size[:2] for size in memory.admin.project_sizes().values()} == {("web/store", 4), ("copy", 2)}
        assert "till" not in start("copy").prompt("go on")

    def test_merged_ones_share_all_in_both_folders(self, memory, start):
        memory.admin.rename_project("shop", "copy", merge=True)
        assert all("Never touch the till" in start(folder).play("go on") for folder in ("shop", "copy"))
        assert {name: size.messages for name, size in memory.admin.project_sizes().items()} == {"copy": 8}
        assert len(memory.admin.project_work("copy").solved) == 1
