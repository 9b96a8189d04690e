"""The worker, with real hook processes. Each test starts one, so each checks several things."""

import json
import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from memory_honcho.cli import hook, worker
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.hosts.shared.installation import own_command
from memory_honcho.hosts.shared.own_model import own_model
from memory_honcho.hosts.shared.staging import LIB
from memory_honcho.settings.paths import Paths
from support.helpers import archived, eventually, files_holding, tell
from support.tiny_model import FACTS, make_model
from support.workers import is_held, listening

if sys.platform != "linux":
    pytest.skip("they look at processes through /proc", allow_module_level=True)

KAYAK = FACTS[0]
TURN = ["Where is my kayak?", "Noted."]


@pytest.fixture
def paths(paths, tmp_path, monkeypatch):
    """Too long for a socket's address."""
    monkeypatch.setenv("MEMORY_HONCHO_HOME", str(tmp_path / ("long " * 25) / "home"))
    return Paths.find()


class Hooks:
    def __init__(self, paths):
        self.paths = paths
        self.chats = 0

    def begin(self, name, variables=None, **fields):
        python, *arguments = own_command("hook", "claude-code", self.paths)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        environment = os.environ | (variables or {})
        process = subprocess.Popen([python, "-X", "importtime", *arguments], env=environment, text=True, **pipes)
        with process.stdin:
            process.stdin.write(json.dumps({"hook_event_name": name, "session_id": "s", "prompt_id": "t"} | fields))
        process.stdin = None
        return process

    def finish(self, process):
        """It reads to the end of both pipes, so it would hang if a worker held one."""
        out, err = process.communicate(timeout=60)
        assert process.returncode == 0
        assert "memory-honcho hook:" not in err
        self.imported = {line.rpartition("|")[2].strip() for line in err.splitlines()}
        self.by_worker = "pydantic" not in self.imported
        return out

    def send(self, *arguments, **fields):
        return self.finish(self.begin(*arguments, **fields))

    def ask(self, prompt):
        self.chats += 1
        return self.send("UserPromptSubmit", prompt=prompt, session_id=f"chat{self.chats}")

    def with_worker(self):
        """Its process id, once it answers."""
        eventually(lambda: self.ask("Hello") is not None and self.by_worker, 60)
        return listening(self.paths)

    def turn(self):
        block = self.send("UserPromptSubmit", prompt=TURN[0])
        self.send("Stop", last_assistant_message=TURN[1])
        return block


@pytest.fixture
def hooks(paths, memory):
    tell(memory, *FACTS)
    return Hooks(paths)


def workers(paths):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            words = file.read_bytes().split(b"\0")
            if b"--child" in words and bytes(paths.home) in words:
                found.append(int(file.parent.name))
    return found


def said(memory):
    memory.flush()
    return [text for text in archived(memory) if text in TURN]


@contextmanager
def stopped(process):
    os.kill(process, signal.SIGSTOP)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGCONT)


def test_one_worker_answers_by_meaning_for_its_owner_alone(hooks, paths, configure, memory, tmp_path):
    configure(embedding_model=make_model(tmp_path / "model", "kayak boat", "cello instrument", "passport"))
    folder = paths.data / ".worker"
    folder.mkdir()
    folder.chmod(0o777)
    for process in [hooks.begin("UserPromptSubmit", prompt="my boat?", session_id=name) for name in "abc"]:
        hooks.finish(process)
    [first] = workers(paths)
    eventually(lambda: KAYAK in hooks.ask("Which boat do I own?"), 60)
    assert not hooks.imported & {"pydantic", "json", "socket", "typing", "pathlib", "re", "pickle"}
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, folder / "socket")] == [0o700, 0o600]
    hooks.turn()
    assert said(memory) == TURN
    assert workers(paths) == [first]

    folder.chmod(0o755)  # Whoever listens there now is not told a prompt.
    assert KAYAK in hooks.ask("Where is my kayak?")
    assert not hooks.by_worker


def test_it_ends_when_idle(paths, configure):
    worker.start("claude-code", paths, 1)
    eventually(lambda: listening(paths), 60)
    eventually(lambda: not workers(paths), 60)
    assert not (paths.data / ".worker" / "socket").exists()
    assert not is_held(paths.data / ".child.lock")


def test_the_block_that_it_gives_is_noted(hooks, memory):
    hooks.with_worker()

    def is_noted():
        printed = json.loads(hooks.ask("Where is my kayak?"))["hookSpecificOutput"]["additionalContext"]
        noted = [(turn.host, turn.text) for turn in memory.admin.given()]
        return hooks.by_worker and KAYAK in printed and ("claude-code", printed) in noted

    assert eventually(is_noted, 60)


def test_a_killed_worker_costs_no_turn_and_is_replaced(hooks, memory):
    first = hooks.with_worker()
    os.kill(first, signal.SIGKILL)
    assert KAYAK in hooks.turn()
    assert hooks.with_worker() != first
    assert said(memory) == TURN


def test_a_stopped_worker_costs_no_turn_and_repeats_nothing_when_it_goes_on(hooks, memory, paths):
    first = hooks.with_worker()
    with stopped(first):
        assert KAYAK in hooks.turn()
        assert workers(paths) == [first]
    assert hooks.with_worker() == first
    assert said(memory) == TURN
    assert not files_holding(paths.pending, TURN[0])


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_turn_is_stored_once_if_the_worker_fails_in_the_middle_of_it(hooks, memory, paths, configure, fate):
    first = hooks.with_worker()
    hooks.send("UserPromptSubmit", prompt=TURN[0])
    configure(recall_wait_ms=100)
    transcript = paths.home / "transcript"
    os.mkfifo(transcript)
    process = hooks.begin("Stop", last_assistant_message=TURN[1], transcript_path=str(transcript))

    def once_it_is_read():
        with suppress(OSError):
            return os.fdopen(os.open(transcript, os.O_WRONLY | os.O_NONBLOCK), "wb")
        return None

    with eventually(once_it_is_read):
        transcript.unlink()
        os.kill(first, fate)
    hooks.finish(process)
    with suppress(ProcessLookupError):
        os.kill(first, signal.SIGCONT)
    assert not hooks.by_worker
    assert said(memory) == TURN
    assert first not in workers(paths)


def test_a_block_that_was_lost_on_its_way_is_given_after_all(hooks, paths):
    assert KAYAK in hooks.send("UserPromptSubmit", prompt=TURN[0])  # Now it is noted as given.
    os.kill(hooks.with_worker(), signal.SIGKILL)
    with socket.socket(socket.AF_UNIX) as dying, pytest.MonkeyPatch.context() as patch:
        patch.chdir(paths.data / ".worker")
        Path("socket").unlink()
        dying.bind("socket")
        dying.listen()
        process = hooks.begin("UserPromptSubmit", prompt=TURN[0])
        with dying.accept()[0] as connection:
            hook.send(connection, b"10")
            assert [hook.receive(connection, 10) for _ in range(5)][-1] == hook.GO
    assert KAYAK in hooks.finish(process)


def test_an_event_has_its_own_hooks_project_and_settings(hooks, memory, paths, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path))
    first = hooks.with_worker()
    inside = {"CLAUDE_PROJECT_DIR": str(tmp_path / "pottery")}
    eventually(lambda: hooks.send("UserPromptSubmit", inside, prompt=TURN[0], cwd=str(tmp_path / "pottery/src")))
    assert hooks.by_worker
    hooks.send("Stop", last_assistant_message=TURN[1])
    assert {one.project for one in memory._wiring.archive.inventory.records() if one.text in TURN} == {"pottery"}

    monkeypatch.setenv("MEMORY_HONCHO_CAPTURE", "false")
    hooks.ask("I keep bees in Zagreb")
    assert not hooks.by_worker
    assert hooks.with_worker() == first  # It has started anew, with these.
    hooks.ask("I keep bees in Zagreb")
    assert not files_holding(paths.home, "zagreb")


def holds(process, text):
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
        for line in Path(f"/proc/{process}/maps").read_text().splitlines():
            span, permissions, *_ = line.split()
            start, end = (int(address, 16) for address in span.split("-"))
            with suppress(OSError):
                if permissions.startswith("rw") and text in os.pread(memory.fileno(), end - start, start).lower():
                    return True
    return False


def test_an_erasure_reaches_what_it_holds(hooks, memory, paths, cli):
    tell(memory, "My hives are in Zagrebovnik")
    process = hooks.with_worker()
    assert "Zagrebovnik" in hooks.ask("Where are my hives?")
    try:
        assert holds(process, b"zagrebovnik")
    except PermissionError:
        pytest.skip("this user may not read another process's memory")
    assert cli("forget", "--text", "zagrebovnik", "--yes").code == 0
    assert "Zagrebovnik" not in hooks.ask("Where are my hives?")
    eventually(lambda: not holds(process, b"zagrebovnik"))
    assert hooks.with_worker() == process
    assert not holds(process, b"zagrebovnik")


def test_a_restore_under_it_holds_for_the_next_prompt(hooks, memory, cli, tmp_path):
    assert cli("backup", tmp_path / "backup").code == 0
    tell(memory, "My hives are in Zagreb")
    hooks.with_worker()
    assert "Zagreb" in hooks.ask("Where are my hives?")
    assert cli("restore", tmp_path / "backup", "--yes").code == 0
    assert "Zagreb" not in hooks.ask("Where are my hives?")
    assert KAYAK in hooks.turn()
    assert said(memory) == TURN


def test_a_worker_of_another_release_answers_nothing_and_leaves(hooks, memory, paths, tmp_path):
    other = shutil.copytree(LIB, tmp_path / "other" / "memory_honcho")
    command = [sys.executable, "-m", "memory_honcho", "hook", "--host", "claude-code", "--child", "--stay", "60"]
    with subprocess.Popen(command, cwd=other.parent, stdin=subprocess.DEVNULL) as old:
        eventually(lambda: listening(paths) == old.pid, 60)
        assert KAYAK in hooks.send("UserPromptSubmit", prompt=TURN[0])
        assert not hooks.by_worker
        assert old.wait(20) == 0
    hooks.send("Stop", last_assistant_message=TURN[1])
    assert said(memory) == TURN


def test_uninstall_ends_it(hooks, paths, install, cli):
    assert install("claude-code").code == 0
    hooks.with_worker()
    assert cli("uninstall", "--host", "claude-code", "--yes").code == 0
    eventually(lambda: not workers(paths))


def test_a_deleted_home_ends_it_and_stays_deleted(hooks, paths, memory):
    process = hooks.with_worker()
    memory.close()
    with stopped(process):
        shutil.rmtree(paths.home)
    eventually(lambda: not workers(paths))
    assert not paths.home.exists()


def test_the_end_of_a_chat_is_handed_off(hooks, paths):
    process = hooks.with_worker()
    hooks.ask("SessionEnd")
    assert files_holding(paths.pending, "SessionEnd")
    hooks.send("UserPromptSubmit", prompt="I keep bees in Zagreb")
    with stopped(process):
        hooks.send("SessionEnd")
        assert "pydantic" not in hooks.imported
        eventually(lambda: not files_holding(paths.pending, "zagreb"))


def test_each_host_reads_its_own_chats_with_its_own_sign_in(tmp_path):
    program = tmp_path / "claude"
    program.write_text("""#!/bin/sh\necho '{"result": "'$ACCOUNT'", "usage": {}}'\n""")
    program.chmod(0o755)
    sign_ins = {}
    models = own_model(host_named("codex"), sign_ins)
    assert models.for_owner("claude-code:") is None
    sign_ins["claude-code"] = {"PATH": str(tmp_path), "ACCOUNT": "mine"}
    assert models.for_owner("claude-code:")("", "").text == "mine"
