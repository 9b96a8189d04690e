"""`note` and `forget`: putting memory right by hand."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from ..api.admin import Admin
from ..base.text import counted
from ..errors import HonchoError, InputError, PlanChangedError
from ..hosts.shared.host import elsewhere
from ..model.plan import SAMPLE_CHARS, Plan, Sample
from ..model.records import in_words
from .browse import as_row
from .deliver import drain, pass_on
from .options import AsJson, Place, Yes, refuse_unconfirmed_json
from .output import confirm, progress, say, say_json, table, warn

_SAVED_AS = {"instruction": "a standing request", "profile": "part of the profile", "detail": "a detail"}
MAX_TRIES = 3


def note(
    place: Place,
    text: Annotated[str, typer.Argument(help="One sentence that makes sense alone.")],
    kind: Annotated[
        str | None, typer.Option(help="`instruction`, `profile` or `detail`.", show_default="profile")
    ] = None,
    project: Annotated[str | None, typer.Option(help="It holds only in this project.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day on which it holds.")] = None,
    essential: Annotated[
        bool | None, typer.Option(help="To ignore it could do harm, so it is always given.", show_default=False)
    ] = None,
    replaces: Annotated[list[str] | None, typer.Option(help="The id of a fact that it ends. May be repeated.")] = None,
    peer: Annotated[str | None, typer.Option(help="Whose it is: a peer, or a sender.", show_default="yours")] = None,
    as_json: AsJson = False,
) -> None:
    """Tell memory something: a standing request, a lasting fact or a detail."""
    with place.open() as memory:
        admin = memory.admin
        fact = admin.note(
            text, kind=kind, project=project, until=until, essential=essential, replaces=replaces or (), peer=peer
        )
        pass_on(admin)
    if as_json:
        say_json(as_row(fact))
    elif fact.traits:
        say(f"Saved {fact.id} for {fact.peer}, as {_SAVED_AS[fact.traits.kind]}.")


def forget(
    place: Place,
    record_id: Annotated[str | None, typer.Option("--id", help="One message, fact or card.")] = None,
    with_sources: Annotated[
        bool, typer.Option("--with-sources", help="With a fact's --id: also the turns that said it.")
    ] = False,
    text: Annotated[str | None, typer.Option(help="Everything that holds these words, in any letter case.")] = None,
    word: Annotated[bool, typer.Option("--word", help="With --text: not even digits match inside a word.")] = False,
    inside_words: Annotated[bool, typer.Option("--inside-words", help="With --text: also inside a word.")] = False,
    chat: Annotated[str | None, typer.Option(help="One chat: its id in the host, or any of its messages'.")] = None,
    conversation: Annotated[str | None, typer.Option(help="A whole conversation, with all of its chats.")] = None,
    peer: Annotated[str | None, typer.Option(help="A person: a peer, or a sender such as telegram:111.")] = None,
    until: Annotated[str | None, typer.Option(help="Only up to this date or time. Alone: everything up to it.")] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Erase something for good, after showing what will go."""
    refuse_unconfirmed_json(as_json, yes=yes)
    if inside_words and (word or not text):
        raise InputError("--inside-words goes only with --text, and not with --word.")
    choice: dict[str, Any] = {"id": record_id, "text": text, "chat": chat, "conversation": conversation, "peer": peer}
    choice |= {"with_sources": with_sources, "until": until, "word": word if word or inside_words else None}
    with place.open() as memory:
        admin = memory.admin
        plan = _erase(admin, choice, yes=yes, quiet=as_json)
        queued = ""
        try:
            drain(admin)
        except HonchoError as error:
            queued = f"{error} The deletions in Honcho are queued, and are made when it can be reached."
        in_hosts = elsewhere(place.host, place.paths, text)
        remains = [*admin.what_remains(plan), *in_hosts]
        if as_json:
            result = {"erased": dict(plan.counts), "left_inside_words": plan.left_count, "remains": remains}
            say_json(result | ({"degraded": queued} if queued else {}))
        elif plan.counts or admin.configuration.route:
            say("Erased from this machine's memory. What remains:\n" + "\n".join(f"- {line}" for line in remains))
            if queued:
                warn(queued)
        elif in_hosts:
            say("\n".join(in_hosts))


def _erase(admin: Admin, choice: dict[str, Any], *, yes: bool, quiet: bool) -> Plan:
    """A host may write while the preview is read. Then the new plan is shown, and asked about."""
    for _ in range(MAX_TRIES):
        with progress("Looking"):
            plan = admin.plan_forgetting(**choice)
        if not quiet:
            _preview(plan, uses_honcho=bool(admin.configuration.route))
        if not (yes or confirm("Erase this for good?")):
            raise InputError("Nothing was erased.")
        try:
            with progress("Erasing"):
                admin.forget(plan)
        except PlanChangedError:
            if not quiet:
                say("That has changed meanwhile, so nothing was erased yet.")
        else:
            return plan
    raise PlanChangedError


def _preview(plan: Plan, *, uses_honcho: bool) -> None:
    if plan.counts:
        say(f"This erases {in_words(plan.counts)}:")
        _list(plan.samples)
        if plan.unshown:
            say(f"... and {counted(plan.unshown, 'more message')}.")
        if plan.inside_words:
            say(f"Inside a word: {plan.inside_words:,} of {plan.matches:,}. --word takes whole words only.")
    else:
        say("Nothing on this machine matches.")
    if plan.left:
        say(f"It leaves {plan.left_count:,} where it is only part of a longer word. --inside-words takes those too:")
        _list(plan.left)
    if plan.offered:
        say("It leaves the turns that it came from, which would say the same. --with-sources takes those too:")
        table((message.id, message.date, message.speaker, message.text[:SAMPLE_CHARS]) for message in plan.offered)
    if plan.choice.text:
        say("Older text with these words is kept out of later imports too.")
    if uses_honcho:
        also = f", and {counted(len(plan.whole_conversations), 'session')}" if plan.whole_conversations else ""
        say(f"In Honcho it deletes the conclusions and card lines that match{also}.")
        if plan.derived_since:
            say("It also deletes what Honcho has derived in that conversation since the chat began.")
        say("Your other machines erase what matches there too, without asking.")


def _list(samples: Iterable[Sample]) -> None:
    rows = []
    for sample in samples:
        record = sample.record
        shown_id = "" if record.kind == "summary" else record.id  # A summary has its last message's.
        rows.append((shown_id, record.date, record.speaker, sample.noun, sample.match, sample.context))
    table(rows)
