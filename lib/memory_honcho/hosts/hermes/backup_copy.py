"""A consistent copy for `hermes backup`, which would take the live archive byte by byte, or miss a shared one."""

import atexit
import subprocess
import sys
from pathlib import Path

from ...base.files import remove_file
from ...settings.paths import Paths
from ..installation import FOLDER, installation_file, own_command


def copy_for_backup(hermes_home: Path, paths: Paths) -> list[str]:
    """The copy goes when Hermes' command ends, since `forget` could not reach it."""
    if not paths.archive.exists():
        return []
    # Hermes takes only what is in the user's home, and `hermes import` puts it back in the same place.
    near = hermes_home.resolve().is_relative_to(Path.home().resolve())
    copy = hermes_home / FOLDER / "memory.backup" if near else Path.home() / f".{FOLDER}.backup"
    python = installation_file(hermes_home).read().python
    try:  # The copy of the library inside Hermes has no operator's API.
        subprocess.run([*own_command("backup", "hermes", paths, python), copy], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        # Hermes would only log an error, and call its backup complete.
        print("memory_honcho could not add a consistent copy. Run `memory-honcho backup`.", file=sys.stderr)
        return []
    atexit.register(remove_file, copy)
    return [str(copy)]
