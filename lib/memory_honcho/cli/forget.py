"""`forget`."""

from typing import Annotated

import typer

from ..base.text import counted
from ..erasing.plan import Plan
from ..errors import HonchoError, InputError
from ..install.host_memories import elsewhere
from .deliver import drain
from .options import AsJson, Place, Yes, refuse_unconfirmed_json
from .output import confirm, progress, say, say_json, table, warn


def forget(
    place: Place,
    record_id: Annotated[str | None, typer.Option("--id", help="One message, conclusion or card.")] = None,
    text: Annotated[str | None, typer.Option(help="Everything that holds this text, in any letter case.")] = None,
    word: Annotated[bool, typer.Option("--word", help="With --text: only where it is not inside a word.")] = False,
    conversation: Annotated[str | None, typer.Option(help="A whole conversation.")] = None,
    peer: Annotated[str | None, typer.Option(help="A person: a peer, or a sender such as telegram:111.")] = None,
    until: Annotated[str | None, typer.Option(help="Only up to this date or time. Alone: everything up to it.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase something for good, after showing what will go."""
    refuse_unconfirmed_json(as_json, yes=yes)
    with place.open() as memory:
        admin, queued = memory.admin, ""
        with progress("Looking"):
            plan = admin.plan_forgetting(
                id=record_id, text=text, conversation=conversation, peer=peer, word=word, until=until
            )
        uses_honcho = bool(admin.configuration.route)
        if not as_json:
            _preview(plan, uses_honcho)
        if (plan.ids or uses_honcho) and not (yes or confirm("Erase this for good?")):
            raise InputError("Nothing was erased.")
        with progress("Erasing"):
            admin.forget(plan)
        try:
            drain(admin)
        except HonchoError as error:
            queued = f"{error} The deletions in Honcho are queued, and are made when it can be reached."
        in_hosts = elsewhere(place.host, place.paths, text)
        remains = [*admin.what_remains(plan), *in_hosts]
        if as_json:
            say_json({"erased": dict(plan.counts), "remains": remains} | ({"degraded": queued} if queued else {}))
        elif plan.ids or uses_honcho:
            say("Erased from this machine's memory. What remains:\n" + "\n".join(f"- {line}" for line in remains))
            if queued:
                warn(queued)
        elif in_hosts:
            say("\n".join(in_hosts))


def _preview(plan: Plan, uses_honcho: bool) -> None:
    if plan.ids:
        say(f"This erases {', '.join(counted(count, kind) for kind, count in plan.counts.items())}:")
        table((record.id, record.date, record.peer, *shown) for record, *shown in plan.samples)
        if more := (plan.matches or len(plan.ids)) - len(plan.samples):
            say(f"... and {more:,} more.")
        if plan.inside_words:
            say(f"Inside a word: {plan.inside_words:,} of {plan.matches:,}. --word takes whole words only.")
    else:
        say("Nothing on this machine matches.")
    if uses_honcho:
        also = f", and {counted(len(plan.sessions), 'session')}" if plan.sessions else ""
        say(f"In Honcho it deletes the conclusions and card lines that match{also}.")
        say("Your other machines erase what matches there too, without asking.")
