"""Upgrading a home while the real code of a release is about. It needs git, to get that code."""

import shutil
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from memory_honcho import Memory
from memory_honcho.honcho.wire import sealed_id
from memory_honcho.model.tombstones import id_mark
from support.released import (
    COMMITS,
    DATA,
    ILKA,
    RELEASES,
    command,
    json_lines,
    released_home,
    released_host,
    run,
    unpack_release,
)
from support.state import sql
from support.tiny_model import make_model

KAYAK, BEES, GATE = "My kayak is orange", "The bees have swarmed", "The gate hinge squeaks"
QUESTION = "What colour is my kayak?"

# Counts the statements and the renamings of an upgrade, and dies before the one whose number it is given.
KILLED = """
import os, signal, sqlite3, sys
from memory_honcho import Memory

steps, connect = 0, sqlite3.connect

def step(statement=""):
    global steps
    steps += 1
    if steps == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)

def traced(*arguments, **more):
    db = connect(*arguments, **more)
    db.set_trace_callback(step)
    return db

def upgrade():
    with Memory() as memory:
        memory.admin.peers()
        return steps

sqlite3.connect = traced
sys.addaudithook(lambda event, _: event in ("os.rename", "os.link") and step())
print(upgrade())
"""


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    unpacked = {release: unpack_release(tmp_path_factory.mktemp("release"), release) for release in COMMITS}
    if not all(unpacked.values()):
        pytest.skip(f"needs git and the commits {' and '.join(COMMITS.values())}")
    (unpacked["0.1.0"] / "ijson.py").touch()  # It imports this, but uses it only for JSON files.
    return unpacked


def texts(*arguments):
    return [record["text"] for record in command("export", *arguments)]


def take_a_turn(text):
    with Memory() as memory:
        memory.recall(ILKA, text)
        memory.remember(ILKA, text, "")
        return " ".join(memory.notices(ILKA))


def test_a_host_of_0_2_0_loses_no_turn_and_shows_nothing_forgotten(code, configure):
    def goes_on(old, name):
        assert "orange" not in old("recall", ILKA, QUESTION)
        assert "orange" not in str(old("tool", ILKA, "honcho_search", {"query": "kayak"}))
        old("remember", ILKA, f"Said to the {name} host")
        assert "orange" not in old("hook", "UserPromptSubmit", name, {"prompt": f"Kayak colour, {name} hook?"})
        old("hook", "Stop", name, {"last_assistant_message": f"Answered by the {name} hook"})

    with released_host(code["0.2.0"]) as running:
        running("remember", ILKA, KAYAK)
        assert "orange" in running("recall", ILKA, QUESTION)
        command("forget", "--text", "orange", "--yes")
        goes_on(running, "running")
        with released_host(code["0.2.0"]) as later:
            goes_on(later, "later")
    take_a_turn(BEES)
    said = ("Said to the {} host", "Kayak colour, {} hook?", "Answered by the {} hook")
    assert sorted(texts()) == sorted([BEES, *(text.format(name) for text in said for name in ("running", "later"))])


def test_with_honcho_such_a_turn_is_delivered_once_and_nothing_forgotten_is_shown(code, server):
    with released_host(code["0.2.0"]) as running:
        running("remember", ILKA, KAYAK)
        running("flush")
        assert "orange" in running("recall", ILKA, QUESTION)
        command("forget", "--text", "orange", "--yes")
        assert KAYAK in server.texts()  # Honcho cannot delete one message.
        assert "orange" not in running("recall", ILKA, QUESTION)
        assert "orange" not in str(running("tool", ILKA, "honcho_search", {"query": "kayak"}))
        running("remember", ILKA, GATE)
    take_a_turn(BEES)
    command("flush")
    assert texts() == [GATE, BEES]
    assert server.texts() == [KAYAK, GATE, BEES]


def test_while_a_host_of_0_1_0_has_the_archive_open_our_turns_wait(code, configure, paths):
    with released_host(code["0.1.0"]) as old:
        old("remember", ILKA, KAYAK)
        assert "0.1.0" in take_a_turn(BEES)
        assert not (paths.backups / "before-upgrade").exists()
        old("remember", ILKA, GATE)
        assert "squeaks" in old("recall", ILKA, "Does the gate hinge squeak?")
    take_a_turn("It has stopped")
    assert sorted(texts()) == sorted([KAYAK, BEES, GATE, "It has stopped"])


def test_a_sealed_copy_that_0_1_0_replaced_is_not_taken_for_forgotten(code, server, paths):
    for text in (KAYAK, BEES):
        server.workspace().say("notes", "user-1", text)
    with released_host(code["0.1.0"]) as old:
        old("command", "import", "--from-honcho")
        old("command", "import", "--from-honcho", "--mine", "notes")
        ids = {record["text"]: record["id"] for record in old("command", "export")}
        old("command", "forget", "--id", ids[BEES], "--yes")
    replaced, forgotten = sealed_id(ids[KAYAK]), ids[BEES]
    assert {(id_mark(replaced),), (id_mark(forgotten),)} <= set(sql(paths, "SELECT mark FROM tombstones"))
    with Memory() as memory:
        assert memory._wiring.archive.tombstones.among([replaced, forgotten]) == {forgotten}
    command("import", "--from-honcho")
    assert texts() == [KAYAK]


def test_a_long_message_of_0_1_0_gets_vectors_for_its_passages(code, configure, paths, tmp_path):
    def vectors():
        sizes = dict(sql(paths, "SELECT text, length(vector) FROM vectors JOIN records USING (row)"))
        return sizes[long] / sizes[GATE]

    long = f"{'My cello needs new strings before the concert. ' * 24}{KAYAK}."
    configure(embedding_model=make_model(tmp_path / "model", "kayak boat", "cello instrument"))
    with released_host(code["0.1.0"]) as old:
        old("remember", ILKA, GATE)
        old("remember", ILKA, long)
        old("command", "recall", "Which boat?")
    assert vectors() == 1
    command("recall", "Which boat?")
    assert vectors() > 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("release", COMMITS)
def test_the_upgrade_is_safe_to_kill(tmp_path, release):
    fixtures = RELEASES / release
    expected = {record["text"] for record in json_lines((fixtures / "export.jsonl").read_text("utf-8"))}

    def upgrade(dying_at):
        shutil.rmtree("home")
        shutil.copytree("untouched", "home")
        return subprocess.run([sys.executable, "-c", KILLED, str(dying_at)], capture_output=True, check=False)

    with released_home(tmp_path, fixtures) as fake:
        fake.fail(503)
        shutil.copytree("home", "untouched")
        steps = int(upgrade(0).stdout)
        for dying_at in (steps // 20, steps // 2, steps):
            assert upgrade(dying_at).returncode == -signal.SIGKILL
            assert [file.name for file in ("home" / DATA).rglob("*") if file.stat().st_mode & 0o077] == []
            command("import", "export-before-forgetting.jsonl")
            found = set(texts())
            assert found >= expected
            assert "My locker word is marzipan" not in found


def test_two_machines_are_upgraded_one_after_another(code, server, paths, tmp_path):
    first = ("--home", tmp_path / "first")
    run("config", "set", "mirror", "true", "--yes")
    shutil.copytree(paths.home, tmp_path / "first")

    def on_first(*texts_said):
        with closing(Memory(tmp_path / "first")) as memory:
            for text in texts_said:
                memory.remember(ILKA, text, "")
        command("sync", *first)

    with released_host(code["0.2.0"]) as second:
        for text in (KAYAK, BEES):
            second("remember", ILKA, text)
        second("command", "sync")
        second("command", "sync", "--home", str(tmp_path / "first"))

        on_first(GATE)
        command("forget", "--text", "orange", "--yes", *first)
        on_first()
        second("command", "forget", "--text", "swarmed", "--yes")
        second("remember", ILKA, "The hive is blue")
        second("command", "sync")
        assert GATE in [record["text"] for record in second("command", "export")]
        on_first()
        assert sorted(texts(*first)) == [GATE, "The hive is blue"]
    command("sync")
    assert sorted(texts()) == [GATE, "The hive is blue"]
    assert sorted(server.texts()) == sorted(set(server.texts()))
