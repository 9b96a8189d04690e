"""Forgetting a coding agent's work, wherever else it could stay or come back from. The chats are invented."""

import json

import pytest

from support.helpers import files_holding
from support.transcripts import Chat, check_out


@pytest.fixture(params=["claude-code", "codex"])
def chat(request, cli, configure, tmp_path):
    def hook(host, event):
        done = cli("hook", "--host", host, stdin=json.dumps(event))
        return done.json if done.out else {}

    return Chat(hook, request.param, check_out(tmp_path / "shop", "main"))


def test_a_backup_that_holds_only_the_steps_is_named(chat, cli, paths, tmp_path):
    chat.play("tidy up", [{"edit": "kiln.py"}])
    paths.backups.mkdir()
    assert cli("backup", tmp_path / "earlier").code == 0
    (tmp_path / "earlier").rename(paths.backups / "earlier")
    assert "earlier, until you delete it" in cli("forget", "--text", "kiln", "--yes").out


def test_a_later_summary_does_not_retell_an_erased_message(chat, cli, paths):
    chat.play("My kiln is in Porto")
    assert cli("forget", "--text", "kiln", "--yes").code == 0
    chat.play("rename the cart")
    chat.compact("They fire pots in Porto.")
    assert not files_holding(paths.home, "Porto")


def test_nor_does_an_imported_one_whichever_release_erased_it(chat, cli, paths, monkeypatch):
    chat.play("My kiln is in Porto")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("memory_honcho.store.reach.worklog_id", lambda *_: "unknown")
        assert cli("forget", "--text", "kiln", "--yes").code == 0
    chat.hook = lambda *_: {}
    chat.compact("They fire pots in Porto.")
    chat.play("rename the cart")
    assert cli("import", "--history", "--host", chat.host).code == 0
    assert files_holding(paths.home, "rename the cart")
    assert not files_holding(paths.home, "Porto")


def test_a_chat_is_named_by_its_hosts_id_and_takes_its_open_prompt(chat, cli, paths):
    chat.play("My kiln is in Porto", [{"edit": "kiln.py"}])
    chat.prompt("and the kiln is blue")
    assert "3 messages" in cli("forget", "--chat", chat.name, "--yes").out
    assert not files_holding(paths.home, "kiln")
    chat.step({"edit": "kiln.py"})
    chat.reply("A blue kiln.")
    assert not files_holding(paths.home, "kiln")
