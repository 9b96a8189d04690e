"""`sync`, and what `status` and `config` say of syncing and of `keep_days`."""

from dataclasses import asdict

from ..api.admin.connection import Freshness
from ..base.clock import when
from ..base.text import counted
from ..errors import InputError
from .deliver import warn_of_rejects
from .options import AsJson, Place, hint
from .output import confirm, progress, say, say_json, table, warn


def sync(place: Place, as_json: AsJson = False) -> None:
    """Apply the other machines' erasures, send what waits and, with `mirror`, download what is new."""
    with place.open() as memory:
        admin = memory.admin
        admin.adopt_builtin_turns()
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
    if state.sessions_left:
        parts.append(f"{counted(state.sessions_left, 'session')} to download")
    if state.untold:
        parts.append("an erasure has not been passed on yet")
    text = "; ".join(parts)
    return f"{text}. The last try failed: {state.problem}" if state.problem else text


def confirm_keep_days(place: Place, days: str, *, yes: bool) -> None:
    """Show what would go, before it is set."""
    with place.open(strict=False) as memory:
        admin = memory.admin
        due = admin.preview_keep_days(days)
    if not due.messages:
        say("No message is old enough to go now.")
        return
    say(f"This drops up to {counted(due.messages, 'message')} from this machine. Facts and cards stay.")
    table(due.conversations.most_common(10), ("conversation", "messages"))
    say(f"They date from {when(due.first)} to {when(due.last)}.")
    if admin.configuration.route:
        say("Each goes only once Honcho is seen to have it, and stays in Honcho.")
    else:
        say(hint("No Honcho server is configured, so this is their only copy. `memory-honcho backup` makes another."))
    if not (yes or confirm("Set keep_days?")):
        raise InputError("Nothing has changed.")
