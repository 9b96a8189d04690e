"""About: what memory believes of a person or a group, and the forms that put it right."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import Reader
from ..api.admin.notes import version_of
from ..base.text import counted
from ..errors import InputError, MemoryHonchoError
from ..model.records import FactKind, Record, Traits
from .chats import search_address
from .visit import (
    admin,
    changed,
    changing,
    chosen_reader,
    given,
    held,
    latest_as_seen,
    operator,
    page_number,
    served,
    status_of,
    who,
)

SHORT_MENU = 8
MAX_FROM_HONCHO = 100
MAX_HISTORY = 50

_GROUP_KINDS: tuple[FactKind, ...] = ("profile", "detail")
_KINDS: tuple[FactKind, ...] = ("instruction", *_GROUP_KINDS)
_FILTERS = ("view", "project", "everywhere", "q", "page", *_KINDS)

screen = Blueprint("about", __name__)


@dataclass(frozen=True)
class FactForm:
    reader: Reader
    text: str = ""
    kind: str = "profile"
    project: str = ""
    until: str = ""
    peer: str = ""  # whom a group's new fact is about
    essential: bool = False
    fact: Record | None = None  # what saving replaces

    @classmethod
    def of(cls, fact: Record) -> "FactForm":
        traits = fact.traits or Traits()
        return cls(reader_of(fact), fact.text, traits.kind, traits.scope, traits.until, "", traits.essential, fact)

    def show(self, error: object = "", status: int = 200, **more: object) -> ResponseReturnValue:
        try:
            if self.fact:
                more |= _story(self.fact)
            more["projects"] = admin().projects()
            if self.reader.group and not self.fact:
                more["members"] = admin().stretch(self.reader.name).conversation.peers
        except MemoryHonchoError:
            if not error:  # With one, what was typed is shown though the archive fails.
                raise
        return render_template("fact.html", form=self, error=error, **more), status


@screen.app_template_global()
def reader_of(fact: Record) -> Reader:
    return Reader(fact.conversation, group=True) if fact.audience == "shared" else Reader(fact.person)


@screen.app_template_global()
def list_address(reader: Reader, **more: Any) -> str:
    """Of the list that a form was opened from. Only filters are taken from `back`, so it leads nowhere else."""
    if given("search"):
        return search_address()
    filters: dict[str, Any] = {name: value for name, value in parse_qsl(given("back") or "") if name in _FILTERS}
    return url_for("about.index", who=who(reader), **(filters | more))


@screen.get("/")
def index() -> str:
    own = admin()
    reader = chosen_reader()
    view = given("view")
    project = given("project")
    query = given("q") or ""
    scope = "" if given("everywhere") else project
    shown: dict[str, object] = {}
    if view == "history":
        shown["past"] = own.once_known(reader, scope, page_number(), query)
    elif view == "honcho" and not reader.group:
        shown["derived"] = own.conclusions(reader.name, limit=MAX_FROM_HONCHO)
    else:
        view = None
        kinds = _GROUP_KINDS if reader.group else _KINDS
        shown["known"] = {kind: own.known(reader, kind, scope, page_number(kind), query) for kind in kinds}
        shown["card"] = [] if reader.group or project or query else own.card_lines(reader.name)
        with suppress(MemoryHonchoError):  # Only this project's: each has a block of its own.
            shown["given"] = own.always_given(reader, project or "")
    menu = dict.fromkeys([operator(), *own.readers(size=SHORT_MENU).items])
    return render_template("about.html", reader=reader, view=view, scope=scope, menu=menu, **shown)


@screen.get("/people")
def people() -> str:
    return render_template("people.html", people=admin().people(given("q") or "", page_number()))


@screen.get("/facts/new")
def new() -> ResponseReturnValue:
    return FactForm(chosen_reader(), kind=given("kind") or "profile", project=given("project") or "").show()


@screen.get("/facts/<fact_id>")
def fact(fact_id: str) -> ResponseReturnValue:
    record = admin().detail(fact_id).record
    if not record.traits:
        return redirect(url_for("chats.message", message_id=record.id))
    return FactForm.of(record).show()


@screen.post("/facts/new")
@screen.post("/facts/<fact_id>")
def save(fact_id: str = "") -> ResponseReturnValue:
    typed = {name: given(name) or "" for name in ("text", "kind", "project", "until", "peer")}
    form = FactForm(chosen_reader(), **typed, essential=bool(given("essential")), fact=None)
    try:
        form = replace(form, fact=admin().latest(fact_id) if fact_id else None)
        if fact_id and not latest_as_seen(fact_id):
            return form.show(status=409, stale=True)
        saved = _save(form)
    except MemoryHonchoError as error:
        return form.show(error, status_of(error), unread="" if form.fact else fact_id)
    return changed("Saved. It holds from the next turn.", list_address(form.reader, saved=saved.id))


@screen.post("/facts/<fact_id>/end")
def end(fact_id: str) -> ResponseReturnValue:
    current = admin().latest(fact_id)
    if not current:
        raise InputError("This has been ended or erased since you opened it, so nothing was changed.")
    if not latest_as_seen(fact_id):
        return FactForm.of(current).show("This has changed since you opened it, so it was not ended.", 409)
    changing().end(current.id)
    return changed("Ended. It stays in History.", list_address(reader_of(current)))


@screen.post("/facts/<fact_id>/resume")
def resume(fact_id: str) -> ResponseReturnValue:
    record = changing().resume(fact_id)
    return changed("It holds again from the next turn.", list_address(reader_of(record), view=None, saved=record.id))


@screen.post("/facts/selected")
def selected() -> ResponseReturnValue:
    ids = list(dict.fromkeys(request.form.getlist("id")))
    action = given("action") or ""
    if not ids or action not in ("erase", "end", "essential", *_KINDS):
        raise InputError("Go back, tick at least one fact, and choose what to do with it.")
    if action == "erase":
        return redirect(url_for("forget.preview", id=ids), 303)
    own = changing()
    facts = [fact for fact in map(own.latest, ids) if fact and fact.id in ids]
    if len(facts) < len(ids):
        raise InputError("One of these has been changed or ended since the list was shown, so nothing was done.")
    for one in facts:
        if action == "end":
            own.end(one.id)
        elif action == "essential":
            own.note(one.text, essential=True, replaces=[one.id])
        else:
            own.note(one.text, kind=action, replaces=[one.id])
    news = f"{'Ended' if action == 'end' else 'Changed'} {counted(len(facts), 'fact')}."
    return changed(news, list_address(chosen_reader()))


@screen.post("/undo/<key>")
def undo(key: str) -> ResponseReturnValue:
    step = held("undo", key)
    step["undo"](changing())
    served().held.pop(("undo", key), None)
    return changed("Undone.", step["address"])


def _save(form: FactForm) -> Record:
    old = form.fact
    if not form.text:
        raise InputError("Write a sentence that makes sense alone, such as “Lives in Porto”.")
    if old and FactForm.of(old) == replace(form, peer=""):  # Saving it anew would take its author and its quote.
        return old
    peer = group = None  # A fact that replaces another stays with whom that was about.
    if not old and form.reader.group:
        peer = form.peer or None
        group = form.reader.name
    elif not old:
        peer = form.reader.name
    return changing().note(
        form.text,
        kind=form.kind or None,
        project=form.project,
        until=form.until,
        essential=form.essential,
        replaces=[old.id] if old else [],
        peer=peer,
        group=group,
        only_new=True,
    )


def _story(fact: Record) -> dict[str, object]:
    detail = admin().detail(fact.id)
    history = list(detail.replaced)
    for earlier in history:  # It grows as it is read.
        if len(history) < MAX_HISTORY:
            history += admin().provenance([earlier])[0].replaced
    return {"detail": detail, "history": history, "version": version_of(fact)}
