"""What `doctor` checks of the outbox and of the server."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ..base.clock import when
from ..base.text import counted
from ..errors import Check
from ..model.people import Origin, identify
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..store.archive import Archive
from ..store.bookmarks import LOCKED
from .cache import STALE_SECONDS, Cache
from .journal import LockedError
from .outbox import Outbox

if TYPE_CHECKING:
    from .client import Client

MAX_PEERS_COUNTED = 20


def check_outbox(outbox: Outbox, paths: Paths) -> Iterator[Check]:
    damaged = sum(not line.write for line in outbox.lines())
    if damaged:
        fix = "`memory-honcho flush` sets them aside."
        yield Check("outbox", "note", f"{counted(damaged, 'damaged line')}.", fix)
    pending = outbox.pending()
    if pending:
        yield Check("outbox", "note", f"{counted(pending, 'write')} pending.", "Run `memory-honcho flush`.")
    else:
        yield Check("outbox", "ok", "Nothing is pending.")
    rejected = list(outbox.rejected_lines())
    if rejected:
        detail = f"{counted(len(rejected), 'write')} set aside. The last: {rejected[-1].reason}"
        fix = f"See `show rejected`. Retry with `flush --retry-rejected`, or delete {paths.rejected}."
        yield Check("rejects", "note", detail, fix)


def check_server(client: "Client", archive: Archive, cache: Cache, settings: Settings) -> Iterator[Check]:
    server = client.server
    client.check()
    yield Check("honcho", "ok", f"{server.address} takes the key, for the workspace {server.workspace}.")
    if archive.bookmarks.get(server.id, LOCKED).at:
        yield Check("erasures", "failed", LockedError.cause, LockedError.fix)
    queue = client.queue()
    waiting = f"{queue['waiting']} waiting, {queue['running']} running. Honcho can take 30 minutes over a fact."
    yield Check("queue", "ok", waiting, "If it never shrinks, start Honcho's deriver." if queue["waiting"] else "")

    people = [settings.peer_name, *(one.peer for one in archive.inventory.people()[:MAX_PEERS_COUNTED])]
    observers = [settings.ai_peer, settings.peer_name] if settings.owner_observe_others else [settings.ai_peer]
    pairs = dict.fromkeys((one, peer) for peer in [*people, settings.ai_peer] for one in (peer, *observers))
    counts = {pair: client.count_conclusions(*pair) for pair in pairs}
    lines = [f"{one} about {peer}: {count:,}" for (one, peer), count in counts.items() if count or one == peer]
    yield Check("conclusions", "ok", "\n".join(lines))

    person, newest = identify(Origin(directory=Path.cwd()), settings), archive.inventory.newest_message()
    conversation = newest.conversation if newest else person.conversation if person else ""
    summary = client.context(conversation, None).summary
    if not summary:
        yield Check("summary", "ok", f"None yet for {conversation}. Honcho writes one every 20 messages.")
    else:
        old = archive.inventory.messages_since(conversation, summary[1]) > 40
        detail = f"That of {conversation} dates from {when(summary[1])}."
        yield Check("summary", "note" if old else "ok", detail, "Check Honcho's deriver." if old else "")
    if not cache.profiles(server.id):
        detail = f"No profile from the last {STALE_SECONDS // 3600} hours could stand in for Honcho."
        yield Check("cache", "note", detail)
