"""Serves the screens on loopback, to the one browser that was invited."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field

from flask import Flask, Response, redirect, render_template, request, session
from waitress import create_server
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response as AnyResponse

from ..api.admin.given import why
from ..api.admin.notes import version_of
from ..base.text import counted
from ..errors import InputError, MemoryHonchoError
from ..model.records import in_words
from ..model.steps import steps_in, texts_of
from ..recall.block import BRIEF, PROFILE, REQUESTS
from . import about, chats, given, health, news, projects, visit, wording

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 500_000
THREADS = 8

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With `no-referrer`, our own forms would send `Origin: null`.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NOT_INVITED = (
    "This page is private. Open the address that `memory-honcho ui` printed in this run, and then reload this tab."
)
_FROM_ELSEWHERE = "This request came from another page, so it was refused. Paste the address into the address bar."
_FAILURES = {
    404: "There is nothing at this address.",
    413: "That is too much text. Go back, and shorten it.",
    500: "The page met an error of its own. The terminal that runs it has the details.",
}


@dataclass
class Access:
    """Who may use the page: only a browser that was given this run's address, and only from the page itself.

    A browser sends a cookie to every port of a host, so any local server that it visits would be given ours.
    The page therefore lives under a secret path, and the cookie is sent only for that path."""

    path: str = field(default_factory=lambda: f"/{secrets.token_urlsafe(12)}")
    token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    _once: str = field(default="", repr=False)

    def address(self, port: int, *, once: bool = False) -> str:
        """One that works only `once` is for a browser's command line, which other users can read."""
        if once:
            self._once = secrets.token_urlsafe()
        return f"http://{HOST}:{port}{self.path}/?token={self._once if once else self.token}"

    def check(self) -> AnyResponse | None:
        """None lets the request through."""
        port = request.environ["SERVER_PORT"]
        if request.host not in [f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")]:
            return _refusal(_NOT_INVITED)
        if not request.path.startswith(f"{self.path}/"):
            return _refusal(_NOT_INVITED)
        reads = request.method in ("GET", "HEAD")
        own = f"http://{request.host}"
        if request.headers.get("Origin", own if reads else "") != own:
            return _refusal(_FROM_ELSEWHERE)
        # To SameSite, a page on another port is the same site.
        is_from_elsewhere = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        if reads and self._takes(request.args.get("token", "")):
            session["invited"] = True
            if is_from_elsewhere:  # A web terminal, say. A redirect would still be its request, and a refresh is ours.
                return Response("<!doctype html><title>Memory</title>", headers={"Refresh": f"0; url={self.path}/new"})
            return redirect(f"{self.path}/new", 303)
        if is_from_elsewhere:
            return _refusal(_FROM_ELSEWHERE)
        return None if session.get("invited") else _refusal(_NOT_INVITED)

    def _takes(self, token: str) -> bool:
        if self._once and secrets.compare_digest(token.encode(), self._once.encode()):
            self._once = ""
            return True
        return secrets.compare_digest(token.encode(), self.token.encode())


def protect(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _refusal(reason: str) -> Response:
    """Plain text, since even a stylesheet's address would give the path away."""
    return Response(reason, 403, mimetype="text/plain")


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
    screens = news.screen, given.screen, about.screen, projects.screen, chats.screen, chats.forgetting
    for screen in (*screens, health.screen, health.trying):
        site.register_blueprint(screen, url_prefix=access.path)

    templates = site.jinja_env
    templates.filters.update(short=wording.short, day=wording.day, hour=wording.hour, cut=wording.cut)
    templates.filters.update(counted=counted, in_words=in_words, who=visit.who)
    templates.globals.update(wording=wording, here=visit.here, admin=visit.admin, invented=served.invented)
    templates.globals.update(flags=visit.flags, setup_flags=visit.setup_flags, with_flags=visit.with_flags)
    templates.globals.update(name_of=visit.name_of, host_of=visit.host_of, version_of=version_of, why=why)
    templates.globals.update(steps_in=steps_in, texts_of=texts_of, BRIEF=BRIEF, standing=(REQUESTS, PROFILE, BRIEF))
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
    return render_template("failure.html", error=error), visit.status_of(error)
