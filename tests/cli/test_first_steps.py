"""The slips that a newcomer makes. Each is told what to do."""

import pytest

from memory_honcho.settings.paths import Paths


@pytest.fixture
def usual(tmp_path, monkeypatch):
    """A user who has named no home. Gives Demiurge's."""
    monkeypatch.delenv("MEMORY_HONCHO_HOME")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "user"))
    return Paths.find()


def test_a_missing_demiurge_points_to_the_other_hosts(usual, cli, monkeypatch):
    monkeypatch.delenv("DEMIURGE_PYTHON", raising=False)
    refused = cli("install", "--yes")
    assert refused.code == 1
    assert "For another agent, add --host" in refused.err


@pytest.mark.parametrize("first", [["--host", "codex"], ["--host=codex"]])
def test_an_option_before_the_command(cli, first):
    assert "Put --host after the command's name" in cli(*first, "status").err


def test_a_backup_given_to_import(cli, tmp_path):
    cli("note", "Keeps bees")
    cli("backup", tmp_path / "memory.backup")
    assert "`memory-honcho restore`" in cli("import", tmp_path / "memory.backup").err


@pytest.mark.parametrize(("name", "advice"), [("learn_with", "set learn_with VALUE"), ("api_key", "pipe it in")])
def test_a_setting_without_a_value(cli, name, advice):
    assert advice in cli("config", "set", name).err


@pytest.mark.parametrize(("name", "hidden"), [("peer_name", False), ("learn_api_key", True), ("headers.X-Key", True)])
def test_only_a_secret_is_typed_unseen(cli, monkeypatch, name, hidden):
    asked = []
    monkeypatch.setattr("memory_honcho.cli.config_command.on_terminal", lambda: True)
    monkeypatch.setattr("typer.prompt", lambda _name, hide_input: asked.append(hide_input) or "ilka")
    assert cli("config", "set", name).code == 0
    assert asked == [hidden]


def test_connecting_says_where_turns_go_and_how_to_see_other_machines(cli, server):
    said = cli("config", "set", "workspace", "ours").out
    assert f"New turns go to {server.url}, workspace ours." in said
    assert "config set mirror true" in said


def test_the_commands_that_an_import_suggests_keep_its_home(cli, save, tmp_path):
    chat = save("chat.jsonl", '{"role": "user", "text": "My kayak is orange."}\n')
    said = cli("import", chat, "--home", tmp_path / "other").out
    for command in ("learn", "config set learn_with host", "ui"):
        assert f"`memory-honcho {command} --home {tmp_path / 'other'}`" in said
