import json
import os
import subprocess
import time

import pytest

from memory_honcho import Origin
from memory_honcho.hosts.demiurge import history as history
from memory_honcho.importers.history import AUTOMATIC, UNFINISHED
from memory_honcho.model.records import Record
from support.demiurge_runtime import TUI, Runtime
from support.helpers import OPERATOR, archived, direct, group, put

AT = 1772443800


def telegram(sender, kind="private"):
    key = f"telegram:dm:{sender}" if kind == "private" else "telegram:group:-100"
    return {"channel": "telegram", "telegram_user_id": sender, "telegram_chat_type": kind, "conversation_key": key}


@pytest.fixture
def runtime(paths):
    return Runtime(paths)


def records(memory):
    return list(memory._wiring.archive.inventory.records())


def files(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_each_turn_has_its_time_sender_and_audience(runtime, memory, cli):
    runtime.turn("s1", TUI, "My kayak is orange.", "Let me look.", "", "Found it.")
    runtime.turn("s2", telegram("111"), "My kayak is stolen.", "Sorry.")
    runtime.turn("s3", telegram("111", "group"), "The club kayak is green.", "Good.")
    runtime.turn("s3", telegram("222", "group"), "Its paddle is red.", "Fine.")
    before = files(runtime.folder)
    assert cli("import", "--history", "--json").json["added"]["messages"] == 8
    assert files(runtime.folder) == before
    assert [(r.text, r.at, r.conversation) for r in records(memory)[:2]] == [
        ("My kayak is orange.", AT, "garden"),
        ("Let me look.\n\nFound it.", AT, "garden"),
    ]
    blocks = [memory.recall(origin, "kayak").text for origin in (OPERATOR, direct("111"), group("333"))]
    seen = [[word for word in ("orange", "stolen", "green") if word in block] for block in blocks]
    assert seen == [["orange"], ["stolen", "green"], ["green"]]


def test_a_program_that_names_no_host_gets_demiurges_chats(runtime, memory):
    runtime.turn("s1", TUI, "My kayak is orange.", "Noted.")
    memory.admin.import_([memory.admin.history()])
    assert archived(memory) == ["My kayak is orange.", "Noted."]


def test_only_what_the_output_slot_would_have_stored(runtime, memory, cli):
    runtime.turn("s1", TUI, "kept", "kept too")
    runtime.turn("s1", TUI, "interrupted", "half", status="cancelled")
    runtime.turn("s1", TUI | {"trigger": "background_task"}, "a task ended", "ok")
    runtime.turn("s2", {"channel": "schedule"}, "check the sensors", "ok")
    runtime.turn("s3", TUI, "to another core", "ok", core="evolver")
    runtime.turn("s4", telegram("111"), "failed", status="failed")
    runtime.turn("s4", TUI, "the operator resumes it", "ok")
    runtime.turn("s5", telegram("222"), "the log is torn", "ok", logged=False)
    runtime.turn("s5", TUI, "so whose session is this?", "ok")
    assert cli("import", "--history", "--json").json["skipped"] == {
        UNFINISHED: 2,
        AUTOMATIC: 2,
        history.OTHER_AUDIENCE: 1,
        history.NO_SENDER: 2,
    }
    memory.remember(Origin("s4"), "the operator resumes it again", "ok")
    assert archived(memory) == ["kept", "kept too"]


def test_a_session_keeps_the_audience_of_its_past(runtime, memory, cli):
    runtime.turn("s1", telegram("111"), "Mine", "Yours")
    cli("import", "--history")
    memory.remember(Origin("s1"), "the operator resumes it", "ok")
    memory.remember(direct("111", session="s1"), "Still mine", "")
    assert archived(memory) == ["Mine", "Yours", "Still mine"]


def test_turns_stored_live_or_forgotten_stay_as_they_are_under_a_new_strategy(runtime, memory, cli, configure):
    origin = Origin("s1", directory=runtime.workspace)
    for text in ("stored live", "forgotten"):
        memory.remember(origin, text, "ok", turn=runtime.turn("s1", TUI, text, "ok"))
    cli("forget", "--id", records(memory)[2].id, "--yes")
    configure(session_strategy="per-session")
    turn = runtime.turn("s1", TUI, "new", "fine")
    report = cli("import", "--history", "--json").json
    assert (report["added"]["messages"], report["present"], report["forgotten"]) == (2, 3, 1)
    memory.remember(origin, "new", "fine", turn=turn)
    assert archived(memory) == ["stored live", "ok", "ok", "new", "fine"]


def test_what_the_built_in_package_handled_is_neither_doubled_nor_sent_again(runtime, memory, cli, server, paths):
    delivered, copied, waiting, _ = (runtime.turn("s1", TUI, t) for t in ("delivered", "copied", "waiting", "older"))
    (folder := paths.core_folder / "memory" / "honcho").mkdir(parents=True)
    (folder / "synced_turns.json").write_text(json.dumps({delivered: AT, copied: AT}))
    session = {"workspace_id": "demiurge", "session_id": "old", "user_peer_id": "u", "assistant_peer_id": "a"}
    line = {"turn_id": waiting, "session": session, "user_text": "waiting", "created_at": AT}
    (folder / "outbox.jsonl").write_text(json.dumps(line))
    put(memory, [Record("m_1", "message", "copied", AT + 5, "owner", "user", "owner", "old", "private")])
    cli("import", "--history")
    assert sorted(archived(memory)) == ["copied", "delivered", "older", "waiting"]
    assert sorted(server.texts()) == ["older", "waiting"]


def test_a_preview_creates_nothing(runtime, cli, paths):
    runtime.turn("s1", TUI, "Hello", "Hi")
    assert (cli("import", "--history", "--preview", "--json").json["added"]["messages"], paths.data.exists()) == (
        2,
        False,
    )


def test_a_database_that_is_not_demiurges(runtime, cli):
    (runtime.folder / "runtime.sqlite3").write_text("something else " * 100)
    outcome = cli("import", "--history")
    assert (outcome.code, "Cannot read" in outcome.err) == (1, True)


REAL_CHATS = """
import asyncio, json, sys
from pathlib import Path
from demiurge.app import create_app
from demiurge.providers import LLMResponse, ToolCall
from demiurge.runtime.interaction_factory import runtime_factory_for_app
from demiurge.runtime.interactions import InteractionInbound

home, workspace, chats = Path(sys.argv[1]), Path(sys.argv[2]), json.loads(sys.argv[3])
replies = [LLMResponse("Let me look.", [ToolCall("tools_list")]), LLMResponse("Found it."), LLMResponse("Sorry.")]

class Model:
    async def complete(self, request):
        return replies.pop(0)

async def main():
    app = create_app(home=home, provider_name="fake", workspace=workspace)
    app.runner.provider = Model()
    for text, metadata in chats:
        channel, key = metadata.pop("channel"), metadata.pop("conversation_key", None)
        inbound = InteractionInbound(channel, text, "local", "chat", conversation_key=key, metadata=metadata)
        try:
            await (runtime_factory_for_app(app)(key).handle(inbound) if key else app.runner.run_turn(text))
        except IndexError:
            pass
    await app.close()

asyncio.run(main())
"""


@pytest.mark.skipif("DEMIURGE_PYTHON" not in os.environ, reason="DEMIURGE_PYTHON is not set")
def test_the_real_hosts_history(memory, cli, paths, tmp_path):
    (workspace := tmp_path / "garden").mkdir()
    chats = [("My kayak is orange.", TUI), ("Mine is stolen.", telegram("111")), ("No answer", telegram("111"))]
    started = int(time.time())
    command = [os.environ["DEMIURGE_PYTHON"], "-c", REAL_CHATS, paths.home, workspace, json.dumps(chats)]
    subprocess.run(command, check=True, cwd=workspace)
    assert cli("import", "--history", "--json").json["skipped"] == {UNFINISHED: 1}
    assert archived(memory) == ["My kayak is orange.", "Let me look.\n\nFound it.", "Mine is stolen.", "Sorry."]
    assert records(memory)[0].conversation == "garden"
    assert all(started <= record.at <= time.time() for record in records(memory))
    assert "stolen" in memory.recall(direct("111"), "What was stolen?").text
    assert "stolen" not in memory.recall(OPERATOR, "What was stolen?").text
