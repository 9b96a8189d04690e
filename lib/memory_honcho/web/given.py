"""What was given: the block that each recent turn really got, and putting its lines right."""

import time

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import paged
from ..api.admin.given import KEEP_DAYS, OCCASIONS, Mark
from ..errors import InputError, MemoryHonchoError
from ..model.records import Record
from .visit import admin, changed, changing, given, latest_as_seen, page_number, status_of

PAGE_SIZE = 12

screen = Blueprint("given", __name__)


@screen.get("/given")
@screen.get("/given/<int(max=9007199254740992):number>")
def index(number: int | None = None, error: object = "") -> str:
    turns = paged(page_number(), PAGE_SIZE, lambda start, limit: admin().given(limit, start))
    return render_template(
        "given.html",
        turns=turns,
        shown=admin().given_turn(number) if number else next(iter(turns.items), None),
        error=error,
        unwanted=admin().unwanted(),
        days=KEEP_DAYS,
        now=time.time(),
        occasions=OCCASIONS,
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
    fact = latest_as_seen(given("id") or "")
    if not fact:
        raise InputError("This fact has been changed or ended since it was shown, so nothing was done.")
    return fact
