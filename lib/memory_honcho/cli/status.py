"""`status` and `doctor`."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from ..api.admin.doctor import Status
from ..base.clock import when
from ..base.text import counted
from ..errors import Check, InputError
from ..hosts.shared.host import installed_on
from ..model.records import in_words
from . import Finished
from .config_command import described, print_settings
from .learn import summary
from .options import AsJson, Place, hint
from .output import progress, say, say_json, table
from .sync import describe


def status(place: Place, as_json: AsJson = False) -> None:
    """Show one screen of state. It makes no request."""
    with place.open(strict=False) as memory:
        state = memory.admin.status()
    hosts, others = list(dict.fromkeys(host for host, _ in installed_on(place.paths))), place.second_memories()
    if as_json:
        names = [host.name for host in hosts]
        say_json(_as_json(state) | {"hosts": names, "other_memories": [str(other.paths.data) for other in others]})
    else:
        lines = _lines(state) | {"Hosts": ", ".join(host.title for host in hosts) or "none"}
        if others:
            lines["Other memories"] = f"{'; '.join(map(str, others))}. `memory-honcho setup` makes them one."
        table((name, hint(text)) for name, text in lines.items() if text)
    if state.problems:
        raise InputError(" ".join(state.problems))


def _as_json(state: Status) -> dict[str, object]:
    shown = asdict(state)
    shown["last_recall"] = when(state.last_recall) or None
    if state.honcho:
        honcho = shown["honcho"] | {"since": when(state.honcho.since)}
        shown["honcho"] = {name: value for name, value in honcho.items() if value}
    if state.sync:
        for name in ("erasures_read", "copied"):
            shown["sync"][name] = when(shown["sync"][name]) or None
    return shown


def _lines(state: Status) -> dict[str, str]:
    honcho = "not configured: nothing is sent to any Honcho"
    outage = ""
    if state.honcho:
        honcho = state.honcho.address and f"{state.honcho.address}, workspace {state.honcho.workspace}"
        outage = state.honcho.outage
        if state.honcho.since:
            outage += f" (since {when(state.honcho.since)})"
    by = f"words and meaning ({state.embedding_model})" if state.embedding_model else "words"
    return {
        "Data": state.data,
        "Operator": state.peer,
        "Archive": in_words(state.archive),
        "Waiting": f"{counted(state.waiting, 'turn')} that the archive has not taken yet" if state.waiting else "",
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
        checks = [replace(one, detail=hint(one.detail), fix=hint(one.fix)) for one in admin.checks(place.checks)]
        settings = described(admin.configuration)
    failed = [check for check in checks if check.state == "failed"]
    if as_json:
        rows = [asdict(check) | {"exit_code": check.exit_code if check in failed else 0} for check in checks]
        say_json({"ok": not failed, "settings": settings, "checks": rows})
    else:
        print_settings(settings)
        say()
        table(map(_row, checks))
        healthy = "Memory is healthy."
        if any((check.name, check.state) == ("host", "skipped") for check in checks):
            healthy = "Memory is healthy, but no host was checked. See `host` above."
        say(f"\n{counted(len(failed), 'check')} failed." if failed else f"\n{healthy}")
    raise Finished(failed[0].exit_code if failed else 0)


def _row(check: Check) -> tuple[str, str, str]:
    state = "FAILED" if check.state == "failed" else check.state
    fix = f"\nFix: {check.fix}" if check.fix else ""
    return state, check.name, check.detail + fix
