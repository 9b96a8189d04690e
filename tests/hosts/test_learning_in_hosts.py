"""`learn_with: host` in the real hosts. The later message shares no word with the fact."""

import json
import subprocess
from functools import partial

import pytest

from memory_honcho import Origin
from memory_honcho.learning.prompts import OWN_CALL
from support import other_hosts
from support.helpers import archived, eventually, files_holding
from support.learning import item, learned, let_chats_go_quiet
from support.other_hosts import HERMES_PYTHON, OPENCLAW_BIN, needs_hermes, needs_openclaw, real_hermes, run_openclaw
from support.real_demiurge import PYTHON, Host, demiurge
from support.stand_in_model import StandInModel
from support.stand_in_telegram import StandInTelegram

SAID, FACT, TASK = "my son reacts badly to peanuts", "Son is allergic to peanuts", "Book dinner for Friday"
LESSON = {"items": [item(FACT, SAID)], "summary": ""}


@pytest.fixture(autouse=True)
def homes(tmp_path, monkeypatch, configure):
    configure(learn_with="host", peers={"telegram:111": "owner"})
    return other_hosts.isolate(tmp_path, monkeypatch)


@pytest.fixture
def model():
    with StandInModel() as model:
        model.lesson = LESSON
        yield model


@pytest.mark.skipif(not PYTHON, reason="DEMIURGE_PYTHON is not set")
def test_demiurge(paths, cli, memory, tmp_path):
    demiurge(paths.home, "init")
    assert cli("install", "--demiurge", PYTHON, "--yes").code == 0
    with Host(paths.home, tmp_path / "garden") as host:
        host.turn(SAID)
    let_chats_go_quiet(paths)
    with Host(paths.home, tmp_path / "kitchen") as host:
        host.turn("Hello", lesson=LESSON)
        eventually(lambda: learned(memory))
        assert FACT in json.dumps(host.turn(TASK)["prompts"])
    assert archived(memory)[::2] == [SAID, "Hello", TASK]
    assert not [name for name in files_holding(paths.home, "a background call") if not name.endswith((".py", ".pyc"))]


@needs_hermes
def test_hermes(paths, cli, memory, homes, model):
    (homes[0] / "config.yaml").write_text(other_hosts.hermes_config(model))
    assert cli("install", "--host", "hermes", "--program", HERMES_PYTHON, "--yes").code == 0
    with real_hermes(homes[0], model) as hermes:
        hermes.ask(chat="first", say=SAID)
        let_chats_go_quiet(paths)
        hermes.ask(chat="second", say="Hello")
        eventually(lambda: learned(memory))
        hermes.ask(chat="third", say=TASK)
        assert FACT in model.was_sent("user")[0]
    assert archived(memory)[::2] == [SAID, "Hello", TASK]


@needs_openclaw
def test_openclaws_gateway(paths, cli, memory, homes, model):
    with StandInTelegram() as bot:
        state = homes[1]
        config = other_hosts.openclaw_gateway_config(
            state,
            model,
            bot,
            plugins={"allow": ["telegram"]},
        )
        (state / "openclaw.json").write_text(json.dumps(config))
        assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
        memory.remember(Origin("earlier"), SAID, "Noted.")
        with subprocess.Popen([OPENCLAW_BIN, "gateway", "run"], env=other_hosts.openclaw_environment(state)) as gateway:
            try:
                bot.say(111, "Hello")
                eventually(lambda: len(archived(memory)) == 4)
                let_chats_go_quiet(paths)
                bot.say(111, "Hello again")
                eventually(lambda: learned(memory), 60)
                bot.say(111, TASK)
                assert FACT in model.was_sent("system")[0]
                eventually(lambda: TASK in archived(memory))
            finally:
                gateway.terminate()
    assert archived(memory)[::2] == [SAID, "Hello", "Hello again", TASK]


@needs_openclaw
def test_openclaw_with_one_prompt_a_process(paths, cli, memory, homes, model):
    state = homes[1]
    (state / "openclaw.json").write_text(json.dumps(other_hosts.openclaw_config(state, model)))
    assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
    memory.remember(Origin("earlier"), SAID, "Noted.")
    let_chats_go_quiet(paths)
    run_openclaw(state, "agent", "--local", "--agent", "main", "--message", "Hello")
    assert learned(memory) == [FACT]


@needs_openclaw
def test_what_a_quick_openclaw_leaves_is_learned_by_the_next(paths, cli, memory, homes, model, monkeypatch):
    state = homes[1]
    (state / "openclaw.json").write_text(json.dumps(other_hosts.openclaw_config(state, model)))
    assert cli("install", "--host", "openclaw", "--program", OPENCLAW_BIN, "--yes").code == 0
    ask = partial(run_openclaw, state, "agent", "--local", "--agent", "main", "--message")
    ask(SAID)
    assert (learned(memory), memory.admin.learning().waiting) == ([], 1)
    let_chats_go_quiet(paths)
    answer = model.answer

    def after_learning(path, headers, request):
        if OWN_CALL not in json.dumps(request):
            eventually(lambda: learned(memory), 60)
        return answer(path, headers, request)

    monkeypatch.setattr(model, "answer", after_learning)
    ask("Hello")
    assert learned(memory) == [FACT]
