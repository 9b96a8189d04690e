"""From the paths that a user gives to the sources in them. A format is known by its content."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..base.text import safe_id
from ..errors import InputError
from ..settings.definitions import Settings
from ..settings.paths import Paths
from ..store.projects import Projects
from . import facts, json_items, notes, projects
from .chats import ChatExport
from .native import NativeFile
from .notes import NoteHistory
from .pipeline import Source
from .reading import MAX_ZIP_DEPTH, InputFile, Item, read_errors

# Large exports come in numbered parts, and a browser numbers a second download.
_EXPORT = re.compile(r"conversations(?:[-_ ]?\(?\d+\)?)?\.json", re.IGNORECASE)
_PACKED = re.compile(r"(?:conversations|memories).*\.zip", re.IGNORECASE)
_ZIP = re.compile(r"[^.].*\.zip", re.IGNORECASE)
_MANIFEST = re.compile(r"manifest.*\.json", re.IGNORECASE)
_MEMORIES = "memories.json"
SAMPLED_ITEMS = 20  # by which a format is known, since the first may be an odd one
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_START = re.compile(r'\{\s*["}]|\[\s*(?:[{"]|\]\s*$)')
_CLAUDE_MEMORY = {"conversations_memory", "project_memories"}
_TEXT = "(text)"
_NAMED_NOTES = notes.ABOUT_USER + notes.ABOUT_ASSISTANT
_NAMED_FILES = _NAMED_NOTES + projects.INSTRUCTION_FILES
_FORMATS = "JSON Lines, a ChatGPT, Claude or Mem0 export, memory files, or a .txt or .md list of facts"


@dataclass(frozen=True)
class SourceLocator:
    paths: Paths
    settings: Settings
    note_history: NoteHistory
    projects: Projects
    me: str = ""  # the operator's user id in Mem0

    def sources(self, path: Path) -> list[Source]:
        with read_errors(path):
            path = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 - a link's own name says what it is
            path.stat()
            if self._is_ours(path):
                raise InputError(f"{path} is memory_honcho's own data. Use `export` there, and import that file.")
            if not (path.is_dir() or path.is_file()):
                raise InputError(f"{path} is not a regular file, and an import reads twice. Save it to a file.")
            found = list(self._in_folder(path)) if path.is_dir() else self._in_file(path)
        if not found:
            raise InputError(f"Nothing in {path} is an export or a memory file. Name the files to import.")
        return found

    def memory_files(self, folder: Path) -> Iterator[Source]:
        """Those of a workspace, a host's home or a memory folder."""
        if folder.name.lower() in notes.FOLDERS:
            yield from self._under(folder)
            return
        for entry in sorted(folder.iterdir()):
            name = entry.name.lower()
            if name in _NAMED_FILES and entry.is_file() and not self._is_ours(entry):
                yield self._note(entry, folder)
            elif name in notes.FOLDERS and entry.is_dir():
                yield from self._under(entry)
            elif name in ("workspace", ".claude") and entry.is_dir() and not entry.is_symlink():
                yield from self.memory_files(entry)  # in OpenClaw's home, or in a repository
            elif name == "projects" and entry.is_dir():  # in Claude Code's home
                for memory in filter(projects.remembered_folder, sorted(entry.glob("*/memory/"))):
                    yield from self._under(memory)
            elif name == "agents" and (entry / self.paths.core / "memory").is_dir():  # in Demiurge's
                yield from self._under(entry / self.paths.core / "memory")

    def _in_folder(self, folder: Path) -> Iterator[Source]:
        files = [InputFile(entry) for entry in sorted(folder.iterdir()) if entry.is_file()]
        packed = [inner for file in files if _PACKED.fullmatch(file.place.name) for inner in _unpacked(file)]
        yield from self._exports(files + packed)
        yield from self.memory_files(folder)

    def _exports(self, files: list[InputFile]) -> Iterator[Source]:
        chats = sorted((file for file in files if _EXPORT.fullmatch(file.place.name)), key=str)
        yield from map(self._json, chats)
        for file in files:
            if file.place.name.lower() != _MEMORIES:
                continue
            # Beside chats, a memories.json of an unknown format is no reason to refuse them.
            if not chats or _CLAUDE_MEMORY & _sample(file, json_items.of_document)[1]:
                yield self._json(file)

    def _in_file(self, path: Path) -> list[Source]:
        suffix = path.suffix.lower()
        document = InputFile(path)
        with path.open("rb") as file:
            start = file.read(16)
        if start == b"SQLite format 3\0":
            raise InputError(f"{path} is a database. For a backup, use `memory-honcho restore`. Else give {_FORMATS}.")
        if not start and suffix not in (*notes.TEXT_SUFFIXES, *_LINES_SUFFIXES):
            raise InputError(f"{path} is empty. Export or download it again.")
        if start.startswith(b"PK\3\4") or suffix == ".zip":
            return list(self._exports(list(_unpacked(document))))
        if _MANIFEST.fullmatch(path.name):  # It only lists the parts beside it.
            return list(self._in_folder(path.parent))
        root = _memory_root(path) if suffix in notes.TEXT_SUFFIXES else None
        if root:
            return [self._note(path, root)]
        if _JSON_START.match(document.head()) or suffix in (".json", *_LINES_SUFFIXES):
            return [self._json(document)]
        if suffix not in ("", *notes.TEXT_SUFFIXES):
            raise InputError(f"{path} is in no format that can be imported. Give {_FORMATS}.")
        return [facts.FactList(document, facts.of_text, self.settings)]

    def _json(self, document: InputFile) -> Source:
        items = json_items.of_lines if _is_json_lines(document) else json_items.of_document
        where, names = _sample(document, items)
        if names & {"mapping", "chat_messages"}:
            return ChatExport(document, items, self.settings, "ChatGPT" if "mapping" in names else "Claude")
        if names & _CLAUDE_MEMORY:
            return facts.FactList(document, facts.of_claude, self.settings)
        if "memory" in names or {"content", "state"} <= names:
            return facts.FactList(document, items, self.settings, self.me)
        if items is json_items.of_lines or names & {"text", "role", "version"}:
            return NativeFile(document, items, self.settings)
        if not where or _TEXT in names:
            return facts.FactList(document, items, self.settings)
        raise document.refusal(where, f"it is in no format that can be imported. Give {_FORMATS}.")

    def _under(self, folder: Path) -> Iterator[Source]:
        for parent, children, names in os.walk(folder, onerror=_raise):
            children[:] = sorted(c for c in children if not (c.startswith(".") or self._is_ours(Path(parent, c))))
            for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
                if path.suffix.lower() in notes.TEXT_SUFFIXES and path.is_file() and not self._is_ours(path):
                    yield self._note(path, folder.parent)

    def _note(self, path: Path, root: Path) -> Source:
        place = path.relative_to(root)
        title = path.name if path.name.lower() in _NAMED_NOTES and len(place.parts) <= 2 else place.as_posix()
        conversation = safe_id(f"memory-files-{root.name.lstrip('.')}")
        note = (InputFile(path), title, conversation, self.settings, self.note_history)
        remembered = projects.remembered_folder(root / place.parts[0])
        if remembered:
            return projects.ProjectFile(*note, self.projects, remembered)
        if len(place.parts) == 1 and projects.is_instruction_file(path):
            return projects.ProjectFile(*note, self.projects, projects.instructed_folder(path))
        return notes.NoteFile(*note)

    def _is_ours(self, path: Path) -> bool:
        """Of any core in this home or of the built-in package; or another home's, known by its archive."""
        path = path.resolve()
        ours = (self.paths.data.parent, self.paths.core_folder / "memory" / "honcho")
        folder = path if path.is_dir() else path.parent
        elsewhere = folder.parent.name == "honcho" and (folder / self.paths.archive.name).exists()
        return elsewhere or any(path.is_relative_to(own.resolve()) for own in ours)


def _memory_root(path: Path) -> Path | None:
    """The workspace or home of which this is a memory file."""
    for folder in path.parents[:2]:
        if folder.name.lower() in notes.FOLDERS:
            return folder.parent
    return path.parent if path.name.lower() in _NAMED_FILES else None


def _raise(error: OSError) -> None:
    raise error


def _sample(document: InputFile, items: Callable[[InputFile], Iterator[Item]]) -> tuple[str, set[str]]:
    """Where the first record is, and the fields of the first few."""
    first, names = "", set[str]()
    for where, value in islice(items(document), SAMPLED_ITEMS):
        first = first or where
        if isinstance(value, dict):
            names.update(name.strip().lower() for name in value)
        elif isinstance(value, str):
            names.add(_TEXT)
        if names & {"mapping", "chat_messages", "memory", "role"}:
            break
    return first, names


def _unpacked(outer: InputFile) -> Iterator[InputFile]:
    """The exports in a zip or, if it has none, in the zips that it holds. The limits hold for them all together."""
    zips, total = [outer], 0
    while zips:
        inside = zips.pop(0).inside()
        wanted = [(file, size) for file, size in inside if _is_export(file.place.name)]
        inner_zips = [(file, size) for file, size in inside if _ZIP.fullmatch(file.place.name)]
        for file, size in wanted or inner_zips:
            total += size
            outer.require_expansion(total, outer.path.stat().st_size)
            if wanted:
                yield file
            elif len(file.members) < MAX_ZIP_DEPTH:
                zips.append(file)
            else:
                raise InputError(f"{outer} has zips more than {MAX_ZIP_DEPTH} deep. Unzip it, and import the folder.")


def _is_export(name: str) -> bool:
    return bool(_EXPORT.fullmatch(name)) or name.lower() == _MEMORIES


def _is_json_lines(document: InputFile) -> bool:
    head = document.head()
    if not head or (document.place.suffix.lower() in _LINES_SUFFIXES and not head.startswith("[")):
        return True
    first, _, rest = head.partition("\n")
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(first), dict) and bool(rest.strip())
    return False
