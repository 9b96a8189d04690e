"""Threads are used again and bounded, and no pool waits for another."""

import threading

import pytest

from memory_honcho.base import threads
from memory_honcho.base.threads import Pool
from support.helpers import eventually


@pytest.fixture
def pool(request):
    return Pool(request.node.name, 50)


def is_idle(pool):
    return not threads._process.loads[pool].tasks


def test_a_thread_takes_another_task_even_after_one_that_failed(pool):
    first = pool.submit(threading.current_thread).result(20)
    eventually(lambda: is_idle(pool))
    assert isinstance(pool.submit(lambda: 1 / 0).exception(20), ZeroDivisionError)
    eventually(lambda: is_idle(pool))
    assert pool.submit(threading.current_thread).result(20) is first


def test_tasks_that_hang_hold_up_no_other_below_the_limit(pool):
    everybody = threading.Barrier(50)
    assert sorted(task.result(20) for task in [pool.submit(everybody.wait) for _ in range(50)]) == list(range(50))


def test_past_the_limit_tasks_wait_their_turn_and_other_pools_go_on():
    small, release = Pool("small", 2), threading.Event()
    tasks = [small.submit(lambda: release.wait(20) and threading.current_thread()) for _ in range(30)]
    assert Pool("other", 1).submit(lambda: "ran").result(20) == "ran"
    release.set()
    assert len({task.result(20) for task in tasks}) <= 2


def test_idle_threads_end_and_lose_no_task_that_comes_just_then(pool, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0)
    used = {pool.submit(threading.current_thread).result(20) for _ in range(500)}
    eventually(lambda: not any(thread.is_alive() for thread in used))
