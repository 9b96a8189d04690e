"""Threads are used again, and no job ever waits for another."""

import threading
from collections import defaultdict

import pytest

from memory_honcho.base import threads
from memory_honcho.base.threads import spawn
from support.helpers import eventually


@pytest.fixture(autouse=True)
def idle(monkeypatch):
    monkeypatch.setattr(threads, "_idle", defaultdict(list))
    return lambda: sum(map(len, threads._idle.values()))


def test_a_thread_takes_another_job_even_after_one_that_failed(idle):
    first = spawn(threading.current_thread).result(20)
    eventually(idle)
    assert isinstance(spawn(lambda: 1 / 0).exception(20), ZeroDivisionError)
    eventually(idle)
    assert spawn(threading.current_thread).result(20) is first


def test_jobs_that_hang_hold_up_no_other():
    everybody = threading.Barrier(50)
    assert sorted(job.result(20) for job in [spawn(everybody.wait) for _ in range(50)]) == list(range(50))


def test_idle_threads_end_and_lose_no_job_that_comes_just_then(monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0)
    used = {spawn(threading.current_thread).result(20) for _ in range(500)}
    eventually(lambda: not any(thread.is_alive() for thread in used))
