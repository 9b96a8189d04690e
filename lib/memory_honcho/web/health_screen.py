"""Health: `status`, `doctor`, and what leaves this machine."""

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ..base.text import counted
from .visit import admin, changing, served

DAYS = 30

_WORST_FIRST = ("failed", "note", "ok", "skipped")

screen = Blueprint("health", __name__)


@screen.get("/health")
def index() -> str:
    return render_template("health.html", status=admin().status(), activity=admin().activity(DAYS))


@screen.get("/health/checks")
def checks() -> str:
    """A view of its own, since it reads the whole archive and asks Honcho."""
    found = admin().checks(served().host_checks)
    return render_template("checks.html", checks=sorted(found, key=lambda check: _WORST_FIRST.index(check.state)))


@screen.post("/health/send")
def send() -> ResponseReturnValue:
    done = changing().flush()
    flash(f"Honcho has confirmed {counted(done.delivered, 'write')}; {done.pending:,} pending.")
    return redirect(url_for(".index"), 303)
