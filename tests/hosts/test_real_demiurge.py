"""Installing into, and chatting in, the real host. These run when DEMIURGE_PYTHON names its Python."""

import json
import re
import subprocess

import pytest
import yaml
from honcho import Session

from memory_honcho import Origin
from memory_honcho.hosts.demiurge import installer as installer
from support.helpers import archived, files_holding, tell, write_builtin_outbox
from support.real_demiurge import PYTHON, Host, demiurge, telegram

pytestmark = pytest.mark.skipif(not PYTHON, reason="DEMIURGE_PYTHON is not set")

FACT = "My cat is called Biscuit and she is allergic to tuna"
QUESTION = "What food should I keep away from my cat?"


@pytest.fixture
def home(paths, configure):
    demiurge(paths.home, "init")
    return paths.home


@pytest.fixture
def start(home, cli, tmp_path):
    assert cli("install", "--demiurge", PYTHON, "--yes").code == 0
    return lambda: Host(home, tmp_path / "garden")


def block(turn, role="system"):
    text = "\n".join(message["content"] for message in turn["prompts"][0] if message["role"] == role)
    return "".join(re.findall(r"(?ms)^<memory-context>$.*?^</memory-context>$", text))


def git(home, *arguments):
    return subprocess.run(
        ["git", "--git-dir", home / ".core.git", *arguments], capture_output=True, text=True, check=True
    ).stdout


def installed(paths):
    return {
        one["repository_alias"]: one["options"]
        for one in yaml.safe_load((paths.core_folder / "packages.yaml").read_text())["installed"]
    }


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_it_remembers_across_restarts_with_no_server_and_leaves_the_hosts_git_alone(start, home, memory):
    revisions = git(home, "rev-list", "--all")
    with start() as host:
        first = host.turn(FACT)
    with start() as host:
        assert FACT in block(host.turn(QUESTION, "Tuna."))
    assert ("# Honcho Memory" in first["prompts"][0][0]["content"], block(first)) == (True, "")
    assert archived(memory) == [FACT, "Noted.", QUESTION, "Tuna."]
    assert git(home, "rev-list", "--all") == revisions
    assert not files_holding(home / "agents", "Biscuit")


def test_it_remembers_with_honcho_and_the_tools_reach_it(start, honcho, cli):
    with start() as host:
        host.turn(FACT)
    with start() as host:
        assert FACT in block(host.turn(QUESTION, "Tuna."))
        saved = host.tool("honcho_conclude", conclusion="Feeds Biscuit chicken")
        assert saved["id"] in [one.id for one in honcho.peer("owner").conclusions.list()]
        assert saved["id"] in [item["id"] for item in host.tool("honcho_search", query="chicken")["items"]]
        assert "chicken" in host.tool("honcho_context")["representation"]
        assert host.tool("honcho_reasoning", query="What does Biscuit eat?")["reasoned"]
        host.tool("honcho_profile", said="I have a cat", card=["Has a cat"])
        host.tool("honcho_conclude", said="Forget that Biscuit is fed chicken", delete_id=saved["id"])
    assert cli("flush").code == 0
    assert honcho.peer("owner").get_card() == ["Has a cat"]
    assert saved["id"] not in [one.id for one in honcho.peer("owner").conclusions.list()]
    said = [(message.peer_id, message.content) for message in Session("garden", honcho).messages()]
    assert said[:4] == [
        ("owner", FACT),
        ("demiurge-assistant", "Noted."),
        ("owner", QUESTION),
        ("demiurge-assistant", "Tuna."),
    ]


def concluding(**arguments):
    return {"tool": "honcho_conclude", "arguments": arguments}


@pytest.mark.parametrize("with_honcho", [False, True])
def test_it_knows_the_person_and_nobody_else_is_told(start, request, with_honcho, paths, cli):
    if with_honcho:
        request.getfixturevalue("server")
    task, allergy = "Book dinner for the three of us", "Mia is allergic to peanuts"
    with start() as host:
        host.turn("Always answer in metric", concluding(conclusion="Always answer in metric", kind="instruction"), "OK")
        host.turn("Mia cannot eat peanuts", concluding(conclusion=allergy), "Noted.")
        host.turn("We live in Lyon", concluding(conclusion="Lives in Lyon"), "Noted.")
    with start() as host:
        given = block(host.turn(task))
        assert "- Always answer in metric" in given.partition("## Profile")[0]
        assert f"- {allergy}" in given
        assert block(host.turn(task, at=telegram("42"))) == ""
        host.turn("We moved to Porto", concluding(conclusion="Lives in Porto", replaces=["Lives in Lyon"]), "Noted.")
        host.turn("Forget that about the peanuts", concluding(forget_ids=[allergy]), "The peanuts are forgotten.")
    with start() as host:
        given = block(host.turn("Can Mia eat at the place near where we live?"))
    assert "- Lives in Porto" in given
    assert "Lives in Lyon" not in given
    assert "peanuts" not in given
    assert cli("status").code == 0
    assert files_holding(paths.data, "peanuts") == []


def test_only_what_was_said_is_stored(start, configure, memory):
    configure(recall_placement="user", show_recall=True)
    with start() as host:
        host.turn(FACT)
    with start() as host:
        looking = {"content": "Let me look.", "tool": "honcho_search", "arguments": {"query": "cat"}}
        first = host.turn(QUESTION, looking, "Tuna.", attachments=[{"kind": "image", "media_type": "image/png"}])
        assert "error" in host.turn("This turn fails", {"fail": True})
        host.turn("Sensors are fine", metadata={"trigger": "background_task"})
        last = host.turn("Is Biscuit well?", "Yes.")
    assert (FACT in block(first, "user"), block(first)) == (True, "")
    assert first["said"][0] == "Memory: Recalled 1 message."
    assert first["prompts"][0][0] == last["prompts"][0][0]
    assert next(message["content"] for message in last["prompts"][0] if message["role"] == "user") == QUESTION
    assert archived(memory)[2:] == [f"[image]\n{QUESTION}", "Let me look.\n\nTuna.", "Is Biscuit well?", "Yes."]


ANOTHER_SLOT = """
def process(ctx):
    if ctx.input.raw_text == "[voice]":
        ctx.input.add_context("The kiln is at 900 degrees", role="user")
        ctx.input.add_context("Answer briefly.", role="user", write_history=False)
    history = type(ctx.history)
    if not hasattr(history, "unwatched"):
        history.unwatched, reads = history.recent_messages, ctx.input.workspace / "reads"
        history.recent_messages = lambda *more, **named: (reads.touch(), history.unwatched(*more, **named))[1]
"""


def test_the_history_is_read_only_when_tools_or_other_slots_had_a_say(start, configure, memory, paths, tmp_path):
    configure(recall_placement="user")
    agent, reads = paths.core_folder / "agent", tmp_path / "garden" / "reads"
    (slot := agent / "input" / "another").mkdir()
    (slot / "module.py").write_text(ANOTHER_SLOT)
    (slot / "slot.yaml").write_text("entrypoint: module:process")
    pipelines = yaml.safe_load((agent / "pipelines.yaml").read_text())
    pipelines["input"]["serial"].insert(1, "another")
    (agent / "pipelines.yaml").write_text(yaml.safe_dump(pipelines))
    tell(memory, FACT)
    with start() as host:
        assert FACT in block(host.turn(f"  {QUESTION}\n", "Tuna."), "user")
        assert not reads.exists()
        host.turn("[voice]", "Hot.")
        reads.unlink()
        host.turn("Is it cool?", {"content": "Let me look.", "tool": "tools_list", "arguments": {}}, "No.")
        assert reads.exists()
    voice = "[voice]\n\nThe kiln is at 900 degrees"
    assert archived(memory)[1:] == [QUESTION, "Tuna.", voice, "Hot.", "Is it cool?", "Let me look.\n\nNo."]


def test_the_hosts_redaction_leaves_tool_results_whole(start, configure):
    configure(redact_secrets=False)
    text = 'kiln https://example.com/?session=1&code=2 password=0 --token 6 Authorization: Bearer e x-api-key: d "a"'
    with start() as host:
        host.turn(text)
        [item] = host.tool("honcho_search", query="kiln")["items"]
    assert item["text"] == text
    assert re.fullmatch(r"m_[0-9a-f]{20} \d{4}-\d\d-\d\d", f"{item['id']} {item['date']}")


def test_people_on_a_gateway_are_kept_apart(start, paths, configure, server):
    server.derives = True
    configure(peer_name="ilka")
    manifest = paths.core_folder / "agent.yaml"
    with start() as host:
        host.tool("honcho_profile", card=["Biscuit is her cat"])
        host.turn(FACT)
    manifest.write_text(manifest.read_text().replace("enabled: false", "enabled: true", 1))
    with start() as host:
        host.turn("My cat is called Tiger", at=telegram(17))
        forged = telegram(17) | {"channel": "webhook", "principal_key": "configured-token"}
        for place in (telegram(42), telegram(17, room=-100), forged):
            seen = json.dumps([host.turn(QUESTION, at=place), host.tool("honcho_search", place, query="cat")])
            assert not re.search("Biscuit|Tiger", seen)
        assert "Tiger" in json.dumps(host.tool("honcho_search", telegram(17), query="cat"))


def test_pending_turns_survive_discard_rollback_and_refresh(start, home, server, cli):
    server.stop()
    with start() as host:
        notices = host.turn(FACT)["said"] + host.turn(QUESTION)["said"]
    assert sum("Cannot connect" in said for said in notices) == 1
    for command in (("core", "discard", "--yes"), ("core", "rollback"), ("init", "--refresh", "all")):
        demiurge(home, *command)
    server.start()
    assert cli("flush").code == 0
    assert server.texts() == [FACT, "Noted.", QUESTION, "Noted."]


def test_the_hosts_own_commands_work_after_install(start, home, paths, cli):
    package, core = "honcho/memory_honcho", ("--core", "assistant")
    assert package in demiurge(home, "package", "list", *core)
    demiurge(home, "package", "uninstall", package, *core)
    assert "honcho_search" in demiurge(home, "package", "install", package, *core, "--preview")
    demiurge(
        home, "package", "install", package, *core, "--option", "enable_tools=false", "--option", "context_tokens=77"
    )
    assert cli("config", "--json").json["settings"]["context_tokens"] == {"value": 77, "source": "config.yaml"}
    with start() as host:
        assert not [name for name in host.turn("hello")["tools"] if name.startswith("honcho")]
    assert cli("doctor").code == 0


def test_installing_into_another_host_upgrades_demiurge_and_keeps_its_options(home, paths, cli, tmp_path):
    assert cli("install", "--option", "learn_daily_tokens=5000", "--yes").code == 0
    staged = home / "memory/honcho-package/lib/memory_honcho/__init__.py"
    staged.unlink()
    claude = tmp_path / "claude"
    claude.write_text("#!/bin/sh\necho 1.2.3\n")
    claude.chmod(0o755)
    assert "Restart Demiurge" in cli("install", "--host", "claude-code", "--program", claude, "--yes").out
    assert staged.exists()
    assert "5000" in paths.installed_config.read_text()


def test_installing_again_upgrades_and_uninstalling_keeps_data_and_options(start, paths, cli, memory):
    assert (
        cli(
            "install", "--option", "peer_name=ilka", "--option", "api_key=hunter2", "--option", "base_url=localhost:1"
        ).code
        == 0
    )
    cli("config", "set", "enable_tools", "false")
    assert "enable_tools is false" in cli("doctor").out
    paths.installed_config.write_text(paths.installed_config.read_text().replace("'1200'", "'900'"))
    assert cli("install", "--option", "base_url=", "--option", "api_key=").code == 0
    options = installed(paths)["honcho"]
    assert [options[name] for name in ("peer_name", "enable_tools", "context_tokens", "base_url")] == [
        "ilka",
        False,
        "900",
        None,
    ]
    assert "hunter2" not in git(paths.home, "log", "--all", "-p")
    with start() as host:
        host.turn(FACT)
    assert cli("uninstall").code == 0
    assert not paths.installed_config.exists()
    assert f"user (in garden): {FACT}" in cli("recall", QUESTION).out
    assert memory.settings.peer_name == "ilka"


@pytest.fixture
def builtin(home, paths, server):
    options = ("peer_name=ilka", "api_key=hunter2", "context_cadence=2")
    demiurge(
        home,
        "package",
        "install",
        "builtin/memory_honcho",
        "--core",
        "assistant",
        *(f"--option={one}" for one in options),
    )
    return write_builtin_outbox(paths)


def test_replacing_the_builtin_package_keeps_its_options_and_pending_turns(builtin, paths, cli, server):
    before, theirs = snapshot(paths.home), builtin.read_bytes()
    assert "Replace builtin/memory_honcho" in cli("install", "--demiurge", PYTHON, "--preview").out
    assert cli("install", "--demiurge", PYTHON, stdin="n\nn\n").code == 1
    assert snapshot(paths.home) == before
    assert "builtin/memory_honcho is installed, not this one" in cli("doctor").out

    assert cli("install", "--demiurge", PYTHON, "--yes").code == cli("flush").code == 0
    options = installed(paths)["honcho"]
    assert (options["peer_name"], options["context_cadence"], options.get("api_key")) == ("ilka", "2", None)
    assert {request.headers["Authorization"] for request in server.requests} == {"Bearer hunter2"}
    assert server.workspace("orchard").texts("old-session") == ["question 1", "answer 1"]
    assert builtin.read_bytes() == theirs


def test_the_operator_does_not_inherit_a_peer_that_everybody_spoke_as(builtin, paths, cli, monkeypatch):
    monkeypatch.setattr(installer, "enabled_channels", lambda _paths: ["telegram"])
    assert "call you" not in cli("install", "--demiurge", PYTHON, "--option", "peer_name=ilka", "--preview").out
    assert cli("install", "--demiurge", PYTHON, "--yes").code == 0
    assert cli("status", "--json").json["peer"] == "ilka-own"


def test_a_session_from_before_the_install_keeps_its_audience(home, cli, memory, tmp_path):
    with Host(home, tmp_path / "garden") as host:
        host.turn("Hello from Bo", at=telegram("111"))
    [log] = (log for log in (home / "runtime" / "session-events").iterdir() if "telegram" in log.read_text())
    assert cli("install", "--demiurge", PYTHON, "--yes").code == 0
    tell(memory, FACT)
    assert FACT in memory.recall(Origin("new"), QUESTION).text
    assert FACT not in memory.recall(Origin(log.stem), QUESTION).text
    assert archived(memory) == [FACT]


def test_a_replacement_that_fails_halfway_leaves_the_old_package(builtin, paths, cli, monkeypatch):
    stage = installer.stage_repository

    def stage_a_broken_recipe(folder):
        stage(folder)
        recipe = folder / "packages/memory_honcho.yaml"
        recipe.write_text(recipe.read_text().replace("append: true", "before: no_such_slot"))

    monkeypatch.setattr(installer, "stage_repository", stage_a_broken_recipe)
    before = snapshot(paths.core_folder)
    outcome = cli("install", "--demiurge", PYTHON, "--yes")
    assert (outcome.code, "Could not install" in outcome.err) == (1, True)
    assert snapshot(paths.core_folder) == before
    assert cli("status", "--json").json["pending"] == 0


def test_an_unknown_core_stops_the_install(home, cli):
    before = snapshot(home)
    outcome = cli("install", "--demiurge", PYTHON, "--core", "gardener", "--yes")
    assert (outcome.code, "Choose assistant or evolver" in outcome.err) == (1, True)
    assert snapshot(home) == before
