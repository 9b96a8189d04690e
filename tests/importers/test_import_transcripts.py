"""Hosts' own records of their chats. All are invented."""

import json
import sqlite3
import time
from contextlib import closing

import pytest

from memory_honcho import MemoryHonchoError, Origin
from memory_honcho.hosts.shared import transcripts
from memory_honcho.store.database import Connection
from support.helpers import archived
from support.hook_session import Session


def turn(name, after, folder="/src/kiln"):
    common = {"sessionId": "s1", "cwd": folder, "timestamp": "2026-03-02T09:30:00Z"}
    prompt = {"type": "user", "uuid": name, "parentUuid": after and f"{after}-reply", "promptId": name}
    reply = {"type": "assistant", "uuid": f"{name}-reply", "parentUuid": name}
    prompt["message"], reply["message"] = {"content": f"Ask {name}"}, {"content": f"Answer {name}"}
    return f"{json.dumps(common | prompt)}\n{json.dumps(common | reply)}\n"


def asked(memory):
    return "".join(text[4:] for text in archived(memory) if text.startswith("Ask "))


@pytest.mark.parametrize("levels_up", [None, 0, 1, 2])
def test_a_transcript_is_known_wherever_it_is_given(cli, save, memory, levels_up):
    file = save("copy/projects/-src-kiln/s1.jsonl", turn("a", None))
    assert cli("import", file if levels_up is None else file.parents[levels_up]).code == 0
    assert [(one.text, one.project) for one in memory.admin.messages()] == [("Ask a", "kiln"), ("Answer a", "kiln")]


def test_a_program_names_the_host_whose_chats_it_imports(save, memory):
    save("user/.claude/projects/-src-kiln/s1.jsonl", turn("a", None))
    copy = save("copy/projects/-src-kiln/s1.jsonl", turn("b", None)).parents[2]
    admin = memory.admin
    admin.import_([admin.history("claude-code")])
    assert asked(memory) == "a"
    admin.import_([admin.transcripts("claude-code", copy)])
    assert asked(memory) == "ab"
    for host, cause in {"codex": "no past chats", "hermes": "no transcripts", "shared": "is no host"}.items():
        with pytest.raises(MemoryHonchoError, match=cause):
            admin.transcripts(host, copy)


def test_an_agents_home_gives_its_chats_and_its_memory(cli, save, memory):
    file = save(".claude/projects/-src-kiln/s1.jsonl", turn("a", None))
    save(".claude/projects/-src-kiln/memory/MEMORY.md", "- The kiln is slow.")
    cli("import", file.parents[2])
    assert (asked(memory), [fact.traits.scope for fact in memory.admin.facts()]) == ("a", ["kiln"])


@pytest.mark.parametrize(
    ("parents", "kept"),
    [
        ({"a": None, "b": "a", "c": "b", "d": "a", "e": "d"}, "ade"),
        ({"a": None, "b": None}, "b"),
        ({"a": None, "b": "a", "c": "a", "d": "b"}, "abd"),
        ({"a": None, "b": "a", "c": "lost"}, "abc"),
    ],
)
def test_a_rewound_turn_is_left_out(cli, save, memory, parents, kept):
    cli("import", save("s1.jsonl", "".join(turn(*pair) for pair in parents.items())))
    assert asked(memory) == kept


def test_an_endless_line_is_refused(cli, save, memory, monkeypatch):
    monkeypatch.setattr(transcripts, "MAX_ITEM_CHARS", 1_000)
    outcome = cli("import", save("s1.jsonl", turn("a", None) + "x" * 2_000))
    assert (outcome.code, "line 3: it has over 1,000 characters" in outcome.err) == (1, True)


def test_one_new_turn_takes_the_same_work_beside_any_archive(cli, save, monkeypatch):
    steps = []

    def count_steps(db, *_):
        sqlite3.Connection.set_progress_handler(db, lambda: steps.append(1), 100)

    def work(name):
        steps.clear()
        assert cli("import", save("s1.jsonl", turn(name, None)), "--json").json["added"]["messages"] == 2
        return len(steps)

    monkeypatch.setattr(Connection, "set_progress_handler", count_steps)
    work("a")
    small = work("b")
    lines = [json.dumps({"role": "user", "text": f"Note {number}", "at": 1e9 + number}) for number in range(3_000)]
    cli("import", save("many.jsonl", "\n".join(lines)))
    large = work("c")
    assert 0 < large < small + 30


@pytest.mark.parametrize(("name", "loader"), [("CLAUDE.md", "claude-code"), ("AGENTS.md", "codex")])
def test_a_host_is_not_given_the_file_that_it_loads(cli, save, name, loader):
    shop = save("shop/.git/HEAD", "ref: refs/heads/main").parents[1]
    cli("import", save(f"shop/{name}", "Check the invoices with `make test`."))
    for host in ("claude-code", "codex"):
        block = Session(cli, host, shop).prompt("How do I check the invoices?")
        assert ("make test" in block) == (host != loader)


@pytest.fixture
def hermes(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path))
    with closing(sqlite3.connect(tmp_path / "state.db", isolation_level=None)) as db:
        db.execute(
            "CREATE TABLE sessions (id, source, user_id, chat_id, chat_type, parent_session_id, end_reason, started_at)"
        )
        db.execute(
            "CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, tool_calls, timestamp, active)"
        )

        def chat(name, *prompts, source="cli", user=None, kind=None, parent=None, end=None, active=1):
            row = (name, source, user, user, kind, parent, end, time.time())
            db.execute("INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            for prompt in prompts:
                said = [("user", f"Ask {prompt}", None), ("assistant", "Looking", "[{}]"), ("tool", "Output", None)]
                for message in [*said, ("assistant", f"Answer {prompt}", None)]:
                    row = (name, *message, time.time(), active)
                    db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)

        yield chat


def test_hermes_gives_each_persons_own_turns_once(cli, memory, hermes):
    hermes("1", "a", end="compression")
    hermes("2", "a", "b", parent="1")
    hermes("3", "x", parent="2")
    hermes("4", "x", source="cron")
    hermes("5", "x", source="telegram", user="111", kind="group")
    hermes("6", "x", active=0)
    hermes("7", "c", source="telegram", user="111", kind="dm")
    for _ in range(2):
        assert cli("import", "--history", "--host", "hermes").code == 0
        assert archived(memory) == [f"{verb} {name}" for name in "abc" for verb in ("Ask", "Answer")]
    assert [one.text for one in memory.admin.messages("telegram:111")] == ["Ask c", "Answer c"]


@pytest.mark.parametrize("forgotten", [None, "--id", "--chat"])
def test_a_turn_that_hermes_stored_live_is_neither_doubled_nor_brought_back(cli, memory, hermes, forgotten):
    hermes("1", "a")
    memory.remember(Origin("hermes:1"), "Ask a", "Answer a")
    if forgotten:
        which = memory.admin.messages()[0].id if forgotten == "--id" else "hermes:1"
        assert cli("forget", forgotten, which, "--yes").code == 0
    before = archived(memory)
    assert cli("import", "--history", "--host", "hermes").code == 0
    assert (archived(memory), "Ask a" in before) == (before, not forgotten)


def test_a_host_without_a_reader_says_so(cli):
    assert "OpenClaw's past chats cannot be imported" in cli("import", "--history", "--host", "openclaw").err
