"""The slots and tools, loaded as Demiurge loads them: one copy of the lib for each."""

import json
import sqlite3
import subprocess
import sys
import threading

import pytest
import yaml

from memory_honcho.hosts.demiurge.installer import stage_repository
from memory_honcho.hosts.demiurge.rehearsal import Rehearsal
from memory_honcho.tool_schemas import TOOLS
from support.helpers import ROOT, archived, eventually, files_holding, spawn, write_builtin_outbox

FACT = "My cat is called Biscuit and she is allergic to tuna"
QUESTION = "What food should I keep away from my cat?"
STRANGER = {"channel": "telegram", "telegram_user_id": 17, "telegram_chat_type": "private", "conversation_key": "dm"}


@pytest.fixture
def host(paths, configure, tmp_path):
    rehearsal = Rehearsal(paths, tmp_path / "garden")
    yield rehearsal
    rehearsal.quit()
    # The copies have guards of their own, which the `bugs` fixture cannot reach.
    assert not files_holding(paths.data, "Unexpected")


def open_a_channel(paths):
    (paths.core_folder / "agent.yaml").write_text("channels: {telegram: {enabled: true}}")


def test_a_fact_is_in_the_prompt_after_a_restart_and_nothing_is_written_under_agents(host, paths, memory):
    assert host.start("first").startswith("# Honcho Memory")
    assert host.turn("first", FACT, "Noted.").system == []
    host.quit()
    [block] = host.turn("second", QUESTION, "Tuna.").system
    assert block.startswith("<memory-context>\n")
    assert FACT in block
    assert archived(memory) == [FACT, "Noted.", QUESTION, "Tuna."]
    assert not files_holding(paths.home / "agents", "Biscuit")


def test_recall_placement_user_leaves_the_system_prompt_alone(host, configure):
    configure(recall_placement="user")
    host.turn("first", FACT, "Noted.")
    prompt = host.turn("second", QUESTION, "Tuna.")
    assert (prompt.system, FACT in prompt.user[0]) == ([], True)


def test_a_failed_or_machine_turn_is_not_stored_and_a_photo_is_a_marker(host, memory):
    host.turn("now", "This one fails", None)
    host.turn("run", "You check the greenhouse sensors", "Fine.", {"channel": "schedule", "trigger": "schedule"})
    host.turn("now", "Is this fern healthy?", "Yes.", attachments=[{"kind": "image", "text": "secret", "data": "AAAA"}])
    assert archived(memory) == ["[image]\nIs this fern healthy?", "Yes."]


class FirstMessages(list):
    """Demiurge reads no message past a session's 10,000th."""

    def append(self, message):
        pass


class BusyHistory(list):
    def __getitem__(self, _part):
        raise sqlite3.OperationalError("database is locked")


@pytest.mark.parametrize("history", [FirstMessages, BusyHistory])
def test_a_turn_that_the_hosts_history_cannot_give_is_stored_without_its_block(host, configure, memory, paths, history):
    configure(recall_placement="user")
    host.turn("first", FACT, "Noted.")
    host._histories["second"] = history(host._histories["first"] * 5_000)
    prompt = host.turn("second", QUESTION, "Tuna.")
    assert FACT in prompt.user[0]
    assert archived(memory) == [FACT, "Noted.", QUESTION, "Tuna."]
    assert ["Demiurge's history" in notice for notice in prompt.notices] == [True] * (history is BusyHistory)
    paths.log.unlink(missing_ok=True)  # The fixture would take the host's error for a bug of ours.


@pytest.mark.parametrize("capture", [True, False])
def test_the_hosts_last_six_messages_are_not_repeated(host, configure, capture):
    host.turn("now", FACT, "Noted.")
    configure(capture=capture)
    assert host.turn("now", QUESTION, "Tuna.").system == []
    for _ in range(2):
        host.turn("now", "ok", "ok")
    assert FACT in host.turn("now", QUESTION, "Tuna.").system[0]


def test_the_bootstrap_has_the_profile_only_while_no_channel_is_enabled(host, paths):
    host.tool("first", "honcho_profile", {"card": ["Name: Ilka"]})
    assert "Ilka" in host.start("second")
    open_a_channel(paths)
    assert "Ilka" not in host.start("third")
    (paths.core_folder / "agent.yaml").write_text("channels: [")
    assert "Ilka" not in host.start("fourth")


def test_notices_wait_for_the_operator(host, configure):
    configure(context_tokens="lots")
    assert host.turn("theirs", "hello", "hi", STRANGER).notices == []
    assert ["context_tokens" in notice for notice in host.turn("ours", "hello", "hi").notices] == [True]
    assert host.turn("ours", "hello", "hi").notices == []


def test_eight_copies_at_once_share_one_worker_and_store_each_turn_once(host, server, still):
    host.start("first")
    for name in TOOLS:
        assert host.tool("first", name, {"peer": "nobody"})["error"].startswith("peer")
    host.turn("first", "turn 0", "")
    start = threading.Barrier(4)
    chats = [spawn(lambda n=n: (start.wait(), host.turn(f"s{n}", f"turn {n}", ""))) for n in range(1, 5)]
    assert [chat.exception(60) for chat in chats] == [None] * 4
    eventually(lambda: len(server.texts()) == 5)
    assert (
        len([name for name in sys.modules.copy() if name.startswith(host._prefix) and name.endswith(".memory_honcho")])
        == 8
    )
    assert len([name for name in sys.modules.copy() if name.startswith(host._prefix) and name.endswith(".memory")]) == 1
    still.flush()
    assert sorted(server.texts()) == [f"turn {n}" for n in range(5)]


@pytest.mark.parametrize("gateway", [False, True])
def test_the_builtin_packages_pending_turns_are_taken_once(host, paths, server, cli, gateway):
    if gateway:
        open_a_channel(paths)
    outbox = write_builtin_outbox(paths)
    outbox.write_text(outbox.read_text() + '{"torn')
    before = outbox.read_bytes()
    host.turn("first", "hello", "")
    eventually(lambda: server.workspace("orchard").messages)
    host.quit()
    assert "Line 3" in cli("flush").err
    held = [
        (m["session_id"], m["peer_id"], m["content"], m["created_at"]) for m in server.workspace("orchard").messages
    ]
    assert held == [
        ("old-session", "old-peer", "question 1", "2023-11-14T22:13:20Z"),
        ("old-session", "old-ai", "answer 1", "2023-11-14T22:13:20Z"),
    ]
    assert outbox.read_bytes() == before
    # Behind a gateway that package made everybody one peer, so the turn may be anybody's.
    assert ("question 1" in cli("recall", "question 1").out) != gateway


def test_a_slot_imports_neither_the_sdk_nor_the_command_lines_libraries(paths, tmp_path):
    code = f"""
import sys
from pathlib import Path
from memory_honcho.hosts.demiurge.rehearsal import Rehearsal
from memory_honcho.settings.paths import Paths
host = Rehearsal(Paths.find(), Path({str(tmp_path)!r}))
host.start("s"); host.turn("s", "my cat?", "hi"); host.tool("s", "honcho_search", dict(query="cat"))
print(sorted({{"honcho", "httpx", "numpy", "rich", "typer"}} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_the_staged_repository_has_every_component_of_the_recipe(tmp_path):
    stage_repository(tmp_path)
    manifests = {"lib": "config.yaml", "tool": "tool.yaml", "skill": "SKILL.md"}
    components = yaml.safe_load((tmp_path / "packages/memory_honcho.yaml").read_text())["components"]
    assert len(components) == 10
    for component in components:
        manifest = tmp_path / component["kind"] / component["source"] / manifests.get(component["kind"], "slot.yaml")
        assert ("failure_policy: soft" in manifest.read_text()) == ("pipeline" in component)
    assert not [path for path in tmp_path.rglob("*") if path.is_symlink() or path.name in ("__pycache__", "cli")]


def test_each_tool_has_its_risk_and_approval():
    manifests = {name: yaml.safe_load((ROOT / "tools" / name / "tool.yaml").read_text()) for name in TOOLS}
    assert {(one["risk"], one["capability"]) for one in manifests.values()} == {("medium", "network.fetch")}
    assert [name for name, one in manifests.items() if one["approval_policy"] != "auto"] == ["honcho_conclude"]
    assert "anyOf" not in json.dumps(manifests)
