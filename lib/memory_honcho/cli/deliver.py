"""`flush` and `resync`."""

from typing import Annotated

import typer

from ..api.memory import Memory
from ..capture.builtin_outbox import adopt_pending_turns
from ..config.paths import DEFAULT_CORE
from ..errors import HonchoError
from .options import AsJson, Core, Home, Host, HostName, locate, opened
from .output import counted, progress, say, say_json, warn


def flush(
    retry: Annotated[bool, typer.Option("--retry-rejected", help="First queue again what was set aside.")] = False,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Send Honcho everything that waits, now."""
    with opened(locate(home, core, host)) as memory:
        adopt_pending_turns(memory.stores)
        if retry:
            with memory.stores.outbox.draining(-1):
                memory.stores.outbox.retry_rejected()
        _deliver(memory, as_json)


def resync(
    as_json: AsJson = False, home: Home = None, core: Core = DEFAULT_CORE, host: Host = HostName.demiurge
) -> None:
    """Send Honcho whatever of the archive it lacks."""
    with opened(locate(home, core, host)) as memory:
        server = memory.stores.link.required_server(memory.stores.configuration())
        memory.stores.link.client(server).check()
        memory.stores.archive.owed.owe_everything(server.id, server.workspace)
        _deliver(memory, as_json)


def drain(memory: Memory) -> int:
    """Flush with a progress bar. Returns how many writes Honcho now has."""
    done = 0
    with progress("Sending to Honcho", memory.stores.pending()) as advance:

        def count(more: int) -> None:
            nonlocal done
            done += more
            advance(more)

        try:
            memory.flush(count)
        except HonchoError as error:
            raise HonchoError(f"{error} The outbox keeps {counted(memory.stores.pending(), 'write')}.") from None
    return done


def _deliver(memory: Memory, as_json: bool) -> None:
    stores = memory.stores
    delivered, pending, rejected = drain(memory), stores.pending(), stores.outbox.rejected()
    for problem in stores.guard.untold():
        warn(problem)
    if as_json:
        say_json({"delivered": delivered, "pending": pending, "rejected": rejected})
    elif stores.link.is_wanted(stores.configuration()):
        say(f"Honcho has confirmed {counted(delivered, 'write')}; {pending:,} pending.")
    else:
        say(f"No Honcho server is configured, so nothing was sent; {pending:,} pending.")
    if not as_json:
        warn_of_rejects(rejected)


def warn_of_rejects(rejected: int) -> None:
    if rejected:
        warn(f"Set aside: {counted(rejected, 'write')}. See `show rejected`; retry with `flush --retry-rejected`.")
