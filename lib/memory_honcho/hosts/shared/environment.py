"""A host's Python environment: finding it, looking into it, and adding our dependencies to it."""

import importlib.metadata
import json
import os
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from packaging.requirements import Requirement

from ...base.files import find_program
from ...errors import Check, InputError
from ...settings.paths import Paths
from ...settings.sources import SettingsReader

COMMAND_SECONDS = 600
NEEDED_IN_A_HOST = ("honcho-ai", "filelock", "pystemmer")  # beyond what a host written in Python brings
NEEDED_FOR_MEANING = ("huggingface-hub", "numpy", "onnxruntime", "tokenizers")

_PROBE = """
import importlib.metadata as metadata, json, sqlite3
versions = {(found.name or "").lower().replace("_", "-"): found.version for found in metadata.distributions()}
options = [option for (option,) in sqlite3.connect(":memory:").execute("PRAGMA compile_options")]
print(json.dumps([versions, sqlite3.sqlite_version_info >= (3, 35) and "ENABLE_FTS5" in options]))
"""


def run(command: Sequence[str | Path], *, doing: str, cwd: Path | None = None, stdin: str = "") -> str:
    """A command's output. If it fails, the error ends with the last thing that it said."""
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=COMMAND_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"Could not {doing}: {getattr(error, 'strerror', 'it took too long')}.") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip() or f"exit code {done.returncode}").splitlines()
        raise InputError(f"Could not {doing}: {said[-1].strip()}")
    return done.stdout


def _pythons(place: Path) -> Iterator[Path]:
    """The interpreters that a Python, a script, an environment or a checkout may stand for."""
    if place.is_dir():
        for folder in (place, place / ".venv", place / "venv"):
            yield from (folder / "bin" / "python", folder / "Scripts" / "python.exe", folder / "python")
    elif place.name.startswith("python"):
        yield place  # Not resolved: an environment's Python is a link to one outside it.
    elif place.is_file():
        yield from (place.resolve().with_name(name) for name in ("python", "python.exe"))
        with place.open("rb") as script:
            first_line = os.fsdecode(script.readline(1_000)).strip()
        if first_line.startswith("#!") and "python" in Path(first_line[2:]).name:
            yield Path(first_line[2:])


def requirements(*, semantic: bool, also: Collection[str] = ()) -> list[Requirement]:
    """What a host needs, with the ranges that our own metadata gives."""
    ours = map(Requirement, importlib.metadata.requires("memory-honcho") or ())
    names = (*NEEDED_IN_A_HOST, *also, *(NEEDED_FOR_MEANING if semantic else ()))
    return [Requirement(f"{need.name}{need.specifier}") for need in ours if need.name in names]


@dataclass(frozen=True)
class Step:
    description: str
    run: Callable[[], object]
    # Whether the user is asked first and, if so, whether installing can go on after a no.
    consent: Literal["none", "optional", "required"] = "none"
    widens: bool = False  # It lets more people read the memory, so `setup` never takes it.
    for_meaning: bool = False  # If it fails, the host still works, and recalls by words.


@dataclass(frozen=True)
class Environment:
    python: Path
    versions: dict[str, str]
    has_fts5: bool
    also_needs: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def find(cls, distribution: str, places: Iterable[str | Path | None]) -> "Environment | None":
        """The first of these places in which `distribution` is installed."""
        for place in filter(None, places):
            for python in filter(Path.is_file, _pythons(Path(place).expanduser().absolute())):
                found = cls(python, *json.loads(run([python, "-B", "-I", "-c", _PROBE], doing=f"run {python}")))
                if distribution in found.versions:
                    return found
        return None

    def missing(self, *, semantic: bool) -> list[str]:
        return [
            str(need)
            for need in requirements(semantic=semantic, also=self.also_needs)
            if need.name not in self.versions or not need.specifier.contains(self.versions[need.name], True)
        ]

    def dependency_steps(self, *, semantic: bool) -> list[Step]:
        if not self.has_fts5:
            raise InputError(
                f"{self.python} lacks SQLite 3.35 with FTS5. Run the host on a Python from uv or python.org."
            )
        steps = []
        basic = self.missing(semantic=False)
        if basic:
            description = f"Add {', '.join(basic)} to the environment of {self.python}"
            steps.append(Step(description, lambda: self._add(basic), "optional"))
        large = [need for need in self.missing(semantic=semantic) if need not in basic]
        if large:
            description = f"To search by meaning, add {', '.join(large)} (up to 200 MB) for {self.python}"
            steps.append(Step(description, lambda: self._add(large), "optional", for_meaning=True))
        return steps

    def _add(self, missing: list[str]) -> None:
        uv = find_program("uv") or os.environ.get("UV")
        command: list[str | Path] = (
            [uv, "pip", "install", "--python", self.python] if uv else [self.python, "-m", "pip", "install"]
        )
        run([*command, *missing], doing="add the dependencies")

    def diagnose(self, paths: Paths, fix: str) -> Check:
        configuration = SettingsReader(paths).read()
        uses_honcho = bool(configuration.route)
        semantic = bool(configuration.settings.embedding_model)
        missing = self.missing(semantic=semantic)
        if not missing:
            return Check("dependencies", "ok", f"All are in the environment of {self.python}.")
        detail = f"{self.python} lacks {', '.join(missing)}."
        return Check("dependencies", "failed" if uses_honcho or semantic else "note", detail, fix)
