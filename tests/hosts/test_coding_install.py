"""Installing into Claude Code and Codex, and importing their transcripts, without the real hosts."""

import json
import tomllib

import pytest

from memory_honcho.hosts.shared.host import host_named
from support.helpers import archived

HOOKS = """{
  "hooks": {
    "Stop": [
      {"hooks": [{"type": "command", "command": "say done"}]}
    ]
  }
}
"""
TOML = '# mine\nmodel = "x"  # fast\n\n[mcp_servers.other]\ncommand = "other"\n\n[analytics]\nenabled = false\n'


def written(host, files):
    (folder := host_named(host).folder()).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "installation.json")
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


@pytest.mark.parametrize(
    ("host", "files"),
    [
        ("claude-code", {"settings.json": HOOKS}),
        ("codex", {"hooks.json": HOOKS, "config.toml": TOML}),
        ("codex", {"hooks.json": "{}\n", "config.toml": 'model = "x"\n'}),
    ],
)
def test_preview_changes_nothing_and_uninstall_puts_every_byte_back(install, cli, host, files):
    folder = written(host, files)
    assert install(host, "--preview").code == 0
    assert contents(folder) == files
    assert install(host).code == 0
    assert contents(folder) != files
    assert cli("uninstall", "--host", host, "--yes").code == 0
    assert contents(folder) == files


def test_a_second_install_replaces_our_hook_and_the_users_keeps_its_place(install, tmp_path):
    folder = written("codex", {"hooks.json": HOOKS, "config.toml": TOML})
    assert "/hooks" in install("codex").out
    assert install("codex", "--home", tmp_path / "it's new", "--option", "enable_tools=false").code == 0
    theirs, ours = (
        group["hooks"][0]["command"] for group in json.loads(contents(folder)["hooks.json"])["hooks"]["Stop"]
    )
    assert theirs == "say done"
    assert "s new" in ours
    assert list(tomllib.loads(contents(folder)["config.toml"])["mcp_servers"]) == ["other"]


@pytest.mark.parametrize("name", ["hooks.json", "config.toml"])
def test_a_file_that_cannot_be_read_stops_the_install_before_any_change(install, name):
    folder = written("codex", {name: "{ broken"})
    assert f"{name} cannot be read" in install("codex").err
    assert contents(folder) == {name: "{ broken"}


def test_doctor_notices_that_claude_codes_hooks_are_off(install, cli):
    install("claude-code")
    assert cli("doctor", "--host", "claude-code").code == 0
    written("claude-code", {"settings.json": '{"disableAllHooks": true}'})
    assert "disableAllHooks is set" in cli("doctor", "--host", "claude-code").out


def claude_line(kind, content, turn=None, **more):
    line = {"type": kind, "message": {"content": content}, "timestamp": "2026-03-01T10:00:00Z", "cwd": "/src/pottery"}
    return json.dumps(line | {"sessionId": "s1", "promptId": turn} | more)


def codex_line(kind, **payload):
    return json.dumps({"type": kind, "timestamp": "2026-03-01T10:00:00Z", "payload": payload})


def test_claude_codes_transcripts_give_only_what_people_and_the_assistant_said(cli, memory):
    lines = [
        claude_line("user", "Fix the kiln", "t1"),
        claude_line("user", "A skill's text", "t1", isMeta=True),
        claude_line("assistant", [{"type": "text", "text": "Looking."}, {"type": "tool_use", "name": "Read"}]),
        claude_line("user", [{"type": "tool_result", "content": "a file"}], "t1"),
        json.dumps({"attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "and the wheel"}}),
        claude_line("assistant", [{"type": "text", "text": "Both fixed."}]),
        claude_line("user", "A summary", "t2", isCompactSummary=True),
        claude_line("user", "<task-notification>done</task-notification>", "t3"),
        claude_line("assistant", "The task is done."),
        claude_line("user", "Never answered", "t4"),
        '{"type": "user", "mess',
    ]
    text = "\n".join(lines)
    written("claude-code", {"projects/p/s1.jsonl": text, "projects/p/fork.jsonl": text.replace('"s1"', '"fork"')})
    report = cli("import", "--history", "--host", "claude-code", "--json").json
    assert archived(memory) == ["Fix the kiln\n\nand the wheel", "Both fixed."]
    assert report["added"]["worklogs"] == 1  # The report on the task is a step of the turn before it.
    assert {(one.project, one.date[:7]) for one in memory._wiring.archive.inventory.records()} == {
        ("pottery", "2026-03")
    }
    assert cli("forget", "--text", "both fixed", "--yes").code == 0
    assert cli("import", "--history", "--host", "claude-code", "--json").json["added"]["messages"] == 0


def test_codexs_older_transcripts_are_read_and_a_sub_agents_are_not(cli, memory):
    def transcript(source, *said):
        kinds = ["user_message", "agent_message"] * len(said)
        events = (codex_line("event_msg", type=kind, message=text) for kind, text in zip(kinds, said, strict=False))
        return "\n".join([codex_line("session_meta", id=str(source), cwd="/src/garden", source=source), *events])

    files = {
        "sessions/2026/03/01/rollout-a.jsonl": transcript("cli", "Sow beans", "Sown.", "Water them", "Watered."),
        "sessions/2026/03/01/rollout-b.jsonl": transcript({"subagent": "review"}, "Review this", "Fine."),
    }
    written("codex", files)
    assert cli("import", "--history", "--host", "codex").code == 0
    assert archived(memory) == ["Sow beans", "Sown.", "Water them", "Watered."]


def test_two_folders_of_one_name_are_two_projects(cli, memory):
    for owner in ("work", "home"):
        lines = [
            claude_line("user", f"At {owner}", owner, cwd=f"/{owner}/api", sessionId=owner),
            claude_line("assistant", "Yes"),
        ]
        written("claude-code", {f"projects/{owner}/s.jsonl": "\n".join(lines)})
    assert cli("import", "--history", "--host", "claude-code").code == 0
    assert len({record.project for record in memory._wiring.archive.inventory.records()}) == 2


def test_missing_transcripts_are_named(cli):
    assert "CODEX_HOME" in cli("import", "--history", "--host", "codex").err
