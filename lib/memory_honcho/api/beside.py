"""`MemoryBeside`: for a host that keeps notes of its own, and tells us when they change."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..base.text import digest, plain
from ..cleaning import clean
from ..errors import InputError
from ..model.people import Context, Origin, identify
from ..model.records import FactKind, Record
from ..tool_schemas import ConcludeTool
from .working import WorkingMemory


class MemoryBeside(WorkingMemory):
    """Like `Memory`'s calls for a turn, these never raise."""

    def begin_turn(self, origin: Origin, words: str) -> None:
        """Hold the tools to these words, even if no recall follows. With none, the host began the turn by itself."""
        with self.guard("beginning a turn"):
            settings = self.settings
            person = identify(origin, settings)
            if person:
                with self._wiring.secrets.of(person) as redactor:
                    self._wiring.open_turns.open(person, clean(words[:1_000_000], settings, redactor))

    def follow_note(self, origin: Origin, file: Path, kind: FactKind, *, old: str, new: str) -> None:
        """The host has added a note to its `file`, replaced one, or removed one. Both are given whole."""
        wiring = self._wiring
        # A refusal is no fault: a note may be too long, or say the same as a standing request.
        with self.guard("following the host's own memory"), suppress(InputError):
            context = self._context(origin, self._configuration(), storing=True)
            if not (context and wiring.archive.chats.admit(context.claim)):
                return
            edits, person = self._edits(wiring.inquiry(context)), context.person
            old = clean(old, context.settings)
            facts = [one for one in wiring.archive.facts.saying(person, [old]) if person.may_change(one)] if old else []
            gone = list(self._imported(context, file, old))
            if not new:
                gone += [one for one in facts if not (one.traits and one.traits.kind == "instruction")]
            if gone:
                edits.erase(gone)
            if new:
                with wiring.secrets.of(person) as redactor:
                    new = redactor.redact_repeats(new)
                replaces = [one.id for one in facts if not one.outdated]
                call = ConcludeTool.parse({"conclusion": new, "kind": kind, "replaces": replaces or None})
                edits.save(call, hosts_note=True)

    def state(self) -> dict[str, str]:
        """A few lines for the host's own status page. It makes no request."""
        wiring, configuration = self._wiring, self._configuration()
        route, settings = configuration.route, configuration.settings
        lines = {"data": str(self.paths.data), "peer": settings.peer_name, "recall_mode": settings.recall_mode}
        lines["honcho"] = f"{route.server.address}, workspace {route.server.workspace}" if route.server else "none"
        with self.guard("reading the state"):
            if wiring.archive.exists():
                lines |= {name: f"{count:,}" for name, count in wiring.archive.inventory.counts().items()}
                honcho = wiring.honcho_on(route)
                lines["waiting for Honcho"] = f"{honcho.pending() if honcho else 0:,}"
            outage = wiring.health.outage(route)
            lines["outage"] = outage.cause if outage else route.problem
        return {name: line for name, line in (lines | {"problems": " ".join(wiring.guard.untold())}).items() if line}

    def _imported(self, context: Context, file: Path, note: str) -> Iterator[Record]:
        """`import` makes a message of each of a note's paragraphs, after the name of its file."""
        archive = self._wiring.archive
        for record in map(archive.find, archive.chats.ids_of(f"file:{digest(str(file))}") if note else ()):
            if record and context.person.may_change(record):
                paragraphs = [plain(one).lstrip("-*+• ") for one in (note, *note.split("\n\n"), *note.splitlines())]
                if any(one and plain(record.text).endswith(f": {one}") for one in paragraphs):
                    yield record
