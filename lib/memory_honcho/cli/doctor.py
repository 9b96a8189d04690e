"""`doctor`: every check in order, each failure with its fix."""

import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..api.memory import Memory
from ..base.text import safe_id
from ..config.paths import DEFAULT_CORE
from ..errors import MemoryHonchoError
from ..install.catalog import installer_of
from ..install.installer import Check
from ..model.identity import Origin, identify
from ..model.records import person_key
from ..recall.query import read_search
from ..recall.retrieval import Retrieval
from ..store.archive.index import Filters
from ..store.cache import STALE_SECONDS
from . import Finished
from .config_command import described, print_settings
from .options import AsJson, Core, Home, Host, HostName, locate
from .output import counted, progress, say, say_json, table, when

MAX_PEERS_COUNTED = 20
_SWITCHES = {
    "capture": "Turns are not stored.",
    "enable_tools": "The model has no memory tools.",
    "redact_secrets": "Credentials are stored as they were typed.",
    "default_noise": "The hosts' automatic messages are stored.",
    "cross_session_search": "honcho_search covers one conversation unless it is told otherwise.",
}


def doctor(
    reindex: Annotated[bool, typer.Option("--reindex", help="First rebuild the archive's word index.")] = False,
    as_json: AsJson = False,
    home: Home = None,
    core: Core = DEFAULT_CORE,
    host: Host = HostName.demiurge,
) -> None:
    """Check everything, and give the fix for each failure."""
    paths = locate(home, core, host)
    with Memory(paths.home, paths.core) as memory, progress("Checking"):
        if reindex:
            memory.stores.archive.inventory.rebuild_index()
        exam = _Examination(memory)
        checks: list[Check] = []
        parts: dict[str, Callable[[], Iterator[Check]]] = {
            "settings": exam.settings,
            "host": installer_of(host)(paths).diagnose,
            "archive": exam.archive,
            "sender links": exam.links,
            "recall": exam.recall,
            "outbox": exam.outbox,
            "honcho": exam.honcho,
            "features": exam.features,
        }
        for name, part in parts.items():
            try:
                checks.extend(part())
            except MemoryHonchoError as error:  # Such an error holds its own fix.
                repeated = any(check.detail == str(error) for check in checks)
                checks.append(
                    Check(name, "skipped", "See above.")
                    if repeated
                    else Check(name, "failed", str(error), exit_code=error.exit_code)
                )
    failed = [check for check in checks if check.state == "failed"]
    settings = described(exam.configuration)
    if as_json:
        say_json(
            {
                "ok": not failed,
                "settings": settings,
                "checks": [asdict(c) | {"exit_code": c.exit_code * (c in failed)} for c in checks],
            }
        )
    else:
        print_settings(settings)
        say()
        table(
            (c.state.upper() if c in failed else c.state, c.name, c.detail + (c.fix and f"\nFix: {c.fix}"))
            for c in checks
        )
        say(f"\n{counted(len(failed), 'check')} failed." if failed else "\nMemory is healthy.")
    raise Finished(failed[0].exit_code if failed else 0)


class _Examination:
    def __init__(self, memory: Memory) -> None:
        self._memory, self._stores, self._inventory = memory, memory.stores, memory.stores.archive.inventory
        self.configuration = memory.stores.configuration()
        self._settings = self.configuration.settings

    def settings(self) -> Iterator[Check]:
        problems = [problem for problem in self.configuration.problems if not problem.startswith("peers:")]
        for problem in problems:
            yield Check(
                "settings",
                "failed",
                problem,
                "Correct it there, or with `memory-honcho config set` or `unset`.",
            )
        if not problems:
            yield Check("settings", "ok", "All are valid.")

    def archive(self) -> Iterator[Check]:
        schema, path = self._inventory.schema(), self._stores.paths.archive
        if not self._inventory.is_intact():
            fix = "Save what can be read with `export`, move the file away, and `import` that or restore a backup."
            yield Check("archive", "failed", f"{path} is damaged, and is left as it is.", fix, 2)
            return
        yield Check(
            "archive",
            "ok",
            f"Intact, schema {schema}, {counted(self._inventory.counts()['messages'], 'message')}.",
        )
        if self._inventory.index_is_complete():
            yield Check("index", "ok", "It covers every record.")
        else:
            yield Check(
                "index",
                "failed",
                "It does not match the records.",
                "Run `memory-honcho doctor --reindex`.",
                2,
            )

    def links(self) -> Iterator[Check]:
        for problem in self.configuration.problems:
            if problem.startswith("peers:"):
                yield Check("sender links", "failed", problem, "Keep one line for that sender in settings.yaml.")
        people = {row["peer"]: row["messages"] for row in self._inventory.people()}
        yield Check("sender links", "ok", f"{counted(len(self._settings.peers), 'link')} in use.")
        for sender, peer in self._settings.peers.items():
            if (old := safe_id(sender)) in people and old != peer:
                yield Check(
                    "sender links",
                    "note",
                    f"From before {sender} was linked, {old} keeps {counted(people[old], 'message')}.",
                )
            if peer == self._settings.peer_name and sender.startswith(("email:", "webhook:")):
                yield Check(
                    "sender links",
                    "note",
                    f"{sender} can be forged, and is linked to the operator.",
                    "Unset the link.",
                )

    def recall(self) -> Iterator[Check]:
        """Looks for the start of the newest message. It asks no model, and is not kept as the last recall."""
        self._memory.meaning.catch_up()
        if not (record := self._inventory.newest_message()):
            yield Check("recall", "skipped", "The archive has no messages yet.")
            return
        archive, keys, started = self._stores.archive, [person_key(record.person)], time.monotonic()
        query = read_search(record.text[:200])
        closeness = self._memory.meaning.closeness(self._settings.embedding_model, query, keys)
        hits = Retrieval(archive, archive.search(keys, Filters()), query, closeness, deliberate=True).hits()
        milliseconds = (time.monotonic() - started) * 1000
        detail = f"A dry run found {counted(len(hits), 'item')} in {milliseconds:.0f} ms."
        if milliseconds > self._settings.recall_wait_ms:
            yield Check("recall", "failed", detail, "Raise recall_wait_ms.")
        else:
            yield Check("recall", "ok", detail)

    def outbox(self) -> Iterator[Check]:
        if damaged := sum(not line.write for line in self._stores.outbox.lines()):
            yield Check(
                "outbox",
                "note",
                f"{counted(damaged, 'damaged line')}.",
                "`memory-honcho flush` sets them aside.",
            )
        if pending := self._stores.pending():
            yield Check("outbox", "note", f"{counted(pending, 'write')} pending.", "Run `memory-honcho flush`.")
        else:
            yield Check("outbox", "ok", "Nothing is pending.")
        if rejected := list(self._stores.outbox.rejected_lines()):
            fix = f"See `show rejected`. Retry with `flush --retry-rejected`, or delete {self._stores.paths.rejected}."
            yield Check(
                "rejects",
                "note",
                f"{counted(len(rejected), 'write')} set aside. The last: {rejected[-1].reason}",
                fix,
            )

    def honcho(self) -> Iterator[Check]:
        if not (server := self._stores.link.server(self.configuration)):
            yield Check("honcho", "ok", "Not configured: memory is the archive, and nothing leaves this machine.")
            return
        client, settings = self._stores.link.client(server), self._settings
        client.check()
        yield Check("honcho", "ok", f"{server.address} takes the key, for the workspace {server.workspace}.")
        queue = client.queue()
        waiting = f"{queue['waiting']} waiting, {queue['running']} running. Honcho can take 30 minutes over a fact."
        yield Check("queue", "ok", waiting, "If it never shrinks, start Honcho's deriver." if queue["waiting"] else "")

        people = [settings.peer_name, *(row["peer"] for row in self._inventory.people()[:MAX_PEERS_COUNTED])]
        observers = [settings.ai_peer] + [settings.peer_name] * settings.owner_observe_others
        pairs = dict.fromkeys((one, peer) for peer in [*people, settings.ai_peer] for one in (peer, *observers))
        counts = {pair: client.count_conclusions(*pair) for pair in pairs}
        lines = [f"{one} about {peer}: {count:,}" for (one, peer), count in counts.items() if count or one == peer]
        yield Check("conclusions", "ok", "\n".join(lines))

        viewer, newest = identify(Origin(directory=Path.cwd()), settings), self._inventory.newest_message()
        conversation = newest.conversation if newest else viewer.conversation if viewer else ""
        if not (summary := client.context(conversation, None).summary):
            yield Check("summary", "ok", f"None yet for {conversation}. Honcho writes one every 20 messages.")
        elif self._inventory.messages_since(conversation, summary[1]) > 40:
            yield Check(
                "summary",
                "note",
                f"That of {conversation} dates from {when(summary[1])}.",
                "Check Honcho's deriver.",
            )
        else:
            yield Check("summary", "ok", f"That of {conversation} dates from {when(summary[1])}.")
        if not self._stores.cache.profiles(server.id):
            yield Check(
                "cache",
                "note",
                f"No profile from the last {STALE_SECONDS // 3600} hours could stand in for Honcho.",
            )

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
        if self._stores.archive.has_sealed_peer(settings.peer_name):
            detail = (
                f"Others may have spoken as {settings.peer_name}, so Honcho's card and reasoning about it are not used."
            )
            yield Check("operator", "note", detail, "Choose a new peer_name.")
        if self._memory.meaning.problem:
            yield Check("embedding_model", "failed", self._memory.meaning.problem)
        elif not settings.embedding_model:
            yield Check("embedding_model", "note", "Off. Recall is by words, not by meaning.")
