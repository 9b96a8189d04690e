"""`learn_with: host` from the command line, and a host that fails or leaves. The chats are invented."""

import json

import pytest

from memory_honcho import Origin
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.learning.agents import AgentModels
from memory_honcho.learning.models import LanguageModel
from memory_honcho.store.learning import STRIKES
from support import other_hosts
from support.learning import change, item, learned, let_chats_go_quiet, reply
from support.platforms import stand_in_program

FACTS = ["Has a cat called Miso", "The cat Miso is twelve", *(f"Keeps box {number}" for number in range(6))]
MERGED = "Has a cat called Miso, who is twelve"
CHANGES = json.dumps({"changes": [change("merge", 1, 2, text=MERGED)]})


@pytest.fixture
def claude_says(tmp_path, monkeypatch, cli):
    """Installs into a stand-in for Claude Code. Call it with what that is to print."""
    other_hosts.isolate(tmp_path, monkeypatch)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "bin").mkdir()

    stand_in_program(tmp_path / "bin" / "claude", "2.1.0")
    assert cli("install", "--host", "claude-code", "--yes").code == 0
    return lambda **fields: stand_in_program(tmp_path / "bin" / "claude", json.dumps({"usage": {}} | fields))


@pytest.fixture
def facts_from(teach, configure):
    def run(chat):
        teach(". ".join(FACTS), *(item(text, text) for text in FACTS), origin=Origin(chat))
        configure(learn_with="host")

    return run


def test_a_hook_hosts_model_tidies_at_once(memory, facts_from, claude_says, cli):
    facts_from("claude-code:1")
    claude_says(result=CHANGES)
    assert MERGED in cli("tidy").out
    assert MERGED in learned(memory)


def test_a_command_reaches_the_model_of_each_hook_host(memory, facts_from, claude_says, cli, tmp_path, monkeypatch):
    stand_in_program(tmp_path / "bin" / "codex", "0.200.0")
    assert cli("install", "--host", "codex", "--yes").code == 0
    monkeypatch.setattr(type(host_named("codex")), "ask", lambda *_: (CHANGES, {}))
    facts_from("codex:1")
    assert MERGED in cli("tidy").out


def test_any_other_host_is_left_a_request_and_tidies_once(memory, facts_from, cli):
    facts_from("hermes:1")
    calls = []

    def complete(_system, prompt):
        calls.append(prompt)
        return CHANGES

    memory.use_host_model(AgentModels("hermes", lambda _agent: complete, ["hermes"]))
    assert "no preview" in cli("tidy", "--preview").out
    memory.admin.learn_due()
    assert calls == []
    assert "this is queued" in cli("tidy").out
    memory.admin.learn_due()
    memory.admin.learn_due()
    assert len(calls) == 1
    assert MERGED in learned(memory)


def test_claude_codes_error_reply_is_an_outage(memory, claude_says, configure, cli, monkeypatch):
    monkeypatch.setattr("memory_honcho.learning.spending.FIRST_REST_SECONDS", 0)
    configure(learn_with="host")
    memory.remember(Origin("claude-code:1"), "I keep bees", "Noted.")
    claude_says(is_error=True, result="API Error: 529 Overloaded")
    assert "Check its sign-in" in cli("learn", "--yes").err
    state = memory.admin.learning()
    assert (state.waiting, state.set_aside, state.spent_today, state.failing) == (1, 0, 0, True)
    claude_says(result=reply(item("Keeps bees", "I keep bees")))
    assert cli("learn", "--yes").code == 0
    assert learned(memory) == ["Keeps bees"]


def test_turns_are_learned_later_however_often_a_host_exits_in_mid_call(memory, model, paths, monkeypatch):
    def leave(*_arguments):
        raise SystemExit

    memory.remember(Origin("first"), "I keep bees", "Noted.")
    let_chats_go_quiet(paths)
    with monkeypatch.context() as patched:
        patched.setattr(LanguageModel, "complete", leave)
        for _ in range(STRIKES + 1):
            with pytest.raises(SystemExit):
                memory.admin.learn_due()
    model.replies.append(reply(item("Keeps bees", "I keep bees")))
    memory.admin.learn_due()
    assert learned(memory) == ["Keeps bees"]
