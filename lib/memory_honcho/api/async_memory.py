"""`AsyncMemory`: `Memory`'s calls, each on a thread."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ..base.threads import DOORS, wait
from ..settings.paths import DEFAULT_CORE
from .memory import Memory
from .wiring import CLOSE_SECONDS

P = ParamSpec("P")
T = TypeVar("T")


def _awaited(
    call: Callable[Concatenate[Memory, P], T],
) -> Callable[Concatenate["AsyncMemory", P], Coroutine[Any, Any, T]]:
    async def twin(self: "AsyncMemory", /, *arguments: P.args, **named: P.kwargs) -> T:
        return await self.run(lambda memory: call(memory, *arguments, **named))

    return wraps(call)(twin)


class AsyncMemory:
    """It never blocks the event loop. A call that is cancelled runs to its end unawaited, so no turn is lost."""

    def __init__(self, home: str | Path | None = None, core: str = DEFAULT_CORE) -> None:
        self._memory = Memory(home, core)
        self._running: set[Future[Any]] = set()

    guidance = _awaited(Memory.guidance)
    recall = _awaited(Memory.recall)
    remember = _awaited(Memory.remember)
    run_tool = _awaited(Memory.run_tool)
    notices = _awaited(Memory.notices)
    flush = _awaited(Memory.flush)

    async def run(self, use: Callable[[Memory], T]) -> T:
        """Any other use, such as `await memory.run(lambda memory: memory.admin.status())`."""
        task = DOORS.submit(lambda: use(self._memory))
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return await asyncio.shield(asyncio.wrap_future(task))

    async def close(self, timeout: float = CLOSE_SECONDS) -> None:
        """Calls that are still running get `timeout` seconds, and then delivery gets as many."""
        running = self._running.copy()

        def close(memory: Memory) -> None:
            wait(running, timeout)
            memory.close(timeout)

        await self.run(close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_error: object) -> None:
        await self.close()
