"""Projects: what a chat in each one is told, what was solved there, and renaming or merging them."""

from typing import get_args

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ..errors import InputError, MemoryHonchoError
from ..model.records import FactKind
from .visit import admin, changed, changing, given, operator, page_number, status_of

screen = Blueprint("projects", __name__)


@screen.get("/projects")
def index() -> str:
    return render_template("projects.html", sizes=admin().project_sizes())


@screen.get("/project")
def project(error: object = "") -> str:
    """The name is an argument, since it may hold a slash."""
    own = admin()
    name = request.args.get("name", "")
    sizes = own.project_sizes()
    if name not in sizes:
        raise InputError("There is no such project. It may have been renamed, or merged into another.")
    known = {kind: own.known(operator(), kind, name, page_number(kind)) for kind in get_args(FactKind)}
    return render_template(
        "project.html",
        name=name,
        sizes=sizes,
        known=known,
        work=own.project_work(name),
        into=sizes.get(request.args.get("into", "")),
        error=error,
    )


@screen.post("/project")
def rename() -> ResponseReturnValue:
    old = request.args.get("name", "")
    merge = bool(given("merge"))
    try:
        new = changing().rename_project(old, request.form.get("to", ""), merge=merge)
    except MemoryHonchoError as error:
        return project(error), status_of(error)
    if merge:
        return changed("Merged. Chats in the folders of either get what both know.", url_for(".project", name=new))
    return changed("Renamed.", url_for(".index"), lambda own: own.rename_project(new, old))
