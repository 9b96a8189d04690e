"""Puts the screens together, and serves them on loopback."""

import secrets
from collections.abc import Callable

from flask import Flask, render_template
from waitress import create_server
from werkzeug.exceptions import HTTPException

from ..base.text import counted
from ..errors import InputError, MemoryHonchoError
from . import about_screen, chats_screen, forget_screen, health_screen, try_screen, visit, wording
from .access import HOST, Access, protect

MAX_REQUEST_BYTES = 500_000
THREADS = 8

_FAILURES = {
    404: "There is nothing at this address.",
    413: "That is too much text. Go back, and shorten it.",
    500: "The page met an error of its own. The terminal that runs it has the details.",
}


def build_site(served: visit.Served, access: Access) -> Flask:
    site = Flask(__name__, static_url_path=f"{access.path}/static")
    site.extensions["served"] = served
    site.config.update(
        SECRET_KEY=secrets.token_bytes(),
        SESSION_COOKIE_NAME="memory_honcho",
        SESSION_COOKIE_PATH=f"{access.path}/",
        SESSION_COOKIE_SAMESITE="Strict",
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
    )
    site.before_request(access.check)
    site.after_request(protect)
    site.register_error_handler(MemoryHonchoError, _failure)
    site.register_error_handler(HTTPException, _failure)
    for module in (about_screen, chats_screen, forget_screen, try_screen, health_screen):
        site.register_blueprint(module.screen, url_prefix=access.path)

    templates = site.jinja_env
    templates.filters.update({one.__name__: one for one in (wording.short, wording.day, wording.hour, wording.cut)})
    templates.filters.update(counted=counted, who=visit.who)
    templates.globals.update(wording=wording, here=visit.here, admin=visit.admin, invented=served.invented)
    return site


def serve_site(served: visit.Served, access: Access, port: int, on_ready: Callable[[int], object]) -> None:
    """Returns at Ctrl-C."""
    site = build_site(served, access)
    try:
        server = create_server(site, host=HOST, port=port, threads=THREADS, max_request_body_size=4 * MAX_REQUEST_BYTES)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Give another --port, or 0.") from None
    try:
        on_ready(int(server.effective_port))
        server.run()
    finally:
        server.close()


def _failure(error: Exception) -> tuple[str, int]:
    if isinstance(error, HTTPException):
        status = error.code or 500
        return render_template("failure.html", error=_FAILURES.get(status, error.description)), status
    return render_template("failure.html", error=error), 400 if isinstance(error, InputError) else 503
