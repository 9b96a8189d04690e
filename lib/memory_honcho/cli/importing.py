"""The course of an import as its user sees it: questions, progress and the report."""

from collections.abc import Collection, Sequence
from typing import Any

from ..api.admin import Admin
from ..base.clock import when
from ..base.text import counted, one_line
from ..errors import HonchoError, MemoryHonchoError
from ..importers.pipeline import Report, Source
from ..importers.workspace import Session, Workspace
from ..model.records import in_words
from .deliver import drain, warn_of_rejects
from .options import hint
from .output import confirm, listing, progress, say, say_json, warn
from .recall_command import warm_up
from .rename import offer_rename

KINDS = ("message", "conclusion", "card")
LISTED_SOURCES = 20
MAX_OFFERS = 3


def survey(admin: Admin, mine: Collection[str], *, asks: bool) -> Workspace:
    with progress("Reading Honcho") as advance:
        workspace = admin.workspace(mine, advance)
    if asks:
        ask_whose(workspace)
    return workspace


def ask_whose(workspace: Workspace) -> None:
    undecided = workspace.undecided()
    if undecided:
        say("Another program wrote these sessions, and its peers do not tell who really spoke.")
        _list(undecided)
        everything = len(undecided) > 1 and confirm("Were all of these your own private chats?")
        for session in undecided:
            session.own = everything or confirm(f"Was {session.id} your own private chat?")


def preview(admin: Admin, sources: Sequence[Source], *, as_json: bool = False) -> None:
    with progress("Checking") as advance:
        report = admin.preview_import(sources, advance)
    sessions = [s for source in sources if isinstance(source, Workspace) for s in source.sessions.values()]
    if as_json:
        say_json({"preview": True, **_fields(report, sources), "sessions": list(map(_row, sessions))})
        return
    if sessions:
        _list(sessions)
    _tell(report, sources, "Would add")
    say("Nothing has changed.")


def run(admin: Admin, sources: Sequence[Source], host_flag: str, *, as_json: bool = False, asks: bool = True) -> None:
    report = Report()
    try:
        with progress("Checking") as advance:
            total = admin.check_import(sources, advance)
        with progress("Importing", total) as advance:
            admin.import_(sources, advance, report)
    except (MemoryHonchoError, KeyboardInterrupt):
        stored = report.added.total()
        if stored:
            warn(f"The import stopped after {counted(stored, 'record')}, which stay. Run it again to add the rest.")
        else:
            warn("Nothing was imported.")
        raise
    if not as_json:
        _tell(report, sources, "Added")
    warm_up(admin)

    delivered, degraded = 0, ""
    try:
        delivered = drain(admin).delivered if admin.pending() else 0
    except HonchoError as error:
        degraded = f"{error} They are sent when Honcho can be reached, or by `memory-honcho flush`."
    if as_json:
        delivery = {"delivered": delivered, "pending": admin.pending()} | ({"degraded": degraded} if degraded else {})
        say_json({"preview": False, **_fields(report, sources), **delivery})
    elif degraded:
        warn(hint(degraded))
    elif delivered:
        say(f"Honcho has confirmed {counted(delivered, 'write')}.")
    warn_of_rejects(len(admin.rejected()))
    if not as_json and report.added.total():
        _say_what_next(admin, report, host_flag, asks=asks)


def _say_what_next(admin: Admin, report: Report, host_flag: str, *, asks: bool) -> None:
    operator = admin.configuration.settings.peer_name
    if operator not in report.people:
        for name in admin.likely_operators(report.people)[:MAX_OFFERS]:
            offer_rename(admin, name, operator, asks=asks)
    estimate = admin.estimate_learning()
    if estimate.turns:
        turns = counted(estimate.turns, "turn")
        cost = f"about {counted(estimate.calls, 'call')} and {estimate.tokens:,} tokens"
        say(f"Next, `memory-honcho learn{host_flag}` has a model read {turns} for facts: {cost}.")
        if not admin.configuration.settings.learns:
            say(f"Turn that on first, with `memory-honcho config set learn_with host{host_flag}`.")
    say(f"`memory-honcho ui{host_flag}` shows what memory now holds.")


def _fields(report: Report, sources: Sequence[Source]) -> dict[str, Any]:
    return {
        "sources": [source.name for source in sources],
        "added": {f"{kind}s": report.added[kind] for kind in (*KINDS, *report.added)},
        "sealed": report.sealed,
        "present": report.present,
        "forgotten": report.forgotten,
        "removed": report.removed,
        "skipped": dict(+report.skipped),
        "notes": sorted(report.notes),
    }


def _tell(report: Report, sources: Sequence[Source], added: str) -> None:
    for source in sources[:LISTED_SOURCES]:
        say(f"Read {one_line(source.name)}.")
    more = len(sources[LISTED_SOURCES:])
    if more:
        say(f"Read {counted(more, 'more file')}.")
    new = in_words({kind: report.added[kind] for kind in (*KINDS, "worklog") if report.added[kind]}) or "nothing"
    say(f"{added} {new}. Already here: {report.present:,}. Forgotten earlier, and left out: {report.forgotten:,}.")
    for reason, count in (+report.skipped).items():
        say(f"Skipped {count:,}: {reason}.")
    if report.removed:
        say(f"No longer in their memory files, and so removed: {report.removed:,}.")
    if report.sealed:
        say(f"Sealed, and out of recall since the speaker is unknown: {report.sealed:,}.")
    undecided = sum(len(source.undecided()) for source in sources if isinstance(source, Workspace))
    if undecided:
        say(f"Nobody has claimed {counted(undecided, 'session')}. Name your own private chats with --mine SESSION.")
    for note in sorted(report.notes):
        say(note)


def _row(session: Session) -> dict[str, Any]:
    return {
        "session": session.id,
        "speakers": "tagged" if not session.untagged else "you" if session.own else "unknown",
        "messages": session.messages,
        "first": when(session.first),
        "last": when(session.last),
        "peers": list(session.peers),
        "opening": one_line(session.opening)[:80],
    }


def _list(sessions: Sequence[Session]) -> None:
    rows = [_row(session) | {"peers": " ".join(session.peers)} for session in sessions]
    listing(rows, ("session", "speakers", "messages", "first", "last", "peers", "opening"), nothing="")
