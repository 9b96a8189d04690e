"""A home without a server needs nothing of honcho/."""

import subprocess
import sys

PROGRAM = """
import sys

from memory_honcho import Memory, Origin
from memory_honcho.cli import main


def loaded():
    return sorted(name for name in sys.modules if name.startswith("memory_honcho.honcho") or name == "honcho")


def command(*arguments):
    assert not main([*arguments, "--home", home])


home, origin = sys.argv[1], Origin(session="monday")
tools = {
    "honcho_conclude": {"conclusion": "The kayak is orange."},
    "honcho_profile": {},
    "honcho_search": {"query": "kayak"},
    "honcho_context": {},
    "honcho_reasoning": {"query": "Where is the kayak?"},
}
with Memory(home) as memory:
    memory.remember(Origin(session="sunday"), "My kayak is kept in the shed.", "Noted.")
    assert "shed" in memory.recall(origin, "Where is my kayak kept? The kayak is orange.").text
    for name, arguments in tools.items():
        result = memory.run_tool(origin, name, arguments)
        assert "error" not in result, result
command("forget", "--text", "kayak", "--yes")
command("status")
command("doctor")
assert not loaded(), loaded()

command("config", "set", "base_url", sys.argv[2])
command("status")
assert "memory_honcho.honcho.link" in loaded()
"""


def test_turns_tools_and_commands_import_nothing_of_honcho(tmp_path, server):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, tmp_path, server.url], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
