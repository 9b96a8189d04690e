"""Steps from the hosts that hand us a turn's tool calls. The chats are invented."""

import json
from contextlib import closing
from types import SimpleNamespace as Bag

import pytest

from memory_honcho.hosts.demiurge.adapter import steps_of
from memory_honcho.hosts.openclaw.adapter import OpenClawAdapter
from memory_honcho.model.steps import Step
from support import other_hosts
from support.helpers import archived, files_holding
from support.other_hosts import OPENCLAW_BIN, hook_context, needs_openclaw, run_openclaw
from support.real_demiurge import PYTHON, Host, demiurge
from support.stand_in_model import StandInModel

ERROR = "StockError: the shelf lock was never released"
CHECK = f'test -e shelf.cfg || {{ echo "{ERROR}"; exit 1; }}'
HOW = "Edited shelf.cfg. Then `sh check.sh` passed."


@pytest.fixture
def kept(cli):
    return lambda: [
        line["text"] for line in map(json.loads, cli("export").out.splitlines()) if "worklog" in line.values()
    ]


def test_demiurges_messages_give_steps():
    def call(name, arguments, result, *, is_error=False):
        asked = Bag(role="assistant", content="", tool_calls=({"id": "c", "arguments": arguments},))
        told = Bag(role="tool", content=result, tool_calls=(), tool_call_id="c", tool_name=name, is_error=is_error)
        return [asked, told]

    messages = call("terminal", {"command": "make"}, f"exit_code: 2\n{ERROR}", is_error=True)
    messages += call("terminal", {"command": "rm -r shop"}, "denied", is_error=True)
    messages += call("patch", {"path": "b.py"}, "no such text", is_error=True)
    messages += call("patch", {"path": "a.py"}, "patched")
    assert [step for step in steps_of(messages) if step.text] == [Step("failed", "make", ERROR), Step("edited", "a.py")]


@pytest.mark.parametrize("case", ["operator", "stranger", "erasing"])
def test_openclaw_keeps_the_operators_steps(paths, configure, memory, kept, case):
    call = {"name": "exec", "arguments": {"command": "make"}, "exitCode": 2, "output": f"DB_PASS=plum9Tart77\n{ERROR}"}
    erasing = {"name": "honcho_conclude", "arguments": {"forget_ids": ["c_1"]}, "output": ""}
    messages = [
        {"role": "user", "content": ["Build it"]},
        {"role": "assistant", "content": [], "calls": [call, erasing] if case == "erasing" else [call]},
        {"role": "assistant", "content": ["It failed with plum9Tart77."]},
    ]
    stranger = hook_context(key="telegram:direct:7", channel="telegram", senderId="7", chatId="7")
    request = {"context": stranger if case == "stranger" else hook_context(), "config": {}, "prompt": "Build it"}
    with closing(OpenClawAdapter(paths)) as adapter:
        adapter.store(request | {"turn": "t", "messages": messages})
    assert len(archived(memory)) == 2
    whole = f"task: Build it\nfailed: make\nerror: {ERROR}\nreply: It failed with [credential]."
    assert kept() == ([whole] if case == "operator" else [])
    assert case == "stranger" or not files_holding(paths.home, "plum9Tart77")


@pytest.mark.skipif(not PYTHON, reason="DEMIURGE_PYTHON is not set")
def test_an_error_fixed_in_the_real_demiurge_is_explained_later(paths, configure, cli, tmp_path, kept):
    demiurge(paths.home, "init")
    assert cli("install", "--demiurge", PYTHON, "--yes").code == 0
    check = {"tool": "terminal", "arguments": {"command": "sh check.sh"}}
    write = {"content": "It needs a file.", "tool": "write_file", "arguments": {"path": "shelf.cfg", "content": "zq"}}
    with Host(paths.home, tmp_path / "shop") as host:
        (tmp_path / "shop" / "check.sh").write_text(CHECK)
        host.turn("Run the check", check, "It fails.")
        host.turn("Fix it", write, check, "Fixed.")
    with Host(paths.home, tmp_path / "shop") as host:
        assert f'"It needs a file." {HOW}' in host.turn(ERROR)["prompts"][0][0]["content"]
    assert kept()[0] == f"task: Run the check\nfailed: sh check.sh\nerror: {ERROR}\nreply: It fails."


@needs_openclaw
def test_an_error_fixed_in_the_real_openclaw_is_explained_later(cli, configure, tmp_path, monkeypatch, kept):
    state = other_hosts.isolate(tmp_path, monkeypatch)[1]
    (state / "workspace").mkdir()
    (state / "workspace" / "check.sh").write_text(CHECK)
    check = 'CALL exec {"command": "sh check.sh"}'
    with StandInModel() as model:
        (state / "openclaw.json").write_text(json.dumps(other_hosts.openclaw_config(state, model)))
        assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
        for message in (check, 'CALL write {"path": "shelf.cfg", "content": "zq"}', check, ERROR):
            run_openclaw(state, "agent", "--local", "--agent", "main", "--message", message)
    assert f"failed: sh check.sh\nerror: {ERROR}\nreply: Noted." in kept()[0]
    assert HOW in model.was_sent("system")[0]
