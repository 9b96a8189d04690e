"""About: what memory believes of a person or a group, and the forms that put it right."""

from contextlib import suppress
from dataclasses import dataclass, replace

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..api.admin.browser import Reader
from ..api.admin.notes import version_of
from ..errors import InputError, MemoryHonchoError
from ..model.records import FactKind, Record, Traits
from .visit import admin, changed, changing, chosen_reader, given, operator, page_number, who

SHORT_MENU = 8
MAX_FROM_HONCHO = 100
MAX_HISTORY = 50

_KINDS: tuple[FactKind, ...] = ("instruction", "profile", "detail")

screen = Blueprint("about", __name__)


@dataclass(frozen=True)
class ItemForm:
    reader: Reader
    text: str = ""
    kind: str = "profile"
    project: str = ""
    until: str = ""
    peer: str = ""  # whom a group's new item is about
    item: Record | None = None  # what saving replaces

    @classmethod
    def of(cls, item: Record) -> "ItemForm":
        traits = item.traits or Traits()
        return cls(reader_of(item), item.text, traits.kind, traits.scope, traits.until, item=item)

    def show(self, error: object = "", status: int = 200, **more: object) -> ResponseReturnValue:
        with suppress(*[MemoryHonchoError] if error else []):  # What was typed is shown though the archive fails.
            more |= _story(self.item) if self.item else {}
            more["projects"] = admin().projects()
            if self.reader.group and not self.item:
                more["members"] = admin().stretch(self.reader.name).conversation.peers
        return render_template("item.html", form=self, error=error, **more), status


@screen.app_template_global()
def reader_of(item: Record) -> Reader:
    return Reader(item.conversation, group=True) if item.audience == "shared" else Reader(item.person)


@screen.get("/")
def index() -> str:
    own, reader, view, project = admin(), chosen_reader(), given("view"), given("project")
    scope = "" if given("everywhere") else project
    new = own.newly_known(reader, scope, page_number() if view == "new" else 1)
    shown: dict[str, object] = {}
    if view == "history":
        shown["past"] = own.once_known(reader, scope, page_number())
    elif view == "honcho" and not reader.group:
        shown["derived"] = own.conclusions(reader.name, limit=MAX_FROM_HONCHO)
    elif view != "new":
        view = None
        shown["known"] = {kind: own.known(reader, kind, scope, page_number(kind)) for kind in _KINDS[reader.group :]}
        shown["card"] = [] if reader.group or project else own.card_lines(reader.name)
    menu = dict.fromkeys([operator(), *own.readers(size=SHORT_MENU).items])
    return render_template("about.html", reader=reader, view=view, scope=scope, new=new, menu=menu, **shown)


@screen.get("/people")
def people() -> str:
    return render_template("people.html", readers=admin().readers(page_number()))


@screen.get("/items/new")
def new() -> ResponseReturnValue:
    return ItemForm(chosen_reader(), kind=given("kind") or "profile", project=given("project") or "").show()


@screen.get("/items/<item_id>")
def item(item_id: str) -> ResponseReturnValue:
    if not (record := admin().detail(item_id).record).traits:
        return redirect(url_for("chats.message", message_id=record.id))
    return ItemForm.of(record).show()


@screen.post("/items/new")
@screen.post("/items/<item_id>")
def save(item_id: str = "") -> ResponseReturnValue:
    typed = {name: given(name) or "" for name in ("text", "kind", "project", "until", "peer")}
    form = ItemForm(chosen_reader(), **typed, item=None)
    try:
        form = replace(form, item=admin().latest(item_id) if item_id else None)
        if item_id and not _is_as_seen(form.item):
            return form.show(status=409, stale=True)
        saved = _save(form)
    except MemoryHonchoError as error:
        return form.show(error, 400 if isinstance(error, InputError) else 503, unread=item_id * (not form.item))
    address = url_for(".index", who=who(form.reader), view="history" if saved.outdated else None, saved=saved.id)
    return changed("Saved. It holds from the next turn.", address)


@screen.post("/items/<item_id>/end")
def end(item_id: str) -> ResponseReturnValue:
    if not (current := admin().latest(item_id)):
        raise InputError("This has been ended or deleted since you opened it, so nothing was changed.")
    if not _is_as_seen(current):
        return ItemForm.of(current).show("This has changed since you opened it, so it was not ended.", 409)
    changing().end(current.id)
    return changed("Ended. It stays in History.", url_for(".index", who=who(reader_of(current))))


def _is_as_seen(current: Record | None) -> bool:
    return current is not None and version_of(current) == request.form.get("version")


def _save(form: ItemForm) -> Record:
    old, reader = form.item, form.reader
    if not form.text:
        raise InputError("Write a sentence that makes sense alone, such as “Lives in Porto”.")
    if old and ItemForm.of(old) == form:  # Saving it anew would take its author and its quote.
        return old
    return changing().note(
        form.text,
        kind=form.kind or None,
        project=form.project,
        until=form.until,
        replaces=[old.id] if old else [],
        peer=None if old else form.peer or None if reader.group else reader.name,
        group=reader.name if reader.group and not old else None,
    )


def _story(item: Record) -> dict[str, object]:
    detail = admin().detail(item.id)
    history = list(detail.replaced)
    for earlier in history:  # It grows as it is read.
        if len(history) < MAX_HISTORY:
            history += admin().provenance([earlier])[0].replaced
    return {"detail": detail, "history": history, "version": version_of(item)}
