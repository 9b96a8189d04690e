"""`tidy`: tidying now, undoing it, and the rules that it suggests."""

from collections.abc import Sequence
from typing import Annotated

import typer

from ..base.text import counted
from ..errors import InputError
from ..learning.review import Run
from ..model.records import Record, Traits
from .browse import as_row
from .deliver import pass_on
from .options import AsJson, Place
from .output import say, say_json, table


def tidy(
    place: Place,
    fact: Annotated[str | None, typer.Argument(help="With --undo, any fact that the run made.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show the changes, and store none.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last run.")] = False,
    suggestions: Annotated[bool, typer.Option("--suggestions", help="List the suggested rules.")] = False,
    accept: Annotated[str | None, typer.Option(metavar="ID", help="Make a suggestion a standing request.")] = None,
    as_json: AsJson = False,
) -> None:
    """Have the model of `learn_with` merge repeats, settle contradictions and note patterns, now."""
    if sum([undo, suggestions, accept is not None]) > 1 or (fact and not undo) or (preview and accept is not None):
        raise InputError("Give at most one of --undo, --suggestions and --accept. A fact's id goes only with --undo.")
    with place.open() as memory:
        admin = memory.admin
        if undo:
            heading = "This would take back:" if preview else "Taken back:"
            _show("undone", heading, admin.undo_tidying(fact, preview=preview), as_json)
        elif accept is not None:
            _show("accepted", "It is a standing request now:", [admin.accept_suggestion(accept)], as_json)
        elif suggestions:
            found = admin.suggestions()
            heading = "Accept one with `memory-honcho tidy --accept ID`:" if found else "There are no suggestions."
            _show("suggestions", heading, found, as_json)
        elif as_json:
            say_json({"runs": list(map(_as_json, admin.tidy(preview=preview)))})
        else:
            _report(admin.tidy(preview=preview), preview=preview)
        if not (preview or suggestions):
            pass_on(admin)


def _show(name: str, heading: str, facts: Sequence[Record], as_json: bool) -> None:
    if as_json:
        say_json({name: list(map(as_row, facts))})
    else:
        say(heading)
        table((fact.id, fact.speaker, fact.text) for fact in facts)


def _as_json(run: Run) -> dict[str, object]:
    results = [as_row(result.fact) for result in run.results]
    outcome = {"read": len(run.read), "results": results, "dropped": run.dropped, "refusal": run.refusal}
    return run.shelf._asdict() | outcome | {"left_to_host": run.is_left_to_host}


def _report(runs: Sequence[Run], *, preview: bool) -> None:
    for run in runs:
        name = ", ".join(filter(None, run.shelf))
        if run.is_left_to_host:
            fate = "there is no preview" if preview else "this is queued until the host has next learned from a chat"
            say(f"{name}: only the running host can call its model, so {fate}.")
            continue
        say(f"{name}: {counted(len(run.read), 'fact')} read")
        for result in run.results:
            traits = result.fact.traits or Traits()
            say(f"  {traits.form} {result.fact.id}: {result.fact.text}")
            for ground in run.read:
                if ground.id in traits.grounds:
                    say(f"    from: {ground.text}")
        for reason, count in run.dropped.items():
            say(f"  {counted(count, 'change')} dropped: {reason}")
        if run.refusal:
            say(f"  Refused. {run.refusal}")
    if not runs:
        say("There are too few facts to tidy.")
    elif preview or not any(run.results for run in runs):
        say("Nothing has changed.")
    else:
        say("`memory-honcho tidy --undo` takes this back.")
