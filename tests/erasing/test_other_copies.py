"""What an erasure does about a person's former names, and about the backups in the data folder."""

from support.helpers import OPERATOR, direct

BEES = "Keeps bees"


def renamed(memory, server, cli):
    """Returns the name under which Honcho knows them."""
    memory.remember(direct("111"), "Hello", "")
    memory.flush()
    [old] = {record.person for record in memory._wiring.archive.inventory.records()}
    server.workspace().conclude(old, BEES)
    server.workspace().cards[old, old] = [BEES]
    assert cli("rename-peer", "telegram:111", "bo", "--yes").code == 0
    assert cli("rename-peer", "bo", "bodil", "--yes").code == 0
    return old


def test_a_renamed_person_is_forgotten_under_every_name(still, server, cli):
    old = renamed(still, server, cli)
    assert BEES in str(server.workspace().conclusions)
    assert cli("forget", "--peer", "bodil", "--yes").code == 0
    assert BEES not in str(server.workspace().conclusions)
    assert not server.workspace().cards.get((old, old))


def test_an_export_from_before_the_rename_does_not_bring_them_back(still, cli, tmp_path):
    row = '{"text": "Keeps bees", "kind": "conclusion", "peer": "bo", "at": "2020-01-01T00:00:00Z"}'
    (tmp_path / "first.jsonl").write_text(row.replace(BEES, "Rows a boat"))
    (tmp_path / "second.jsonl").write_text(row)
    assert cli("import", tmp_path / "first.jsonl", "--yes").code == 0
    assert cli("rename-peer", "bo", "bodil", "--yes").code == 0
    assert cli("forget", "--peer", "bodil", "--yes").code == 0
    assert cli("import", tmp_path / "second.jsonl", "--yes").code == 0
    assert BEES not in cli("export").out


def test_a_former_name_that_is_in_use_again_is_left_and_named(still, server, cli):
    old = renamed(still, server, cli)
    still.remember(direct("111", session="later"), "Hello again", "")
    still.flush()
    done = cli("forget", "--peer", "bodil", "--yes")
    assert f"former name {old}" in done.out
    assert server.workspace().cards[old, old] == [BEES]
    assert "Hello again" in cli("export").out


def test_forget_names_the_backups_that_still_hold_it(still, cli, paths, tmp_path):
    still.remember(OPERATOR, "My kayak is orange", "")
    assert cli("backup", tmp_path / "backup").code == cli("restore", tmp_path / "backup", "--yes").code == 0
    [kept] = paths.backups.glob("before-restore-*")
    still.remember(OPERATOR, "My canoe is green", "")
    assert kept.name not in cli("forget", "--text", "canoe", "--yes").out
    assert kept.name in cli("forget", "--text", "kayak", "--yes").out
