"""OpenClaw's own memory, its `message` tool, and agents with a memory of their own."""

import json
import subprocess
from contextlib import closing

import pytest

from memory_honcho.hosts.openclaw.adapter import OpenClawAdapter
from memory_honcho.hosts.shared.json5 import Json5Config
from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import load
from support import other_hosts
from support.helpers import archived, eventually
from support.other_hosts import OPENCLAW_BIN, hook_context, needs_openclaw, run_openclaw
from support.stand_in_model import StandInModel
from support.stand_in_telegram import StandInTelegram

FACT, QUESTION = "My greyhound is called Biscuit.", "What is my greyhound called?"
NO_DREAMS = {"entries": {"memory-core": {"config": {"dreaming": {"enabled": False}}}}}
AGENTS = {"main": {"default": True}, "work": {}}


def plugins(state):
    return Json5Config(state / "openclaw.json").get("plugins")


def test_memory_core_is_replaced_or_joined_and_put_back(install, cli, state):
    (state / "openclaw.json").write_text(before := json.dumps({"plugins": NO_DREAMS}))
    manifest = state / "extensions" / "memory-honcho" / "openclaw.plugin.json"
    assert install("--yes").code == 0
    assert plugins(state)["entries"]["memory-core"]["enabled"] is False
    assert json.loads(manifest.read_text())["kind"] == "memory"
    for flags in (["--beside"], []):  # An upgrade keeps the choice.
        assert install("--yes", *flags).code == 0
        assert "slots" not in plugins(state)
        assert plugins(state)["entries"]["memory-core"] == NO_DREAMS["entries"]["memory-core"]
        assert "kind" not in json.loads(manifest.read_text())
    assert install("--yes", "--replace").code == 0
    assert cli("uninstall", "--host", "openclaw").code == 0
    assert (state / "openclaw.json").read_text() == before


def test_a_terminal_is_asked_which(install, state, monkeypatch):
    monkeypatch.setattr("memory_honcho.cli.install_command.on_terminal", lambda: True)
    assert "Replace it" in install(stdin="n\ny\n").err
    assert list(plugins(state)["entries"]) == ["memory-honcho"]


def test_doctor_and_forget_name_what_memory_core_holds(install, cli, state):
    (state / "workspace" / "memory").mkdir(parents=True)
    (state / "workspace" / "MEMORY.md").write_text(FACT)
    (state / "workspace" / "memory" / "2026-03-01.md").write_text("Rain")
    install("--yes")
    checks = {check["name"]: check for check in cli("doctor", "--host", "openclaw", "--json").json["checks"]}
    assert "2026-03-01.md" in checks["memory-core"]["detail"]
    told = cli("forget", "--text", "biscuit", "--yes").out
    assert "MEMORY.md" in told
    assert "2026-03-01.md" not in told


def test_an_agents_own_memory_has_the_settings_but_not_the_workspace(install, state, paths, configure):
    configure(peer_name="eri")
    (state / "openclaw.json").write_text(json.dumps({"agents": {"entries": AGENTS}}))
    assert "agents are: main, work" in install("--yes", "--agent", "wrok").err
    assert install("--yes", "--agent", "work").code == 0
    own = load(Paths(paths.home, "work")).settings
    assert own.peer_name == "eri"
    assert own.workspace != load(paths).settings.workspace


@pytest.mark.parametrize(
    ("call", "stored"),
    [
        ({}, True),
        ({"target": "telegram:111", "channel": "telegram"}, True),
        ({"target": "222"}, False),
        ({"target": "111", "channel": "discord"}, False),
        ({"action": "react"}, False),
    ],
)
def test_only_what_the_message_tool_sent_to_this_chat_is_a_reply(paths, memory, call, stored):
    context = hook_context(key="telegram:direct:111", channel="telegram", senderId="111", chatId="111")
    messages = [
        {"role": "user", "content": ["Hello"]},
        {"role": "assistant", "content": [], "sent": [{"action": "send", "message": "Hi there"} | call]},
        {"role": "assistant", "content": ["NO_REPLY"]},
    ]
    with closing(OpenClawAdapter(paths)) as adapter:
        adapter.store({"context": context, "config": {}, "prompt": "Hello", "turn": "t", "messages": messages})
    assert archived(memory) == ["Hello", *["Hi there"] * stored]


@needs_openclaw
def test_real_turns_in_place_of_memory_core_and_beside_it(cli, state, memory, open_memory, paths):
    def say(agent, text):
        run_openclaw(state, "agent", "--local", "--agent", agent, "--message", text)
        return json.dumps(model.requests[-1])

    with StandInModel() as model:
        config = other_hosts.openclaw_config(state, model)
        config["agents"]["entries"] = AGENTS
        (state / "openclaw.json").write_text(json.dumps(config))
        install = ("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes")
        assert cli(*install, "--agent", "work").code == 0
        assert "memory_search" not in say("main", FACT)
        assert cli(*install, "--beside").code == 0
        beside = say("work", QUESTION)
        assert "memory_search" in beside
        assert "honcho_search" in model.tools
        assert "Biscuit" not in beside
    assert archived(memory) == [FACT, "Noted."]
    assert archived(open_memory(paths.home, "work")) == [QUESTION, "Noted."]


@needs_openclaw
def test_a_real_reply_through_the_message_tool(cli, state, memory):
    with StandInModel() as model, StandInTelegram() as bot:
        config = other_hosts.openclaw_gateway_config(
            state,
            model,
            bot,
            messages={"visibleReplies": "message_tool"},
            tools={"profile": "messaging"},
        )
        (state / "openclaw.json").write_text(json.dumps(config))
        assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
        with subprocess.Popen([OPENCLAW_BIN, "gateway", "run"], env=other_hosts.openclaw_environment(state)) as gateway:
            try:
                assert bot.say(111, 'CALL message {"action": "send", "message": "Sent by tool"}') == "Sent by tool"
                assert eventually(lambda: archived(memory), 60)[1].startswith("Sent by tool")
            finally:
                gateway.terminate()
