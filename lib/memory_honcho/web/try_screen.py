"""Try a message: the block that a turn would get, and why."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from ..base.text import count_tokens
from ..errors import InputError, MemoryHonchoError
from .visit import admin, choices, chosen_reader, given

MAX_CHARS = 10_000

screen = Blueprint("try", __name__)


@screen.get("/try")
def index() -> ResponseReturnValue:
    reader, message, status = chosen_reader(), given("message") or "", 200
    shown: dict[str, object] = {"reader": reader, "readers": choices(reader), "message": message}
    try:
        if len(message) > MAX_CHARS:
            raise InputError(f"Try up to {MAX_CHARS:,} characters here. `memory-honcho recall --explain` takes more.")
        if message:
            admin().warm_up()
            recall = admin().try_message(message, reader, given("project") or "")
            shown |= {"recall": recall, "tokens": round(count_tokens(recall.text))}
    except MemoryHonchoError as error:
        shown["error"], status = error, 400 if isinstance(error, InputError) else 503
    return render_template("try.html", **shown), status
