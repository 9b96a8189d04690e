"""Health, Honcho's cache and the learner's spending are in the archive, and keep their promises when it fails."""

import json
import shutil
import threading

import pytest

from memory_honcho import Memory
from memory_honcho.cleaning import MAX_MESSAGE_CHARS
from memory_honcho.errors import HonchoError, StorageError
from memory_honcho.learning.spending import Spending
from memory_honcho.store import state
from memory_honcho.store.database import Database
from memory_honcho.store.health import Health
from support.helpers import OPERATOR, eventually, files_holding
from support.learning import ScriptedModel
from support.released import DATA, RELEASES, command, hook, released_home
from support.state import cached_text, locked, sql

OLD_FILES = ("health.json", "cache.json", "learning.json")


def damage(memory):
    memory._wiring.archive.database.close()
    for ending in ("-wal", "-shm"):
        memory.paths.archive.with_name(memory.paths.archive.name + ending).unlink(missing_ok=True)
    memory.paths.archive.write_bytes(b"no database" * 1000)


@pytest.fixture
def model(configure):
    with ScriptedModel() as scripted:
        configure(learn_base_url=scripted.url, learn_with="scripted")
        yield scripted


def call_model(memory):
    learner = memory._wiring.learner
    return learner.spending.call(learner.model(memory.admin.configuration.settings), "Be brief.", "Say hello.")


def test_a_loss_is_counted_without_waiting_for_the_lock_and_saved_later(still, paths, monkeypatch):
    still.remember(OPERATOR, "My kayak is orange", "")
    waits, transaction = [], Database.transaction

    def watched(database, **options):
        if threading.current_thread() is threading.main_thread():
            waits.append(options["patience"])
        return transaction(database, **options)

    health = Health(still._wiring.archive.database)  # one that no job saves
    with locked(paths), monkeypatch.context() as patched:
        patched.setattr(Database, "transaction", watched)
        health.count("too_long")
        assert health.read().counters == {"too_long": 1}
    assert waits == [state.MOMENT_SECONDS]
    health.count("too_long")
    with Memory() as other:
        assert other.admin.status().counters["too_long"] == 2


def test_an_outage_is_told_once_while_the_archive_is_damaged(still, server):
    still.remember(OPERATOR, "My kayak is orange", "")
    damage(still)
    health = still._wiring.health
    health.note_failure(still._configuration().route, HonchoError("Honcho is down."))
    assert ["Honcho is down" in notice for notice in health.untold()] == [True]
    assert health.untold() == []


def test_no_model_is_called_while_the_spending_cannot_be_read(model, still):
    model.replies += ["Hello", "Hello"]
    assert call_model(still) == "Hello"
    damage(still)
    with pytest.raises(StorageError):
        call_model(still)
    assert len(model.requests) == 1


def test_a_restore_does_not_give_back_what_was_spent_today(model, still, cli, tmp_path):
    still.remember(OPERATOR, "My kayak is orange", "")
    assert cli("backup", tmp_path / "backup").code == 0
    model.replies.append("Hello")
    call_model(still)
    spent = still._wiring.learner.spending.read().spent_today
    assert cli("restore", tmp_path / "backup", "--yes").code == 0
    assert still._wiring.learner.spending.read().spent_today == spent > 0


def test_what_only_the_cache_holds_is_in_no_backup_and_in_no_file_once_forgotten(still, server, cli, paths, tmp_path):
    server.workspace().cards["owner", "owner"] = ["Hides the key in zanzibarq"]
    still.remember(OPERATOR, "Hello", "")
    still.flush()
    eventually(lambda: "zanzibarq" in cached_text(paths))
    assert cli("backup", tmp_path / "backup").code == 0
    assert b"zanzibarq" not in (tmp_path / "backup").read_bytes()
    assert cli("forget", "--text", "zanzibarq", "--yes").code == 0
    assert files_holding(paths.home, "zanzibarq") == []


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_upgrade_takes_in_the_files_beside_the_archive(tmp_path, release):
    before = RELEASES / release / "home" / DATA
    health, cache = (json.loads((before / name).read_text()) for name in OLD_FILES[:2])
    with released_home(tmp_path, RELEASES / release) as server:
        server.fail(503)
        assert command("status")["counters"].items() >= health["counters"].items()
        with Memory() as memory:
            assert len(sql(memory.paths, "SELECT 1 FROM cached_profiles")) == len(cache["entries"]) > 0
            assert memory.admin.last_recall()[0] == health["last_recall"]
            assert Spending(memory._wiring.archive.database).read().tokens == {"0.1.0": 0, "0.2.0": 5817}[release]
            assert not any((memory.paths.data / name).exists() for name in OLD_FILES)


def test_an_erasure_removes_the_files_that_a_killed_upgrade_left(tmp_path):
    with released_home(tmp_path, RELEASES / "0.2.0") as server:
        server.fail(503)
        command("status")
        shutil.copy(RELEASES / "0.2.0/home" / DATA / "health.json", "home" / DATA)
        assert "health.json" in files_holding(tmp_path / "home", "glazier")
        command("forget", "--text", "glazier", "--yes")
        assert files_holding(tmp_path / "home", "glazier") == []


def test_a_count_that_had_to_wait_is_saved_with_the_next_turn(still, paths, cli):
    still.remember(OPERATOR, "My kayak is orange", "")
    with locked(paths):
        still._wiring.health.count("too_long")
    assert cli("status", "--json").json["counters"]["too_long"] == 1
    still.remember(OPERATOR, "My canoe is green", "")
    assert list(paths.data.glob("*.count")) == []
    assert cli("status", "--json").json["counters"]["too_long"] == 1


def lose_a_reply(folder):
    hook("UserPromptSubmit", "s1", cwd=str(folder), prompt="Print the whole log")
    hook("Stop", "s1", cwd=str(folder), last_assistant_message="a " * MAX_MESSAGE_CHARS)


def test_a_hooks_loss_is_counted_though_it_ends_while_the_archive_is_locked(still, paths, cli, tmp_path):
    still.remember(OPERATOR, "My kayak is orange", "")
    with locked(paths):
        lose_a_reply(tmp_path)
    assert "too long to store" in cli("status").out


def test_a_hooks_loss_is_counted_though_it_ends_while_the_archive_is_damaged(still, cli, tmp_path):
    still.remember(OPERATOR, "My kayak is orange", "")
    assert cli("backup", tmp_path / "backup").code == 0
    damage(still)
    lose_a_reply(tmp_path)
    assert cli("restore", tmp_path / "backup", "--yes").code == 0
    assert cli("status", "--json").json["counters"]["too_long"] == 1


def test_a_count_is_not_doubled_by_a_kill_after_it_was_saved(still, paths, cli):
    still.remember(OPERATOR, "My kayak is orange", "")
    with locked(paths):
        still._wiring.health.count("too_long")
    [mark] = paths.data.glob("*.count")
    still.remember(OPERATOR, "My canoe is green", "")
    mark.touch()
    assert cli("status", "--json").json["counters"]["too_long"] == 1
    still.remember(OPERATOR, "My raft is grey", "")
    assert not mark.exists()
    assert cli("status", "--json").json["counters"]["too_long"] == 1
