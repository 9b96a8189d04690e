"""`backup`, `restore` and `keep_days`."""

import sqlite3
import time
from contextlib import closing

import pytest

from memory_honcho import MemoryHonchoError, Origin
from support.helpers import OPERATOR, archived, direct, eventually, files_holding, spawn, tell
from support.machines import settle

KAYAK, BEES = "My kayak is orange.", "The bees have swarmed."
LONG_AGO = time.time() - 90 * 86400


@pytest.fixture
def file(tmp_path):
    return tmp_path / "saved" / "memory.backup"


def test_a_backup_moves_a_home_with_its_pending_writes_and_without_its_keys(server, machine, cli, file, tmp_path):
    old = machine(api_key="sesame-key", headers={"X-Proxy": "sesame-header"}, context_tokens=700, peers={"web:1": "bo"})
    old.say(KAYAK, "The vault code is zinnia.")
    old.admin.flush()
    item = old.admin.note("Use tabs", kind="instruction", project="loom")
    old.say(BEES)
    old.forget(text="zinnia")
    assert cli("backup", file, "--home", old.home).code == 0
    assert list(file.parent.iterdir()) == [file]
    assert files_holding(file.parent, "swarmed")
    assert not files_holding(file.parent, "sesame")
    assert not files_holding(file.parent, "zinnia")

    new = machine()
    (new.folder / "settings.yaml").unlink()
    assert "config set api_key" in cli("restore", file, "--yes", "--home", new.home).err
    assert new.memory.settings.context_tokens == 700
    assert new.memory.settings.peers == {"web:1": "bo"}
    assert [(one.id, one.traits) for one in new.admin.facts()] == [(item.id, item.traits)]
    new.admin.sync()
    assert new.holds() == [KAYAK, BEES]
    assert server.texts() == [KAYAK, "The vault code is zinnia.", BEES]


def test_a_backup_is_consistent_while_a_host_writes(memory, cli, file, machine):
    memory.remember(OPERATOR, "question", "answer")
    writing = spawn(lambda: [memory.remember(OPERATOR, f"question {n}", f"answer {n}") for n in range(100)])
    eventually(lambda: len(archived(memory)) > 10)
    memory.admin.backup(file)
    writing.result()
    new = machine()
    restored = cli("restore", file, "--yes", "--json", "--home", new.home).json["restored"]["messages"]
    assert restored > 10
    assert restored % 2 == 0
    assert new.memory._wiring.archive.inventory.index_is_complete()


@pytest.mark.parametrize("choice", [("--text", "kayak"), ("--peer", "telegram:111")])
def test_a_restore_under_a_running_host_brings_back_nothing_forgotten(memory, cli, file, paths, choice):
    tell(memory, KAYAK, origin=direct("111"))
    memory.run_tool(direct("111"), "honcho_conclude", {"conclusion": "Owns an orange kayak"})
    memory.run_tool(OPERATOR, "honcho_profile", {"card": ["Name: Ilka"]})
    tell(memory, BEES)
    cli("backup", file)
    cli("forget", *choice, "--yes")
    memory.run_tool(OPERATOR, "honcho_profile", {"add": ["Lives in Porto"]})
    tell(memory, "Said since.")
    assert cli("restore", file, stdin="n\n").code == 1
    assert archived(memory) == [BEES, "Said since."]

    done = cli("restore", file, "--yes", "--json").json
    assert done["forgotten"] == 2
    assert archived(memory) == [BEES]
    assert archived(memory, "card") == ["Name: Ilka\nLives in Porto"]
    assert not files_holding(paths.home, "orange")
    assert "swarmed" in memory.recall(OPERATOR, "What did the bees do?").text
    cli("restore", done["kept"], "--yes")
    assert archived(memory) == [BEES, "Said since."]


def test_an_erasure_while_the_question_is_asked_stops_the_restore(memory, cli, file):
    tell(memory, KAYAK, BEES)
    memory.admin.backup(file)
    with (admin := memory.admin).checked_backup(file) as checked:
        cli("forget", "--text", "kayak", "--yes")
        with pytest.raises(MemoryHonchoError, match="Run `restore` again"):
            admin.restore(checked)
    assert archived(memory) == [BEES]


def test_a_deletion_that_was_made_since_is_not_made_again(server, machine, cli, file):
    server.workspace().deletes_at_once, garden, desk = True, Origin(conversation="garden"), machine()
    desk.say(KAYAK, origin=garden)
    desk.forget(conversation="garden")
    desk.admin.backup(file)
    desk.say(BEES, origin=garden)
    desk.admin.sync()
    cli("restore", file, "--yes", "--home", desk.home)
    desk.admin.sync()
    assert len(server.named("delete_session")) == 1
    assert desk.holds() == [BEES]


def test_a_restore_keeps_this_homes_server_with_its_key(machine, cli, file):
    old, new = machine(base_url="http://127.0.0.1:1"), machine(base_url="http://127.0.0.1:2", api_key="sesame")
    old.say(KAYAK)
    old.admin.backup(file)
    cli("restore", file, "--yes", "--home", new.home)
    assert new.holds() == [KAYAK]
    assert new.memory.settings.base_url == "http://127.0.0.1:2"


def test_a_damaged_archive_is_moved_aside(machine, cli, file):
    (desk := machine()).say(KAYAK)
    desk.admin.backup(file)
    desk.memory._wiring.archive.database.close()
    (desk.folder / "archive.sqlite3").write_bytes(b"ruined" * 1000)
    assert "damaged" in cli("restore", file, "--yes", "--home", desk.home).err
    assert desk.holds() == [KAYAK]
    assert files_holding(desk.folder / "backups", "ruined")


def from_a_later_release(file):
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("INSERT INTO migrations VALUES ('9999_later', '')")


@pytest.mark.parametrize(
    ("spoil", "says"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-5000]), "is damaged"),
        (lambda file: file.write_text('{"kind": "message"}'), "use `memory-honcho import`"),
        (lambda file: file.write_text(""), "is damaged"),
        (lambda file: file.unlink(), "is not a file"),
        (from_a_later_release, "newer memory_honcho"),
    ],
)
def test_a_bad_backup_changes_nothing(memory, cli, file, spoil, says):
    tell(memory, KAYAK)
    memory.admin.backup(file)
    tell(memory, BEES)
    spoil(file)
    assert says in cli("restore", file, "--yes").err
    assert archived(memory) == [KAYAK, BEES]


def test_a_backup_replaces_only_a_backup(memory, cli, file, paths):
    assert "no memory" in cli("backup", file).err
    tell(memory, KAYAK)
    assert [cli("backup", file).code for _ in range(2)] == [0, 0]
    file.write_text("A thesis")
    assert "is not a backup" in cli("backup", file).err
    assert "own files" in cli("backup", paths.archive).err


def test_keep_days_shows_what_would_go_before_it_is_set(open_memory, memory, cli):
    tell(memory, KAYAK, days_ago=90)
    tell(memory, BEES)
    refused = cli("config", "set", "keep_days", "30", stdin="n\n")
    assert "up to 1 message" in refused.out
    assert "only copy" in refused.out
    assert memory.settings.keep_days == 0
    assert "keep_days" in cli("config", "set", "keep_days", "soon").err
    cli("config", "set", "keep_days", "30", "--yes")
    open_memory().recall(OPERATOR, "Hello")
    eventually(lambda: archived(memory) == [BEES])
    eventually(lambda: not files_holding(memory.paths.home, "orange"))


def test_keep_days_drops_only_what_honcho_has_and_only_here(server, machine):
    laptop, desk = machine(), machine(base_url=None)
    desk.say("From before Honcho", asked_at=LONG_AGO)
    desk.configure(base_url=server.url, keep_days=30)
    desk.tool("conclude", conclusion="Owns a kayak")
    desk.say(KAYAK, asked_at=LONG_AGO)
    desk.say(BEES)
    assert desk.memory._wiring.retention.drop(desk.admin.configuration) == 0
    laptop.say("An old one of the laptop's", asked_at=LONG_AGO)
    settle(desk, laptop)
    assert desk.admin.sync().downloaded == 0
    assert desk.holds() == ["From before Honcho", BEES]
    assert desk.holds("conclusion") == ["Owns a kayak"]
    assert laptop.holds() == ["An old one of the laptop's", KAYAK, BEES]


def test_a_person_whose_messages_were_dropped_is_still_forgotten_in_honcho(server, machine):
    desk = machine(keep_days=30)
    desk.say(KAYAK, origin=direct("111"), asked_at=LONG_AGO)
    assert desk.admin.sync().dropped == 1
    assert server.texts() == [KAYAK]
    desk.forget(peer="telegram:111")
    desk.admin.flush()
    assert server.texts() == []


def test_a_new_mirror_gets_the_facts_of_messages_that_are_too_old_for_it(server, machine):
    (laptop := machine()).say(KAYAK, asked_at=LONG_AGO)
    laptop.poll()
    server.workspace().conclude("owner", "Owns a kayak", "demiurge")
    (desk := machine(keep_days=30)).poll()
    assert desk.holds() == []
    assert desk.holds("conclusion") == ["Owns a kayak"]
