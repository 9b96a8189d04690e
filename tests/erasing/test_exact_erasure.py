"""`forget` erases what was named and nothing else, shows it first, and finishes."""

import os
import re
import shutil
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from memory_honcho import Origin
from support.doors import DAY, HOUR, exported, heard, import_rows, locked, stored
from support.helpers import OPERATOR, ROOT, direct, eventually, files_holding, tell

ANN, BOB = direct("ann"), direct("bob")


def forget(cli, *arguments):
    outcome = cli("forget", *arguments, "--yes")
    assert outcome.code == 0, outcome.err


def on_march(day, hour=12, minute=0):
    return datetime(2024, 3, day, hour, minute).astimezone().timestamp()


def from_another_machine(server, text, at=None):
    when = datetime.fromtimestamp(at or time.time() - DAY, UTC).isoformat()
    server.workspace().say("elsewhere", "owner", text, created_at=when)


@pytest.mark.parametrize("way", ["--conversation", "--peer"])
@pytest.mark.parametrize(("real", "typed"), [("李", "王"), ("100", "-100"), ("a.b", "a+b"), ("anna", "ann")])
def test_a_name_that_does_not_exist_erases_nothing(memory, cli, way, real, typed):
    memory.remember(Origin("chat", "web", real), "My kayak is orange", "")
    assert cli("forget", way, f"web:{typed}", "--yes").code == 1
    assert stored(cli) == ["My kayak is orange"]
    forget(cli, way, f"web:{real}")
    assert stored(cli) == []


@pytest.mark.parametrize("way", ["--conversation", "--peer"])
def test_a_name_that_does_not_exist_suggests_near_ones(memory, cli, way):
    memory.remember(Origin("chat", "web", "annabel"), "My kayak is orange", "")
    assert "annabel" in cli("forget", way, "web:anabel", "--yes").err


@pytest.mark.parametrize("way", ["--conversation", "--peer"])
def test_a_name_that_does_not_exist_deletes_nothing_in_honcho(server, still, cli, way):
    still.remember(Origin("chat", "web", "100"), "My kayak is orange", "")
    still.flush()
    cli("forget", way, "web:-100", "--yes")
    still.flush()
    assert server.texts() == ["My kayak is orange"]
    forget(cli, way, "web:100")
    assert server.texts() == []


def test_of_two_names_that_look_alike_only_the_named_one_goes(memory, cli):
    for name in ("李", "王"):
        memory.remember(Origin(name, "web", name), f"I am {name}", "")
    forget(cli, "--conversation", "web:王")
    assert stored(cli) == ["I am 李"]


MATCHES = [
    ("IBAN FR7630001 is the account", "7630001"),
    ("KIRIK is the account", "Kırık"),
    ("Kırık is the account", "KIRIK"),
    ("İZMİR is the account", "izmir"),
    ("STRASSE is the account", "Straße"),
    ("ΟΔΟΣ is the account", "οδος"),
    ("Andre\u0301 is the account", "Andr\u00e9"),
    ("Blue\n  heron is the account", "blue heron"),
]


@pytest.mark.parametrize(("text", "phrase"), MATCHES)
def test_a_phrase_goes_from_the_archive_however_it_is_written(memory, cli, text, phrase):
    tell(memory, text, "The hallway is green")
    assert len(stored(cli)) == 2
    forget(cli, "--text", phrase)
    assert stored(cli) == ["The hallway is green"]


@pytest.mark.parametrize(("text", "phrase"), MATCHES)
def test_the_same_phrase_is_hidden_in_what_honcho_holds(server, still, cli, text, phrase):
    from_another_machine(server, text)
    assert "is the account" in heard(still, OPERATOR, "Which account?")
    forget(cli, "--text", phrase)
    assert "is the account" not in heard(still, OPERATOR, "Which account?")


@pytest.mark.parametrize(("text", "phrase"), MATCHES)
def test_the_same_phrase_is_kept_out_of_an_import(configure, cli, tmp_path, text, phrase):
    import_rows(cli, tmp_path, {"text": text, "at": on_march(1), "conversation": "first"})
    assert len(stored(cli)) == 1
    forget(cli, "--text", phrase)
    import_rows(cli, tmp_path, {"text": text, "at": on_march(2), "conversation": "second"})
    assert stored(cli) == []


def test_a_phrase_inside_a_word_goes_from_honchos_conclusions_and_card(server, still, cli):
    workspace = server.workspace()
    for text in ("Banks at FR7630001", "Keeps bees"):
        workspace.conclude("owner", text)
    workspace.cards["owner", "owner"] = ["IBAN: FR7630001", "Name: Ilka"]
    forget(cli, "--text", "7630001")
    assert [one["content"] for one in workspace.conclusions] == ["Keeps bees"]
    assert workspace.cards["owner", "owner"] == ["Name: Ilka"]


@pytest.mark.parametrize("text", ["See you this evening", "Eve is my new neighbour"])
def test_somebodys_later_text_that_holds_the_phrase_is_imported(memory, cli, tmp_path, text):
    tell(memory, "Eve has moved out")
    forget(cli, "--text", "Eve")
    import_rows(cli, tmp_path, {"text": text, "peer": "telegram:bob", "at": time.time()})
    assert stored(cli) == [text]


def test_a_later_message_from_another_machine_is_recalled(server, still, cli):
    from_another_machine(server, "Eve has the ladder")
    forget(cli, "--text", "Eve")
    from_another_machine(server, "I need the ladder this evening", time.time())
    answer = heard(still, OPERATOR, "Who has the ladder?")
    assert "this evening" in answer
    assert "Eve has" not in answer


def test_what_honcho_writes_later_is_hidden_from_those_who_had_a_match(server, still, cli):
    still.remember(ANN, "Eve borrowed my ladder", "")
    still.remember(BOB, "I own a ladder", "")
    still.flush()
    forget(cli, "--text", "Eve")
    for peer in [*(row["peer_id"] for row in server.workspace().messages), "owner"]:
        server.workspace().conclude(peer, "Lends a ladder to Eve")
        server.workspace().conclude(peer, "Lends a ladder this evening")
    assert "this evening" in heard(still, BOB, "Who lends a ladder?")
    assert "to Eve" not in heard(still, ANN, "Who lends a ladder?")
    assert "to Eve" not in heard(still, OPERATOR, "Who lends a ladder?")


def test_a_later_turn_that_holds_the_phrase_reaches_honcho(server, still, cli):
    tell(still, "Eve has moved out")
    forget(cli, "--text", "Eve")
    still.remember(BOB, "See you this evening", "")
    still.flush()
    assert server.texts() == ["See you this evening"]


def test_the_preview_shows_each_match_in_its_context(memory, cli):
    filler = "and so on " * 30
    tell(memory, f"{filler}I met Sam today {filler}", f"{filler}it is the same door {filler}")
    preview = cli("forget", "--text", "Sam", stdin="n\n").out
    [whole, inside] = [line for line in preview.splitlines() if line.startswith("m_")]
    assert re.search(r"\[Sam\] .*I met Sam today", whole)
    assert re.search(r"\[sam\]e .*it is the same door", inside)
    assert len(stored(cli)) == 2


def test_the_preview_says_how_many_matches_lie_inside_a_word(memory, cli):
    tell(memory, "I met Sam today", "It is the same door", "Add sesame", "Take a sample")
    assert "Inside a word: 3 of 4" in cli("forget", "--text", "Sam", "--inside-words", stdin="n\n").out


def test_word_takes_whole_words_only(memory, cli):
    tell(memory, "I met Sam today", "That is SAM's bike", "(sam)", "It is the same door", "Buy balsam")
    forget(cli, "--text", "Sam", "--word")
    assert stored(cli) == ["It is the same door", "Buy balsam"]


def test_word_keeps_out_whole_words_only(memory, cli, tmp_path):
    tell(memory, "I met Sam today")
    forget(cli, "--text", "Sam", "--word")
    import_rows(cli, tmp_path, *({"text": text, "at": on_march(1)} for text in ("Sam rang", "The same door")))
    assert stored(cli) == ["The same door"]


def test_word_deletes_whole_words_only_in_honcho(server, still, cli):
    for text in ("Knows Sam", "Takes the same bus"):
        server.workspace().conclude("owner", text)
    forget(cli, "--text", "Sam", "--word")
    assert [one["content"] for one in server.workspace().conclusions] == ["Takes the same bus"]


@pytest.mark.parametrize(
    "arguments", [("--word",), ("--peer", "telegram:ann", "--word"), ("--until", "soon"), ("--until", "")]
)
def test_a_selection_that_makes_no_sense_erases_nothing(memory, cli, arguments):
    memory.remember(ANN, "My kayak is orange", "")
    assert cli("forget", *arguments, "--yes").code == 1
    assert stored(cli) == ["My kayak is orange"]


def test_until_includes_that_day(memory, cli):
    for text, at in (("Before", on_march(1)), ("Late", on_march(2, 23, 59)), ("Next day", on_march(3, 0, 0))):
        memory.remember(OPERATOR, text, "", asked_at=at)
    forget(cli, "--until", "2024-03-02")
    assert stored(cli) == ["Next day"]


NARROWED = [("--text", "plums"), ("--conversation", "telegram:dm:ann"), ("--peer", "telegram:ann")]


@pytest.fixture
def two_days(server, still):
    still.remember(ANN, "Old plums", "", asked_at=on_march(1))
    still.remember(BOB, "Old pears", "", asked_at=on_march(1))
    still.remember(ANN, "New plums", "", asked_at=on_march(5))
    still.flush()
    return still


@pytest.mark.parametrize("selection", NARROWED)
def test_until_narrows_a_selection(two_days, server, cli, selection):
    assert "Old plums" in heard(two_days, ANN, "plums")
    forget(cli, *selection, "--until", "2024-03-02")
    assert stored(cli) == ["Old pears", "New plums"]
    assert "New plums" in server.texts()
    assert "New plums" in heard(two_days, ANN, "plums")
    assert "Old plums" not in heard(two_days, ANN, "plums")


@pytest.mark.parametrize("selection", NARROWED)
def test_until_keeps_out_only_copies_up_to_that_day(two_days, cli, tmp_path, selection):
    [model] = [row for row in exported(cli) if row["text"] == "Old plums"]
    forget(cli, *selection, "--until", "2024-03-02")
    copies = (model | {"id": f"m_copy{day}", "text": f"Day {day} plums", "at": on_march(day)} for day in (2, 3))
    import_rows(cli, tmp_path, *copies)
    assert [text for text in stored(cli) if text.startswith("Day")] == ["Day 3 plums"]


@pytest.mark.parametrize("selection", NARROWED)
def test_what_honcho_inferred_is_hidden_until_it_has_made_the_deletions(server, still, cli, selection):
    server.derives = True
    still.remember(ANN, "I grow plums by the shed", "")
    still.flush()
    assert 'said: \\"I grow plums' in heard(still, ANN, "What do I grow by the shed?")
    for deletion in ("delete_session", "delete_conclusion"):
        server.fail(403, deletion)
    forget(cli, *selection)
    assert "plums" not in heard(still, ANN, "What do I grow by the shed?")
    server.heal()
    assert cli("flush", "--retry-rejected").code == 0
    server.workspace().conclude(next(peer for peer in server.workspace().peers if "ann" in peer), "Grows figs")
    assert "figs" in heard(still, ANN, "What do I grow by the shed?")


def requests_to_forget(server, cli, phrase):
    before = len(server.requests)
    forget(cli, "--text", phrase)
    return len(server.requests) - before


def test_the_requests_follow_what_matched_and_not_the_number_of_people(server, still, cli):
    still.remember(ANN, "I grow plums", "")
    still.remember(BOB, "I grow pears", "")
    still.flush()
    no_match, one_match = requests_to_forget(server, cli, "quince"), requests_to_forget(server, cli, "plums")
    assert 0 < no_match < one_match
    for sender in range(20):
        still.remember(direct(str(sender)), "Hello", "")
    still.flush()
    assert requests_to_forget(server, cli, "medlar") <= no_match
    assert requests_to_forget(server, cli, "pears") <= one_match


def test_with_no_match_the_archive_is_not_rewritten(memory, cli, paths):
    def rewrites():
        """SQLite raises its schema cookie with every VACUUM."""
        with locked(paths.archive) as db:
            return db.execute("PRAGMA schema_version").fetchone()[0]

    tell(memory, "I grow plums")
    before = rewrites()
    forget(cli, "--text", "quince")
    assert rewrites() == before
    forget(cli, "--text", "plums")
    assert rewrites() > before


def test_a_turn_that_waits_for_the_archive_is_forgotten_too(still, cli, paths):
    tell(still, "The hallway is green")
    with locked(paths.archive):
        still.remember(ANN, "My zanzibarq locker", "")
    assert files_holding(paths.home, "zanzibarq")
    forget(cli, "--text", "zanzibarq")
    still.flush()
    assert files_holding(paths.home, "zanzibarq") == []


def test_a_record_dated_in_the_future_stays_forgotten(configure, cli, tmp_path):
    row = {"text": "My zanzibarq locker", "at": time.time() + HOUR}
    import_rows(cli, tmp_path, row)
    assert stored(cli) == [row["text"]]
    forget(cli, "--text", "zanzibarq")
    import_rows(cli, tmp_path, row)
    assert stored(cli) == []


@pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
def test_a_forget_that_is_killed_at_any_step_is_finished_or_never_began(server, open_memory, cli, paths, tmp_path):
    server.fail(503)  # So that the outbox holds the text too.
    with open_memory() as memory:
        memory.remember(OPERATOR, "My zanzibarq locker is number nine", "")
        memory.remember(OPERATOR, "The hallway is green", "")
    program = ROOT / "tests/support/killed_forgetting.py"
    subprocess.run([sys.executable, program, paths.home, tmp_path / "killed", "zanzibarq"], check=True, timeout=60)
    finished_later = 0
    for home in (tmp_path / "killed").iterdir():
        twin, held = shutil.copytree(home, tmp_path / "twins" / home.name), files_holding(home, "zanzibarq")
        with open_memory(home) as memory:
            if "zanzibarq" in memory.recall(OPERATOR, "Which is my locker?").text:
                continue
            eventually(lambda home=home: not files_holding(home, "zanzibarq"))
        assert cli("status", "--json", "--home", twin).json["archive"]["messages"] == 1
        assert files_holding(twin, "zanzibarq") == [], f"killed at step {home.name}"
        finished_later += bool(held)
    assert finished_later
