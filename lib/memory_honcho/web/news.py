"""What is new, the first screen: what memory has done by itself since the last visit, and what waits for an answer."""

from typing import get_args

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin import Admin
from ..api.admin.news import Happening, Since
from ..base.text import counted
from ..errors import InputError
from .visit import admin, changed, changing, page_number

PERIODS = {7: "7 days", 30: "30 days"}
FORMS = {
    "merge": "Merged repeats",
    "settle": "Settled a contradiction",
    "rewrite": "Brought up to date",
    "retire": "Retired as over",
    "profile": "Moved to the profile",
    "detail": "Moved to the details",
    "brief": "Wrote a project's brief",
    "pattern": "Inferred a pattern",
}

screen = Blueprint("news", __name__)


def _days() -> int | None:
    days = request.args.get("days", 0, int)
    return days if days in PERIODS else None


def _back() -> str:
    return url_for(".index", days=_days())


@screen.get("/new")
def index() -> str:
    own = admin()
    days = _days()
    last_visit = own.look()
    since = Since.days_ago(days) if days else last_visit
    news = {happening: own.news(happening, since, page_number(happening)) for happening in get_args(Happening)}
    latest = next(iter(own.given(1)), None)
    return render_template("news.html", news=news, since=since, days=days, latest=latest, periods=PERIODS, forms=FORMS)


@screen.post("/new/seen")
def seen() -> ResponseReturnValue:
    admin().look(anew=True)
    return redirect(_back(), 303)


@screen.post("/new/<fact_id>/undo")
def undo(fact_id: str) -> ResponseReturnValue:
    back = changing().take_back(fact_id)
    return changed("Undone. What it had replaced holds again." if back else "Undone. It is in History now.", _back())


@screen.post("/new/<fact_id>/resume")
def resume(fact_id: str) -> ResponseReturnValue:
    changing().resume(fact_id)
    return changed("It holds again from the next turn.", _back())


@screen.post("/new/<fact_id>/untidy")
def untidy(fact_id: str) -> ResponseReturnValue:
    undone = changing().undo_result(fact_id)
    return changed(f"Took back {counted(len(undone), 'result')}. The facts behind it are as they were.", _back())


@screen.post("/new/<fact_id>/answer")
def answer(fact_id: str) -> ResponseReturnValue:
    own = changing()
    suggestion = next((one for one in own.suggestions() if one.id == fact_id), None)
    if not suggestion:
        raise InputError("This has been answered or erased since it was shown.")
    if request.form.get("answer") == "yes":
        own.accept_suggestion(fact_id)
        news = "It is a standing request now."
    else:
        own.undo_result(fact_id)
        news = "Turned down. It will not be suggested again."
    changes = own.changes()

    def ask_again(later: Admin) -> None:
        later.undo(changes)
        later.suggest_again(suggestion)

    return changed(news, _back(), ask_again)
