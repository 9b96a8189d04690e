"""Each fault is judged by what the server ends up holding: every message once, in order."""

import errno
import json
import os
import sys
import threading
from datetime import datetime

import pytest

from memory_honcho import Origin
from memory_honcho.base.clock import backoff
from memory_honcho.errors import HonchoError, StorageError
from memory_honcho.honcho import drain, outbox
from memory_honcho.honcho.sync import Sync
from support.fake_server import FakeServer
from support.helpers import (
    OPERATOR,
    archived,
    direct,
    eventually,
    files_holding,
    group,
    let_doubts_settle,
    spawn,
    stop_jobs,
)
from support.state import cached_text, sql


def chat(memory, turns, start=0, origin=OPERATOR):
    said = [(f"question {number}", f"answer {number}") for number in range(start, start + turns)]
    for user, assistant in said:
        memory.remember(origin, user, assistant)
    return [text for turn in said for text in turn]


def fails(memory, match=None):
    with pytest.raises(HonchoError, match=match) as caught:
        memory.flush()
    return caught.value


def batches(server):
    return [[message["content"] for message in request.body["messages"]] for request in server.named("add_messages")]


def test_the_worker_delivers_each_message_under_its_speaker_with_its_own_time(memory, server, paths):
    memory.remember(OPERATOR, "I stayed up late", "You must be a night owl", asked_at=1_700_000_000.25)
    eventually(lambda: server.texts() and not memory.admin.pending())
    user, assistant = server.workspace().messages
    assert (user["peer_id"], assistant["peer_id"]) == ("owner", "demiurge-assistant")
    assert datetime.fromisoformat(user["created_at"]).timestamp() == 1_700_000_000.25
    eventually(lambda: paths.outbox.read_bytes() == b"")


def test_storing_makes_no_request_and_the_outbox_is_readable_text(still, server, paths):
    still.remember(OPERATOR, "我的猫 is called Biscuit", "")
    assert not server.requests
    assert "我的猫 is called Biscuit" in paths.outbox.read_text("utf-8")
    assert json.loads(paths.outbox.read_bytes())["version"] == 1


def test_without_honcho_nothing_is_queued_until_resync(still, configure, paths, cli, request):
    said = chat(still, 2)
    still.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Keeps bees"})
    still.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka"]})
    assert not paths.outbox.exists()
    server = request.getfixturevalue("server")
    for _ in range(2):
        assert cli("resync").code == 0
        assert server.texts() == said
        assert [one["content"] for one in server.workspace().conclusions] == ["Keeps bees"]
    assert server.workspace().cards == {("owner", "owner"): ["Name: Ilka"]}


def test_a_turn_is_known_by_its_id_and_not_by_its_text(still, server):
    for turn in ("t1", "t2", "t1"):
        still.remember(OPERATOR, "again", "Done.", turn=turn)
        still.flush()
    assert server.texts() == archived(still) == ["again", "Done."] * 2


def test_a_backlog_goes_in_full_batches_and_a_retry_resumes(still, server):
    said = chat(still, 115)
    server.fail(503, "add_messages", times=1, when=lambda request: request.holds("question 50"))
    fails(still, "HTTP 503")
    still.flush()
    assert batches(server) == [said[:100], said[100:200], said[100:200], said[200:]]
    assert server.texts() == said


def test_interleaved_sessions_are_batched_each_in_its_own_order(still, server, monkeypatch):
    monkeypatch.setattr("memory_honcho.honcho.outbox.WINDOW_LINES", 20)
    said = {"a": [], "b": []}
    for number in range(10):
        for name in said:
            said[name] += chat(still, 1, number, Origin(conversation=name))
    still.flush()
    assert {name: server.texts(name) for name in said} == said
    assert len(batches(server)) == 4


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("lost", "connection to Honcho .* was lost"),
        ("reset", "connection to Honcho .* was lost"),
        ("proxy", "HTTP 502"),
        ("page", "is not Honcho's"),
        (401, "refused the key"),
        (429, "limiting requests"),
        (503, "HTTP 503"),
        (500, "HTTP 500"),
        (400, "HTTP 400"),
    ],
)
@pytest.mark.parametrize("on", ["add_messages", None])
def test_an_outage_drops_nothing_and_doubles_nothing(still, server, paths, how, cause, on):
    said = chat(still, 3)
    server.fail(how, on)
    error = fails(still, cause)
    assert "question" not in str(error)
    assert still.admin.pending() == 6
    server.heal()
    let_doubts_settle(paths)
    still.flush()
    assert server.texts() == said
    assert (still.admin.pending(), still._wiring.honcho().outbox.rejected()) == (0, 0)
    assert "memory.log" not in files_holding(paths.data, "question")


@pytest.mark.parametrize("how", ["hang", "trickle"])
def test_a_request_that_never_ends_is_given_up(still, server, configure, paths, how):
    said = chat(still, 1)
    still.flush()
    said += chat(still, 1, 1)
    configure(timeout_seconds=0.3)
    server.fail(how, "add_messages")
    fails(still, "timed out")
    server.heal()
    configure(timeout_seconds=20)
    let_doubts_settle(paths)
    still.flush()
    assert server.texts() == said


def test_a_write_that_commits_after_a_lookup_missed_it_is_not_sent_again(still, server, configure, monkeypatch):
    monkeypatch.setattr(drain, "SETTLE_TIMEOUTS", 1_000)
    said = chat(still, 1)
    still.flush()
    said += chat(still, 1, 1)
    configure(timeout_seconds=0.3)
    late = server.fail("late", "add_messages", times=1)
    fails(still, "timed out")
    configure(timeout_seconds=20)
    said += chat(still, 1, 2)
    flushing = spawn(still.flush)
    eventually(lambda: len(server.named("list_messages")) >= 2)
    late.release.set()
    flushing.result(20)
    assert server.texts() == said


def test_close_beside_a_write_that_is_held_open_stores_it_once(memory, open_memory, server):
    held = server.fail("late", "add_messages", times=1)
    said = chat(memory, 1)
    assert held.reached.wait(20)
    memory.close(0.05)
    second = spawn(open_memory().flush)
    held.release.set()
    second.result(20)
    assert server.texts() == said


@pytest.mark.parametrize("status", [422, 500, 413, 403])
@pytest.mark.parametrize("place", [0, 2, 4])
def test_a_message_that_always_fails_is_set_aside_and_can_be_retried(still, server, cli, status, place):
    said = [f"message {number}" for number in range(5)]
    for text in said:
        still.remember(OPERATOR, text, "")
    server.fail(status, "add_messages", when=lambda request: request.holds(said[place]))
    still.flush()
    assert server.texts() == said[:place] + said[place + 1 :]
    assert list(server.workspace().sessions) == ["demiurge"]
    assert "1 write(s)" in still.notices(OPERATOR)[0]
    assert not still.notices(OPERATOR)
    [rejected] = cli("show", "rejected", "--json").json["rejected"]
    assert (rejected["text"], str(status) in rejected["reason"]) == (said[place], True)
    server.heal()
    assert cli("flush", "--retry-rejected", "--json").json == {"delivered": 1, "pending": 0, "rejected": 0}
    assert sorted(server.texts()) == said


@pytest.mark.parametrize("times", range(1, 7))
def test_a_run_of_500s_that_ends_sets_nothing_aside_and_keeps_the_order(still, server, times):
    said = chat(still, 2)
    server.fail(500, "add_messages", times=times)
    eventually(lambda: not spawn(still.flush).exception())
    assert (server.texts(), still._wiring.honcho().outbox.rejected()) == (said, 0)


def test_retry_after_is_honoured_by_the_worker_and_ignored_by_flush(memory, server):
    stop_jobs(memory, Sync)  # Or its poll could be the one to meet the fault.
    server.fail(429, times=1, headers={"Retry-After": "900"})
    said = chat(memory, 1)
    outage = eventually(lambda: memory._wiring.health.read().outage)
    assert outage.retry_at - outage.since == pytest.approx(900)
    said += chat(memory, 1, 1)
    memory.close()
    assert len(server.requests) == 1
    memory.flush()
    assert server.texts() == said


def test_backoff_grows_to_a_cap_and_survives_any_count():
    assert [backoff(failures, 0) for failures in (1, 2, 3, 8, 10**9)] == [0.5, 1, 2, 60, 60]
    assert backoff(8, 1) == 45
    assert backoff(1, 0, retry_after=10**9) == 3600


def test_an_outage_is_announced_once_and_so_is_its_end(memory, server):
    server.stop()
    said, notices = [], []
    for number in range(4):
        memory.recall(OPERATOR, "my question?")
        said += chat(memory, 1, number)
        assert memory.notices(direct("111")) == memory.notices(group("111")) == []
        notices += memory.notices(OPERATOR)
    server.start()
    eventually(lambda: not memory._wiring.health.read().outage)
    notices += memory.notices(OPERATOR) + memory.notices(OPERATOR)
    assert [notice.split()[1:4] for notice in notices] == [["Cannot", "connect", "to"], ["Honcho", "is", "back,"]]
    assert server.texts() == said


@pytest.mark.parametrize("damage", [b"", b"{not json", b"[1, 2]", b'{"turns": 7, "entries": 7}', b"\xff\0", None])
def test_a_damaged_ledger_or_cache_costs_only_a_lookup(still, server, paths, damage):
    said = chat(still, 2)
    server.fail("lost", "add_messages", times=1)
    fails(still)
    paths.ledger.unlink(missing_ok=True) if damage is None else paths.ledger.write_bytes(damage)
    sql(paths, "UPDATE state SET document = ?", damage or "")
    sql(paths, "UPDATE cached_profiles SET profile = ?", damage or "")
    said += chat(still, 1, 2)
    still.flush()
    assert server.texts() == said
    assert "question" in still.recall(OPERATOR, "my question?").text


def test_a_torn_last_line_swallows_nothing(still, server, paths):
    said = chat(still, 1)
    with paths.outbox.open("ab") as file:
        file.write(b'{"version": 1, "item": {"id": "m_1", "text": "cut sho')
    said += chat(still, 1, 1)
    still.flush()
    assert server.texts() == said
    assert "cut sho" in paths.rejected.read_text()


def test_a_line_that_the_disk_would_not_take_is_taken_back_and_queued_later(still, server, paths, monkeypatch):
    said = chat(still, 1)
    before = paths.outbox.read_bytes()

    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched:
        patched.setattr(os, "fsync", full)
        said += chat(still, 2, 1)
    assert paths.outbox.read_bytes() == before
    [notice] = still.notices(OPERATOR)
    assert "No space left" in notice
    still.flush()
    assert server.texts() == said


def test_a_damaged_archive_is_left_alone_and_turns_still_reach_honcho(still, server, paths):
    paths.archive.write_bytes(b"not a database" * 100)
    assert not still.recall(OPERATOR, "my question?")
    said = chat(still, 2)
    still.flush()
    assert server.texts() == said
    assert paths.archive.read_bytes() == b"not a database" * 100
    [notice] = still.notices(OPERATOR)
    assert "is damaged" in notice
    paths.archive.unlink()
    still.flush()
    assert archived(still) == server.texts() == said


@pytest.mark.parametrize("modules", [["honcho"], ["filelock"], ["honcho", "filelock"]])
def test_turns_outlast_a_missing_dependency(memory, server, monkeypatch, modules):
    with monkeypatch.context() as patched:
        for module in modules:
            patched.setitem(sys.modules, module, None)
        said = chat(memory, 2)
        assert "question 1" in memory.recall(OPERATOR, "my question?").text
        [notice] = eventually(lambda: memory.notices(OPERATOR))
        assert "memory-honcho setup" in notice
        assert all(module in notice for module in modules)
        assert (memory.notices(OPERATOR), server.texts()) == ([], [])
    eventually(lambda: server.texts() == said)


def test_threads_and_instances_store_and_drain_at_once(open_memory, server):
    start = threading.Barrier(8)

    def speak(number):
        memory = open_memory()
        start.wait()
        said = chat(memory, 5, origin=Origin(conversation=f"s{number}"))
        memory.flush()
        return said

    speakers = [spawn(lambda number=number: speak(number)) for number in range(8)]
    assert [speaker.result(60) for speaker in speakers] == [server.texts(f"s{number}") for number in range(8)]


def test_two_homes_in_one_process_keep_their_own_workspace_and_key(tmp_path, open_memory, server):
    homes = {}
    for name in ("orchard", "harbour"):
        homes[name] = open_memory(tmp_path / name)
        homes[name].paths.data.mkdir(parents=True)
        homes[name].paths.settings.write_text(f"base_url: {server.url}\nworkspace: {name}\napi_key: key-{name}")
    for name in [*homes, *homes]:
        homes[name].remember(OPERATOR, f"in the {name}", "")
        homes[name].flush()
    for name in homes:
        assert server.workspace(name).texts() == [f"in the {name}"] * 2
        assert {r.headers["Authorization"] for r in server.requests if name in r.path} == {f"Bearer key-{name}"}


def test_a_turn_goes_to_the_workspace_that_it_was_queued_for(still, server, configure):
    first = chat(still, 1)
    configure(workspace="harbour")
    second = chat(still, 1, 1)
    server.fail(401, when=lambda request: "/demiurge/" in request.path)
    fails(still, "waiting for the workspace demiurge")
    assert server.workspace("harbour").texts() == second
    server.heal()
    still.flush()
    assert server.texts() == first


def test_another_server_shares_neither_cache_nor_delivery_state(still, server, configure, cli):
    said = chat(still, 1)
    server.workspace().cards["owner", "owner"] = ["Lives on the first server"]
    still.flush()
    other = FakeServer()
    configure(base_url=other.url)
    assert "first server" not in still.guidance(Origin("session"))
    assert cli("resync").code == 0
    other.stop()
    assert other.texts() == said
    assert other.workspace().sessions["demiurge"]["demiurge-assistant"]["observe_me"] is False


def test_a_session_that_is_being_deleted_waits_alone(still, server):
    server.workspace().deleting.add("a")
    waiting, other = (chat(still, 1, origin=Origin(conversation=name)) for name in "ab")
    fails(still, "still deleting the session a")
    assert server.texts("b") == other
    server.workspace().deleting.clear()
    still.flush()
    assert server.texts("a") == waiting


def test_a_wrong_path_in_the_address_is_an_outage(still, server, configure):
    configure(base_url=f"{server.url}/wrong")
    chat(still, 1)
    fails(still, "Check base_url")
    assert "base_url" in still.run_tool(OPERATOR, "honcho_profile")["degraded"]
    assert still.admin.pending() == 2


def test_the_ledger_is_bounded(still, server, paths, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_TURNS", 3)
    for number in range(5):
        still.remember(OPERATOR, "hello", "", turn=f"t{number}")
    still.flush()
    assert list(json.loads(paths.ledger.read_text())["turns"]) == ["t2", "t3", "t4"]


def test_the_worker_refreshes_the_cache_after_draining(memory, server, paths):
    server.workspace().cards["owner", "owner"] = ["Keeps bees"]
    chat(memory, 1)
    eventually(lambda: "Keeps bees" in cached_text(paths))


@pytest.mark.parametrize("name", ["outbox", "ledger"])
def test_a_newer_format_is_refused_untouched(still, server, paths, name):
    chat(still, 1)
    newer = getattr(paths, name)
    newer.write_text('{"version": 2, "future": true}\n')
    chat(still, 1, 1)
    with pytest.raises(StorageError, match="newer memory_honcho"):
        still.flush()
    assert newer.read_text() == '{"version": 2, "future": true}\n'
    assert not server.texts()


def test_no_name_or_time_from_a_host_keeps_a_turn_from_being_stored(still, server, tmp_path):
    for at in (float("nan"), 1.7e12, -1):
        still.remember(Origin("session-\udcff", directory=tmp_path / "caf\udce9"), "hello", "", asked_at=at)
    still.flush()
    assert server.texts() == archived(still) == ["hello"] * 3


def test_resync_leaves_what_honcho_has_added_to_a_card(still, server, cli):
    still.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka"]})
    cards = server.workspace().cards
    cards["owner", "owner"].append("Added by Honcho")
    cli("resync")
    assert cards["owner", "owner"] == ["Name: Ilka", "Added by Honcho"]
    cards.clear()
    cli("resync")
    assert cards["owner", "owner"] == ["Name: Ilka"]
