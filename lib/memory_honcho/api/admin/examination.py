"""Each of `doctor`'s checks."""

import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...base.clock import when
from ...base.text import counted, safe_id
from ...errors import Check
from ...honcho.cache import STALE_SECONDS
from ...honcho.keyring import LockedError
from ...model.journal import LOCKED
from ...model.people import Origin, identify, is_own_name
from ...model.records import person_key
from ...recall.query import read_search
from ...recall.retrieval import Retrieval
from ...settings.sources import Configuration
from ...store import backups
from ...store.health import COUNTED
from ...store.index import Filters
from ..parts import Parts

MAX_PEERS_COUNTED = 20
_SWITCHES = {
    "capture": "Turns are not stored.",
    "enable_tools": "The model has no memory tools.",
    "redact_secrets": "Credentials are stored as they were typed.",
    "default_noise": "The hosts' automatic messages are stored.",
    "cross_session_search": "honcho_search covers one conversation unless it is told otherwise.",
}


class Examination:
    def __init__(self, parts: Parts, configuration: Configuration) -> None:
        self._parts, self._archive, self._inventory = parts, parts.archive, parts.archive.inventory
        self._settings, self._route = configuration.settings, configuration.route
        self._problems = configuration.problems

    def parts(self, host: Callable[[], Iterable[Check]]) -> dict[str, Callable[[], Iterable[Check]]]:
        return {
            "settings": self.settings,
            "host": host,
            "archive": self.archive,
            "sender links": self.links,
            "recall": self.recall,
            "outbox": self.outbox,
            "honcho": self.honcho,
            "features": self.features,
        }

    def settings(self) -> Iterator[Check]:
        fix = "Correct it there, or with `memory-honcho config set` or `unset`."
        failed = [Check("settings", "failed", one, fix) for one in self._problems if not one.startswith("peers:")]
        yield from failed or [Check("settings", "ok", "All are valid.")]

    def archive(self) -> Iterator[Check]:
        if waiting := len(self._parts.turns):
            yield Check(
                "waiting", "note", f"{counted(waiting, 'turn')} not archived yet, in {self._parts.paths.waiting}."
            )
        path = self._parts.paths.archive
        if backups.is_damaged(path):
            fix = "Run `memory-honcho restore` on a backup. Without one: `export`, move the file away, and `import`."
            yield Check("archive", "failed", f"{path} is damaged, and is left as it is.", fix, 2)
            return
        if loss := self._parts.witness.loss():
            yield Check("archive", "failed", loss, exit_code=2)
            return
        schema = self._inventory.schema()
        messages = counted(self._inventory.counts()["messages"], "message")
        yield Check("archive", "ok", f"Intact, schema {schema}, {messages}.")
        if self._inventory.index_is_complete():
            yield Check("index", "ok", "It covers every record.")
        else:
            yield Check("index", "failed", "It does not match the records.", "Run `memory-honcho doctor --reindex`.", 2)
        if lost := self._archive.tombstones.unreadable():
            secret = self._parts.paths.secret
            detail = f"{secret} is not the one that sealed {counted(lost, 'tombstone')}, so they keep no copy out."
            yield Check("tombstones", "failed", detail, "Put that file back, or restore a backup.", 2)
        for reason, count in self._parts.health.read().counters.items():
            if reason not in ("recall_misses", "set_aside"):
                yield Check("dropped", "note", f"{COUNTED.get(reason, reason).capitalize()}: {count:,}.")

    def links(self) -> Iterator[Check]:
        name = "sender links"
        for problem in self._problems:
            if problem.startswith("peers:"):
                yield Check(name, "failed", problem, "Keep one line for that sender in settings.yaml.")
        people = {person.peer: person.messages for person in self._inventory.people()}
        yield Check(name, "ok", f"{counted(len(self._settings.peers), 'link')} in use.")
        if (operator := self._settings.peer_name) not in people:
            for old in [peer for peer in people if is_own_name(peer, self._settings)][:1]:
                detail = f"Nothing is stored for {operator}, and {counted(people[old], 'message')} for {old}."
                yield Check(
                    "operator", "note", detail, f"If that is you: `memory-honcho rename-peer {old} {operator}`."
                )
        for sender, peer in self._settings.peers.items():
            if (old := safe_id(sender)) in people and old != peer:
                yield Check(
                    name, "note", f"From before {sender} was linked, {old} keeps {counted(people[old], 'message')}."
                )
            if peer == self._settings.peer_name and sender.startswith(("email:", "webhook:")):
                yield Check(name, "note", f"{sender} can be forged, and is linked to the operator.", "Unset the link.")

    def recall(self) -> Iterator[Check]:
        """Looks for the start of the newest message. It asks no model, and is not kept as the last recall."""
        archive, meaning, model = self._archive, self._parts.meaning, self._settings.embedding_model
        meaning.catch_up(model)
        if not (record := self._inventory.newest_message()):
            yield Check("recall", "skipped", "The archive has no messages yet.")
            return
        keys, started, query = [person_key(record.person)], time.monotonic(), read_search(record.text[:200])
        search, closeness = archive.search(keys, Filters()), meaning.closeness(model, query, keys)
        matches = Retrieval(archive, search, query, closeness, deliberate=True).matches()
        milliseconds = (time.monotonic() - started) * 1000
        detail = f"A dry run found {counted(len(matches), 'item')} in {milliseconds:.0f} ms."
        if milliseconds > self._settings.recall_wait_ms:
            yield Check("recall", "failed", detail, "Raise recall_wait_ms.")
        else:
            yield Check("recall", "ok", detail)

    def outbox(self) -> Iterator[Check]:
        if damaged := sum(not line.write for line in self._parts.outbox.lines()):
            fix = "`memory-honcho flush` sets them aside."
            yield Check("outbox", "note", f"{counted(damaged, 'damaged line')}.", fix)
        if pending := self._parts.pending():
            yield Check("outbox", "note", f"{counted(pending, 'write')} pending.", "Run `memory-honcho flush`.")
        else:
            yield Check("outbox", "ok", "Nothing is pending.")
        if rejected := list(self._parts.outbox.rejected_lines()):
            detail = f"{counted(len(rejected), 'write')} set aside. The last: {rejected[-1].reason}"
            fix = f"See `show rejected`. Retry with `flush --retry-rejected`, or delete {self._parts.paths.rejected}."
            yield Check("rejects", "note", detail, fix)

    def honcho(self) -> Iterator[Check]:
        if not self._route:
            yield Check("honcho", "ok", "Not configured: memory is the archive, and nothing is sent to any Honcho.")
            return
        client, settings = self._parts.clients.of(server := self._route.require()), self._settings
        client.check()
        yield Check("honcho", "ok", f"{server.address} takes the key, for the workspace {server.workspace}.")
        if self._archive.bookmarks.get(server.id, LOCKED).at:
            yield Check("erasures", "failed", LockedError.cause, LockedError.fix)
        queue = client.queue()
        waiting = f"{queue['waiting']} waiting, {queue['running']} running. Honcho can take 30 minutes over a fact."
        yield Check("queue", "ok", waiting, "If it never shrinks, start Honcho's deriver." if queue["waiting"] else "")

        people = [settings.peer_name, *(one.peer for one in self._inventory.people()[:MAX_PEERS_COUNTED])]
        observers = [settings.ai_peer] + [settings.peer_name] * settings.owner_observe_others
        pairs = dict.fromkeys((one, peer) for peer in [*people, settings.ai_peer] for one in (peer, *observers))
        counts = {pair: client.count_conclusions(*pair) for pair in pairs}
        lines = [f"{one} about {peer}: {count:,}" for (one, peer), count in counts.items() if count or one == peer]
        yield Check("conclusions", "ok", "\n".join(lines))

        person, newest = identify(Origin(directory=Path.cwd()), settings), self._inventory.newest_message()
        conversation = newest.conversation if newest else person.conversation if person else ""
        if not (summary := client.context(conversation, None).summary):
            yield Check("summary", "ok", f"None yet for {conversation}. Honcho writes one every 20 messages.")
        else:
            old = self._inventory.messages_since(conversation, summary[1]) > 40
            detail = f"That of {conversation} dates from {when(summary[1])}."
            yield Check("summary", "note" if old else "ok", detail, "Check Honcho's deriver." * old)
        if not self._parts.cache.profiles(server.id):
            detail = f"No profile from the last {STALE_SECONDS // 3600} hours could stand in for Honcho."
            yield Check("cache", "note", detail)

    def features(self) -> Iterator[Check]:
        settings = self._settings
        for name, effect in _SWITCHES.items():
            if not getattr(settings, name):
                yield Check(name, "note", f"Off. {effect}")
        if not settings.injects:
            yield Check("recall_mode", "note", "It is `tools`, so turns get no block.")
        if settings.unknown_senders == "owner":
            yield Check("unknown_senders", "note", "Whoever can message the bot reads the operator's memory.")
        if settings.machine_recall:
            yield Check("machine_recall", "note", "Scheduled runs read the operator's memory.")
        if self._archive.has_sealed_peer(name := settings.peer_name):
            detail = f"Others may have spoken as {name}, so Honcho's card and reasoning about it are not used."
            yield Check("operator", "note", detail, "Choose a new peer_name.")
        if problem := self._parts.meaning.problem:
            yield Check("embedding_model", "failed", problem)
        elif not settings.embedding_model:
            yield Check("embedding_model", "note", "Off. Recall is by words, not by meaning.")
