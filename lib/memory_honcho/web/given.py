"""What was given: the block that each recent turn really got, and putting its lines right."""

import time

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import Page
from ..api.admin.given import KEEP_DAYS, MAX_BLOCKS, OCCASIONS, Mark, can_mark, why
from ..api.admin.notes import version_of
from ..errors import InputError, MemoryHonchoError
from ..model.records import Record
from ..model.steps import steps_in, texts_of
from ..recall.block import BRIEF, PROFILE, REQUESTS
from .visit import admin, changed, changing, given, page_number, status_of

PAGE_SIZE = 12

screen = Blueprint("given", __name__)


@screen.get("/given")
@screen.get("/given/<int(max=9007199254740992):number>")
def index(number: int | None = None, error: object = "") -> str:
    page = min(max(page_number(), 1), MAX_BLOCKS)
    turns = admin().given(PAGE_SIZE + 1, (page - 1) * PAGE_SIZE)
    shown = admin().given_turn(number) if number else next(iter(turns), None)
    return render_template(
        "given.html",
        turns=Page(turns[:PAGE_SIZE], page, len(turns) > PAGE_SIZE),
        shown=shown,
        error=error,
        unwanted=admin().unwanted(),
        days=KEEP_DAYS,
        now=time.time(),
        standing=(REQUESTS, PROFILE, BRIEF),
        occasions=OCCASIONS,
        steps_in=steps_in,
        texts_of=texts_of,
        why=why,
        can_mark=can_mark,
        version_of=version_of,
    )


@screen.post("/given/<int(max=9007199254740992):number>")
def act(number: int) -> ResponseReturnValue:
    address = url_for(".index", number=number, page=given("page"))
    action = given("action")
    try:
        if action == "mark":
            mark = changing().mark_unwanted(number, given("mark") or "")
            return changed("It will not be given there again.", address, lambda own: own.unmark(mark))
        if action == "end":
            changing().end(_as_seen().id)
            return changed("Ended. No later turn is given it.", address)
        changing().note(given("text") or "", replaces=[_as_seen().id], only_new=True)
    except MemoryHonchoError as error:
        return index(number, error), status_of(error)
    return changed("Corrected. It holds from the next turn.", address)


@screen.post("/given/marks")
def unmark() -> ResponseReturnValue:
    changing().unmark(Mark(*(request.form.get(name, "") for name in Mark._fields)))
    return changed("It can be given there again.", url_for(".index", number=request.args.get("number", None, int)))


def _as_seen() -> Record:
    fact = admin().latest(given("id") or "")
    if not fact or version_of(fact) != given("version"):
        raise InputError("This fact has been changed or ended since it was shown, so nothing was done.")
    return fact
