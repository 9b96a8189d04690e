"""Copies our own files to where a host loads them from."""

import shutil
from collections.abc import Callable
from pathlib import Path

from ...errors import storage_errors

LIB = Path(__file__).resolve().parents[2]
# A wheel carries the slot files inside the lib; a checkout has them at its top.
PACKAGE = LIB / "_package" if (LIB / "_package").is_dir() else LIB.parents[1]


# No host runs these.
_FOR_COMMANDS = """
    _package __main__.py admin cli importers web planner.py
    installing installer.py predecessor.py rehearsal.py runtime.py history.py variables.py own_memories.py plugin
    hooks claude_code.py codex.py hook_child.py hooked.py mcp.py
""".split()


def copy_folder(source: Path, target: Path, *without: str) -> None:
    ignored = shutil.ignore_patterns("__pycache__", *_FOR_COMMANDS, *without)
    shutil.copytree(source, target, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)


def copy_lib_for_demiurge(target: Path) -> None:
    """Demiurge walks every file of a core on every turn, so it gets only those that it runs."""
    copy_folder(LIB, target, "hermes", "openclaw", "beside.py", "editing.py", "installation.py", "host_model.py")


def replace_folder(target: Path, fill: Callable[[Path], object]) -> None:
    """Build the new folder beside the old one, which stays until the new one is complete."""
    draft = target.with_name(f".{target.name}.draft")
    with storage_errors(target):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        fill(draft)
        if target.exists():
            shutil.rmtree(target)
        draft.rename(target)
