"""Recovery works when it is needed: over a damaged archive, after a lost one, and after a kill."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from memory_honcho import Memory
from support.helpers import OPERATOR, files_holding

KAYAK, BEES, VAULT = "My kayak is orange.", "The bees have swarmed.", "The vault code is zinnia."
PAGE = 4096


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saved" / "memory.backup"


@pytest.fixture
def desk(machine, file):
    desk = machine()
    desk.say(KAYAK, BEES, VAULT)
    desk.admin.backup(file)
    return desk


def closed_archive(desk):
    desk.memory._wiring.archive.database.close()
    return desk.folder / "archive.sqlite3"


def overwrite(archive, start, data):
    with archive.open("r+b") as opened:
        opened.seek(start)
        opened.write(data)


def zero_page_of(name):
    def spoil(archive):
        with closing(sqlite3.connect(archive)) as db:
            [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,))
        overwrite(archive, (page - 1) * PAGE, bytes(PAGE))

    return spoil


def spoil_the_word_index(archive):
    with closing(sqlite3.connect(archive)) as db, db:
        db.execute("UPDATE words_data SET block = zeroblob(length(block)) WHERE id > 10")


DAMAGE = {
    "records": zero_page_of("records"),
    "an index": zero_page_of("records_by_time"),
    "the tombstones, whose index is whole": zero_page_of("tombstones"),
    "the word index": spoil_the_word_index,
    "the header": lambda archive: overwrite(archive, 0, b"x" * 100),
    "the header's write version": lambda archive: overwrite(archive, 18, b"\x09"),
    "cut short": lambda archive: archive.write_bytes(archive.read_bytes()[: -PAGE - 100]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_restore_over_a_damaged_archive_keeps_out_what_was_forgotten(desk, cli, file, damage):
    desk.forget(text="zinnia")
    DAMAGE[damage](archive := closed_archive(desk))
    assert "memory-honcho restore" in cli("doctor", "--home", desk.home).out

    done = cli("restore", file, "--yes", "--home", desk.home)
    assert done.code == 0, done.err
    assert desk.holds() == [KAYAK, BEES]
    assert b"zinnia" not in archive.read_bytes()
    assert "swarmed" in desk.block("What did the bees do?")
    assert list((desk.folder / "backups").glob("before-restore-*"))


def test_a_restore_works_with_a_page_zeroed_anywhere(desk, file, tmp_path):
    pages = closed_archive(desk).stat().st_size // PAGE
    for page in range(0, pages, 3):
        home = shutil.copytree(desk.home, tmp_path / f"page{page}")
        overwrite(home / "memory/honcho/assistant/archive.sqlite3", page * PAGE, bytes(PAGE))
        with Memory(home) as memory:
            with memory.admin.checked_backup(file) as checked:
                memory.admin.restore(checked)
            assert memory.admin.status().archive["messages"] == 3, page


def test_a_damaged_archive_does_not_replace_a_backup(desk, cli, file):
    good = file.read_bytes()
    DAMAGE["an index"](closed_archive(desk))
    assert "is damaged" in cli("backup", file, "--home", desk.home).err
    assert file.read_bytes() == good


@pytest.mark.parametrize("lose", [lambda archive: archive.write_bytes(b""), lambda archive: archive.unlink()])
def test_a_lost_archive_is_noticed_later_and_its_backup_is_kept(desk, cli, file, lose):
    good, home = file.read_bytes(), ("--home", desk.home)
    lose(closed_archive(desk))
    desk.start()
    desk.say("One", "Two", "Three", "Four", "Five")
    desk.forget(text="Five")

    assert "3 records that this memory lacks" in cli("backup", file, *home).err
    assert file.read_bytes() == good
    assert "emptied or removed" in cli("backup", file.with_name("other"), *home).err
    doctor = cli("doctor", *home)
    assert doctor.code == 2
    assert "emptied or removed" in doctor.out

    assert cli("restore", file, "--yes", *home).code == 0
    assert "emptied or removed" not in cli("doctor", *home).out
    assert cli("backup", file, *home).code == 0


def test_one_can_go_on_without_a_lost_archive(desk, cli):
    closed_archive(desk).unlink()
    assert "archive.used" in cli("doctor", "--home", desk.home).out
    (desk.folder / "archive.used").unlink()
    desk.say(BEES)
    assert "emptied or removed" not in cli("doctor", "--home", desk.home).out


def test_another_memory_does_not_replace_a_backup(desk, machine, cli, file):
    (other := machine()).say("Something else")
    assert "nobody erased" in cli("backup", file, "--home", other.home).err


def test_a_backup_follows_what_was_erased_or_dropped(desk, file):
    desk.say("Long ago", asked_at=time.time() - 90 * 86400)
    desk.memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka"]})
    desk.admin.backup(file)
    desk.memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka Varga"]})
    desk.admin.backup(file)
    desk.configure(keep_days=30)
    assert desk.memory._wiring.retention.drop(desk.admin.configuration) == 1
    desk.admin.backup(file)
    assert not files_holding(file.parent, "Long ago")
    desk.forget(peer="owner")
    desk.admin.backup(file)
    assert not files_holding(file.parent, "swarmed")


# Runs a command, and stops at the first moment when a draft holds the memory.
PAUSED = """
import pathlib, sys
from memory_honcho.cli import main

def pause(event, arguments):
    if event in ("os.rename", "sqlite3.connect"):
        drafts = [one for one in pathlib.Path(sys.argv[1]).rglob("*") if ".draft" in str(one) or ".restor" in str(one)]
        if any(one.is_file() and b"swarmed" in one.read_bytes() for one in drafts):
            print("paused", flush=True)
            sys.stdin.read()

sys.addaudithook(pause)
main(sys.argv[2:])
"""


@pytest.mark.parametrize("command", ["backup", "export", "restore"])
def test_the_drafts_of_a_killed_command_go_at_the_next_and_those_of_a_live_one_stay(desk, cli, file, tmp_path, command):
    elsewhere, home = tmp_path / "elsewhere", ("--home", desk.home)
    folder = desk.folder / "backups" if command == "restore" else elsewhere
    arguments = {"backup": [elsewhere / "b"], "export": ["--output", elsewhere / "e"], "restore": [file, "--yes"]}
    line = [sys.executable, "-c", PAUSED, folder, command, *arguments[command], *home]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "paused\n"
        cli("status", *home)
        assert files_holding(folder, "swarmed")
        process.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
    cli("config", *home)
    assert not files_holding(folder, "swarmed")
