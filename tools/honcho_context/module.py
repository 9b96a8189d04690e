from typing import Any

from .memory_honcho.hosts.demiurge.slots import run_tool


async def execute(ctx: Any, arguments: object) -> dict[str, Any]:
    return await run_tool(ctx, "honcho_context", arguments)
