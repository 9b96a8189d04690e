"""Work passes between the real Claude Code and Codex, each with a stand-in model."""

import signal
import subprocess

import pytest

from support.coding_agents import PROGRAMS, CodingModel, RealAgent, run_host
from support.helpers import eventually

pytestmark = pytest.mark.skipif(not all(PROGRAMS.values()), reason="CLAUDE_BIN or CODEX_BIN is not set")

CHECK = 'test -e shelf.cfg || { echo "StockError: the shelf lock of worker $$ was never released"; exit 1; }'


@pytest.fixture(params=[("claude-code", "codex"), ("codex", "claude-code")], ids="-to-".join)
def agents(request, tmp_path, paths, configure):
    with CodingModel() as model:
        agents = [RealAgent(host, tmp_path / "user", model) for host in request.param]
        for agent in agents:
            agent.install(paths.home)
        yield agents


def running(agent, command):
    return ("exec_command", {"cmd": command}) if agent.host == "codex" else ("Bash", {"command": command})


def writing(agent, path):
    if agent.host == "claude-code":
        return "Write", {"file_path": str(path), "content": "x"}
    return running(agent, f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path.name}\n+x\n*** End Patch\nEOF")


def arguments(agent, prompt, *calls):
    agent.model.calls = list(calls)
    if agent.host == "codex":  # Its sandbox needs rights that a container may lack. The commands are those above.
        return ["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", prompt]
    return ["-p", prompt, "--allowedTools", "Bash,Write"]


def test_an_error_fixed_in_one_is_explained_in_the_other_and_an_interrupted_turn_is_resumed(agents, tmp_path):
    first, second = agents
    folder = tmp_path / "shop"
    folder.mkdir()
    (folder / "check.sh").write_text(CHECK)

    check = running(first, "sh check.sh")
    fixing = arguments(first, "Fix the check", check, writing(first, folder / "shelf.cfg"), check)
    run_host(first.host, first.environment, folder, *fixing)
    (folder / "shelf.cfg").unlink()
    run_host(second.host, second.environment, folder, *arguments(second, "Go", running(second, "sh check.sh")))
    assert "Edited shelf.cfg. Then `sh check.sh` passed." in second.model.last_prompt

    calls = writing(first, folder / "cart.py"), running(first, "touch begun && sleep 20")
    command = [PROGRAMS[first.host], *arguments(first, "Rename the cart", *calls)]
    nowhere = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(command, env=first.environment, cwd=folder, **nowhere) as host:
        eventually((folder / "begun").exists, 60)
        host.send_signal(signal.SIGINT)
    given = second.say(folder, "continue")
    assert 'cut off before it was done: "Rename the cart". Edited cart.py.' in given
