"""How a host, or a hook, runs this program."""

import sys

from ..config.paths import Paths


def own_command(name: str, host: str, paths: Paths, python: str = sys.executable) -> list[str]:
    """It runs in the user's project, whose modules and PYTHONPATH must not take the place of ours."""
    place = ["--host", host, "--home", str(paths.home), "--core", paths.core]
    return [python, "-E", "-P", "-m", "memory_honcho", name, *place]
