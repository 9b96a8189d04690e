"""A completed turn is kept whatever state the archive is in, and what is really dropped is counted."""

import shutil

import pytest

from memory_honcho import Origin
from support.doors import damaged, dropped, heard, locked, put_in_place, run_python, stored, waiting_folder
from support.helpers import OPERATOR, direct, eventually, files_holding
from support.platforms import moves_open_files, needs_mode_bits

REASONS = ("too_long", "no_settings", "no_sender", "other_audience", "overflow", "failed")


def test_a_new_session_recalls_while_the_archive_is_locked(open_memory, paths):
    open_memory().remember(OPERATOR, "My kayak is orange", "")
    with locked(paths.archive):
        assert "orange" in open_memory().recall(Origin("new"), "What colour is my kayak?").text


def test_a_new_session_searches_while_the_archive_is_locked(memory, paths):
    memory.remember(OPERATOR, "My kayak is orange", "")
    with locked(paths.archive):
        assert "orange" in str(memory.run_tool(Origin("new"), "honcho_search", {"query": "kayak"}))


@pytest.mark.parametrize("ending", ["", "os._exit(0)"])
def test_a_process_that_exits_while_the_archive_is_locked_keeps_its_turn(still, cli, paths, ending):
    still.remember(OPERATOR, "Before", "")
    with locked(paths.archive):
        run_python(f"Memory().remember(Origin('one-prompt'), 'Question', 'Answer')\n{ending}")
    assert stored(cli) == ["Before", "Question", "Answer"]


@pytest.fixture
def one_waits(still, paths):
    still.remember(OPERATOR, "Before", "")
    with locked(paths.archive):
        still.remember(OPERATOR, "My kayak is orange", "")
    assert files_holding(waiting_folder(paths), "kayak")
    return still


@pytest.mark.parametrize("by", ["turn", "flush", "command", "restart"])
def test_a_turn_that_waits_is_archived_by_whatever_comes_next(one_waits, open_memory, cli, paths, by):
    {
        "turn": lambda: one_waits.remember(OPERATOR, "After", ""),
        "flush": one_waits.flush,
        "command": lambda: cli("show", "peers"),
        "restart": lambda: open_memory().recall(Origin("new"), "Hello there"),
    }[by]()
    eventually(lambda: not files_holding(waiting_folder(paths), "kayak"))
    assert stored(cli)[:2] == ["Before", "My kayak is orange"]


@needs_mode_bits
def test_a_turn_that_waits_is_readable_only_by_its_owner(one_waits, paths):
    folder = waiting_folder(paths)
    assert [path.name for path in (folder, *folder.iterdir()) if path.stat().st_mode & 0o077] == []


def test_the_worker_archives_and_sends_the_turns_that_waited_in_order(server, memory, paths):
    memory.remember(OPERATOR, "Before", "")
    with locked(paths.archive):
        memory.remember(OPERATOR, "First", "")
        memory.remember(OPERATOR, "Second", "")
    eventually(lambda: len(server.texts()) >= 3)
    assert server.texts() == ["Before", "First", "Second"]


def test_status_counts_the_turns_that_wait(still, cli, paths):
    still.remember(OPERATOR, "Before", "")
    with locked(paths.archive):
        still.remember(OPERATOR, "Meanwhile", "")
        assert cli("status", "--json").json["waiting"] == 1
    assert cli("status", "--json").json["waiting"] == 0


def test_a_turn_made_while_the_archive_is_damaged_is_kept(open_memory, cli, paths):
    with open_memory() as memory:
        memory.remember(OPERATOR, "Before", "")
    with damaged(paths.archive), open_memory() as memory:
        memory.remember(Origin("chat"), "Meanwhile", "")
        assert "damaged" in " ".join(memory.notices(OPERATOR))
    assert stored(cli) == ["Before", "Meanwhile"]


@moves_open_files
def test_a_data_folder_that_is_away_is_not_made_anew(memory, cli, paths, tmp_path):
    memory.remember(OPERATOR, "Before", "")
    paths.data.rename(tmp_path / "away")
    memory.remember(OPERATOR, "Meanwhile", "")
    heard(memory, Origin("new"), "What was said before?")
    assert memory.notices(OPERATOR)
    assert not paths.data.exists()
    (tmp_path / "away").rename(paths.data)
    memory.remember(OPERATOR, "After", "")
    assert stored(cli) == ["Before", "Meanwhile", "After"]


@moves_open_files
def test_capture_stays_off_while_the_data_folder_is_away(memory, configure, cli, paths, tmp_path):
    memory.remember(OPERATOR, "Said with capture on", "")
    configure(capture=False)
    memory.remember(OPERATOR, "Said with capture off", "")
    paths.data.rename(tmp_path / "away")
    memory.remember(OPERATOR, "Meanwhile", "")
    (tmp_path / "away").rename(paths.data)
    memory.flush()
    assert stored(cli) == ["Said with capture on"]


@moves_open_files
def test_later_turns_reach_a_data_folder_that_was_restored_from_a_copy(memory, cli, paths, tmp_path):
    memory.remember(OPERATOR, "Before", "")
    paths.data.rename(tmp_path / "away")
    shutil.copytree(tmp_path / "away", paths.data)
    memory.remember(OPERATOR, "After", "")
    assert stored(cli) == ["Before", "After"]


@pytest.mark.parametrize("restart", [pytest.param(False, marks=moves_open_files), True])
def test_an_emptied_archive_is_not_replaced_in_silence(open_memory, paths, restart):
    memory = open_memory()
    memory.remember(OPERATOR, "Before", "")
    assert memory.notices(OPERATOR) == []
    if restart:
        memory.close()
        memory = open_memory()
    put_in_place(paths.archive, b"")
    memory.remember(OPERATOR, "My kayak is orange", "")
    assert "archive" in " ".join(memory.notices(OPERATOR))
    assert files_holding(paths.home, "kayak")


@pytest.mark.parametrize(
    ("user", "assistant", "kept"),
    [("Question", None, "Question"), (None, "Answer", "Answer"), ("Question", [], "Question")],
)
def test_half_a_turn_is_kept(memory, cli, user, assistant, kept):
    memory.remember(OPERATOR, user, assistant)
    assert stored(cli) == [kept]


@pytest.mark.parametrize(
    "numbered", [{"sender": 17}, {"session": 5}, {"conversation": -100}, {"session": None}, {"conversation": None}]
)
def test_an_origin_may_hold_numbers_and_gaps(memory, numbered):
    memory.remember(Origin(**{"channel": "web", "sender": "17"} | numbered), "My kayak is orange", "")
    assert "orange" in heard(memory, Origin("later", "web", "17"), "What colour is my kayak?")


@pytest.mark.parametrize("turn", [7, 0])
def test_a_numbered_turn_is_stored_once(memory, cli, turn):
    for _ in range(2):
        memory.remember(OPERATOR, "Question", "Answer", turn=turn)
    assert stored(cli) == ["Question", "Answer"]


@pytest.mark.parametrize("asked_at", [float("nan"), -1, 1e18, "yesterday"])
def test_a_turn_with_a_senseless_time_is_kept(memory, cli, asked_at):
    memory.remember(OPERATOR, "Question", "", asked_at=asked_at)
    assert stored(cli) == ["Question"]


def test_a_problem_that_comes_back_is_told_again(memory, configure):
    def news():
        memory.remember(OPERATOR, "Hello", "")
        return " ".join(memory.notices(OPERATOR))

    for _ in range(2):
        configure(context_tokens="many")
        assert "context_tokens" in news()
        assert news() == ""
        configure(context_tokens=None)
        assert "context_tokens" not in news()


@moves_open_files
def test_damage_that_comes_back_is_told_again(still, paths):
    for _ in range(2):
        still.remember(OPERATOR, "Hello", "")
        assert "damaged" not in " ".join(still.notices(OPERATOR))
        with damaged(paths.archive):
            still.remember(OPERATOR, "Hello", "")
            assert "damaged" in " ".join(still.notices(OPERATOR))


def test_a_home_that_has_lost_nothing_says_so_for_every_reason(memory, cli):
    memory.remember(OPERATOR, "Question", "Answer")
    counters = cli("status", "--json").json["counters"]
    assert {reason: counters.get(reason) for reason in REASONS} == dict.fromkeys(REASONS, 0)


def test_a_message_that_is_too_long_is_counted(memory, cli):
    memory.remember(OPERATOR, "Question", "word " * 200_001)
    assert stored(cli) == ["Question"]
    assert dropped(cli, "too_long") == 1


def test_a_turn_in_somebody_elses_session_is_counted(memory, cli):
    memory.remember(direct("17", session="theirs"), "Their turn", "")
    memory.remember(Origin("theirs"), "The operator looks in", "")
    assert stored(cli) == ["Their turn"]
    assert dropped(cli, "other_audience") == 1
    assert "Counted" in cli("status").out


def test_a_turn_that_waited_and_cannot_be_read_is_counted(one_waits, cli, paths):
    [file] = waiting_folder(paths).iterdir()
    file.write_bytes(file.read_bytes()[:40])
    one_waits.remember(OPERATOR, "After", "")
    assert stored(cli) == ["Before", "After"]
    assert dropped(cli, "failed") == 1


@moves_open_files
def test_a_turn_past_all_that_memory_can_hold_is_counted(still, cli, paths):
    still.remember(OPERATOR, "Before", "")
    waiting_folder(paths).touch()  # A file in the folder's place, so that no turn can wait there.
    with damaged(paths.archive), still.steady_settings():
        for _ in range(10_001):
            still.remember(OPERATOR, "Hello", "", turn="repeated")
        assert "lost" in " ".join(still.notices(OPERATOR))
    still._wiring.health.retry()  # As the next turn would, after storing all those that wait.
    assert dropped(cli, "overflow") == 1
