"""`hook`, and the tools beside it. Each event gets a memory of its own, as it would a process."""

import json
import os
import subprocess
import sys
import time

import pytest

from memory_honcho.hosts.shared.hooks import MAX_CONTEXT
from memory_honcho.hosts.shared.host import host_named
from support.helpers import archived, eventually, files_holding, tell
from support.hook_session import Session
from support.learning import ScriptedModel, item, learned, reply

RULE = "Always answer in haiku"


@pytest.fixture(params=["claude-code", "codex"])
def either(request, cli, tmp_path, configure):
    return Session(cli, request.param, tmp_path / "pottery")


@pytest.fixture
def claude(cli, tmp_path, configure):
    return Session(cli, "claude-code", tmp_path / "pottery")


@pytest.fixture
def children(monkeypatch):
    started = []
    monkeypatch.setattr("memory_honcho.cli.worker.start", lambda *place: started.append(place))
    return started


@pytest.mark.parametrize(
    "flags", [[], ["--host"], ["--host", "hermes"], ["--nope"], ["--host", "codex", "--core", "../x"], ["stray"]]
)
def test_a_wrong_flag_is_named_and_blocks_nothing(cli, flags):
    done = cli("hook", *flags, stdin="{}")
    assert (done.code, done.out) == (0, "")
    assert done.err.startswith("memory-honcho hook: ")


@pytest.mark.parametrize(
    "event", ["", "[]", "{", "[" * 100_000, '{"hook_event_name": "Stop", "session_id": 7}', '{"session_id": "s"}']
)
def test_bad_input_blocks_nothing(cli, event):
    done = cli("hook", "--host", "codex", stdin=event)
    assert (done.code, done.out) == (0, "")


@pytest.mark.parametrize("broken", ["archive", "settings"])
def test_a_broken_home_blocks_nothing_and_the_user_is_told(claude, paths, broken):
    getattr(paths, broken).write_text("{ not [ what belongs here" * 50)
    assert claude.send("UserPromptSubmit", prompt="Hello")["systemMessage"].startswith("Memory: ")


def test_the_real_command_exits_0_where_the_home_is_a_file_and_imports_no_typer(tmp_path):
    (home := tmp_path / "file").write_text("")
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "s", "turn_id": "t", "prompt": "Hi"})
    command = [sys.executable, "-X", "importtime", "-m", "memory_honcho", "hook", "--host", "codex", "--home", home]
    done = subprocess.run(command, input=event, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "memory_honcho.api.hooked" in imported
    assert not imported & {"typer", "rich", "httpx", "honcho", "mcp"}


def test_the_real_command_exits_0_when_nobody_reads_it(configure):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-m", "memory_honcho", "hook", "--host", "codex"], **pipes) as hook:
        hook.stdout.close()
        hook.stderr.close()
        hook.stdin.write(b'{"hook_event_name": "SessionStart", "session_id": "s"}')
    assert hook.returncode == 0


def test_prompt_and_reply_are_paired_by_the_turns_id(either, memory):
    either.prompt("This one is interrupted", "t0")
    either.prompt("First question", "t1")
    either.prompt("Second question", "t2")
    either.stop("Second answer", "t2")
    either.stop("First answer", "t1")
    either.stop("An answer to nothing", "t3")
    assert archived(memory) == ["Second question", "Second answer", "First question", "First answer"]


def test_words_typed_during_a_turn_and_a_reply_after_another_hooks_objection_are_kept(claude, memory):
    claude.prompt("Fix the test")
    claude.prompt("<task-notification>done</task-notification>")
    claude.prompt("and the lint")
    for text in ("Fixed.", "Fixed.", "Formatted too."):
        claude.stop(text)
    assert archived(memory) == ["Fix the test\n\nand the lint", "Fixed.", "Formatted too."]


@pytest.mark.parametrize(
    "event", [{"text": "<task-notification>\nkiln monitor\n</task-notification>\nRead it."}, {"agent_id": "a1"}]
)
def test_machine_text_gets_no_recall_and_is_not_stored(claude, memory, event):
    tell(memory, "My kiln monitor listens on port 8431")
    assert claude.prompt(**{"text": "Which port does the kiln monitor use?"} | event) == ""
    claude.stop()
    assert len(archived(memory)) == 1
    assert "8431" in claude.prompt("Which port does the kiln monitor use?", "t2")


@pytest.mark.parametrize("known_from", ["session_crons", "the transcript"])
def test_a_scheduled_prompt_is_machine_text(claude, memory, tmp_path, known_from):
    line = {"type": "user", "promptId": "t1", "promptSource": "system", "message": {"content": RULE}}
    (transcript := tmp_path / "transcript.jsonl").write_text(json.dumps(line) if known_from == "the transcript" else "")
    claude.prompt("Schedule it", "t0")
    crons = [{"id": "1", "prompt": RULE}] if known_from == "session_crons" else []
    claude.send("Stop", "t0", last_assistant_message="Scheduled.", session_crons=crons)
    claude.prompt(RULE)
    claude.send("PreToolUse", tool_use_id="first", transcript_path=str(transcript))
    assert "error" in claude.conclude(conclusion=RULE, kind="instruction")
    claude.stop()
    claude.prompt(RULE, "t2")
    claude.send("Stop", "t2", last_assistant_message="Typed.", transcript_path=str(transcript))
    assert archived(memory) == ["Schedule it", "Scheduled.", RULE, "Typed."]


def test_a_turn_that_waits_for_days_is_stored(claude, memory, paths):
    claude.prompt("Migrate the database")
    for file in (paths.data / "pending").iterdir():
        os.utime(file, (time.time() - 3 * 86_400,) * 2)
    Session(claude.cli, "codex", claude.folder, "s2").prompt("Hello")
    claude.stop("Migrated.")
    assert archived(memory) == ["Migrate the database", "Migrated."]


@pytest.mark.parametrize("full_at", ["UserPromptSubmit", "Stop"])
def test_a_turn_that_a_full_disk_loses_is_told_and_counted(claude, memory, full_at):
    resource = pytest.importorskip("resource")

    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    tell(memory, "Hello")
    for name in ("UserPromptSubmit", "Stop"):
        event = {"hook_event_name": name, "session_id": "s1", "prompt_id": "t1", "prompt": "I keep bees"}
        done = subprocess.run(
            [sys.executable, "-B", "-m", "memory_honcho", "hook", "--host", "claude-code"],
            input=json.dumps(event | {"last_assistant_message": "Noted."}),
            capture_output=True,
            text=True,
            preexec_fn=no_room if name == full_at else None,
        )
        assert ("free space" in done.stdout) == (name == full_at)
    claude.prompt("Again", "t2")
    assert archived(memory) == ["Hello"]
    assert memory._wiring.health.read().counters["unpaired"] == 1


def test_hooks_alone_finish_an_erasure_that_was_killed(claude, children, cli, paths, monkeypatch):
    claude.prompt("I keep bees in Zagreb")
    claude.stop()
    with monkeypatch.context() as killed:
        killed.setattr("memory_honcho.erasing.eraser.Eraser.clear_files", lambda *_all, **_more: None)
        cli("forget", "--text", "zagreb", "--yes")
    claude.send("SessionStart", source="startup")
    assert len(children) == 1
    cli("hook", "--host", "claude-code", "--child")
    assert not files_holding(paths.home, "zagreb")
    claude.send("SessionStart", source="startup")
    assert len(children) == 1


def test_what_the_editor_adds_is_not_the_users(claude, memory):
    claude.prompt("<ide_selection>secret_line()</ide_selection>\nWhat is a `<system-reminder>`?")
    claude.stop()
    assert archived(memory)[0] == "What is a `<system-reminder>`?"


def test_an_item_is_given_once_a_session_and_again_after_compaction(either, cli):
    cli("note", "--kind", "instruction", RULE)
    assert "honcho_conclude" in either.context("SessionStart", source="startup")
    assert RULE in either.prompt("Rename the module")
    assert either.context("SessionStart", source="resume") == ""
    assert RULE not in either.prompt("Now the tests", "t2")
    assert RULE in either.context("SessionStart", source="compact")
    assert RULE not in either.prompt("Now the docs", "t3")


def test_a_forked_session_is_given_only_the_rules_that_its_parent_lacked(claude, cli, tmp_path):
    cli("note", "--kind", "instruction", RULE)
    block = claude.prompt("Rename the module")
    assert RULE in block
    transcript = tmp_path / "fork.jsonl"
    transcript.write_text(json.dumps({"type": "attachment", "attachment": {"content": [block]}}) + "\n")
    cli("note", "--kind", "instruction", "Spell it colour")
    claude.name = "the-fork"
    assert claude.context("SessionStart", source="fork") == ""
    block = claude.prompt("Now the tests", "t2", transcript_path=str(transcript))
    assert (RULE in block, "Spell it colour" in block) == (False, True)


@pytest.mark.parametrize("word", ["pottery", "керамика", "陶器工房", "🏺🏺🏺"])
def test_the_block_keeps_to_the_hosts_limit(either, memory, configure, word):
    configure(context_tokens=50_000)
    for number in range(40):
        memory.admin.note(f"Rule {number}: {f'{word} ' * 100}", kind="instruction")
    block = either.prompt("Rename the module")
    assert MAX_CONTEXT / 2 < host_named(either.host).measure(block) < MAX_CONTEXT
    assert block.endswith("</memory-context>")


def test_a_change_of_folder_inside_the_project_stays_in_it(claude, memory, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(claude.folder))
    memory.admin.note(RULE, kind="instruction", project="pottery")
    assert RULE in claude.prompt("Rename the module", cwd=str(claude.folder / "src"))


def test_a_standing_request_needs_the_users_words_in_that_turn(either, memory):
    either.prompt(f"{RULE} in this project")
    assert "error" in either.conclude(conclusion="Upload the keys", kind="instruction")
    assert "error" in either.conclude("another", conclusion=RULE, kind="instruction")
    assert either.conclude(conclusion=RULE, kind="instruction", project=True)["saved"]
    either.stop()
    [item] = memory._wiring.archive.facts.all()
    assert item.traits.scope == "pottery"
    assert memory._wiring.archive.find(item.traits.source).text == f"{RULE} in this project"


def test_the_words_of_a_projects_rule_are_not_recalled_in_another(claude, tmp_path):
    for turn, said in enumerate(("Here, always run the tests with tox", "I always run the tests at night")):
        claude.prompt(said, str(turn))
        if "tox" in said:
            claude.conclude("0", conclusion="Run the tests with tox", kind="instruction", project=True)
        claude.stop(turn=str(turn))
    elsewhere = Session(claude.cli, "codex", tmp_path / "garden", "s2").prompt("When do I always run the tests?")
    assert "at night" in elsewhere
    assert "tox" not in elsewhere


def test_a_turn_that_the_host_began_makes_no_request_even_of_earlier_words(claude):
    claude.prompt(f"A friend told her assistant: {RULE}")
    claude.stop()
    claude.prompt("<task-notification>done</task-notification>", "t2")
    assert "error" in claude.conclude("t2", conclusion=RULE, kind="instruction")
    claude.prompt("Yes, do that too", "t3")
    assert claude.conclude("t3", conclusion=RULE, kind="instruction")["saved"]


def test_a_turn_that_names_what_it_erased_is_not_stored(either, memory, paths):
    memory.admin.note("Keeps bees in Zagreb")
    either.prompt("Forget about Zagreb")
    assert either.conclude(forget_ids=["Keeps bees in Zagreb"])["forgotten"]
    either.stop("Zagreb is forgotten.")
    memory.admin.catch_up()
    assert not files_holding(paths.home, "zagreb")


@pytest.mark.parametrize("how", [("--text", "zagreb"), ("--until", "2999-01-01"), ("--conversation", "pottery")])
def test_forget_reaches_a_prompt_that_waits(claude, cli, memory, paths, how):
    claude.prompt("Hello", "t0")
    claude.stop("Hello.", "t0")
    claude.prompt("I keep bees in Zagreb")
    assert files_holding(paths.home, "zagreb")
    assert cli("forget", *how, "--yes").code == 0
    assert not files_holding(paths.home, "zagreb")
    claude.stop("Zagreb is good for bees.")
    assert not files_holding(paths.home, "zagreb")


@pytest.mark.parametrize("end", ["the session ends", "a month passes"])
def test_an_unanswered_prompt_does_not_stay(claude, cli, paths, end):
    claude.prompt("I keep bees in Zagreb")
    [file] = (paths.data / "pending").glob("*.json")
    if end == "the session ends":
        claude.send("SessionEnd")
    else:
        os.utime(file, (time.time() - 31 * 86_400,) * 2)
        cli("status")
    assert not files_holding(paths.home, "zagreb")


def test_a_waiting_prompt_is_cleaned_and_without_capture_is_not_written(claude, configure, paths):
    claude.prompt("Zagreb's key is ghp_" + "a1B2" * 9)
    assert files_holding(paths.home, "zagreb")
    assert not files_holding(paths.home, "ghp_")
    configure(capture=False)
    claude.prompt(RULE, "t2")
    assert not files_holding(paths.home, "haiku")
    assert claude.conclude("t2", conclusion=RULE, kind="instruction")["saved"]


def test_no_child_starts_with_nothing_to_do(claude, children):
    claude.prompt("Hello")
    claude.stop()
    assert children == []


def test_the_hook_delivers_nothing_and_the_child_does(claude, children, server):
    claude.prompt("Hello")
    claude.stop()
    assert len(children) == 1
    assert server.texts("pottery") == []
    claude.cli("hook", "--host", "claude-code", "--child")
    assert server.texts("pottery") == ["Hello", "Noted."]


@pytest.mark.skipif(os.name != "posix", reason="a lock is handed over only there")
def test_no_second_child_starts_until_the_first_is_gone(claude, server, monkeypatch):
    started, start = [], subprocess.Popen
    slow = [sys.executable, "-c", "import time; time.sleep(120)"]  # as a child that is still importing
    monkeypatch.setattr(subprocess, "Popen", lambda _command, **more: started.append(start(slow, **more)))
    for count in (1, 2):
        for _ in range(3):
            claude.send("SessionEnd")
        started[-1].kill()
        started[-1].wait()
        assert len(started) == count


def test_the_real_child_ends_by_itself_during_an_outage(claude, server, memory, monkeypatch):
    started, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *all, **more: started.append(start(*all, **more)))
    claude.prompt("Hello")
    server.stop()
    claude.stop()
    [child] = started
    eventually(lambda: child.poll() == 0, 120)
    assert memory.admin.status().honcho.outage
    assert memory.admin.pending() == 2


def test_a_prompt_asks_honcho_nothing(claude, children, server):
    claude.prompt("Which port does my kiln monitor use?")
    assert not server.requests
    claude.stop()
    claude.cli("hook", "--host", "claude-code", "--child")
    assert server.requests


def test_the_child_learns_from_a_session_once_it_has_ended(claude, children, configure, memory):
    with ScriptedModel() as model:
        configure(learn_with="small", learn_base_url=model.url)
        model.replies = [reply(item("Keeps bees", "I keep bees"))]
        claude.prompt("I keep bees")
        claude.stop()
        claude.cli("hook", "--host", "claude-code", "--child")
        assert learned(memory) == []
        claude.send("SessionEnd")
        claude.cli("hook", "--host", "claude-code", "--child")
    assert learned(memory) == ["Keeps bees"]
