"""Chats: browsing, searching and reading them, and erasing from them after a preview."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import Reader
from ..errors import InputError, MemoryHonchoError, PlanChangedError
from .visit import admin, changed, changing, choices, given, held, hold, page_number, served, status_of

screen = Blueprint("chats", __name__)
forgetting = Blueprint("forget", __name__)


@screen.get("/chats")
def index() -> ResponseReturnValue:
    query = given("q")
    person = given("person")
    among: dict[str, Any] = {name: given(name) for name in ("project", "since", "until")}
    among["page"] = page_number()
    readers = choices(Reader(person)) if person else choices()
    people = [reader.name for reader in readers if not reader.group]
    try:
        found = admin().find(query, person, **among) if query else admin().conversations(person, by_chat=True, **among)
    except InputError as error:
        return render_template("chats.html", people=people, query=query, error=error), 400
    return render_template("chats.html", people=people, query=query, found=found)


@screen.get("/chats/<path:conversation>")
def chat(conversation: str) -> str:
    stretch = admin().stretch(conversation, last=request.args.get("last", type=int), around=given("at"))
    learned = admin().learned_in(conversation, page_number())
    return render_template("chat.html", stretch=stretch, learned=learned, query=given("q"))


@screen.get("/messages/<message_id>")
def message(message_id: str) -> ResponseReturnValue:
    record = admin().detail(message_id).record
    return redirect(url_for(".chat", conversation=record.conversation, at=record.id, _anchor=record.id))


@forgetting.get("/forget")
def preview() -> ResponseReturnValue:
    return _preview(_choice())


@forgetting.post("/forget/phrase")
def phrase() -> ResponseReturnValue:
    """What is to be forgotten must not be left in the browser's history, so its address has only a key."""
    return redirect(url_for(".preview", phrase=hold("phrase", _typed())), 303)


@forgetting.post("/forget")
def erase() -> ResponseReturnValue:
    """The phrase's fields come with the button, so one that was edited since the preview is shown, and not erased."""
    choice = _typed() if "text" in request.form else _choice()
    try:
        plan = changing().plan_forgetting(**choice)
        if plan.version != request.form.get("version"):
            raise PlanChangedError
        admin().forget(plan)
    except PlanChangedError as error:
        return _preview(choice, error, 409)
    for kind, key in list(served().held):
        if kind == "phrase":  # Or Back would show it again.
            served().held.pop((kind, key), None)
    outcome = {"counts": plan.counts, "remains": [*admin().what_remains(plan), *served().in_hosts(choice.get("text"))]}
    return changed("", url_for(".done", key=hold("outcome", outcome)))


@forgetting.get("/forgotten/<key>")
def done(key: str) -> str:
    return render_template("forgotten.html", **held("outcome", key))


def _typed() -> dict[str, Any]:
    if given("line"):
        return {"peer": given("peer"), "line": given("line")}
    return {"text": given("text") or "", "word": False if given("inside_words") else None}


def _choice() -> dict[str, Any]:
    if key := given("phrase"):
        return held("phrase", key)
    choice: dict[str, Any] = {name: given(name) for name in ("id", "chat", "conversation", "summary") if given(name)}
    more_ids = request.values.getlist("id")[1:]
    if more_ids:
        choice["more_ids"] = more_ids
    if given("with_sources"):
        choice["with_sources"] = True
    return choice


def _preview(choice: dict[str, Any], error: object = "", status: int = 200) -> ResponseReturnValue:
    plan = None
    try:
        if choice.get("text") == "":
            raise InputError("Type the words that are to be forgotten.")
        plan = admin().plan_forgetting(**choice) if choice else None
    except MemoryHonchoError as problem:
        error = problem
        status = status_of(problem)
    in_hosts = served().in_hosts(choice.get("text")) if plan and not plan.counts else []
    return render_template("forget.html", in_hosts=in_hosts, choice=choice, plan=plan, error=error), status
