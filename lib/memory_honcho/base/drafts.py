"""Drafts of backups, exports and restores. Each is a copy of the memory, so none may outlive a killed process."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import StorageError, storage_errors
from .files import lock, lock_file, make_folder, remove_file, replace_file


@contextmanager
def drafting(notes: Path, target: Path) -> Iterator[Path]:
    """Lend a private folder beside `target`. A file in `notes` says where it is, and is locked while it is in use."""
    remove_abandoned(notes)
    note = notes / secrets.token_hex(8)
    folder = target.with_name(f".{note.name}.draft")
    try:
        with lock(note, 0), storage_errors(target):
            replace_file(note, [os.fsencode(folder)])
            make_folder(folder)
            yield folder
    finally:
        remove_abandoned(notes)


def remove_abandoned(notes: Path) -> None:
    for note in notes.glob("[0-9a-f]*"):
        with suppress(StorageError, OSError):  # It is in use, or out of reach. The next command tries again.
            with lock(note, 0):
                folder = Path(os.fsdecode(note.read_bytes())).parent / f".{note.name}.draft"
                if folder in folder.parent.iterdir():  # This raises while its disk is unplugged.
                    shutil.rmtree(folder)
                remove_file(note)
            remove_file(lock_file(note))
