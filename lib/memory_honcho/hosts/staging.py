"""Copies our own files to where a host loads them from."""

import shutil
from collections.abc import Callable
from pathlib import Path

from ..errors import storage_errors

LIB = Path(__file__).resolve().parents[1]
# A wheel carries the slot files inside the lib; a checkout has them at its top.
PACKAGE = LIB / "_package" if (LIB / "_package").is_dir() else LIB.parents[1]


def copy_folder(source: Path, target: Path) -> None:
    ignored = shutil.ignore_patterns("__pycache__", "_package", "cli", "importers")  # No host runs these.
    shutil.copytree(source, target, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)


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
