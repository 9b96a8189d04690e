"""Who may use the page: only a browser that was given this run's address, and only from the page itself."""

import secrets
from dataclasses import dataclass, field

from flask import Response, redirect, request, session
from werkzeug.wrappers import Response as AnyResponse

HOST = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # With `no-referrer`, our own forms would send `Origin: null`.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NOT_INVITED = "This page is private. Open the address that `memory-honcho ui` printed: each run has a new one."
_FROM_ELSEWHERE = "This request came from another page, so it was refused. Paste the address into the address bar."


@dataclass
class Access:
    """A browser sends a cookie to every port of a host, so any local server that it visits would be given ours.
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
        reads, own = request.method in ("GET", "HEAD"), f"http://{request.host}"
        if request.headers.get("Origin", own if reads else "") != own:
            return _refusal(_FROM_ELSEWHERE)
        if reads and self._takes(request.args.get("token", "")):
            session["invited"] = True
            return redirect(f"{self.path}/", 303)
        # To SameSite, a page on another port is the same site.
        if request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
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
