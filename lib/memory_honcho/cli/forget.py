"""`forget`."""

from typing import Annotated

import typer

from ..api.admin.forgetting import Forgetting, Plan
from ..base.text import one_line
from ..config.paths import DEFAULT_CORE
from ..errors import HonchoError, InputError
from ..model.records import SessionDeletion
from .deliver import drain
from .options import AsJson, Core, Home, Host, HostName, Yes, locate, opened
from .output import confirm, counted, progress, say, say_json, table, warn


def forget(
    record_id: Annotated[str | None, typer.Option("--id", help="One message, conclusion or card.")] = None,
    text: Annotated[
        str | None, typer.Option("--text", help="Everything that holds this text, in any letter case.")
    ] = None,
    conversation: Annotated[str | None, typer.Option("--conversation", help="A whole conversation.")] = None,
    peer: Annotated[
        str | None, typer.Option("--peer", help="A person: a peer, or a sender such as telegram:111.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Erase something for good, after showing what will go."""
    with opened(locate(home, core, host)) as memory:
        forgetting = Forgetting(memory.stores)
        ways = {forgetting.by_id: record_id, forgetting.by_text: text}
        ways |= {forgetting.by_conversation: conversation, forgetting.by_peer: peer}
        chosen = [(way, value) for way, value in ways.items() if value is not None]
        if len(chosen) != 1 or not chosen[0][1].strip():
            raise InputError("Give exactly one of --id, --text, --conversation and --peer.")
        if as_json and not yes:
            raise InputError("--json shows nothing to confirm, so it needs --yes.")
        with progress("Looking"):
            plan = chosen[0][0](chosen[0][1])
        if not as_json:
            _preview(plan, forgetting.uses_honcho)
        if (plan.ids or forgetting.uses_honcho) and not (yes or confirm("Erase this for good?")):
            raise InputError("Nothing was erased.")
        with progress("Erasing"):
            forgetting.carry_out(plan)

        queued = ""
        try:
            drain(memory)
        except HonchoError as error:
            queued = f"{error} The deletions in Honcho are queued, and are made when it can be reached."
        remains = _remains(plan, forgetting.uses_honcho)
        if as_json:
            say_json({"erased": dict(plan.counts), "remains": remains} | ({"degraded": queued} if queued else {}))
        elif plan.ids or forgetting.uses_honcho:
            say("Erased from this machine's memory. What remains:\n" + "\n".join(f"- {line}" for line in remains))
            if queued:
                warn(queued)


def _preview(plan: Plan, uses_honcho: bool) -> None:
    if plan.ids:
        say(f"This erases {', '.join(counted(count, kind) for kind, count in plan.counts.items())}:")
        table((record.id, record.date, record.peer, one_line(record.text)[:100]) for record in plan.samples)
        if more := len(plan.ids) - len(plan.samples):
            say(f"... and {more:,} more.")
    else:
        say("Nothing on this machine matches.")
    if uses_honcho:
        sessions = sum(isinstance(erasure, SessionDeletion) for erasure in plan.erasures)
        also = f", and {counted(sessions, 'session')}" if sessions else ""
        say(f"In Honcho it deletes the conclusions and card lines that match{also}.")


def _remains(plan: Plan, uses_honcho: bool) -> list[str]:
    remains = ["In the host's own chat history and logs, and in any session that is still open."]
    deleted = {erasure.conversation for erasure in plan.erasures if isinstance(erasure, SessionDeletion)}
    if not uses_honcho:
        return [*remains, "In exports, backups and any Honcho server that this home was once connected to."]
    if not deleted or any(conversation not in deleted for conversation, _ in plan.places):
        remains.append(
            "In Honcho, the messages themselves: it deletes only whole sessions, which `forget --conversation` "
            "does. This machine will not recall them again."
        )
    remains.append("In Honcho, whatever it has inferred in other words. Look with `show conclusions` and `show cards`.")
    return [*remains, "In another machine's archive, and in exports and backups. Run `forget` there too."]
