"""The course of an import as its user sees it: questions, progress and the report."""

from collections.abc import Collection, Sequence
from typing import Any

from ..api.memory import Memory
from ..base.text import one_line
from ..capture.builtin_outbox import adopt_pending_turns
from ..errors import HonchoError, MemoryHonchoError, storage_errors
from ..importers import pipeline
from ..importers.demiurge_history import History
from ..importers.pipeline import Report, Source
from ..importers.workspace import Session, Workspace
from .deliver import drain, warn_of_rejects
from .output import confirm, counted, listing, progress, say, say_json, warn, when
from .recall_command import index_by_meaning

KINDS = ("message", "conclusion", "card")
LISTED_SOURCES = 20


def survey(memory: Memory, mine: Collection[str], *, asks: bool) -> Workspace:
    workspace = Workspace(memory.stores)
    with progress("Reading Honcho") as advance:
        workspace.survey(advance)
    workspace.claim(mine)
    if asks and (undecided := workspace.undecided()):
        say("Another program wrote these sessions, and its peers do not tell who really spoke.")
        _list(undecided)
        everything = len(undecided) > 1 and confirm("Were all of these your own private chats?")
        for session in undecided:
            session.own = everything or confirm(f"Was {session.id} your own private chat?")
    return workspace


def preview(memory: Memory, sources: Sequence[Source], *, as_json: bool = False) -> None:
    with progress("Checking") as advance:
        report = pipeline.preview(memory.stores, sources, advance)
    sessions = [s for source in sources if isinstance(source, Workspace) for s in source.sessions.values()]
    if as_json:
        say_json({"preview": True, **_fields(report, sources), "sessions": list(map(_row, sessions))})
        return
    if sessions:
        _list(sessions)
    _tell(report, sources, "Would add")
    say("Nothing has changed.")


def run(memory: Memory, sources: Sequence[Source], *, as_json: bool = False) -> None:
    stores, report, total = memory.stores, Report(), 0
    try:
        with progress("Checking") as advance:
            total = pipeline.check([source for source in sources if not isinstance(source, Workspace)], advance)
        # Honcho's survey was its check.
        total += sum(s.messages for one in sources if isinstance(one, Workspace) for s in one.sessions.values())
        if any(isinstance(source, History) for source in sources):
            adopt_pending_turns(stores)  # Or the next turn would take them over, and double them.
        with progress("Importing", total) as advance, storage_errors():
            pipeline.store(stores, sources, report, advance)
    except (MemoryHonchoError, KeyboardInterrupt):
        if stored := report.added.total():
            warn(f"The import stopped after {counted(stored, 'record')}, which stay. Run it again to add the rest.")
        else:
            warn("Nothing was imported.")
        raise
    if not as_json:
        _tell(report, sources, "Added")
    index_by_meaning(memory)

    delivered, degraded = 0, ""
    try:
        delivered = drain(memory) if stores.pending() else 0
    except HonchoError as error:
        degraded = f"{error} They are sent when Honcho can be reached, or by `memory-honcho flush`."
    if as_json:
        delivery = {"delivered": delivered, "pending": stores.pending()} | ({"degraded": degraded} if degraded else {})
        say_json({"preview": False, **_fields(report, sources), **delivery})
    elif degraded:
        warn(degraded)
    elif delivered:
        say(f"Honcho has confirmed {counted(delivered, 'write')}.")
    warn_of_rejects(stores.outbox.rejected())


def _fields(report: Report, sources: Sequence[Source]) -> dict[str, Any]:
    return {
        "sources": [source.name for source in sources],
        "added": {f"{kind}s": report.added[kind] for kind in KINDS},
        "sealed": report.sealed,
        "present": report.present,
        "forgotten": report.forgotten,
        "skipped": dict(+report.skipped),
        "notes": sorted(report.notes),
    }


def _tell(report: Report, sources: Sequence[Source], added: str) -> None:
    for source in sources[:LISTED_SOURCES]:
        say(f"Read {one_line(source.name)}.")
    if more := len(sources[LISTED_SOURCES:]):
        say(f"Read {counted(more, 'more file')}.")
    new = ", ".join(counted(report.added[kind], kind) for kind in KINDS if report.added[kind]) or "nothing"
    say(f"{added} {new}. Already here: {report.present:,}. Forgotten earlier, and left out: {report.forgotten:,}.")
    for reason, count in (+report.skipped).items():
        say(f"Skipped {count:,}: {reason}.")
    if report.sealed:
        say(f"Sealed, and out of recall since the speaker is unknown: {report.sealed:,}.")
    if undecided := sum(len(source.undecided()) for source in sources if isinstance(source, Workspace)):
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
