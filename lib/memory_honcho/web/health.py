"""Whether memory works: Health has its state and checks, and Try a message the block that a turn would get."""

import time

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ..base.text import count_tokens, counted
from ..errors import InputError, MemoryHonchoError
from .visit import admin, changing, choices, chosen_reader, given, held, hold, served, status_of

DAYS = 30
MAX_CHARS = 10_000

_WORST_FIRST = ("failed", "note", "ok", "skipped")

screen = Blueprint("health", __name__)
trying = Blueprint("try", __name__)


@screen.get("/health")
def index() -> str:
    return render_template(
        "health.html", status=admin().status(), activity=admin().activity(DAYS), hosts=served().hosts
    )


@screen.post("/health/checks")
def check() -> ResponseReturnValue:
    """Only on request, since it reads the whole archive, asks Honcho and may call a model."""
    found = sorted(admin().checks(served().host_checks), key=lambda check: _WORST_FIRST.index(check.state))
    return redirect(url_for(".checks", key=hold("checks", {"checks": found, "at": time.time()})), 303)


@screen.get("/health/checks/<key>")
def checks(key: str) -> str:
    return render_template("checks.html", **held("checks", key))


@screen.post("/health/send")
def send() -> ResponseReturnValue:
    done = changing().flush()
    flash(f"Honcho has confirmed {counted(done.delivered, 'write')}; {done.pending:,} pending.")
    return redirect(url_for(".index"), 303)


@trying.get("/try", endpoint="index")
def try_message() -> ResponseReturnValue:
    reader = chosen_reader()
    message = given("message") or ""
    status = 200
    shown: dict[str, object] = {"reader": reader, "readers": choices(reader), "message": message}
    try:
        if len(message) > MAX_CHARS:
            raise InputError(f"Try up to {MAX_CHARS:,} characters here. `memory-honcho recall --explain` takes more.")
        if message:
            admin().warm_up()
            recall = admin().try_message(message, reader, given("project") or "")
            shown |= {"recall": recall, "tokens": round(count_tokens(recall.text))}
    except MemoryHonchoError as error:
        shown["error"] = error
        status = status_of(error)
    return render_template("try.html", **shown), status
