"""`setup --yes` is the only command, under a fresh home with the real Claude Code, Codex, Hermes and Demiurge."""

import json
import os
import subprocess
import sys
import tarfile
from io import BytesIO

import pytest

from memory_honcho import Memory
from memory_honcho.hosts.shared.memories import default_memory
from memory_honcho.hosts.shared.trial import MESSAGE
from memory_honcho.learning.prompts import OWN_CALL
from support import other_hosts, real_demiurge
from support.coding_agents import PROGRAMS, CodingModel, RealAgent, texts
from support.helpers import ROOT, archived, eventually, files_holding
from support.learning import item, learned, let_chats_go_quiet, reply
from support.released import COMMITS
from support.stand_in_model import StandInModel

NAMED = {name: os.environ.get(name) for name in ("CLAUDE_BIN", "CODEX_BIN", "HERMES_PYTHON", "DEMIURGE_PYTHON")}
pytestmark = pytest.mark.skipif(not all(NAMED.values()), reason=f"{', '.join(NAMED)} are not all set")

RULE, TASK = "From now on, always give distances in kilometres", "Draft a note to the landlord"
SAID = f"The build is green again. {RULE}."
EARLIER = {"claude-code": "Keeps bees", "codex": "Plays the cello", "hermes": "Is allergic to walnuts"}


class Machine:
    def __init__(self, user, coding_model, chat_model):
        self.user, self.chat_model = user, chat_model
        self.agents = {host: RealAgent(host, user, coding_model) for host in PROGRAMS}
        # The download of the embedding model fails, as it would with no network.
        more = {"XDG_DATA_HOME": os.environ["XDG_DATA_HOME"], "HF_HUB_OFFLINE": "1"}
        self.environment = self.agents["codex"].environment | NAMED | more
        (user / ".hermes").mkdir()
        (user / ".hermes" / "config.yaml").write_text(other_hosts.hermes_config(chat_model))
        real_demiurge.demiurge(user / ".demiurge", "init")

    def run(self, *arguments, python=sys.executable):
        command = [python, "-m", "memory_honcho", *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, cwd=self.user, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def given_to_the_other_three(self):
        folder = self.user / "letters"
        yield self.agents["codex"].say(folder, TASK)
        with other_hosts.real_hermes(self.user / ".hermes", self.chat_model) as hermes:
            hermes.ask(chat="one", say=TASK)
        yield self.chat_model.was_sent("user")[-1]
        with real_demiurge.Host(self.user / ".demiurge", folder) as demiurge:
            yield json.dumps(demiurge.turn(TASK)["prompts"])


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in ("MEMORY_HONCHO_HOME", "HERMES_HOME"):
        monkeypatch.delenv(name)
    with CodingModel() as coding_model, StandInModel() as chat_model:
        lesson = reply(item(RULE, RULE, kind="instruction"))
        coding_model.reply = lambda request: lesson if OWN_CALL in "".join(texts(request)) else "Noted."
        yield Machine(tmp_path / "user", coding_model, chat_model)


def python_of_release(folder):
    """An environment in which 0.2.0 is installed, from this repository's history."""
    packed = subprocess.run(["git", "archive", COMMITS["0.2.0"]], cwd=ROOT, capture_output=True)
    if packed.returncode:
        pytest.skip("the history does not have release 0.2.0")
    with tarfile.open(fileobj=BytesIO(packed.stdout)) as archive:
        archive.extractall(folder / "source", filter="data")
    packages = other_hosts.borrowing_environment(folder / "environment")
    (packages / "a_release.pth").write_text(str(folder / "source" / "lib"))
    return folder / "environment" / "bin" / "python"


@pytest.mark.parametrize("earlier", [{}, EARLIER], ids=["fresh", "from three homes of 0.2.0"])
def test_a_rule_said_in_passing_in_one_host_is_given_to_the_other_three(machine, tmp_path, earlier):
    released = python_of_release(tmp_path / "released") if earlier else None
    for host, fact in earlier.items():
        machine.run("install", "--host", host, "--yes", python=released)
        machine.run("note", fact, "--host", host, python=released)
    archives = {file: file.read_bytes() for file in machine.user.rglob("archive.sqlite3")}
    assert len(archives) == len(earlier)
    machine.run("setup", "--preview")
    assert {file: file.read_bytes() for file in machine.user.rglob("archive.sqlite3")} == archives

    said = machine.run("setup", "--yes")
    assert said.count("a trial turn was stored, and recall reached it.") == 4
    assert not files_holding(machine.user, MESSAGE)
    assert "/hooks" in said
    machine.agents["codex"].trust()

    claude, paths = machine.agents["claude-code"], default_memory()
    claude.say(machine.user / "shop", SAID)
    with Memory(paths.home) as memory:
        eventually(lambda: SAID in archived(memory))
        let_chats_go_quiet(paths)  # On a busy machine, the host may not wait for the hook at a session's end.
        claude.say(machine.user / "shop", "Hello")
        eventually(lambda: learned(memory), 180)
    for given in machine.given_to_the_other_three():
        assert [text for text in (RULE, *earlier.values()) if text not in given] == []
        assert "Standing requests" in given

    if not earlier:  # With the hosts' default permissions, a tool that writes is run.
        for name, agent in machine.agents.items():
            agent.say(machine.user / "shop", f"I use {name}", ("honcho_conclude", {"conclusion": f"Uses {name}"}))
            assert f"Uses {name}" in machine.run("show", "facts")
