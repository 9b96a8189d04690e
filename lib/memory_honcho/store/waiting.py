"""Turns that the archive could not take: one file each, beside the data folder, since that may be what is away."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from ..base.files import FORMAT_VERSION, patiently, refuse_newer, remove_drafts, remove_file, replace_file
from ..errors import storage_errors
from ..model.people import Claim
from ..model.records import Record, Terms
from .writer import Turn

_QUEUED = ".queued.json"  # The outbox has it already.


class WaitingTurns:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __len__(self) -> int:
        return len(self._names())

    def add(self, turn: Turn, *, queued: bool) -> None:
        names = self._names()
        number = int(names[-1][:12]) + 1 if names else 0
        fields = {
            "version": FORMAT_VERSION,
            "records": [asdict(message) for message in turn.messages],
            "claim": turn.claim,
            "began": turn.began,
            "to_learn": turn.to_learn,
            "terms": Terms(turn.terms.workspace, check=queued) if turn.terms else None,
        }
        name = f"{number:012}-{uuid.uuid4().hex[:8]}{_QUEUED if queued else '.json'}"
        replace_file(self._folder / name, [json.dumps(fields, ensure_ascii=False).encode()])

    def all_are_queued(self) -> bool:
        return all(name.endswith(_QUEUED) for name in self._names())

    def oldest_first(self) -> Iterator[tuple[Path, Turn | None]]:
        """None for a file that is damaged. Another process may be taking them too, which stores none twice."""
        for path in map(self._folder.joinpath, self._names()):
            with storage_errors(path), suppress(FileNotFoundError):
                yield path, _parse(patiently(path.read_bytes), path)

    def remove(self, path: Path) -> None:
        with storage_errors(path):
            remove_file(path)

    def remove_drafts(self) -> None:
        remove_drafts(self._folder / "*")

    def _names(self) -> list[str]:
        with suppress(OSError):  # If the folder cannot be read, it cannot be written either, and that is reported.
            return sorted(name for name in os.listdir(self._folder) if name[:12].isdecimal())  # noqa: PTH208
        return []


def _parse(raw: bytes, path: Path) -> Turn | None:
    with suppress(ValueError, LookupError, TypeError):
        fields = json.loads(raw)
        refuse_newer(fields, path)
        return Turn(
            messages=[Record(**record) for record in fields["records"]],
            began=fields["began"] or 0,
            claim=fields["claim"] and Claim(*fields["claim"]),
            terms=fields["terms"] and Terms(*fields["terms"]),
            to_learn=fields.get("to_learn", False),
        )
    return None
