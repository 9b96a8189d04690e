"""`sync`."""

from dataclasses import asdict

from ..api.admin.syncing import Freshness
from ..base.clock import when
from ..base.text import counted
from .deliver import warn_of_rejects
from .options import AsJson, Place
from .output import progress, say, say_json, warn


def sync(place: Place, as_json: AsJson = False) -> None:
    """Apply the other machines' erasures, send what waits and, with `mirror`, download what is new."""
    with place.open() as memory:
        (admin := memory.admin).adopt_builtin_turns()
        with progress("Syncing with Honcho") as advance:
            done = admin.sync(advance, advance)
        for problem in admin.problems():
            warn(problem)
    if as_json:
        say_json(asdict(done))
        return
    say(f"Sent {counted(done.delivered, 'write')}; {done.pending:,} pending.")
    if admin.configuration.settings.mirror:
        say(f"Downloaded {counted(done.downloaded, 'record')}.")
    say(f"Erased {counted(done.erased, 'record')} that another machine had forgotten.")
    if done.dropped:
        say(f"Dropped {counted(done.dropped, 'message')} older than keep_days.")
    warn_of_rejects(done.rejected)


def describe(state: Freshness) -> str:
    """For `status`."""
    parts = [f"erasures read: {when(state.erasures_read) or 'never'}"]
    if state.mirror:
        parts.insert(0, f"mirror complete as of {when(state.copied)}" if state.copied else "mirror not complete yet")
    parts += [f"{counted(state.sessions_left, 'session')} to download"] * bool(state.sessions_left)
    parts += ["an erasure has not been passed on yet"] * bool(state.untold)
    return "; ".join(parts) + f". The last try failed: {state.problem}" * bool(state.problem)
