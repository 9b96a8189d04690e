"""One home, four hosts running side by side, and no server."""

import asyncio
import json
from contextlib import ExitStack

import pytest

from memory_honcho.hosts.demiurge.rehearsal import Rehearsal
from memory_honcho.hosts.hermes.adapter import Provider
from support import other_hosts, real_demiurge
from support.helpers import direct
from support.other_hosts import HERMES_PYTHON, OPENCLAW_BIN, hook_context, mcp_call, mcp_client
from support.stand_in_model import StandInModel

QUESTION = "What is my greyhound called?"


@pytest.fixture
def homes(tmp_path, monkeypatch):
    return other_hosts.isolate(tmp_path, monkeypatch)


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def hermes(cli, homes, paths, running, tmp_path):
    """A function that runs a turn, and returns what the model was given: in the real host, if there is one."""
    home, model = homes[0], running.enter_context(StandInModel())
    (home / "config.yaml").write_text(other_hosts.hermes_config(model))
    program = HERMES_PYTHON or other_hosts.stand_in_hermes(tmp_path / "environment")
    assert cli("install", "--host", "hermes", "--program", program, "--home", paths.home, "--yes").code == 0
    if HERMES_PYTHON:
        host = running.enter_context(other_hosts.real_hermes(home, model))
        return lambda text: host.ask(chat="one", say=text) and model.was_sent("user")[-1]
    provider = Provider(home)
    provider.initialize("one", platform="cli")
    running.callback(provider.shutdown)
    return lambda text: (provider.prefetch(text), provider.sync_turn(text, "Noted."))[0]


@pytest.fixture
def openclaw(cli, homes, paths, running):
    """The same, for OpenClaw."""
    state, model = homes[1], running.enter_context(StandInModel())
    (state / "openclaw.json").write_text(json.dumps(other_hosts.openclaw_config(state, model)))
    program = OPENCLAW_BIN or other_hosts.stand_in_openclaw(state)
    assert cli("install", "--host", "openclaw", "--program", program, "--home", paths.home, "--yes").code == 0
    if OPENCLAW_BIN:
        command = ("agent", "--local", "--agent", "main", "--message")
        return lambda text: other_hosts.run_openclaw(state, *command, text) and model.was_sent("system")[0]
    host = running.enter_context(other_hosts.plugin_host(state))
    return lambda text: host.ask(ctx=hook_context(), say=text, reply="Noted.")["context"]["appendSystemContext"]


@pytest.fixture
def demiurge(cli, paths, running, tmp_path):
    """The same, for Demiurge."""
    if real_demiurge.PYTHON:
        real_demiurge.demiurge(paths.home, "init")
        assert cli("install", "--demiurge", real_demiurge.PYTHON, "--yes").code == 0
        host = running.enter_context(real_demiurge.Host(paths.home, tmp_path / "garden"))
        return lambda text: json.dumps(host.turn(text)["prompts"])
    rehearsal = Rehearsal(paths, tmp_path)
    running.callback(rehearsal.quit)
    return lambda text: "".join(rehearsal.turn("one", text, "Noted.").system)


def test_a_fact_told_in_one_host_is_known_in_all(memory, demiurge, hermes, openclaw, paths):
    memory.remember(direct("222"), "My greyhound is called Pepper.", "Noted.")

    async def converse():
        async with mcp_client("--home", paths.home) as (client, _):
            hermes("My kayak is orange.")
            openclaw("My cello is from Cremona.")
            await mcp_call(client, "honcho_remember", user="My allotment grows leeks.")

            await asyncio.to_thread(demiurge, "My greyhound is called Biscuit.")
            found = json.dumps(await mcp_call(client, "honcho_search", query=QUESTION))
            for given in (hermes(QUESTION), openclaw(QUESTION), found):
                assert "Biscuit" in given
                assert "Pepper" not in given

    asyncio.run(converse())
    block = demiurge("Tell me about my kayak, my cello and my allotment.")
    assert all(word in block for word in ("orange", "Cremona", "leeks"))
