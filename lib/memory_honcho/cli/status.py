"""`status`: one screen of state, with no request to Honcho."""

from contextlib import closing
from typing import Any

from ..api.parts import Stores
from ..config.paths import DEFAULT_CORE
from ..errors import HonchoError, InputError
from ..honcho.server import route_of
from .options import AsJson, Core, Home, Host, HostName, locate
from .output import counted, say_json, table, when

_COUNTERS = {
    "recall_misses": "recalls that lacked a part",
    "set_aside": "writes set aside",
    "too_long": "messages too long to store",
}


def status(
    as_json: AsJson = False, home: Home = None, core: Core = DEFAULT_CORE, host: Host = HostName.demiurge
) -> None:
    """Show one screen of state. It makes no request."""
    with closing(Stores(locate(home, core, host))) as stores:
        state = _state(stores)
    if as_json:
        say_json(state)
    else:
        table(_lines(state))
    if state["problems"]:
        raise InputError(" ".join(state["problems"]))


def _state(stores: Stores) -> dict[str, Any]:
    configuration, health = stores.configuration(), stores.health.read()
    settings, honcho = configuration.settings, None
    try:
        if server := stores.link.server(configuration):
            outage = stores.health.outage(route_of(configuration))
            honcho = {"address": server.address, "workspace": server.workspace}
            honcho |= {"outage": outage.cause, "since": when(outage.since)} if outage else {}
    except HonchoError as error:
        honcho = {"outage": str(error)}
    return {
        "data": str(stores.paths.data),
        "peer": settings.peer_name,
        "recall_mode": settings.recall_mode,
        "capture": settings.capture,
        "embedding_model": settings.embedding_model,
        "archive": stores.archive.inventory.counts(),
        "honcho": honcho,
        "pending": stores.pending(),
        "rejected": stores.outbox.rejected(),
        "counters": dict.fromkeys(_COUNTERS, 0) | health.counters,
        "last_recall": when(health.last_recall_at) or None,
        "problems": configuration.problems,
    }


def _lines(state: dict[str, Any]) -> list[tuple[str, str]]:
    honcho = state["honcho"] or {}
    by = f"words and meaning ({state['embedding_model']})" if state["embedding_model"] else "words"
    lines = {
        "Data": state["data"],
        "Operator": state["peer"],
        "Archive": ", ".join(counted(count, name[:-1]) for name, count in state["archive"].items()),
        "Recall": f"{state['recall_mode']}, by {by}; last block: {state['last_recall'] or 'none yet'}",
        "Capture": "on" if state["capture"] else "off: turns are not stored",
        "Honcho": "not configured: nothing leaves this machine" if not honcho else "",
    }
    if "address" in honcho:
        lines["Honcho"] = f"{honcho['address']}, workspace {honcho['workspace']}"
    if "outage" in honcho:
        lines["Outage"] = honcho["outage"] + (f" (since {honcho['since']})" if "since" in honcho else "")
    lines["Outbox"] = f"{state['pending']:,} pending, {state['rejected']:,} set aside"
    lines["Counted"] = ", ".join(f"{_COUNTERS.get(name, name)}: {n:,}" for name, n in state["counters"].items() if n)
    return [(name, text) for name, text in lines.items() if text]
