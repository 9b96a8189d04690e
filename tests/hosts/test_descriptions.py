"""A host is described in one place, and what is staged into one is all that it imports."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from memory_honcho.errors import InputError
from memory_honcho.hosts import NAMES
from memory_honcho.hosts.demiurge.installer import stage_lib
from memory_honcho.hosts.hermes.installer import stage_plugin
from memory_honcho.hosts.openclaw.installer import ChildRuntime
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.staging import LIB

INVENTED_HOST = """
from ..errors import Check
from .shared.hooks import HookHost, CallIds


class NewAgent(HookHost):
    name, title, command = "new-agent", "New Agent", "new-agent"
    folder_variable, usual_folder = "NEW_AGENT_HOME", "~/.new-agent"
    config_file, plugin, tools_file = "settings.json", "extensions/memory", "tools.json"
    events = {"Before": "prompt", "After": "reply"}
    turn_field = "number"

    def tool_call(self, meta):
        return CallIds()

    def turns(self, lines, chat):
        return iter(())

    def ask(self, run, instructions, prompt):
        return run([], prompt), {}

    def plugin_files(self, hook, tools):
        return {"hooks.json": {"Before": hook, "After": hook}}

    def check_hooks(self, installer, program):
        return Check("hooks", "ok", "They run.")


HOST = NewAgent()
"""


@pytest.mark.parametrize("name", NAMES)
def test_a_host_has_the_name_of_its_file_and_is_not_found_where_it_is_not(name, paths, tmp_path):
    host = host_named(name)
    installer = host.installer(paths, program=tmp_path / "nothing")
    assert (host.name, installer.memory_in_use()) == (name, None)
    with pytest.raises(InputError, match="was not found"):
        installer.find_host()


def test_an_installer_finds_its_host_and_says_which_memory_that_uses(paths, tmp_path):
    host = host_named("claude-code")
    installer = host.installer(paths, program=Path(sys.executable))
    assert str(installer.find_host()[0]) == sys.executable
    installer.select(Path(sys.executable))
    assert host.installer(paths.find(tmp_path / "another")).memory_in_use() == paths


def test_one_new_file_is_a_new_host(tmp_path):
    lib = shutil.copytree(LIB, tmp_path / "lib" / "memory_honcho")
    (lib / "hosts" / "new_agent.py").write_text(INVENTED_HOST)

    def run(*arguments, **event):
        command = [sys.executable, "-m", "memory_honcho", *arguments, "--host", "new-agent"]
        variables = os.environ | {"NEW_AGENT_HOME": str(tmp_path / "agent")}
        sent = json.dumps({"session_id": "s", "number": "1"} | event)
        done = subprocess.run(command, input=sent, cwd=lib.parent, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("install", "--program", sys.executable, "--yes", "--option", "enable_tools=false")
    assert "new-agent" in (tmp_path / "agent/extensions/memory/hooks.json").read_text()
    run("hook", hook_event_name="Before", prompt="My cat is called Miso")
    run("hook", hook_event_name="After", last_assistant_message="Noted.")
    assert "Miso" in run("export")


def staged(host, folder):
    if host == "demiurge":
        stage_lib(folder / "memory_honcho")
    elif host == "hermes":
        stage_plugin(folder)
    else:
        ChildRuntime(folder).stage()
    return next(folder.glob("**/memory_honcho"))


@pytest.mark.parametrize("host", ["demiurge", "hermes", "openclaw"])
def test_what_is_staged_is_all_that_it_imports(host, tmp_path):
    lib, missing = staged(host, tmp_path), set()
    for file in lib.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = file.parents[node.level - 1].joinpath(*(node.module or "").split(".")).relative_to(lib)
                for path in (module, *(module / alias.name for alias in node.names)):
                    names = (f"{path.as_posix()}.py", f"{path.as_posix()}/__init__.py")
                    missing |= {name for name in names if (LIB / name).exists() and not (lib / name).exists()}
    assert missing == {"api/admin/__init__.py"}  # `Memory.admin`, which no adapter uses
    assert {one.name for one in (lib / "hosts").iterdir()} <= {"__init__.py", "shared", host}
