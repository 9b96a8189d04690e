"""Proves that what is installed in a host stores and recalls.

It runs on a throwaway memory, so the user's archive, tombstones, outbox and Honcho have nothing to forget.
"""

import os
import tempfile
from pathlib import Path

from ...api.memory import Memory
from ...errors import InputError
from ...settings import editing
from ...settings.paths import Paths
from ...settings.sources import is_setting_variable
from .installer import Installer
from .variables import lent

RULE = "Always count herons in pairs"
MESSAGE = "The boathouse key hangs behind the barometer."
PATIENCE_MS = 60_000  # A first start is slow, and this is no test of speed.


def try_host(installer: Installer) -> None:
    """Raises InputError unless the host is pointed at its memory, is given a rule, and stores a turn."""
    if installer.memory_in_use() != installer.paths:
        raise InputError(f"It does not use the memory in {installer.paths.home}.")
    with tempfile.TemporaryDirectory(prefix="memory-honcho-trial-", ignore_cleanup_errors=True) as folder:
        scratch = Paths(Path(folder).resolve())
        # A variable could name a server, which would be sent the trial.
        with lent(dict.fromkeys(filter(is_setting_variable, os.environ))):
            editing.save(scratch, {"recall_wait_ms": PATIENCE_MS})
            with Memory(scratch.home) as memory:
                memory.admin.note(RULE, kind="instruction")
            given = installer.try_turn(scratch, MESSAGE)
            with Memory(scratch.home) as memory:
                memory.admin.catch_up()
                stored = memory.admin.search(MESSAGE).items
    if RULE not in given:
        raise InputError("Its trial turn recalled nothing.")
    if not any(record.text == MESSAGE for record in stored):
        raise InputError("Its trial turn was not stored.")
