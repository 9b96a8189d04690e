"""Threads, forks and exits: memory holds little, shares nothing with a child, and outlives a failing job."""

import gc
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from memory_honcho import Memory, Origin
from memory_honcho.honcho.delivery import Delivery
from support.doors import DAY, clock_off_by, heard, import_rows, locked, meanwhile, run_python, stored
from support.helpers import OPERATOR, direct, eventually
from support.state import sql

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork")
FEW_THREADS = 24


@pytest.fixture
def new_threads():
    """Those that were started since the test began, but for the fake Honcho's and the test's own."""
    before = set(threading.enumerate())

    def names():
        started = (thread.name for thread in set(threading.enumerate()) - before)
        return [name for name in started if name != "caller" and "request_thread" not in name and "serve_" not in name]

    return names


def open_files(folder):
    targets = []
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            targets.append(link.readlink())
    return [target.name for target in targets if target.is_relative_to(folder)]


def test_short_processes_beside_a_backlog_exit_well(server, cli, paths, tmp_path):
    server.fail(503)
    import_rows(cli, tmp_path, *({"text": f"Turn {n}", "conversation": f"chat-{n % 50}"} for n in range(1500)))
    assert cli("status", "--json").json["pending"] == 1500
    server.heal()
    sql(paths, "DELETE FROM state")  # Or the outage would keep the worker idle.
    server.fail("trickle", "add_messages")
    command = [sys.executable, "-m", "memory_honcho", "recall", "turn"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait(60) for process in processes] == [0, 0]


@posix_only
def test_forked_children_share_no_connection_to_honcho(server, configure):
    configure(peers={"web:ann": "ann", "web:bob": "bob"})
    for name in ("ann", "bob"):
        server.workspace().peers.add(name)
        server.workspace().cards[name, name] = [f"The card of {name}"]
    code = """
        memory = Memory()
        memory.run_tool(Origin("", "web", "ann"), "honcho_profile")
        for name in ("ann", "bob"):
            if not os.fork():
                for _ in range(12):
                    card = memory.run_tool(Origin("", "web", name), "honcho_profile").get("card")
                    os.write(1, f"{name} got {card}\\n".encode())
                os._exit(0)
        os.wait(), os.wait()
    """
    assert set(run_python(code).splitlines()) == {"ann got ['The card of ann']", "bob got ['The card of bob']"}
    parents, *childrens = (request.client for request in server.named("get_card"))
    assert parents not in childrens


@posix_only
def test_a_fork_among_busy_threads_leaves_the_child_no_held_lock(configure, cli):
    code = """
        import signal, threading
        memory, done = Memory(), threading.Event()
        memory.remember(Origin(), "Parent", "")

        def chat():
            while not done.is_set():
                memory.remember(Origin("busy"), "Parent", "")
                memory.recall(Origin("busy"), "Who is the parent?")

        thread = threading.Thread(target=chat)
        thread.start()
        for number in range(8):
            if not os.fork():
                signal.alarm(20)
                memory.remember(Origin(f"child-{number}"), f"Child {number}", "")
                os._exit(0)
            print(os.wait()[1])
        done.set()
        thread.join()
    """
    assert run_python(code).split() == ["0"] * 8
    assert sorted(set(stored(cli)) - {"Parent"}) == [f"Child {number}" for number in range(8)]


FORK_DURING_A_WRITE = """
    import threading
    from memory_honcho.base import threads
    memory, writing, forked = Memory(), threading.Event(), threading.Event()
    memory.remember(Origin(), "Parent", "")
    threads.FORK_SECONDS = {fork_waits}

    def write():
        with memory._wiring.archive.database.transaction():
            writing.set()
            forked.wait({write_takes})

    thread = threading.Thread(target=write)
    thread.start()
    writing.wait()
    if not os.fork():
        memory.remember(Origin("child"), "Child", "")
        print("Child" in memory.recall(Origin("later"), "What did I say about Child?").body, flush=True)
        os._exit(0)
    forked.set()
    os.wait()
    thread.join()
    memory.flush()
"""


@posix_only
def test_a_fork_waits_for_a_hosts_thread_to_leave_the_archive(configure, cli):
    configure(recall_wait_ms=10_000)
    assert run_python(FORK_DURING_A_WRITE.format(fork_waits=60, write_takes=0.3)).split() == ["True"]
    assert stored(cli) == ["Parent", "Child"]


@posix_only
def test_a_child_forked_in_a_long_write_keeps_off_the_archive_and_loses_no_turn(configure, cli):
    assert run_python(FORK_DURING_A_WRITE.format(fork_waits=0.1, write_takes=60)).split() == ["False"]
    assert stored(cli) == ["Parent", "Child"]


def most_threads_during(calls, new_threads):
    futures, counts = [meanwhile(call) for call in calls], []
    eventually(lambda: counts.append(len(new_threads())) or all(future.done() for future in futures))
    return max(counts)


def test_turns_at_a_locked_archive_take_few_threads_and_are_all_kept(memory, cli, paths, new_threads):
    memory.remember(OPERATOR, "Before", "")
    turns = [lambda n=n: memory.remember(direct(str(n)), f"Turn {n}", "") for n in range(60)]
    with locked(paths.archive):
        assert most_threads_during(turns, new_threads) <= FEW_THREADS
    memory.flush()
    assert len(stored(cli)) == 61


def test_recalls_from_a_honcho_that_hangs_take_few_threads(server, memory, configure, new_threads):
    assert "card" in memory.run_tool(OPERATOR, "honcho_profile")
    configure(recall_wait_ms=300)
    hang = server.fail("hang")
    recalls = [lambda n=n: memory.recall(direct(str(n)), "What colour is my kayak?") for n in range(200)]
    assert most_threads_during(recalls, new_threads) <= 100  # Each request that hangs keeps its own.
    assert hang.reached.wait(20)


def test_threads_carry_the_librarys_name(server, memory, new_threads):
    memory.remember(OPERATOR, "My kayak is orange", "")
    memory.recall(Origin("new"), "What colour is my kayak?")
    assert any(thread.name.startswith("memory-honcho") for thread in threading.enumerate())
    assert [name for name in new_threads() if not name.startswith("memory-honcho")] == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
@pytest.mark.parametrize("connected", [False, True])
def test_a_memory_that_is_dropped_holds_nothing(request, configure, paths, new_threads, connected):
    if connected:
        request.getfixturevalue("server")
    memories = [Memory() for _ in range(FEW_THREADS + 6)]
    for number, memory in enumerate(memories):
        memory.remember(Origin(f"request-{number}"), "My kayak is orange", "")
        memory.recall(Origin(f"later-{number}"), "What colour is my kayak?")
    assert open_files(paths.home)
    del memories, memory
    eventually(lambda: gc.collect() >= 0 and not open_files(paths.home))
    eventually(lambda: len(new_threads()) <= FEW_THREADS)


def test_the_turn_of_a_memory_that_was_dropped_is_delivered_by_the_next(server, open_memory):
    Memory().remember(OPERATOR, "First", "")
    gc.collect()
    open_memory().remember(OPERATOR, "Second", "")
    eventually(lambda: len(server.texts()) >= 2)
    assert server.texts() == ["First", "Second"]


def test_a_closed_memory_works_and_sends_only_when_flushed(server, memory):
    memory.close()
    memory.remember(OPERATOR, "My kayak is orange", "")
    assert "orange" in memory.recall(Origin("new"), "What colour is my kayak?").text
    assert server.texts() == []
    memory.flush()
    assert server.texts() == ["My kayak is orange"]


def test_delivery_runs_again_after_it_raised(server, memory, monkeypatch, bugs):
    import httpx

    send, failures = httpx.Client.send, [ZeroDivisionError()]

    def send_but_for_once(client, *arguments, **more):
        if failures:
            raise failures.pop()
        return send(client, *arguments, **more)

    monkeypatch.setattr(httpx.Client, "send", send_but_for_once)
    memory.remember(OPERATOR, "Hello", "")
    eventually(server.texts)
    assert failures == []
    bugs.clear()


def test_delivery_runs_again_after_its_files_were_unusable(server, memory, paths):
    paths.ledger.mkdir()
    memory.remember(OPERATOR, "Hello", "")
    eventually(lambda: memory.notices(OPERATOR))
    paths.ledger.rmdir()
    eventually(server.texts)


def rows_in(paths, table):
    with closing(sqlite3.connect(paths.archive)) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_old_briefings_are_pruned(memory, paths):
    memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Keeps bees"]})
    for number in range(1100):
        assert "Keeps bees" in memory.guidance(Origin(f"session-{number}"))
    assert 0 < rows_in(paths, "briefings") < 1100


def test_a_session_keeps_its_audience_for_good(open_memory):
    memory = open_memory()
    memory.remember(OPERATOR, "My kayak is orange", "")
    memory.remember(direct("17", session="theirs"), "Hello", "")
    with clock_off_by(3650 * DAY):
        memory = open_memory()
        memory.remember(Origin("mine"), "Ten years on", "")
        memory.flush()
        assert "orange" in heard(memory, Origin("mine"), "What colour is my kayak?")
        assert "orange" not in heard(memory, Origin("theirs"), "What colour is my kayak?")


def test_delivery_waits_for_the_turn_to_end_but_not_past_closing(server, memory, monkeypatch):
    memory.remember(OPERATOR, "First", "")
    eventually(lambda: server.texts() == ["First"])
    memory._wiring.scheduler.run_all(0.3, 20)
    monkeypatch.setattr("memory_honcho.scheduler.AFTER_TURN_SECONDS", 600)
    memory.remember(OPERATOR, "Second", "")
    delivery = memory._wiring.scheduler.entries[Delivery]
    assert delivery.due > time.monotonic() + 300
    memory.close(20)
    assert server.texts() == ["First", "Second"]
