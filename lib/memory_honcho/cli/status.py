"""`status` and `doctor`."""

from dataclasses import asdict
from typing import Annotated

import typer

from ..api.admin.doctor import Status
from ..base.clock import when
from ..base.text import counted
from ..errors import InputError
from ..hosts import installer_of
from . import Finished
from .config_command import described, print_settings
from .learn import summary
from .options import AsJson, Place
from .output import progress, say, say_json, table
from .sync import describe


def status(place: Place, as_json: AsJson = False) -> None:
    """Show one screen of state. It makes no request."""
    with place.open(strict=False) as memory:
        state = memory.admin.status()
    if as_json:
        honcho = state.honcho and asdict(state.honcho) | {"since": when(state.honcho.since)}
        shown = honcho and {name: value for name, value in honcho.items() if value}
        sync = state.sync and asdict(state.sync)
        sync = sync and sync | {name: when(sync[name]) or None for name in ("erasures_read", "copied")}
        say_json(asdict(state) | {"sync": sync, "honcho": shown, "last_recall": when(state.last_recall) or None})
    else:
        table((name, text) for name, text in _lines(state).items() if text)
    if state.problems:
        raise InputError(" ".join(state.problems))


def _lines(state: Status) -> dict[str, str]:
    honcho, outage = "not configured: nothing is sent to any Honcho", ""
    if state.honcho:
        honcho = state.honcho.address and f"{state.honcho.address}, workspace {state.honcho.workspace}"
        outage = state.honcho.outage + f" (since {when(state.honcho.since)})" * bool(state.honcho.since)
    by = f"words and meaning ({state.embedding_model})" if state.embedding_model else "words"
    return {
        "Data": state.data,
        "Operator": state.peer,
        "Archive": ", ".join(counted(count, name[:-1]) for name, count in state.archive.items()),
        "Waiting": f"{counted(state.waiting, 'turn')} that the archive has not taken yet" * bool(state.waiting),
        "Recall": f"{state.recall_mode}, by {by}; last block: {when(state.last_recall) or 'none yet'}",
        "Capture": "on" if state.capture else "off: turns are not stored",
        "Learning": summary(state.learning),
        "Honcho": honcho,
        "Outage": outage,
        "Outbox": f"{state.pending:,} pending, {state.rejected:,} set aside",
        "Machines": describe(state.sync) if state.sync else "",
        "Counted": ", ".join(f"{reason}: {count:,}" for reason, count in state.counted.items()),
    }


def doctor(
    place: Place,
    reindex: Annotated[bool, typer.Option("--reindex", help="First rebuild the archive's word index.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check everything, and give the fix for each failure."""
    with place.open(strict=False) as memory, progress("Checking"):
        admin = memory.admin
        if reindex:
            admin.reindex()
        checks, settings = admin.checks(installer_of(place.host)(place.paths).diagnose), described(admin.configuration)
    failed = [check for check in checks if check.state == "failed"]
    if as_json:
        rows = [asdict(check) | {"exit_code": check.exit_code * (check in failed)} for check in checks]
        say_json({"ok": not failed, "settings": settings, "checks": rows})
    else:
        print_settings(settings)
        say()
        table(
            (c.state.upper() if c in failed else c.state, c.name, c.detail + (c.fix and f"\nFix: {c.fix}"))
            for c in checks
        )
        healthy = "Memory is healthy."
        if any((check.name, check.state) == ("host", "skipped") for check in checks):
            healthy = "Memory is healthy, but no host was checked. See `host` above."
        say(f"\n{counted(len(failed), 'check')} failed." if failed else f"\n{healthy}")
    raise Finished(failed[0].exit_code if failed else 0)
