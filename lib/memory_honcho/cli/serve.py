"""`mcp`."""

import asyncio
from contextlib import suppress
from importlib.util import find_spec

from ..errors import InputError
from .options import Place


def mcp(place: Place) -> None:
    """Serve the tools over MCP, on standard input and output. The client gets the operator's memory."""
    if not find_spec("mcp"):
        raise InputError(
            'The MCP SDK is missing. Install memory-honcho with its extra: `pip install ".[mcp]"` in its checkout.'
        )
    from ..hosts.shared.mcp import serve

    with place.open() as memory, suppress(KeyboardInterrupt):
        asyncio.run(serve(memory, place.host))
