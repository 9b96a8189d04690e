"""What the three slots and five tools call.

Demiurge imports this once per slot, on its event loop. So it is small, hands all work to a thread, and lets
the first copy's adapter serve them all: one set of threads, one client and one model in the process.
"""

import asyncio
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeVar

from ...base.threads import DOORS, Pool

if TYPE_CHECKING:
    from .adapter import DemiurgeAdapter

T = TypeVar("T")

_LIB = Path(__file__).resolve().parents[2]  # <home>/agents/<core>/agent/lib/memory_honcho
_shared = vars(sys.modules.setdefault("_memory_honcho_adapters", ModuleType("_memory_honcho_adapters")))


def _adapter() -> "DemiurgeAdapter":
    with _shared.setdefault("lock", threading.Lock()):
        if str(_LIB) not in _shared:
            from .adapter import DemiurgeAdapter

            _shared[str(_LIB)] = DemiurgeAdapter(home=_LIB.parents[4], core=_LIB.parents[2].name)
        return _shared[str(_LIB)]  # type: ignore[no-any-return]


async def _off_the_loop(job: Callable[["DemiurgeAdapter"], T]) -> T:
    def run() -> T:
        adapter = _adapter()
        with adapter.memory.steady_settings():
            return job(adapter)

    doors: Pool = _shared.setdefault("doors", DOORS)
    return await asyncio.shield(asyncio.wrap_future(doors.submit(run)))


async def bootstrap(ctx: Any) -> None:
    ctx.bootstrap.add(await _off_the_loop(lambda adapter: adapter.guidance(ctx.session_id, ctx.workspace)))


async def recall(ctx: Any) -> None:
    loop = asyncio.get_running_loop()

    def run(adapter: "DemiurgeAdapter") -> tuple[str, str, list[str]]:
        adapter.lend_model(ctx, loop)
        return adapter.recall(ctx.turn, ctx.input, ctx.history)

    block, role, notices = await _off_the_loop(run)
    if block:
        ctx.input.add_context(block, role=role, write_history=False)
    for notice in notices:
        ctx.input.notice(notice)


async def store(ctx: Any) -> None:
    for notice in await _off_the_loop(lambda adapter: adapter.store(ctx.turn, ctx.output, ctx.history)):
        ctx.output.notice(notice)


async def run_tool(ctx: Any, name: str, arguments: object) -> dict[str, Any]:
    return await _off_the_loop(lambda adapter: adapter.run_tool(ctx.turn, ctx.workspace, name, arguments))
