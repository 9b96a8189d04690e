"""What tells one folder or git repository from another. Nothing is written there, and nothing that it names is run."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from .files import find_program
from .text import digest, encodable
from .threads import blocked

BARE = ".bare"  # By custom, `shop/.bare` holds the history of the worktrees in `shop`.
GIT_SECONDS = 2.0
MAX_FILE_BYTES = 1_000_000
MAX_URL_CHARS = 2_000
_REMOTE = re.compile(r'\[remote +"([^"\n]*)"\][^\[]*?\n[ \t]*url[ \t]*=(.*)', re.IGNORECASE)
_URL = re.compile(r"(?:[\w+.-]+://(?:.*@)?([^/:]+)(?::\d*)?/|(?:.*@)?([^/\\:]{2,}):(?!//))([^?#]*)")


def repository_of(folder: Path) -> Path | None:
    """The main checkout of the repository that holds this folder or, if it has none, the bare repository."""
    for parent in (folder, *folder.parents):
        if store := _store(parent):
            if store.parent.name != "worktrees":
                return parent
            shared = store.parent.parent  # A worktree points to <repository>/.git/worktrees/<name>.
            return shared.parent if shared.name == ".git" else shared
    return None


def branch_of(folder: Path | None) -> str:
    """The one that is checked out there, if any."""
    for parent in (Path(folder), *Path(folder).parents) if folder else ():
        store = _store(parent)
        if store:
            return _text(store / "HEAD").partition("refs/heads/")[2].strip()
    return ""


def home_of(root: Path) -> Path:
    """The folder that people know a repository by."""
    return root.parent if root.name == BARE else root


def birth(folder: Path) -> str:
    """The same after a move within a disk, and never the same for two folders. Empty where the system cannot tell."""
    try:
        status = folder.stat()
    except OSError:
        return ""
    # An inode alone will not do: that of a deleted folder is given to the next.
    created = status.st_ctime if sys.platform == "win32" else 0  # There, `st_birthtime` came with Python 3.12.
    born = _linux_birth(folder) if sys.platform == "linux" else getattr(status, "st_birthtime", created)
    return f"{status.st_ino}:{born}" if born else ""


def remote(root: Path) -> str:
    """The `address` of `origin`, or else of the first remote."""
    urls = dict(_REMOTE.findall(_text(_history(root) / "config")))
    url = urls.get("origin") or next(iter(urls.values()), "")
    url = url.strip().strip('"')
    return address(url, root) if url else ""


def address(url: str, root: Path) -> str:
    """A digest that is the same over SSH and HTTPS. A user's name and password are no part of it."""
    found = None if url.startswith(("file://", "/", ".")) else _URL.match(url[:MAX_URL_CHARS])
    if found:
        place = f"{found[1] or found[2]}/{found[3].strip('/')}".lower()
    else:
        place = os.path.normpath(root / url.removeprefix("file://"))
    return digest(place.removesuffix(".git").rstrip("/\\"))


def worktrees(root: Path) -> list[str]:
    """Also those that were deleted, until git prunes them."""
    with suppress(OSError):
        links = sorted((_history(root) / "worktrees").glob("*/gitdir"))
        markers = [link.parent / _text(link).strip() for link in links]
        return [encodable(os.path.normpath(marker.parent)) for marker in markers if marker.name == ".git"]
    return []


def has_branch(root: Path, branch: str) -> bool:
    history = _history(root)
    return bool(_text(history / "refs/heads" / branch)) or f" refs/heads/{branch}\n" in _text(history / "packed-refs")


def branches_changed(root: Path) -> int:
    """A time that moves when a repository gets its first commit. 0 for a plain folder."""
    with suppress(OSError):
        return (_history(root) / "refs/heads").stat().st_mtime_ns
    return 0


def first_commit(root: Path) -> str:
    """Empty if there is none yet, if the clone is shallow, or if git is missing or slow."""
    import subprocess  # Hardly any turn gets here.

    git = find_program("git")
    if not (git and branches_changed(root)) or _text(_history(root) / "shallow"):
        return ""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    # A partial clone would fetch a missing commit, with a command from its own config.
    environment |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1"}
    command = [git, "-c", "core.fsmonitor=", "rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]
    with suppress(OSError, subprocess.SubprocessError), blocked():
        output = subprocess.check_output(
            command,
            cwd=_history(root),
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=GIT_SECONDS,
        )
        return output.decode(errors="replace").strip()
    return ""


def _store(folder: Path) -> Path | None:
    """Where git keeps the files of a checkout that starts at this folder."""
    with suppress(OSError, ValueError):
        marker = folder / ".git"
        if marker.is_dir():
            return marker
        if marker.is_file():
            return (folder / _text(marker).removeprefix("gitdir:").strip()).resolve()
        if (folder / BARE).is_dir():
            return folder / BARE
    return None


def _history(root: Path) -> Path:
    return _store(root) or (root if _text(root / "HEAD") else root / ".git")


def _text(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():  # Opening a pipe would wait for ever.
            with path.open("rb") as file:
                return file.read(MAX_FILE_BYTES).decode(errors="replace")
    return ""


def _linux_birth(folder: Path) -> str:
    """Python's `stat` has no time of birth on Linux. The numbers are those of statx(2)."""
    with suppress(ImportError, AttributeError, OSError):
        import ctypes

        at_cwd = -100
        wants_birth = 0x800
        status = ctypes.create_string_buffer(256)
        failed = ctypes.CDLL(None).statx(at_cwd, os.fsencode(folder), 0, wants_birth, status)
        if not failed and int.from_bytes(status.raw[:4], sys.byteorder) & wants_birth:
            return status.raw[80:92].strip(b"\0").hex()  # Some disks give 0 for what they do not know.
    return ""
