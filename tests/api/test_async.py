"""`AsyncMemory`: the same calls, awaited. It leaves the event loop free, and is safe to cancel."""

import asyncio
import inspect

import pytest

import memory_honcho
from memory_honcho import Memory, MemoryHonchoError, Origin
from support.doors import locked, stored
from support.helpers import OPERATOR, direct, eventually

QUESTION = "What colour is my kayak?"


@pytest.fixture
def run(configure):
    """Runs a coroutine function on an open `AsyncMemory`."""

    async def opened(scenario):
        async with memory_honcho.AsyncMemory() as memory:
            return await asyncio.wait_for(scenario(memory), 30)

    return lambda scenario: asyncio.run(opened(scenario))


async def until(event):
    while not event.is_set():
        await asyncio.sleep(0.005)


@pytest.mark.parametrize("name", ["guidance", "recall", "remember", "run_tool", "notices", "flush", "close"])
def test_each_call_is_awaited_and_takes_the_same_arguments(name):
    def defaults(function):
        return [
            (one.name, one.kind, one.default is one.empty) for one in inspect.signature(function).parameters.values()
        ]

    twin = getattr(memory_honcho.AsyncMemory, name)
    assert inspect.iscoroutinefunction(twin)
    assert defaults(twin) == defaults(getattr(Memory, name))


def test_a_whole_turn(run, configure):
    async def scenario(memory):
        assert "Honcho Memory" in await memory.guidance()
        await memory.remember(OPERATOR, "My kayak is orange", "")
        assert "orange" in (await memory.recall(Origin("new"), QUESTION)).text
        assert (await memory.run_tool(OPERATOR, "honcho_search", {"query": "kayak"}))["items"]
        configure(context_tokens="many")
        assert "context_tokens" in " ".join(await memory.notices(OPERATOR))

    run(scenario)


def test_it_opens_the_home_and_core_that_it_is_given(tmp_path):
    async def scenario():
        async with memory_honcho.AsyncMemory(tmp_path / "other", "gardener") as memory:
            await memory.remember(OPERATOR, "My kayak is orange", "")

    asyncio.run(scenario())
    with Memory(tmp_path / "other", "gardener") as memory:
        assert memory.run_tool(OPERATOR, "honcho_search", {"query": "kayak"})["items"]


def test_people_who_ask_at_once_each_get_their_own(run):
    async def visit(memory, number):
        await memory.remember(direct(str(number)), f"My kayak is colour{number}x", "")
        recall = await memory.recall(direct(str(number), session=f"later-{number}"), QUESTION)
        return [hit.record.text for hit in recall.matches]

    async def scenario(memory):
        return await asyncio.gather(*(visit(memory, number) for number in range(12)))

    assert run(scenario) == [[f"My kayak is colour{number}x"] for number in range(12)]


WAITING_CALLS = {
    "recall": lambda memory: memory.recall(OPERATOR, QUESTION),
    "run_tool": lambda memory: memory.run_tool(OPERATOR, "honcho_search", {"query": "kayak"}),
    "flush": lambda memory: memory.flush(),
}


@pytest.mark.parametrize("call", WAITING_CALLS)
def test_the_loop_runs_while_a_call_waits_for_honcho(server, still, run, call):
    still.remember(OPERATOR, "My kayak is orange", "")
    slow = server.fail("late")

    async def scenario(memory):
        task = asyncio.ensure_future(WAITING_CALLS[call](memory))
        await until(slow.reached)
        assert not task.done()
        server.heal()
        await task

    run(scenario)


@pytest.mark.parametrize("call", WAITING_CALLS)
def test_a_cancelled_call_ends_at_once_and_harms_nothing(server, still, run, call):
    still.remember(OPERATOR, "My kayak is orange", "")
    slow = server.fail("late")

    async def scenario(memory):
        task = asyncio.ensure_future(WAITING_CALLS[call](memory))
        await until(slow.reached)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        server.heal()
        await memory.flush()
        assert "orange" in (await memory.recall(Origin("new"), QUESTION)).text

    run(scenario)
    assert server.texts() == ["My kayak is orange"]


def test_cancelled_turns_are_all_stored(still, run, cli, paths):
    still.remember(OPERATOR, "Before", "")

    async def scenario(memory):
        with locked(paths.archive):
            tasks = [asyncio.ensure_future(memory.remember(direct(str(n)), f"Turn {n}", "")) for n in range(60)]
            await asyncio.sleep(0)
            assert all([task.cancel() for task in tasks])  # noqa: C419

    run(scenario)
    eventually(lambda: len(stored(cli)) == 61)


def test_flush_raises_what_the_plain_one_raises(server, run):
    server.fail(503)

    async def scenario(memory):
        await memory.remember(OPERATOR, "Hello", "")
        with pytest.raises(MemoryHonchoError):
            await memory.flush()

    run(scenario)


def test_it_serves_one_event_loop_after_another(configure):
    memory = memory_honcho.AsyncMemory()
    asyncio.run(memory.remember(OPERATOR, "My kayak is orange", ""))
    assert "orange" in asyncio.run(memory.recall(Origin("new"), QUESTION)).text
    asyncio.run(memory.close())
