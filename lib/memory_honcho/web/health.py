"""Whether memory works: Health has its state and checks, and Try a message the block that a turn would get."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from ..api.admin import Admin
from ..base.text import count_tokens
from ..base.threads import Pool, blocked, wait
from ..errors import Check, InputError, MemoryHonchoError
from ..settings import editing
from ..settings.sources import checked, load
from .visit import admin, changed, changing, choices, chosen_reader, given, is_warm, served, status_of

DAYS = 30
MAX_CHARS = 10_000
EVIDENCE_SECONDS = 600  # for which the checks vouch for a state
QUICK_SECONDS = 2.0  # Checks that take longer show their progress.

_WORST_FIRST = ("failed", "note", "ok", "skipped")
_CHECKER = Pool("checks", 1)

screen = Blueprint("health", __name__)
trying = Blueprint("try", __name__)


class Fix(NamedTuple):
    label: str
    run: Callable[[Admin], object]


# By the command that does the same. Wherever Health names one of these, it has a button too.
FIXES = {
    "flush": Fix("Send now", lambda admin: admin.flush()),
    "flush --retry-rejected": Fix("Send them again", lambda admin: admin.flush(retry_rejected=True)),
    "sync": Fix("Catch up now", lambda admin: admin.sync()),
    "doctor --reindex": Fix("Rebuild the index", lambda admin: admin.reindex()),
}


@screen.app_template_global()
def fixes_in(text: str) -> dict[str, str]:
    """The labels of the buttons that stand for commands in one of our messages."""
    commands = (piece.removeprefix("memory-honcho ") for piece in text.split("`")[1::2])
    return {command: FIXES[command].label for command in commands if command in FIXES}


@dataclass
class Checking:
    """One run of `doctor`'s checks in the background, after the fix that was chosen, if any."""

    admin: Admin
    fix: str = ""
    at: float = field(default_factory=time.time)
    by_subject: dict[str, list[Check]] = field(default_factory=dict)
    embedded: int = 0

    def __post_init__(self) -> None:
        self.task = _CHECKER.submit(partial(self._run, served().host_checks))

    def _run(self, host_checks: Callable[[], Iterable[Check]]) -> list[Check]:
        failed = []
        with blocked():
            if self.fix:
                try:
                    FIXES[self.fix].run(self.admin)
                except MemoryHonchoError as error:
                    failed.append(Check(FIXES[self.fix].label, "failed", str(error)))
            return [*failed, *self.admin.checks(host_checks, self.by_subject, self._count)]

    def _count(self, embedded: int) -> None:
        self.embedded += embedded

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
    return _health()


def _health(error: object = "") -> str:
    checking = _last_checking()
    status = admin().status()
    activity = admin().activity(DAYS)
    return render_template(
        "health.html",
        status=status,
        chats=admin().count_chats(),
        facts=admin().count_facts(),
        activity=activity,
        spending={day: status.learning.spent_by_day.get(day.isoformat(), 0) for day in activity},
        checking=checking,
        evidence=checking.evidence() if checking else {},
        hosts=served().hosts,
        error=error,
    )


@screen.post("/health/learning")
def set_learning() -> ResponseReturnValue:
    typed = {"learn_with": given("learner"), "learn_daily_tokens": given("learn_daily_tokens")}
    try:
        if typed["learn_with"] == "model":
            typed |= {"learn_with": given("model"), "learn_base_url": given("learn_base_url")}
        if not all(typed.values()):
            raise InputError("Give the daily cap and, for a model of your own, its name and its server's address.")
        before = _change_settings(typed)
    except MemoryHonchoError as error:
        return _health(error), status_of(error)
    address = url_for(".index")
    return changed("Saved. Running hosts follow it from their next turn.", address, lambda _: _change_settings(before))


def _change_settings(wanted: Mapping[str, object]) -> dict[str, object]:
    """All or none. Returns what settings.yaml had for them."""
    paths, now = served().memory.paths, changing().configuration
    own = editing.own_values(paths)
    changes = {name: None if value is None else checked(name, value)[1] for name, value in wanted.items()}
    after = load(paths, own=editing.edited(paths, changes))
    if after.problems:
        raise InputError(" ".join(after.problems))
    for name, value in changes.items():
        source = after.sources.get(name, "settings.yaml")
        if value is not None and source != "settings.yaml" and str(getattr(now.settings, name)) != str(value):
            raise InputError(f"{name} is set in {source}, which takes precedence. Change it there.")
    if now.settings.learn_api_key and after.settings.learn_base_url != now.settings.learn_base_url:
        raise InputError("The new server would get the old one's key. Run `memory-honcho config unset learn_api_key`.")
    editing.save(paths, changes)
    return {name: own.get(name) for name in changes}


@screen.post("/health/checks")
def check() -> ResponseReturnValue:
    """Only on request, since it reads the whole archive, asks Honcho and may call a model."""
    fix = given("fix") or ""
    if fix and fix not in FIXES:
        raise InputError("The page has no such fix.")
    checking = _last_checking()
    if fix or not checking or checking.task.done():
        checking = Checking(changing() if fix else admin(), fix)
        served().held["checks", ""] = {"checking": checking}
    wait([checking.task], QUICK_SECONDS)
    return redirect(url_for(".checks"), 303)


@screen.get("/health/checks")
def checks() -> ResponseReturnValue:
    checking = _last_checking()
    if not checking:
        return redirect(url_for(".index"))
    by_subject = checking.by_subject.copy()
    running = "" if checking.task.done() else next(reversed(by_subject), checking.fix or "settings")
    found = [one for of_subject in by_subject.values() for one in of_subject] if running else checking.task.result()
    found = sorted(found, key=lambda check: _WORST_FIRST.index(check.state))
    seconds = round(time.time() - checking.at)
    return render_template("checks.html", checks=found, checking=checking, running=running, seconds=seconds)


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
            shown["is_loading"] = not is_warm()
            recall = admin().try_message(message, reader, given("project") or "")
            shown |= {"recall": recall, "tokens": round(count_tokens(recall.text))}
    except MemoryHonchoError as error:
        shown["error"] = error
        status = status_of(error)
    return render_template("try.html", **shown), status
