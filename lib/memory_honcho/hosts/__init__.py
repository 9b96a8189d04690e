"""Every file or folder here but `shared` is a host, and none has memory logic of its own.

A host's description is the `HOST` of its file, or of its folder's `description.py`: see `shared/host.py`. A host with
hooks is one file, as `codex.py` is: see `shared/hooks.py`.
"""

from pathlib import Path

_HERE = Path(__file__).parent
_FILES = [file.stem for file in _HERE.glob("[a-z]*.py")]
_FOLDERS = [file.parent.name for file in _HERE.glob("*/description.py")]

# As `--host` has them.
NAMES = tuple(sorted(name.replace("_", "-") for name in _FILES + _FOLDERS))


def names_with_model() -> list[str]:
    """The hosts whose own model can learn from their chats."""
    from .shared.host import all_hosts

    return [host.name for host in all_hosts() if not host.cannot_learn]
