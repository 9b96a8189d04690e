import json

import pytest

from memory_honcho.errors import InputError
from memory_honcho.hosts.hermes.adapter import Provider
from memory_honcho.hosts.hermes.description import HOST
from memory_honcho.hosts.hermes.origins import origin_of, own_words
from memory_honcho.hosts.shared.config_files import YamlConfig
from memory_honcho.hosts.shared.installation import ConfigEdit, Installation, installation_file
from memory_honcho.hosts.shared.memories import default_memory
from memory_honcho.model.people import identify
from memory_honcho.settings.definitions import Settings
from memory_honcho.tool_schemas import TOOLS
from support import other_hosts
from support.helpers import archived
from support.other_hosts import HERMES_PYTHON, needs_hermes, real_hermes, stand_in_hermes
from support.stand_in_model import StandInModel

FACT, QUESTION = "My greyhound is called Biscuit.", "What is my greyhound called?"
CONFIG = """\
# Mine.
model:
  default: "some-model"   # quoted
toolsets:
- terminal
memory:
  memory_enabled: true
  provider: honcho  # for now

# Display
display:
  compact: no
"""


def chat(sender, chat_type="dm", chat_id=None, platform="telegram"):
    return {"platform": platform, "user_id": sender, "chat_id": chat_id or sender, "chat_type": chat_type}


@pytest.fixture(autouse=True)
def hermes_home(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):  # Hermes' Honcho provider has a file there too.
        monkeypatch.setenv(name, str(tmp_path))
    return other_hosts.isolate(tmp_path, monkeypatch)[0]


@pytest.fixture
def provider(hermes_home, paths, configure):
    installation_file(hermes_home).write(Installation(home=str(paths.home)))
    started = []

    def start(session, **identity):
        started.append(Provider(hermes_home))
        started[-1].initialize(session, **{"platform": "cli", "agent_context": "primary"} | identity)
        return started[-1]

    yield start
    for one in started:
        one.shutdown()


@pytest.fixture
def install(cli, tmp_path):
    program = stand_in_hermes(tmp_path / "environment")
    return lambda *more, **typed: cli("install", "--host", "hermes", "--program", program, *more, **typed)


@pytest.mark.parametrize(
    ("identity", "audience"),
    [
        ({"platform": "cli"}, "operator"),
        ({"platform": "desktop"}, "operator"),
        (chat("1"), "private"),
        (chat("U1", chat_id="D1", platform="slack"), "private"),
        (chat("U1", chat_id="C1", platform="slack"), "shared"),
        (chat("1", "group", "-100"), "shared"),
        (chat("1", None), "shared"),
        (chat("topic", platform="ntfy"), "shared"),
        (chat(None, chat_id="5"), "shared"),
        (chat(None, chat_id="5", platform="local"), "shared"),
        (chat(None, chat_id="5", platform="cli"), "shared"),
        ({"platform": "api_server"}, "shared"),
        ({}, "shared"),
        ({"platform": "cron"}, None),
        ({"platform": "subagent"}, None),
        (chat("hook", "webhook", platform="webhook"), None),
        ({"platform": "cli", "agent_context": "flush"}, None),
    ],
)
def test_only_a_proven_one_to_one_chat_is_private(identity, audience):
    person = identify(origin_of(identity, "s"), Settings())
    assert (person and ("operator" if person.operator else person.audience)) == audience


def test_a_kanban_worker_is_not_the_operator(monkeypatch):
    monkeypatch.setenv("HERMES_KANBAN_TASK", "t1")
    assert origin_of({"platform": "cli"}, "s").kind == "machine"


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ('[Replying to: "one\n\ntwo"]\n\n[Bo] theirs\n\n[New message]\n[Ann] mine', "mine"),
        ("[System note: The previous turn was interrupted.]\n\nmine", "mine"),
        ("[IMPORTANT: Background process 7 completed.]", ""),
        ("[draft] mine", "[draft] mine"),
    ],
)
def test_what_hermes_adds_is_not_the_users(message, words):
    assert own_words(message, chat("1", "group") | {"user_name": "Ann"}) == words


def test_recall_is_unfenced_and_given_once_until_the_transcript_loses_it(provider):
    provider("old").sync_turn(FACT, "Noted.")
    new = provider("new")
    block = new.prefetch(QUESTION)
    assert FACT in block
    assert "memory-context" not in block
    assert FACT not in new.prefetch(QUESTION)
    new.on_session_switch("compressed", parent_session_id="new", reason="compression")
    assert FACT in new.prefetch(QUESTION)


@pytest.mark.parametrize(("identity", "is_kept"), [({}, True), (chat("1"), False)])
def test_only_the_operators_steps_are_kept(provider, identity, is_kept):
    error = "StockError: the shelf lock was never released"
    messages = [{"role": "user", "content": "fix it"}]
    for command, code in (("make", 2), ("make SHELVES=0", 0)):
        call = {"id": command, "function": {"name": "terminal", "arguments": json.dumps({"command": command})}}
        result = json.dumps({"output": error if code else "", "exit_code": code})
        messages += [{"role": "assistant", "tool_calls": [call]}, {"tool_call_id": command, "content": result}]
    provider("one", **identity).sync_turn("fix it", "Fixed.", messages=messages)
    assert ("Then `make SHELVES=0` passed" in provider("two", **identity).prefetch(error)) == is_kept


def test_each_sender_has_their_own_memory(provider):
    provider("a1", **chat("1")).sync_turn(FACT, "Noted.")
    assert FACT in provider("a2", **chat("1")).prefetch(QUESTION)
    for other in (provider("b", **chat("2")), provider("g", **chat("1", "group", "-100")), provider("terminal")):
        assert other.prefetch(QUESTION) == ""
        assert FACT not in other.handle_tool_call("honcho_search", {"query": "greyhound"})


def test_the_operator_resuming_somebodys_chat_gets_no_memory_even_after_compression(provider, memory):
    provider("theirs", **chat("1")).sync_turn("Hello there.", "Hello.")
    terminal = provider("mine")
    terminal.sync_turn(FACT, "Noted.")
    for session, reason in (("theirs", "resume"), ("shorter", "compression")):
        terminal.on_session_switch(session, reason=reason)
        assert terminal.prefetch(QUESTION) == ""
        assert "error" in json.loads(terminal.handle_tool_call("honcho_context", {}))
        terminal.sync_turn("Not mine to keep.", "No.", session_id=session)
    assert "Not mine to keep." not in archived(memory)


def test_one_chat_ending_leaves_memory_open_for_the_others(provider):
    first, second = provider("a"), provider("b")
    memory = second.memory
    assert first.memory is memory
    first.shutdown()
    assert second.memory is memory
    second.shutdown()
    assert provider("c").memory is not memory


def test_settings_take_effect(provider, configure):
    provider("old").sync_turn(FACT, "Noted.")
    shown = []
    configure(show_recall=True)
    provider("stranger", warning_callback=shown.append, **chat("1")).prefetch(QUESTION)
    provider("new", warning_callback=shown.append).prefetch(QUESTION)
    assert [notice.split()[1] for notice in shown] == ["Recalled"]
    assert [tool["name"] for tool in provider("new").get_tool_schemas()] == list(TOOLS)
    configure(recall_mode="tools", enable_tools=False)
    assert provider("newer").prefetch(QUESTION) == ""
    assert provider("newer").get_tool_schemas() == []


def test_install_upgrade_doctor_and_uninstall(install, cli, hermes_home, paths, monkeypatch):
    config = hermes_home / "config.yaml"
    config.write_text(CONFIG)
    monkeypatch.delenv("MEMORY_HONCHO_HOME")
    assert install("--home", paths.home, "--option", "peer_name=ann", "--yes").code == 0
    assert config.read_text() == CONFIG.replace("honcho", "memory_honcho")
    assert cli("install", "--host", "hermes").code == 0
    report = cli("doctor", "--host", "hermes", "--json").json
    assert report["ok"]
    assert report["settings"]["peer_name"]["value"] == "ann"

    assert cli("uninstall", "--host", "hermes").code == 0
    assert config.read_text() == CONFIG
    assert not (hermes_home / "plugins" / "memory_honcho").exists()
    assert str(paths.home) in cli("status", "--host", "hermes").out
    assert "not installed" in cli("uninstall", "--host", "hermes").out
    assert cli("doctor", "--host", "hermes").code == 1


def test_the_active_profile_gets_the_default_memory(install, hermes_home, monkeypatch):
    monkeypatch.delenv("MEMORY_HONCHO_HOME")
    (hermes_home / "active_profile").write_text("work\n")
    assert install("--option", "capture=false").code == 0
    assert HOST.memory_in_use(hermes_home / "profiles" / "work") == default_memory()
    assert default_memory().settings.exists()


def test_a_refusal_changes_nothing(install, cli, hermes_home, tmp_path):
    config = hermes_home / "config.yaml"
    config.write_text(CONFIG)
    assert "in place of honcho" in install("--preview").out
    assert install(stdin="n\n").code == 1
    assert "not found" in cli("install", "--host", "hermes", "--program", tmp_path / "nowhere").err
    assert "too old" in cli("install", "--host", "hermes", "--program", stand_in_hermes(tmp_path / "old", "0.9")).err
    config.write_text("memory: off\n")
    assert "memory is not a mapping" in install("--yes").err
    config.write_text('key: "sk-secret\n')
    assert "sk-secret" not in (refused := install("--yes").err)
    assert "line" in refused
    assert list(hermes_home.iterdir()) == [config]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Only a comment\n",
        "model: x\r\nlist:\r\n  - a\r\n",
        "memory:\n    nudge: 3\n\n# Next\nnext: 1\n",
        "memory:\n  provider: ''\n",
        "memory: {}\n",
        "memory: {nudge: 3}  # inline\nprompt: one line\n  and its rest\nnothing: null\n",
        "{memory: {}}",
        "{}\n",
    ],
)
def test_any_config_is_restored(text, hermes_home):
    path = hermes_home / "config.yaml"
    path.write_bytes(text.encode())
    config = YamlConfig(path)
    changes = config.apply([ConfigEdit(path=("memory", "provider"), value="ours")], [])
    config.save()
    config = YamlConfig(path)
    assert config.get("memory", "provider") == "ours"
    config.revert(changes)
    assert config.text() == text


@pytest.mark.parametrize("text", ["memory:\nnext: 1", "memory:\n  provider:\n  nudge: 3", "memory:\n  # none\n"])
def test_an_empty_key_is_filled(text, hermes_home):
    config = YamlConfig(hermes_home / "config.yaml")
    config.parse(text)
    changes = config.apply([ConfigEdit(path=("memory", "provider"), value="ours")], [])
    assert config.get("memory", "provider") == "ours"
    config.revert(changes)
    assert config.get("memory", "provider") is None


def test_an_edit_that_would_reach_another_key_is_refused(hermes_home):
    config = YamlConfig(hermes_home / "config.yaml")
    config.parse("other: &both\n  nudge: 3\nmemory: *both\n")
    with pytest.raises(InputError, match="cannot be changed alone"):
        config.put(("memory", "provider"), "ours")


def test_a_provider_chosen_since_stays(hermes_home):
    config = YamlConfig(hermes_home / "config.yaml")
    changes = config.apply([ConfigEdit(path=("memory", "provider"), value="ours")], [])
    config.put(("memory", "provider"), "mem0")
    config.revert(changes)
    assert config.get("memory", "provider") == "mem0"


@needs_hermes
def test_real_turns(cli, hermes_home, memory, server):
    with StandInModel() as model:
        (hermes_home / "config.yaml").write_text(other_hosts.hermes_config(model))
        assert cli("install", "--host", "hermes", "--program", HERMES_PYTHON, "--yes").code == 0
        with real_hermes(hermes_home, model) as hermes:
            assert hermes.ask(chat="first", say=FACT) == "Noted."
            assert "# Honcho Memory" in model.was_sent("system")[0]
            assert set(TOOLS) <= set(model.tools)

            hermes.ask(chat="second", say=QUESTION)
            assert FACT in model.was_sent("user")[0].partition("<memory-context>")[2]
            search = 'CALL honcho_search {"query": "greyhound"}'
            hermes.ask(chat="second", say=search)
            assert FACT in model.was_sent("tool")[0]
            assert "".join(model.was_sent("user")).count(FACT) == 1

            hermes.ask(chat="stranger", who=chat("222"), say=search)
            assert json.loads(model.was_sent("tool")[0])["items"] == []
            assert "Biscuit" not in json.dumps(model.requests[-1])
    assert archived(memory) == [text for said in (FACT, QUESTION, search, search) for text in (said, "Noted.")]
    assert FACT in server.texts()
    assert cli("doctor", "--host", "hermes").code == 0
    assert cli("uninstall", "--host", "hermes").code == 0
    assert "memory" not in YamlConfig(hermes_home / "config.yaml").data
