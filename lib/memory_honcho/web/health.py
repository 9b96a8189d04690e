"""Whether memory works: Health has its state and checks, and Try a message the block that a turn would get."""

import time
from dataclasses import dataclass, field

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ..api.admin import Admin
from ..base.text import count_tokens, counted
from ..base.threads import Pool, blocked, wait
from ..errors import Check, InputError, MemoryHonchoError
from .visit import admin, changing, choices, chosen_reader, given, served, status_of

DAYS = 30
MAX_CHARS = 10_000
EVIDENCE_SECONDS = 600  # for which the checks vouch for a state
QUICK_SECONDS = 2.0  # Checks that take longer show their progress.

_WORST_FIRST = ("failed", "note", "ok", "skipped")
_CHECKER = Pool("checks", 1)

screen = Blueprint("health", __name__)
trying = Blueprint("try", __name__)


@dataclass
class Checking:
    """One run of `doctor`'s checks, in the background."""

    admin: Admin
    at: float = field(default_factory=time.time)
    by_subject: dict[str, list[Check]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        host_checks = served().host_checks

        def run() -> list[Check]:
            with blocked():
                return self.admin.checks(host_checks, self.by_subject)

        self.task = _CHECKER.submit(run)

    def evidence(self) -> dict[str, list[Check]]:
        """Nothing while they run, once they are old, or after a setting has changed."""
        then, now = self.admin.configuration, admin().configuration
        is_same = (then.settings, then.route, then.problems) == (now.settings, now.route, now.problems)
        return self.by_subject if self.task.done() and is_same and time.time() - self.at < EVIDENCE_SECONDS else {}


def _last_checking() -> Checking | None:
    checking: Checking | None = served().held.get(("checks", ""), {}).get("checking")
    return checking


@screen.get("/health")
def index() -> str:
    checking = _last_checking()
    shown = {"checking": checking, "evidence": checking.evidence() if checking else {}, "hosts": served().hosts}
    return render_template("health.html", status=admin().status(), activity=admin().activity(DAYS), **shown)


@screen.post("/health/checks")
def check() -> ResponseReturnValue:
    """Only on request, since it reads the whole archive, asks Honcho and may call a model."""
    checking = _last_checking()
    if not checking or checking.task.done():
        checking = Checking(admin())
        served().held["checks", ""] = {"checking": checking}
    wait([checking.task], QUICK_SECONDS)
    return redirect(url_for(".checks"), 303)


@screen.get("/health/checks")
def checks() -> ResponseReturnValue:
    checking = _last_checking()
    if not checking:
        return redirect(url_for(".index"))
    by_subject = checking.by_subject.copy()
    running = "" if checking.task.done() else next(reversed(by_subject), "settings")
    found = [one for of_subject in by_subject.values() for one in of_subject] if running else checking.task.result()
    found = sorted(found, key=lambda check: _WORST_FIRST.index(check.state))
    seconds = round(time.time() - checking.at)
    return render_template("checks.html", checks=found, at=checking.at, running=running, seconds=seconds)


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
