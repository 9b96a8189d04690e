"""Serves `fake_honcho` over HTTP, logs each request, and fails on demand."""

import json
import re
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from .fake_honcho import LOG_ROUTES, LOGS, ROUTES, Refusal, Workspace, now


@dataclass
class Request:
    name: str  # of the Workspace method that serves it, or `workspace`, or `unknown`
    path: str
    query: dict
    body: dict
    headers: dict
    client: tuple = ()  # the address and port that it came from

    def holds(self, text):
        return text in json.dumps([self.query, self.body], ensure_ascii=False)


@dataclass
class Fault:
    """`how` is an HTTP status, or one of:

    hang: never commit or answer. late: commit and answer only once `release` is set.
    lost: commit, then drop the connection. reset: drop it first. trickle: commit, and answer a byte at a time.
    page: answer 200 with HTML. proxy: answer 502 with HTML.
    """

    how: int | str
    on: str | None = None
    times: float = float("inf")
    when: Callable = lambda request: True
    headers: dict = field(default_factory=dict)
    reached: threading.Event = field(default_factory=threading.Event)
    release: threading.Event = field(default_factory=threading.Event)


class FakeServer:
    def __init__(self, key=None, derives=False):
        self.key, self.derives = key, derives
        self.workspaces, self.requests, self.faults = {}, [], []
        self.lock = threading.RLock()
        self.connections = set()
        self.port = 0
        self.start()

    def start(self):
        self._http = _Server(("127.0.0.1", self.port), _Handler)
        self._http.fake, self.port = self, self._http.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        """Connections are refused until `start`."""
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.heal()

    def fail(self, how, on=None, **more):
        self.faults.append(Fault(how, on, **more))
        return self.faults[-1]

    def heal(self):
        faults, self.faults = self.faults, []
        for fault in faults:
            fault.release.set()

    def workspace(self, name="demiurge"):
        return self.workspaces.setdefault(name, Workspace(name, self.derives))

    def texts(self, session=None):
        return self.workspace().texts(session)

    def named(self, name):
        return [request for request in self.requests if request.name == name]

    def route(self, method, path, body):
        """The request's name, and a function of its body and query that serves it."""
        if (method, path) == ("POST", "/v3/workspaces"):
            return "workspace", lambda *_: {"id": self.workspace(body["id"]).id, "created_at": now()}
        for route, serve in ROUTES.items():
            verb, pattern = route.split()
            found = re.fullmatch(f"/v3/workspaces/*/{pattern}".replace("*", "([^/]+)"), path)
            if found and verb == method:
                name, *ids = map(unquote, found.groups())
                if (ids[0] if ids else body.get("id")) in LOGS:
                    serve = LOG_ROUTES.get(serve, serve)
                return serve.__name__, lambda *parts: serve(self.workspace(name), *parts, *ids)  # noqa: B023
        return "unknown", None

    def take_fault(self, request):
        for fault in self.faults:
            if fault.times > 0 and fault.on in (None, request.name) and fault.when(request):
                fault.times -= 1
                fault.reached.set()
                return fault
        return Fault("none")


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        with suppress(OSError):  # Clients that give up are the point here; any other error is printed.
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        self.server.fake.connections.add(self.connection)
        super().handle()

    def serve(self):
        fake, url, length = self.server.fake, urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            self.close_connection = True
            return
        body = json.loads(raw or "{}") or {}
        name, serve = fake.route(self.command, url.path, body)
        request = Request(name, url.path, dict(parse_qsl(url.query)), body, dict(self.headers), self.client_address)
        with fake.lock:
            fake.requests.append(request)
            fault = fake.take_fault(request)
        if fault.how in ("hang", "late"):
            fault.release.wait(60)
        if fault.how in ("page", "proxy"):
            self.answer(200 if fault.how == "page" else 502, b"<html><h1>Bad Gateway</h1></html>", fault)
        elif isinstance(fault.how, int):
            self.answer(fault.how, json.dumps({"detail": body, "message": json.dumps(body)}).encode(), fault)
        elif fault.how in ("hang", "reset"):
            self.close_connection = True
        else:
            self.answer(*self.commit(request, serve), fault)

    def commit(self, request, serve):
        fake = self.server.fake
        try:
            if not serve:
                raise Refusal(404)
            if fake.key and self.headers.get("Authorization") != f"Bearer {fake.key}":
                raise Refusal(401)
            with fake.lock:
                reply = serve(request.body, request.query)
                return (204, b"") if reply is None else (200, json.dumps(reply).encode())
        except Refusal as refusal:
            return refusal.status, json.dumps({"detail": refusal.detail}).encode()

    def answer(self, status, body, fault):
        headers = {"Content-Type": "application/json", "Content-Length": len(body), **fault.headers}
        lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        reply = "\r\n".join(lines).encode() + body
        self.close_connection = fault.how == "lost" or status == 500
        if fault.how == "trickle":
            for index in range(len(reply)):
                self.wfile.write(reply[index : index + 1])
                time.sleep(0 if fault.release.is_set() else 0.05)
        elif fault.how != "lost":
            self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_DELETE = serve
