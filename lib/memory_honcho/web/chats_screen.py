"""Chats: browsing, searching and reading."""

from typing import Any

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import Reader
from ..errors import InputError
from .visit import admin, choices, given, page_number

screen = Blueprint("chats", __name__)


@screen.get("/chats")
def index() -> ResponseReturnValue:
    query, person = given("q"), given("person")
    among: dict[str, Any] = {name: given(name) for name in ("project", "since", "until")} | {"page": page_number()}
    people = [one.name for one in choices(*[Reader(person)] if person else []) if not one.group]
    try:
        found = admin().find(query, person, **among) if query else admin().conversations(person, **among)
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
