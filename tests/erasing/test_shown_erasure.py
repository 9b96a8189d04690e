"""An erasure is a plan that was shown: that very plan is carried out, or nothing is."""

import sqlite3
from contextlib import closing

import pytest

from memory_honcho import MemoryHonchoError, Origin
from memory_honcho.base.text import digest, fingerprint
from support.doors import import_rows, stored
from support.helpers import OPERATOR, direct, files_holding, tell
from support.learning import item, reply
from support.machines import settle

LONG_AGO = 1_700_000_000


def forget(cli, *arguments):
    outcome = cli("forget", *arguments, "--yes")
    assert outcome.code == 0, outcome.err
    return outcome.out


@pytest.fixture
def learn(still, configure):
    def run(*items, summary=""):
        configure(learn_with="host")
        still.use_host_model(lambda _system, _prompt: reply(*items, summary=summary))
        still.admin.learn()
        configure(learn_with=None)

    return run


def test_letters_match_whole_words_and_the_rest_is_listed_as_left(memory, cli):
    longer = ["It is the same door", "Take a sample", "My Samsung broke"]
    tell(memory, "I met Sam today", *longer)
    shown = forget(cli, "--text", "Sam")
    assert stored(cli) == longer
    assert "It leaves 3" in shown and "[Sam]sung" in shown and "--inside-words" in shown
    forget(cli, "--text", "Sam", "--inside-words")
    assert stored(cli) == []


@pytest.mark.parametrize(("text", "phrase"), [("Account FR7630001", "7630001"), ("我的猫对金枪鱼过敏", "金枪鱼")])
def test_digits_and_scripts_without_spaces_match_anywhere(memory, cli, text, phrase):
    tell(memory, text, "It is the same door")
    forget(cli, "--text", phrase)
    forget(cli, "--text", "Sam")
    assert stored(cli) == ["It is the same door"]


def test_a_word_with_no_match_is_asked_about_and_bars_only_itself(memory, cli, tmp_path):
    rows = [{"text": text, "at": LONG_AGO} for text in ("Her education was in Ghent", "The cat sleeps")]
    assert cli("forget", "--text", "cat", stdin="n\n").code == 1
    forget(cli, "--text", "cat")
    import_rows(cli, tmp_path, *rows)
    assert stored(cli) == ["Her education was in Ghent"]


def test_another_machine_loses_only_that_word(server, machine):
    laptop, desk = machine(mirror=False), machine(mirror=False)
    desk.say("Her education was in Ghent", "The cat sleeps")
    laptop.forget(text="cat")
    settle(laptop, desk)
    assert desk.holds() == ["Her education was in Ghent"]


def test_a_plan_that_has_changed_is_refused(memory, cli):
    tell(memory, "I met Sam today")
    plan = memory.admin.plan_forgetting(text="Sam")
    tell(memory, "Sam is moving away")
    with pytest.raises(MemoryHonchoError, match="has changed since the preview"):
        memory.admin.forget(plan)
    assert len(stored(cli)) == 2


def test_an_unrelated_turn_does_not_change_a_plan_but_a_new_fact_from_its_message_does(still, cli, learn):
    still.remember(Origin("first"), "Sam has moved to Porto", "")
    plan = still.admin.plan_forgetting(text="Sam has")
    learn(item("A friend lives in Porto", "has moved to Porto"))
    with pytest.raises(MemoryHonchoError, match="has changed"):
        still.admin.forget(plan)
    plan = still.admin.plan_forgetting(text="Sam has")
    tell(still, "The hallway is green")
    still.admin.forget(plan)
    assert (stored(cli), still.admin.facts()) == (["The hallway is green"], [])


@pytest.mark.parametrize("named_by", ["its id", "a message"])
def test_one_chat_is_forgotten_alone(memory, cli, tmp_path, named_by):
    for number in range(3):
        memory.remember(Origin(f"chat-{number}", directory=tmp_path), f"Question {number}", f"Answer {number}")
    answer = next(one for one in memory.admin.messages() if one.text == "Answer 1")
    forget(cli, "--chat", "chat-1" if named_by == "its id" else answer.id)
    assert stored(cli) == ["Question 0", "Answer 0", "Question 2", "Answer 2"]
    assert cli("forget", "--chat", "chat-9", "--yes").code == 1


def test_the_preview_leads_with_rules_facts_and_summaries(still, cli, learn):
    chat = Origin("long")
    for number in range(105):
        still.remember(chat, f"Question {number}", "Answer")
    still.remember(chat, "Always answer in metric. I keep bees.", "Answer")
    rule = item("Always answer in metric", "Always answer in metric", "instruction")
    learn(item("Keeps bees", "I keep bees"), rule, summary="Asked a question about bees")
    lines = cli("forget", "--conversation", "demiurge", stdin="n\n").out.splitlines()
    assert "1 summary" in lines[0]
    assert "standing request" in lines[1] and "Always answer in metric" in lines[1]
    assert "Keeps bees" in lines[2]
    assert "Asked a question about bees" in lines[3]
    assert "... and 12 more messages." in lines


def test_a_phrase_that_only_a_summary_holds_is_erased_alone(still, cli, learn, paths):
    still.remember(Origin("first"), "Help me plan the trip", "Gladly")
    learn(summary="Made a plan for the trip, with an itinerary")
    assert "This erases 1 summary" in forget(cli, "--text", "itinerary")
    assert files_holding(paths.home, "itinerary") == []
    assert stored(cli) == ["Help me plan the trip", "Gladly"]


def test_one_line_of_a_card_is_erased_alone_here_and_in_honcho(server, still, cli):
    still.run_tool(OPERATOR, "honcho_profile", {"card": ["Keeps bees", "Name: Ilka"]})
    still.remember(direct("ann"), "My aunt keeps bees", "")
    still.admin.forget(still.admin.plan_forgetting(peer="owner", line="Keeps bees"))
    still.flush()
    assert server.workspace().cards["owner", "owner"] == stored(cli, "card") == ["Name: Ilka"]
    assert stored(cli) == ["My aunt keeps bees"]
    still.run_tool(OPERATOR, "honcho_profile", {"add": ["Keeps bees"]})
    assert still.run_tool(OPERATOR, "honcho_profile")["card"] == ["Name: Ilka", "Keeps bees"]


def test_the_archive_alone_does_not_give_a_forgotten_pin_away(memory, cli, paths, tmp_path):
    said = "It opens with 4821"
    memory.admin.note(said)
    tell(memory, said)
    memory.guidance(Origin("briefed"))
    forget(cli, "--text", "4821")
    memory.close()
    guesses = [digest("4821"), fingerprint(said)]
    guesses += [digest("text", kind, "owner", fingerprint(said)) for kind in ("message", "conclusion")]
    assert [guess for guess in guesses if files_holding(paths.home, guess)] == []
    import_rows(cli, tmp_path, {"text": "It was 4821", "at": LONG_AGO})
    assert stored(cli) == []


def test_a_lost_secret_is_noticed_and_a_backup_brings_it_to_another_home(memory, cli, paths, tmp_path):
    tell(memory, "The word is marzipan", "The hallway is green")
    forget(cli, "--text", "marzipan")
    memory.close()
    assert cli("backup", tmp_path / "backup").code == 0
    (paths.data / "secret").unlink()
    assert "keep no copy out" in cli("doctor").out
    assert cli("restore", tmp_path / "backup", "--yes").code == 0
    import_rows(cli, tmp_path, {"text": "More marzipan, please", "at": LONG_AGO})
    assert stored(cli) == ["The hallway is green"]


def test_a_step_of_the_schema_that_is_unknown_is_refused_in_either_log(memory, cli, paths):
    tell(memory, "The hallway is green")
    memory.close()
    assert "0001_first_schema" not in cli("doctor").out
    with closing(sqlite3.connect(paths.archive)) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS additions (name TEXT PRIMARY KEY, applied_at TEXT)")
        db.execute("INSERT INTO additions VALUES ('0099_later', '')")
    assert "newer memory_honcho" in cli("status").err


def test_no_write_can_race_a_checkpoint_where_sqlite_would_let_it(still, paths, monkeypatch):
    """Whatever the archive is told to do, it is told under the lock that keeps the other processes out."""
    import filelock

    tell(still, "The hallway is green")
    still.close()
    unlocked, seen, connect = [], set(), sqlite3.connect

    def note(statement):
        if statement.startswith(("BEGIN IMMEDIATE", "VACUUM", "PRAGMA wal_checkpoint")):
            seen.add(statement)
            try:
                with filelock.FileLock(paths.data / ".writes.lock", timeout=0):
                    unlocked.append(statement)
            except filelock.Timeout:
                pass

    def traced(*arguments, **more):
        db = connect(*arguments, **more)
        db.set_trace_callback(note)
        return db

    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 50, 6))
    monkeypatch.setattr(sqlite3, "connect", traced)
    still.admin.forget(still.admin.plan_forgetting(text="hallway"))
    assert seen >= {"BEGIN IMMEDIATE", "PRAGMA wal_checkpoint(TRUNCATE)"}
    assert unlocked == []


def test_what_honcho_derived_from_a_chat_goes_with_it_but_a_fact_of_another_chat_stays(server, still, cli):
    server.derives = True
    still.remember(Origin("chat-1"), "My kayak is orange.", "")
    still.admin.note("Plays the cello")
    still.flush()

    def held():
        return sorted(one["content"] for workspace in server.workspaces.values() for one in workspace.conclusions)

    assert held() == ["Plays the cello", 'owner said: "My kayak is orange."']
    assert "what Honcho has derived" in forget(cli, "--chat", "chat-1")
    assert held() == ["Plays the cello"]
    assert "orange" not in still.recall(Origin("chat-2"), "What colour is my kayak?").text
