"""`mcp`."""

import asyncio
from contextlib import suppress

from .options import Place


def mcp(place: Place) -> None:
    """Serve the tools over MCP, on standard input and output. The client gets the operator's memory."""
    from ..hosts.shared.mcp import serve

    with place.open() as memory, suppress(KeyboardInterrupt):
        asyncio.run(serve(memory, place.host))
