"""`mcp`."""

import asyncio
from contextlib import suppress
from importlib.util import find_spec

from ..config.paths import DEFAULT_CORE
from ..errors import InputError
from .options import Core, Home, Host, HostName, locate, opened


def mcp(home: Home = None, core: Core = DEFAULT_CORE, host: Host = HostName.demiurge) -> None:
    """Serve the tools over MCP, on standard input and output. The client gets the operator's memory."""
    if not find_spec("mcp"):
        raise InputError(
            'The MCP SDK is missing. Install memory-honcho with its extra: `pip install ".[mcp]"` in its checkout.'
        )
    from ..hosts.mcp import serve

    with opened(locate(home, core, host)) as memory, suppress(KeyboardInterrupt):
        asyncio.run(serve(memory))
