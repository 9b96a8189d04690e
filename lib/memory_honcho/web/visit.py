"""What every screen needs of the request that it answers."""

import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any

from flask import current_app, flash, g, redirect, request, url_for
from werkzeug.wrappers import Response

from ..api.admin import Admin
from ..api.admin.browser import Reader
from ..api.admin.notes import version_of
from ..api.memory import Memory
from ..base.threads import Pool, blocked, wait
from ..errors import Check, InputError, MemoryHonchoError
from ..hosts import NAMES
from ..hosts.shared.host import host_named
from ..hosts.shared.memories import addressed, flags_for
from ..learning.agents import owner_of
from ..model.records import Record
from . import wording

MAX_CHOICES = 200  # people and groups in a menu
MAX_HELD = 100
WARM_SECONDS = 5.0

_SENDER = Pool("page", 1)
_WARMER = Pool("warming", 1)


@dataclass(frozen=True)
class Served:
    memory: Memory
    host_checks: Callable[[], Iterable[Check]] = tuple
    hosts: Sequence[str] = ()  # those that this memory is installed in
    in_hosts: Callable[[str | None], list[str]] = lambda _text: []  # their own memories, which forgetting leaves
    invented: bool = False  # the demo's history
    held: dict[tuple[str, str], dict[str, Any]] = field(default_factory=dict)


def served() -> Served:
    what: Served = current_app.extensions["served"]
    return what


def admin() -> Admin:
    """Taken anew for each request, and the settings with it."""
    if "admin" not in g:
        g.admin = served().memory.admin
    own: Admin = g.admin
    return own


def changing() -> Admin:
    """As on the command line, nothing is changed while a setting is wrong: it may be who the operator is."""
    if problems := admin().configuration.problems:
        raise InputError(" ".join(problems))
    return admin()


def changed(news: str, address: str, undo: Callable[[Admin], object] | None = None) -> Response:
    """Ends a request that changed something. The news offers `undo`, or else to undo whatever it did to facts.

    Honcho is told in the background. Whatever it does not take stays in the outbox, which Health shows.
    """
    own = admin()
    changes = own.changes()
    if changes and not undo:
        undo = methodcaller("undo", changes)

    def send() -> None:
        with blocked(), suppress(MemoryHonchoError):
            own.flush()

    if own.configuration.route:
        _SENDER.submit(send)
    if news:
        flash(news, hold("undo", {"undo": undo, "address": address}) if undo else "message")
    return redirect(address, 303)


def is_warm() -> bool:
    """Whether the search by meaning has caught up. That can take minutes, so it goes on in the background."""
    own = admin()

    def warm_up() -> None:
        with blocked(), suppress(MemoryHonchoError):
            own.warm_up()

    if own.configuration.settings.embedding_model:
        return wait([_WARMER.submit(warm_up)], WARM_SECONDS)
    own.warm_up()
    return True


def hold(kind: str, values: dict[str, Any]) -> str:
    """Keep what a POST gave or found for the view that follows it. Only the key goes into an address."""
    kept = served().held
    key = secrets.token_urlsafe(9)
    kept[kind, key] = values
    for old in list(kept)[:-MAX_HELD]:
        kept.pop(old, None)
    return key


def held(kind: str, key: str) -> dict[str, Any]:
    values = served().held.get((kind, key))
    if values is None:
        raise InputError("This step is over, and the page has not kept it.")
    return values


def status_of(error: Exception) -> int:
    return 400 if isinstance(error, InputError) else 503


def given(name: str) -> str | None:
    return request.values.get(name, "").strip() or None


def page_number(name: str = "page") -> int:
    return request.args.get(name, 1, int)


def latest_as_seen(fact_id: str) -> Record | None:
    """The fact, unless it has changed since the form was shown."""
    fact = admin().latest(fact_id)
    return fact if fact and version_of(fact) == request.form.get("version") else None


def flags() -> str:
    """What a command needs to reach this memory. To tell, every host has to be looked for."""
    if "flags" not in g:
        g.flags = flags_for(served().memory.paths)
    return str(g.flags)


def setup_flags() -> str:
    """No agent is to be set up on the demo's memory, which is thrown away."""
    return "" if served().invented else flags()


def with_flags(message: object) -> str:
    """One of our messages, whose commands work as they are printed."""
    if served().invented and "`memory-honcho setup" in str(message):
        return str(message)
    return addressed(message, served().memory.paths)


def operator() -> Reader:
    return Reader(admin().configuration.settings.peer_name)


def chosen_reader() -> Reader:
    kind, _, name = (given("who") or "").partition(":")
    return Reader(name, kind == "group") if name else operator()


def who(reader: Reader) -> str:
    """A reader, as `chosen_reader` takes it."""
    return f"{'group' if reader.group else 'person'}:{reader.name}"


def name_of(name: str) -> str:
    """A person's or a group's, as it is shown."""
    return admin().name_of(name) or wording.person(name)


def host_of(session: str) -> str:
    """The title of a chat's host, or else of whatever it was imported from. Empty if nothing says."""
    name = owner_of(served().memory.paths, session).partition(":")[0]
    return host_named(name).title if name in NAMES else name


def choices(*also: Reader) -> list[Reader]:
    return list(dict.fromkeys([operator(), *also, *admin().readers(size=MAX_CHOICES).items]))


def here(**changes: object) -> str:
    """This view's address, with some of its arguments changed."""
    own = {name: values for name, values in request.args.lists() if any(values) and name.isidentifier()}
    own = {name: values for name, values in own.items() if name[0] != "_"}
    own.pop("endpoint", None)
    arguments: dict[str, Any] = own | (request.view_args or {}) | changes
    return url_for(request.endpoint or "", **arguments)
