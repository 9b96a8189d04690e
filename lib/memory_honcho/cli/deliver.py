"""`flush` and `resync`."""

from dataclasses import asdict
from typing import Annotated

import typer

from ..api.admin import Admin
from ..api.admin.connection import Delivered
from ..base.text import counted
from ..errors import HonchoError
from .options import AsJson, Place
from .output import progress, say, say_json, warn


def flush(
    place: Place,
    retry: Annotated[bool, typer.Option("--retry-rejected", help="First queue again what was set aside.")] = False,
    as_json: AsJson = False,
) -> None:
    """Send Honcho everything that waits, now."""
    with place.open() as memory:
        admin = memory.admin
        admin.adopt_builtin_turns()
        _tell(admin, drain(admin, retry_rejected=retry), as_json)


def resync(place: Place, as_json: AsJson = False) -> None:
    """Send Honcho whatever of the archive it lacks."""
    with place.open() as memory:
        admin = memory.admin
        admin.queue_everything()
        _tell(admin, drain(admin), as_json)


def drain(admin: Admin, *, retry_rejected: bool = False) -> Delivered:
    with progress("Sending to Honcho", admin.pending()) as advance:
        return admin.flush(advance, retry_rejected=retry_rejected)


def pass_on(admin: Admin) -> None:
    """After a command that has written something. It is safe here, so an outage is no failure."""
    try:
        drain(admin)
    except HonchoError as error:
        warn(f"Saved on this machine, and queued for Honcho. {error}")


def _tell(admin: Admin, done: Delivered, as_json: bool) -> None:
    for problem in admin.problems():
        warn(problem)
    if as_json:
        say_json(asdict(done))
        return
    if admin.configuration.route:
        say(f"Honcho has confirmed {counted(done.delivered, 'write')}; {done.pending:,} pending.")
    else:
        say(f"No Honcho server is configured, so nothing was sent; {done.pending:,} pending.")
    warn_of_rejects(done.rejected)


def warn_of_rejects(rejected: int) -> None:
    if rejected:
        warn(f"Set aside: {counted(rejected, 'write')}. See `show rejected`; retry with `flush --retry-rejected`.")
