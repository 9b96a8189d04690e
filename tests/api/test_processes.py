"""Delivery through what only a real process can meet: kill -9, exit, a fork, a full or read-only disk."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

from support.helpers import OPERATOR, ROOT, archived, let_doubts_settle

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals and resource limits")


def start(code, *arguments):
    script = f"import os, sys\nfrom memory_honcho import Memory, Origin\nmemory = Memory()\n{textwrap.dedent(code)}"
    return subprocess.Popen(
        [sys.executable, "-c", script, *map(str, arguments)], stdin=-1, stdout=-1, stderr=-1, text=True
    )


def finish(process):
    out, err = process.communicate(timeout=60)
    assert (process.returncode, err) == (0, "")
    return out


@posix_only
def test_kill_9_at_every_step_of_storing_and_draining(tmp_path, server, open_memory):
    subprocess.run([sys.executable, ROOT / "tests/support/crashing.py", tmp_path / "homes", server.url], check=True)
    homes = list((tmp_path / "homes").iterdir())
    assert len(homes) > 30
    for home in homes:
        memory = open_memory(home)
        let_doubts_settle(memory.paths)
        memory.flush()
        held, stored = server.workspace(f"w{home.name}").texts(), len(list(home.glob("stored-*")))
        whole_turns = [f"{word} {number}" for number in range(len(held) // 2) for word in ("question", "answer")]
        assert held == archived(memory) == whole_turns, f"killed at step {home.name}"
        assert len(held) // 2 in (stored, stored + 1)


def test_processes_store_and_drain_at_once(server):
    code = """
        for number in range(8):
            memory.remember(Origin(conversation=sys.argv[1]), f"turn {number}", "")
        memory.flush()
    """
    for process in [start(code, name) for name in "abc"]:
        finish(process)
    assert [server.texts(name) for name in "abc"] == [[f"turn {number}" for number in range(8)]] * 3


def test_exit_with_a_request_open_is_clean_and_the_next_run_sends_the_rest(server, still, paths, configure):
    configure(timeout_seconds=600)
    hang = server.fail("hang", "add_messages")
    process = start("memory.remember(Origin(), 'hello', 'hi'); sys.stdin.read()")
    assert hang.reached.wait(30)
    finish(process)
    server.heal()
    let_doubts_settle(paths)
    still.flush()
    assert server.texts() == ["hello", "hi"]


@posix_only
def test_a_forked_child_gets_a_worker_of_its_own(server):
    code = """
        import time, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        memory.remember(Origin(), "parent", "")
        while not memory._wiring.archive.database.rows("SELECT 1 FROM cached_profiles"):
            time.sleep(0.01)
        time.sleep(0.2)
        if not os.fork():
            memory.remember(Origin(), "child", "")
            memory.close(20)
            os._exit(0)
        os.wait()
    """
    finish(start(code))
    assert server.texts() == ["parent", "child"]


BAD_DISK = """
    import resource, signal
    import memory_honcho.honcho.client
    memory.remember(Origin(), "before", "")
    memory.flush()
    {breaking}
    for text in ("one", "two"):
        memory.recall(Origin(), text)
        memory.remember(Origin(), text, "")
    print(memory.notices(Origin()), memory.notices(Origin()))
    {mending}
    memory.remember(Origin(), "after", "")
    memory.flush()
"""


@posix_only
def test_a_full_disk_loses_nothing(server, memory):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, ({}, resource.RLIM_INFINITY))"
    out = finish(start(BAD_DISK.format(breaking=limit.format(0), mending=limit.format("resource.RLIM_INFINITY"))))
    assert "free space" in out
    assert out.endswith(" []\n")
    assert server.texts() == archived(memory) == ["before", "one", "two", "after"]


@posix_only
def test_a_read_only_folder_loses_nothing(server, monkeypatch):
    # Root can write anywhere, so it becomes another user while the folder is read-only.
    breaking = "memory._wiring.archive.database.close(); memory.paths.data.chmod(0o500); "
    breaking += "root = not os.geteuid(); root and os.seteuid(1)"
    mending = "root and os.seteuid(0); memory.paths.data.chmod(0o700)"
    with tempfile.TemporaryDirectory() as home:
        monkeypatch.setenv("MEMORY_HONCHO_HOME", home)
        monkeypatch.setenv("HONCHO_BASE_URL", server.url)
        out = finish(start(BAD_DISK.format(breaking=breaking, mending=mending)))
    assert "permissions" in out
    assert server.texts() == ["before", "one", "two", "after"]


@posix_only
def test_only_the_owner_can_read_the_data(server, memory, paths):
    memory.recall(OPERATOR, "my kayak?")
    server.fail(422, "add_messages", times=1)
    memory.remember(OPERATOR, "My kayak is orange", "")
    memory.flush()
    modes = {
        path.name: path.stat().st_mode & 0o077
        for path in [paths.data, *Path(paths.data).iterdir()]
        if path.suffix != ".draft"
    }
    assert {"archive.sqlite3-wal", "outbox.jsonl", "rejected.jsonl", "memory.log"} <= modes.keys()
    assert set(modes.values()) == {0}
