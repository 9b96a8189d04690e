"""Chats: browsing, searching and reading them, and erasing from them after a preview."""

from operator import itemgetter
from typing import Any
from urllib.parse import parse_qsl

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import Chat, Reader, Stretch
from ..errors import InputError, MemoryHonchoError, PlanChangedError
from ..model.records import Kind, Record
from .visit import admin, changed, changing, choices, given, held, hold, is_warm, page_number, served, status_of

KINDS: dict[str, Kind] = {"facts": "conclusion", "messages": "message", "steps": "worklog"}
_FILTERS = ("q", "kind", "person", "project", "since", "until", "page")

screen = Blueprint("chats", __name__)
forgetting = Blueprint("forget", __name__)


@screen.get("/chats")
def index() -> ResponseReturnValue:
    query = given("q")
    person = given("person")
    among: dict[str, Any] = {name: given(name) for name in ("project", "since", "until")}
    among["page"] = page_number()
    readers = choices(Reader(person)) if person else choices()
    shown: dict[str, Any] = {"people": [reader.name for reader in readers if not reader.group], "query": query}
    try:
        if query:
            kinds = [kind for name, kind in KINDS.items() if given("kind") == name] or list(KINDS.values())
            shown["is_loading"] = not is_warm()
            shown["found"] = admin().find(query, person, **among, kinds=kinds, by_meaning=True)
        else:
            shown["found"] = admin().conversations(person, by_chat=True, **among)
    except InputError as error:
        return render_template("chats.html", **shown, error=error), 400
    return render_template("chats.html", **shown, kinds=KINDS)


@screen.get("/chats/<path:conversation>")
def chat(conversation: str) -> str:
    stretch = admin().stretch(conversation, last=request.args.get("last", type=int), around=given("at"))
    shown = stretch.conversation
    session = shown.session if isinstance(shown, Chat) else None
    learned = admin().learned_in(shown.conversation, page_number(), session)
    return render_template(
        "chat.html", stretch=stretch, session=session, thread=_thread(stretch), learned=learned, query=given("q")
    )


def _thread(stretch: Stretch) -> list[Record]:
    """Each worklog follows the first message of its turn or, if it has none, the last that came before it."""
    places: dict[tuple[str, str], int] = {}
    for place, message in enumerate(stretch.messages):
        places.setdefault((message.session, message.turn), place)
    placed = list(enumerate(stretch.messages))
    for log in stretch.worklogs:
        before = sum(message.at <= log.at for message in stretch.messages)
        placed.append((places.get((log.session, log.turn), before - 1), log))
    return [record for _, record in sorted(placed, key=itemgetter(0))]


@screen.app_template_global()
def search_address() -> str:
    """Of the list that a chat or a fact was opened from. Only filters are taken from `search`."""
    filters: dict[str, Any] = {name: value for name, value in parse_qsl(given("search") or "") if name in _FILTERS}
    return url_for("chats.index", **filters)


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
        if kind in ("phrase", "undo"):  # Either may hold the words, and Back would show a phrase again.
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
