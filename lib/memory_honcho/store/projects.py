"""`projects.json`: which folder has which name, so that two folders of one name are two projects."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from ..base.files import Document, JsonFile
from ..base.text import encodable
from ..config.paths import Paths
from ..errors import StorageError
from ..model.identity import Viewer


class _Folder(BaseModel):
    path: str
    seen: bool  # It was on this machine, and is no mere label from a host in a container.

    def is_gone(self) -> bool:
        """Then it may have been moved, and the next folder of its name takes over its memory."""
        try:
            return self.seen and not Path(self.path).exists()
        except OSError:
            return False


class _Folders(Document):
    names: dict[str, _Folder] = {}


class Projects:
    """The first folder that stores something keeps the plain name, which other machines and releases use too."""

    def __init__(self, paths: Paths) -> None:
        self._data, self._file = paths.folder, JsonFile(paths.projects, _Folders, durable=True)

    def place(self, viewer: Viewer, *, keep: bool = False) -> Viewer:
        """The viewer with its folder's own name as its project. With `keep`, the name stays that folder's."""
        if not (viewer.folder and viewer.project):
            return viewer
        name, path = viewer.project, encodable(str(viewer.folder))
        with suppress(StorageError):  # The turn is worth more than its label.
            known = self._file.read().names
            name = _name(viewer, path, known)
            if keep and viewer.writes and (name not in known or known[name].path != path):
                self._data.require()
                with self._file.edit() as folders:
                    name = _name(viewer, path, folders.names)
                    folders.names[name] = _Folder(path=path, seen=viewer.folder.exists())
        return replace(viewer, project=name)


def _name(viewer: Viewer, path: str, known: Mapping[str, _Folder]) -> str:
    if own := next((name for name, folder in known.items() if folder.path == path), ""):
        return own
    parents = Path(path).parent.parts[1:]
    names = ("/".join([*parents[len(parents) - count :], viewer.project]) for count in range(len(parents) + 1))
    return next((name for name in names if name not in known or known[name].is_gone()), path)
