"""Installing into one host upgrades every host that shares its memory."""

import json

import pytest

from memory_honcho.hosts.shared.host import host_named


@pytest.fixture
def stale_hooks(install):
    """Claude Code is installed, and its hooks are not today's."""
    assert install("claude-code").code == 0
    hooks = host_named("claude-code").folder() / "skills/memory-honcho/hooks/hooks.json"
    hooks.write_text("{}")
    return hooks


@pytest.fixture
def add_codex(install):
    return lambda *more: install("codex", *more)


def test_the_other_host_is_in_the_plan_then_upgraded_and_named(stale_hooks, add_codex):
    assert "- Claude Code: Put the plugin" in add_codex("--preview").out
    assert stale_hooks.read_text() == "{}"
    assert "Restart Claude Code" in add_codex().out
    assert "Stop" in json.loads(stale_hooks.read_text())["hooks"]


def test_a_host_with_another_memory_is_left_alone(stale_hooks, add_codex, tmp_path):
    assert add_codex("--home", tmp_path / "other").code == 0
    assert stale_hooks.read_text() == "{}"


def test_a_host_that_is_gone_is_named_and_stops_nothing(stale_hooks, add_codex, monkeypatch):
    noted = host_named("claude-code").folder() / "memory-honcho/installation.json"
    noted.write_text(json.dumps(json.loads(noted.read_text()) | {"program": "gone"}))
    monkeypatch.setenv("PATH", "")
    result = add_codex()
    assert result.code == 0
    assert "install --host claude-code" in result.out


def test_hooks_that_the_user_took_out_stay_out(add_codex, install):
    assert add_codex().code == 0
    assert "Codex: " in install("claude-code", "--preview").out
    hooks = host_named("codex").folder() / "hooks.json"
    hooks.write_text("{}")
    assert install("claude-code").code == 0
    assert hooks.read_text() == "{}"
