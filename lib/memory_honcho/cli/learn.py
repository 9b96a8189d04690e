"""`learn`: what reading earlier chats would cost, and then reading them."""

import math
from dataclasses import asdict
from typing import Annotated

import typer

from ..api.admin.history import Estimate, LearningStatus
from ..base.text import counted
from ..errors import InputError
from .deliver import pass_on
from .options import AsJson, Place, Yes, refuse_unconfirmed_json
from .output import confirm, progress, say, say_json


def learn(
    place: Place,
    since: Annotated[str | None, typer.Option(help="Only chats from this date or time on.")] = None,
    preview: Annotated[bool, typer.Option("--preview", help="Show the estimate, and send nothing.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Have the model of `learn_with` read the chats that it has not read yet. Stop it at any time; it resumes."""
    refuse_unconfirmed_json(as_json, yes=yes, preview=preview)
    with place.open() as memory:
        admin = memory.admin
        estimate = admin.estimate_learning(since)
        if not as_json:
            say(_forecast(estimate, admin.learning()) if estimate.turns else "There is nothing left to learn from.")
        if estimate.turns and not preview:
            if admin.configuration.settings.learns and not (yes or confirm("Go ahead?")):
                raise InputError("Nothing was sent.")
            with progress("Learning", estimate.turns) as advance:
                done = admin.learn(since, advance)
            pass_on(admin)
            if not as_json:
                say(summary(admin.learning()) if done else "The host works through it, from its next turn on.")
        if as_json:
            result = {"estimate": asdict(estimate)}
            if not preview:
                result["learning"] = asdict(admin.learning())
            say_json(result)


def _model(state: LearningStatus) -> str:
    return {"host": "the host's model", "off": "a model"}.get(state.model, f"{state.model} at {state.address}")


def _forecast(estimate: Estimate, state: LearningStatus) -> str:
    days = math.ceil((estimate.tokens + state.spent_today) / max(state.daily_tokens, 1))
    forecast = (
        f"This sends {counted(estimate.turns, 'turn')}, everybody's, to {_model(state)}: "
        f"about {counted(estimate.calls, 'call')} and {estimate.tokens:,} tokens."
    )
    if days > 1:
        forecast += f" At learn_daily_tokens of {state.daily_tokens:,} that takes {days:,} days."
    return forecast


def summary(state: LearningStatus) -> str:
    if state.model == "off":
        return "off"
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in state.dropped.items())
    month = sum(state.spent_by_day.values())
    lines = [
        f"failing: {state.problem}" if state.failing else "",
        f"{_model(state)}; {state.spent_today:,} of {state.daily_tokens:,} tokens spent today, {month:,} in 30 days",
        f"{counted(state.waiting, 'turn')} waiting, {state.set_aside:,} set aside",
        f"{counted(state.kept, 'fact')} kept, {sum(state.dropped.values()):,} dropped{reasons and f' ({reasons})'}",
        "" if state.failing else state.problem,
        "" if state.advice == state.problem else state.advice,
    ]
    return "\n".join(filter(None, lines))
