"""Finds and ends the workers that real hook processes start."""

import os
import socket
from contextlib import suppress

from memory_honcho.cli import hook
from support.helpers import eventually


def listening(paths):
    """The worker's process id, or None."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        hook.connect(connection, hook.socket_folder(str(paths.home), paths.core))
        return hook.process_behind(connection)
    return None


def is_held(lock):
    import fcntl

    with suppress(FileNotFoundError), lock.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def end_workers(folder):
    """One that listens leaves when its lock file changes, and any other when its jobs are done."""
    for lock in folder.rglob(".child.lock") if hook.CAN_LISTEN else ():

        def has_left(lock=lock):
            os.utime(lock)
            return not is_held(lock)

        eventually(has_left, 60)
