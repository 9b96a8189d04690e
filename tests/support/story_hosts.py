"""Every real host and framework behind one interface.

Making one installs memory in it. `say` starts the program anew for one turn of a new chat. So does `say_as_stranger`,
where the host has strangers.
"""

import json
import os
import subprocess
import sys
import uuid

import pytest

from . import coding_agents, frameworks, more_agents, other_hosts, real_demiurge
from .stand_in_telegram import StandInTelegram


class Driver:
    Model = more_agents.Model
    say_as_stranger = None

    def __init__(self, name, model, home, folder, cli):
        self.name, self.model, self.home, self.folder, self.cli = name, model, home, folder, cli
        self.install()

    def install(self):
        pass

    def install_plugin(self, program):
        done = self.cli("install", "--host", self.name, "--program", program, "--yes")
        assert done.code == 0, done.err


class CodingAgent(Driver):
    def install(self):
        self.agent = self.make_agent()
        self.agent.install(self.home)

    def make_agent(self):
        return more_agents.AGENTS[self.name](self.folder / "user", self.model)

    def say(self, text):
        self.agent.say(self.folder / "letters", text, *self.model.calls)


class ClaudeCodeOrCodex(CodingAgent):
    Model = coding_agents.CodingModel

    def make_agent(self):
        return coding_agents.RealAgent(self.name, self.folder / "user", self.model)


class Demiurge(Driver):
    def install(self):
        real_demiurge.demiurge(self.home, "init")
        self.install_plugin(real_demiurge.PYTHON)

    def say(self, text, at=real_demiurge.TERMINAL):
        with real_demiurge.Host(self.home, self.folder / "letters", self.model.url) as host:
            assert "error" not in host.turn(text, at=at)

    def say_as_stranger(self, text):
        self.say(text, real_demiurge.telegram("222"))


class Hermes(Driver):
    def install(self):
        self.state = self.folder / "hermes"
        (self.state / "config.yaml").write_text(other_hosts.hermes_config(self.model))
        self.install_plugin(other_hosts.HERMES_PYTHON)

    def say(self, text, **who):
        with other_hosts.real_hermes(self.state, self.model) as hermes:
            hermes.ask(chat="new", say=text, who=who)

    def say_as_stranger(self, text):
        self.say(text, platform="telegram", user_id="222", chat_id="222", chat_type="dm")


class OpenClaw(Driver):
    def install(self):
        self.state = self.folder / "openclaw"
        # With no list, each start loads every plugin that OpenClaw ships.
        config = other_hosts.openclaw_config(self.state, self.model, plugins={"allow": ["telegram"]})
        (self.state / "openclaw.json").write_text(json.dumps(config))
        self.install_plugin(other_hosts.OPENCLAW_BIN)

    def say(self, text):
        chat = ["--session-id", str(uuid.uuid4())]
        other_hosts.run_openclaw(self.state, "agent", "--local", "--agent", "main", *chat, "--message", text)

    def say_as_stranger(self, text):
        file, command = self.state / "openclaw.json", [other_hosts.OPENCLAW_BIN, "gateway", "run"]
        with StandInTelegram() as bot:
            config = other_hosts.openclaw_gateway_config(self.state, self.model, bot)
            file.write_text(json.dumps(config | json.loads(file.read_text())))
            with subprocess.Popen(command, env=other_hosts.openclaw_environment(self.state)) as gateway:
                try:
                    bot.say(222, text)
                finally:
                    gateway.terminate()


class LangChain(Driver):
    """As the manual's example sets it up."""

    def say(self, text, user="ann"):
        agent = frameworks.LANGCHAIN_EXAMPLE.partition("agent.invoke")[0]
        turn = f"agent.invoke({{'messages': [{text!r}]}}, context={{'user': {user!r}}})"
        frameworks.run_program(sys.executable, self.model, agent + turn)

    def say_as_stranger(self, text):
        self.say(text, "bob")


class CrewAI(LangChain):
    def say(self, text, user="ann"):
        crew = frameworks.CREWAI_EXAMPLE.partition("for said")[0]
        turn = f"with memory.turn(Origin.direct('web', {user!r}), {text!r}): crew.kickoff({{'said': {text!r}}})"
        frameworks.run_crew(self.model, crew + turn)


def _case(name, driver, variable):
    absent = pytest.mark.skipif(not os.environ.get(variable), reason=f"{variable} is not set")
    return pytest.param((name, driver), id=name, marks=absent)


CASES = [
    _case("demiurge", Demiurge, "DEMIURGE_PYTHON"),
    _case("hermes", Hermes, "HERMES_PYTHON"),
    _case("openclaw", OpenClaw, "OPENCLAW_BIN"),
    _case("claude-code", ClaudeCodeOrCodex, "CLAUDE_BIN"),
    _case("codex", ClaudeCodeOrCodex, "CODEX_BIN"),
    _case("opencode", CodingAgent, "OPENCODE_BIN"),
    _case("copilot", CodingAgent, "COPILOT_BIN"),
    _case("gemini", CodingAgent, "GEMINI_BIN"),
    _case("crewai", CrewAI, "CREWAI_PYTHON"),
    pytest.param(("langchain", LangChain), id="langchain"),
]
