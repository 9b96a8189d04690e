"""What the plugin runs: a copy of the lib and a Python environment of its own, which outlive this command's."""

import json
import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from ... import __version__
from ...errors import InputError
from ...settings.paths import Paths
from ...tool_schemas import TOOLS
from ..installing.environment import Environment, Step, run
from ..installing.staging import LIB, copy_folder, replace_folder
from . import ID

_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from memory_honcho.hosts.openclaw.child import main; main(*sys.argv[2:])"
)


class _Bare(Environment):
    also_needs = ("httpx", "pydantic", "pyyaml")  # A Python host has these already.


@dataclass(frozen=True)
class ChildRuntime:
    """It is outside the plugin's folder, which OpenClaw copies at every load."""

    folder: Path

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def lib(self) -> Path:
        return self.folder / "lib"

    @property
    def python(self) -> Path:
        return self.venv / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")

    def command(self, paths: Paths) -> list[str]:
        return [str(self.python), "-I", "-c", _START, str(self.lib), str(paths.home), paths.core]

    def environment(self) -> Environment | None:
        """None if it is missing, or no longer runs, as after the system's Python was replaced."""
        try:
            return _Bare.find("pydantic", [self.venv])
        except InputError:
            return None

    def steps(self, *, semantic: bool) -> list[Step]:
        steps = []
        if not (environment := self.environment()):
            ours = Environment.find("memory-honcho", [sys.executable])
            environment = _Bare(self.python, {}, ours.has_fts5 if ours else True)
            steps.append(Step(f"Create a Python environment in {self.venv}", self._create))
        steps += [replace(step, consent="required") for step in environment.dependency_steps(semantic=semantic)]
        return [*steps, Step(f"Put memory_honcho {__version__} in {self.lib}", self.stage)]

    def stage(self) -> None:
        replace_folder(self.lib, lambda draft: copy_folder(LIB, draft / "memory_honcho"))

    def _create(self) -> None:
        # `venv` builds on the Python beneath this command's environment, so that one may be temporary.
        pip = ["--without-pip"] if shutil.which("uv") or os.environ.get("UV") else []
        run([sys.executable, "-m", "venv", "--clear", *pip, self.venv], doing="create a Python environment")


def stage_plugin(folder: Path, command: list[str], *, with_tools: bool, in_slot: bool = True) -> None:
    tools = [
        {"name": name, "description": tool.description(), "parameters": tool.input_schema()}
        for name, tool in TOOLS.items()
        if with_tools
    ]
    package = {"name": ID, "version": __version__, "private": True, "type": "module"}
    manifest = {
        "id": ID,
        "name": "memory_honcho",
        "description": "Private, durable long-term memory, with a Honcho server or without one.",
        **({"kind": "memory"} if in_slot else {}),
        "activation": {"onStartup": True},
        "contracts": {"tools": [tool["name"] for tool in tools]},
        "configSchema": {"type": "object", "additionalProperties": False, "properties": {}},
    }
    files = {
        "package.json": json.dumps(package | {"openclaw": {"extensions": ["./index.js"]}}, indent=2),
        "openclaw.plugin.json": json.dumps(manifest, indent=2),
        "installed.js": f"export default {json.dumps({'id': ID, 'command': command, 'tools': tools}, indent=2)};",
    }
    copy_folder(Path(__file__).with_name("plugin"), folder)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n", encoding="utf-8")
