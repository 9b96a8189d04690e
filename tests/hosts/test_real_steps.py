"""Work passes between the real Claude Code and Codex, each with a stand-in model."""

import json
import re
import signal
import subprocess

import pytest

from support.coding_agents import PROGRAMS, CodingModel, RealAgent, run_host, texts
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


TASK, FINDING = "Look at the tax table", "The tax table has no index."


class Delegating(CodingModel):
    """Answers as the sub-agent too. In Codex, it waits for the one that it has started."""

    def __init__(self):
        super().__init__()
        self.given_to_sub_agent, self.has_waited = [], False
        self.reply = self.either_reply

    def either_reply(self, request):
        sent = "\n".join(texts(request.get("messages") or request["input"]))
        if TASK not in sent or "Why so slow" in sent:
            return "Noted."
        self.given_to_sub_agent.append(sent)
        return FINDING

    def answer(self, path, headers, request):
        started = re.search(r'"agent_id":"([\w-]+)"', "".join(texts(request)))
        if started and not self.has_waited:
            self.calls, self.has_waited = [("wait_agent", {"targets": [started[1]], "timeout_ms": 60_000})], True
        return super().answer(path, headers, request)


@pytest.mark.parametrize("host", PROGRAMS)
def test_a_sub_agent_gets_the_rules_and_its_finding_and_a_summary_are_kept(host, tmp_path, paths, configure, cli):
    rule, folder = "Write tests with no mocks", tmp_path / "shop"
    assert cli("note", "--kind", "instruction", rule).code == 0
    call = ("spawn_agent", {"message": TASK})
    if host == "claude-code":
        call = ("Agent", {"description": "look", "prompt": TASK, "subagent_type": "general-purpose"})
    with Delegating() as model:
        agent = RealAgent(host, tmp_path / "user", model)
        agent.install(paths.home)
        agent.say(folder, "Hello")
        agent.say_after_compaction(folder, "Thanks")
        agent.say(folder, "Why so slow", call)
    assert rule in model.given_to_sub_agent[0]
    kept = cli("export").out
    assert f"found: {FINDING}" in kept
    assert '"summary: Noted."' in kept


def test_a_forked_chat_of_claude_code_has_its_rules_once(tmp_path, paths, configure, cli):
    rules, folder = ['Write "unit" tests with no mocks', "Name branches in Dutch"], tmp_path / "shop"
    with CodingModel() as model:
        agent = RealAgent("claude-code", tmp_path / "user", model)
        agent.install(paths.home)
        assert cli("note", "--kind", "instruction", rules[0]).code == 0
        agent.say(folder, "Log in with DB_PASS=plum9Tart77")
        assert cli("note", "--kind", "instruction", rules[1]).code == 0
        fork = ["-p", "Try plum9Tart77 again", "--continue", "--fork-session"]
        run_host(agent.host, agent.environment, folder, *fork)
    assert [model.last_prompt.count(text) for text in (*rules, "# Honcho Memory")] == [1, 1, 1]
    said = [json.loads(line) for line in cli("export").out.splitlines() if "[credential]" in line]
    assert len({message["session"] for message in said}) == 2
