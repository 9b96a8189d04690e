"""Forgetting: the preview, the erasure and what remains."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..base.text import digest
from ..erasing.plan import Plan
from ..errors import InputError, MemoryHonchoError
from .visit import admin, changed, changing, given, held, hold, served

screen = Blueprint("forget", __name__)


@screen.get("/forget")
def preview() -> ResponseReturnValue:
    return _preview(_choice())


@screen.post("/forget/phrase")
def phrase() -> ResponseReturnValue:
    """What is to be forgotten must not be left in the browser's history, so its address has only a key."""
    return redirect(
        url_for(".preview", phrase=hold("phrase", {"text": given("text") or "", "word": bool(given("word"))})), 303
    )


@screen.post("/forget")
def erase() -> ResponseReturnValue:
    plan = changing().plan_forgetting(**(choice := _choice()))
    if _version(plan) != request.form.get("version"):
        return _preview(choice, "What matches has changed since the preview, so nothing was erased. Look again.", 409)
    admin().forget(plan)
    for kind, key in list(served().held):
        if kind == "phrase":  # Or Back would show it again.
            served().held.pop((kind, key), None)
    outcome = {"counts": plan.counts, "remains": [*admin().what_remains(plan), *served().in_hosts(choice.get("text"))]}
    return changed("", url_for(".done", key=hold("outcome", outcome)))


@screen.get("/forgotten/<key>")
def done(key: str) -> str:
    return render_template("forgotten.html", **held("outcome", key))


def _choice() -> dict[str, Any]:
    if key := given("phrase"):
        return held("phrase", key)
    return {name: value for name in ("id", "conversation") if (value := given(name))}


def _preview(choice: dict[str, Any], error: object = "", status: int = 200) -> ResponseReturnValue:
    plan = None
    try:
        if choice.get("text") == "":
            raise InputError("Type the words that are to be forgotten.")
        plan = admin().plan_forgetting(**choice) if choice else None
    except MemoryHonchoError as problem:
        error, status = problem, 400 if isinstance(problem, InputError) else 503
    in_hosts = served().in_hosts(choice.get("text")) if plan and not plan.ids else []
    return render_template(
        "forget.html", in_hosts=in_hosts, choice=choice, plan=plan, version=plan and _version(plan), error=error
    ), status


def _version(plan: Plan) -> str:
    return digest(*sorted(plan.ids))
