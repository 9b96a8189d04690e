"""Copies our own files to where a host loads them from."""

import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from ...errors import storage_errors
from .. import names_with_model

LIB = Path(__file__).resolve().parents[2]
# A wheel carries the slot files inside the lib; a checkout has them at its top.
PACKAGE = LIB / "_package" if (LIB / "_package").is_dir() else LIB.parents[1]

# Only commands, hooks and frameworks run these, and they run from the installed library.
_NOT_FOR_HOSTS = "__pycache__ _package __main__.py admin cli frameworks importers web hooked.py hosts".split()


def copy_folder(source: Path, target: Path, *without: str) -> None:
    ignored = shutil.ignore_patterns(*_NOT_FOR_HOSTS, *without)
    shutil.copytree(source, target, ignore=ignored, copy_function=shutil.copyfile, dirs_exist_ok=True)


def copy_lib(target: Path, modules: Iterable[str], without: Iterable[str] = ()) -> None:
    """The library that runs inside a host. Of `hosts/` it has only `modules`, such as `hermes/adapter.py`."""
    copy_folder(LIB, target, *without)
    for module in map(Path, modules):
        (target / "hosts" / module.parent).mkdir(parents=True, exist_ok=True)
        for file in (module, module.with_name("__init__.py")):
            shutil.copyfile(LIB / "hosts" / file, target / "hosts" / file)
    # The copy cannot find the other hosts by looking.
    source = f"def names_with_model():\n    return {names_with_model()!r}\n"
    (target / "hosts" / "__init__.py").write_text(source, encoding="utf-8")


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
