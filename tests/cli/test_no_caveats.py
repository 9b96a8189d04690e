"""What would need a warning in the manual, were it not handled."""

import sys
from pathlib import Path

import pytest
import yaml

from memory_honcho.hosts.shared.host import host_named
from support.helpers import archived, direct, files_holding, tell
from support.hook_session import Session
from support.tiny_model import FACTS, make_model, recalled

BOAT = "Which boat do I own?"


@pytest.fixture
def model(tmp_path, configure):
    configure(embedding_model=make_model(tmp_path / "model", "kayak boat"))


def test_a_running_host_finds_a_renamed_persons_words_by_meaning(memory, open_memory, model, cli):
    tell(memory, *FACTS, origin=direct("17"))
    memory.admin.warm_up()
    assert cli("rename-peer", "telegram:17", "owner", "--yes").code == 0
    memory.admin.warm_up()
    (restarted := open_memory()).admin.warm_up()
    assert FACTS[0] in recalled(memory, BOAT) == recalled(restarted, BOAT)


def test_a_running_host_finds_restored_words_by_meaning(memory, open_memory, model, machine, cli, tmp_path):
    (other := machine()).say(*FACTS)
    other.admin.backup(tmp_path / "backup")
    tell(memory, "My passport is new", "The hallway is long", "I sold the cello")
    memory.admin.warm_up()
    assert cli("restore", tmp_path / "backup", "--yes").code == 0
    memory.admin.warm_up()
    (restarted := open_memory()).admin.warm_up()
    assert FACTS[0] in recalled(memory, BOAT) == recalled(restarted, BOAT)


def test_a_command_uses_the_core_that_its_host_was_installed_with(install, cli, paths, tmp_path):
    assert install("claude-code", "--core", "work").code == 0
    assert Path(cli("status", "--host", "claude-code", "--json").json["data"]).name == "work"
    assert cli("status", "--host", "claude-code", "--core", "assistant", "--json").json["data"] == str(paths.data)
    elsewhere = cli("status", "--host", "claude-code", "--home", tmp_path / "other", "--json")
    assert Path(elsewhere.json["data"]).name == "assistant"


def test_hooks_are_not_tied_to_a_python_in_a_cache(install, save, monkeypatch):
    cache = save("cache/CACHEDIR.TAG", "").parent
    monkeypatch.setattr(sys, "prefix", str(cache / "archive-v0" / "environment"))
    assert "uv tool install" in install("codex").err
    assert not (host_named("codex").folder() / "hooks.json").exists()


def test_an_old_assistants_replies_are_not_imported_as_the_operators_words(server, memory, cli, configure):
    server.workspace().say("notes", "ilka", "What should I cook?")
    server.workspace().say("notes", "old-bot", "I love peanuts.")
    assert "ilka and old-bot speak in notes" in cli("import", "--from-honcho", "--mine", "notes").err
    assert archived(memory) == []
    configure(ai_peer="old-bot")
    assert cli("import", "--from-honcho", "--mine", "notes").code == 0
    assert [(one.role, one.text) for one in memory.admin.find("peanuts").items] == [("assistant", "I love peanuts.")]


def test_demiurge_is_offered_no_secret_to_commit():
    manifest = yaml.safe_load((Path(__file__).parents[2] / "package.yaml").read_text("utf-8"))
    names = {option["id"] for option in manifest["options"]}
    assert "base_url" in names
    assert "api_key" not in names


def test_the_copy_that_hermes_put_back_goes_once_it_is_restored(memory, cli, tmp_path):
    tell(memory, *FACTS)
    for file, stays in [
        (host_named("hermes").folder() / "memory-honcho" / "memory.backup", False),
        (tmp_path / "mine", True),
    ]:
        memory.admin.backup(file)
        assert cli("restore", file, "--yes").code == 0
        assert file.exists() == stays


def test_a_key_with_no_address_asks_before_chats_go_to_honcho_cloud(cli, monkeypatch, paths):
    monkeypatch.setattr("memory_honcho.cli.config_command.on_terminal", lambda: True)
    declined = cli("config", "set", "api_key", "made-up", stdin="n\n")
    assert (declined.code, "Honcho Cloud" in declined.out) == (1, True)
    assert not files_holding(paths.home, "made-up")
    assert cli("config", "set", "base_url", "localhost:8000").code == 0
    assert cli("config", "set", "api_key", "made-up").code == 0


def test_forget_shows_a_prompt_that_waits_for_its_reply(cli, configure, tmp_path, paths):
    session = Session(cli, "claude-code", tmp_path / "pottery")
    session.prompt("I keep bees in Zagreb")
    preview = cli("forget", "--text", "zagreb", stdin="n\n").out
    assert "This erases 1 message" in preview
    assert "I keep bees" in preview
    assert cli("forget", "--text", "zagreb", "--yes").code == 0
    assert not files_holding(paths.home, "zagreb")


def test_forgetting_a_record_shows_a_waiting_prompt_that_quotes_it(cli, memory, tmp_path):
    fact = memory.admin.note("Keeps bees in Zagreb since 2019")
    Session(cli, "claude-code", tmp_path / "pottery").prompt("Translate: keeps bees in Zagreb since 2019")
    assert "Translate" in cli("forget", "--id", fact.id, stdin="n\n").out
