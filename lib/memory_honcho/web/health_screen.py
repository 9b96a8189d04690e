"""Health: `status`, `doctor`, and what leaves this machine."""

import time

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ..base.text import counted
from .visit import admin, changing, held, hold, served

DAYS = 30

_WORST_FIRST = ("failed", "note", "ok", "skipped")

screen = Blueprint("health", __name__)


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
