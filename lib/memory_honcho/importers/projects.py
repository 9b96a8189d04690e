"""What coding agents keep about a project, as facts of that project: their instruction files and their own memory."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..base.repositories import repository_of
from ..base.text import digest, fingerprint, split_text
from ..model.people import Origin, identify
from ..model.records import MAX_FACT_CHARS, Record, Terms, Traits
from ..store.projects import Projects
from ..store.writer import Copied, Writer
from .facts import Fact, fact_records
from .notes import NoteFile, entries
from .pipeline import Report
from .reading import without_code

INSTRUCTION_FILES = ("claude.md", "claude.local.md", "agents.md", "agents.override.md", "gemini.md")
POINTERS = "entries that only point to another file"

_PERSONA_FILES = {"soul.md", "identity.md", "user.md"}
_POINTER = re.compile(r"@\S+|\[[^\]\n]*\]\((?!\w+://)[^)\n]+\.md\)(?:\s*[-—–:].*)?")


def is_instruction_file(path: Path) -> bool:
    """The AGENTS.md of a chat agent's workspace describes that assistant, and no project."""
    if path.name.lower() != "agents.md":
        return path.name.lower() in INSTRUCTION_FILES
    if _PERSONA_FILES & {entry.name.lower() for entry in path.parent.iterdir()}:
        return False
    return _is_agents_home(path.parent) or repository_of(path.parent) is not None


def instructed_folder(path: Path) -> Path | None:
    """None for the file in an agent's own home, which holds everywhere."""
    folder = path.parent
    if _is_agents_home(folder):
        return None
    return folder.parent if folder.name == ".claude" else folder


def remembered_folder(memory: Path) -> Path | None:
    """The project's folder, if this is Claude Code's `projects/<its path, with dashes>/memory`."""
    slug = memory.parent.name
    start = re.match(r"-|([A-Za-z])--", slug)
    if not (start and memory.parent.parent.name == "projects"):
        return None
    top = Path(f"{start[1]}:/" if start[1] else "/")
    found = _folder_spelt(slug[start.end() :], top) or _folder_in_transcripts(memory.parent)
    return found or top / slug.strip("-")


def _is_agents_home(folder: Path) -> bool:
    has_chats = (folder / "projects").is_dir() or (folder / "sessions").is_dir()
    return folder.name.startswith(".") and (has_chats or folder.parent == Path.home())


def _dashed(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "-", name)


def _folder_spelt(slug: str, above: Path) -> Path | None:
    """A dash stands for a slash or any other sign, so only the disk can tell which."""
    with suppress(OSError):
        for entry in sorted(above.iterdir()):
            name = _dashed(entry.name)
            if slug == name and entry.is_dir():
                return entry
            found = _folder_spelt(slug[len(name) + 1 :], entry) if slug.startswith(f"{name}-") else None
            if found:
                return found
    return None


def _folder_in_transcripts(chats: Path) -> Path | None:
    """For one that has been removed, or is on another machine."""
    for transcript in sorted(chats.glob("*.jsonl")):
        with transcript.open(encoding="utf-8", errors="replace") as file:
            for quoted in re.findall(r'"cwd": ?("[^"]+")', file.read(65_536)):
                with suppress(ValueError):
                    folder = json.loads(quoted)
                    if _dashed(folder) == chats.name:
                        return Path(folder)
    return None


@dataclass
class ProjectFile(NoteFile):
    projects: Projects
    folder: Path | None  # None if it holds in every project

    def records(self, report: Report) -> Iterator[Record]:
        project = self._project(keep=False)
        for text in self._facts(report):
            fact = Fact(text, at=self.document.modified, traits=Traits("detail", scope=project))
            for record in fact_records(fact, "", self.settings, report):
                key = self.history.id_of(f"c_{digest(self._file_name, project, fingerprint(record.text))}")
                yield replace(record, id=key, project=project, session=self._named_chat)

    def store(self, writer: Writer, records: Sequence[Record], terms: Terms | None) -> Iterator[Copied]:
        self._project(keep=True)
        return super().store(writer, records, terms)

    def removals(self) -> list[str]:
        """With any messages that were made of it while it was taken for an assistant's file."""
        return super().removals() + self.history.removed_from(self._named_chat)

    @property
    def _file_name(self) -> str:
        return self.document.place.name.lower()

    @property
    def _named_chat(self) -> str:
        """By this, a host that loads the file itself is not given its facts again."""
        return f"file:{self._file_name}:{digest(str(self.document.path))}"

    def _project(self, *, keep: bool) -> str:
        person = identify(Origin(directory=self.folder), self.settings)
        return self.projects.place(person, keep=keep).project if person else ""

    def _facts(self, report: Report) -> Iterator[str]:
        whole = self.text()
        prose = "\n".join(without_code(whole.splitlines(), report.skipped))
        facts = []
        for headings, entry in entries(prose, report):
            if _POINTER.fullmatch(entry.strip()):
                report.skipped[POINTERS] += 1
            elif entry.strip():
                named = [heading for heading in headings[-1:] if heading.lower() != self._file_name]
                facts.append(": ".join([*named, " ".join(entry.split())]))
        # A memory with front matter is one thought: its "Why" means nothing alone.
        if whole.startswith("---") and not is_instruction_file(self.document.path):
            facts = [" ".join(facts)] if facts else []
        for fact in facts:
            yield from split_text(fact, MAX_FACT_CHARS)
