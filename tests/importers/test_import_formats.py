"""Other programs' files: chat exports, lists of facts and memory files."""

import json

import pytest

from memory_honcho.cli import transfer
from memory_honcho.cli.options import Place
from memory_honcho.hosts.shared.host import host_named
from memory_honcho.importers import json_items, reading
from support.exports import AT, CHATGPT, CLAUDE, FERNS, claude_message, mem0, node, zipped
from support.helpers import OPERATOR, archived, files_holding


def records(memory):
    return list(memory._wiring.archive.inventory.records())


def test_chatgpt_gives_the_text_of_the_kept_branch(cli, save, memory):
    report = cli("import", save("conversations.json", [CHATGPT]), "--json").json
    assert [(r.role, r.text, r.at, r.person, r.conversation) for r in records(memory)] == [
        ("user", FERNS[0], AT, "owner", "chatgpt-c0ffee"),
        ("assistant", FERNS[1], AT + 9.5, "owner", "chatgpt-c0ffee"),
    ]
    assert sorted(report["skipped"].values()) == [1, 4]


@pytest.mark.parametrize("leaf", ["gone", None, 1.5, ["kept"], "ask"])
def test_without_a_kept_branch_the_newest_is_taken_with_a_note(cli, save, memory, leaf):
    assert "the newest is taken" in cli("import", save("one.json", CHATGPT | {"current_node": leaf})).out
    assert archived(memory) == [FERNS[0], "It is a cactus."]


@pytest.mark.parametrize("chat", [CHATGPT | {"title": "Windowsill ferns"}, CLAUDE | {"name": "Windowsill ferns"}])
def test_a_chat_keeps_its_title_until_that_is_forgotten(cli, save, paths, chat):
    export = save("conversations.json", [chat])
    cli("import", export)
    assert "Windowsill ferns" in cli("show", "conversations").out
    cli("forget", "--text", "windowsill", "--yes")
    cli("import", export)
    assert "Windowsill" not in cli("show", "conversations").out
    assert not files_holding(paths.home, "Windowsill")


def test_a_title_survives_our_export_until_it_is_forgotten(cli, save, paths, tmp_path):
    cli("import", save("conversations.json", [CHATGPT | {"title": "Windowsill ferns"}]))
    file, other = tmp_path / "all.jsonl", tmp_path / "other"
    cli("export", "--output", file)
    lines = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    assert [(line["version"], line.get("title")) for line in lines] == [(1, "Windowsill ferns"), (1, None)]
    assert "ignored" not in cli("import", file, "--home", other).out
    assert "Windowsill ferns" in cli("show", "conversations", "--home", other).out
    assert cli("export", "--home", other).out == file.read_text("utf-8")

    cli("forget", "--text", "windowsill", "--yes")
    cli("import", file)
    assert "Windowsill" not in cli("export").out
    assert not files_holding(paths.home, "Windowsill")


def test_an_export_is_the_same_zipped_unzipped_or_retitled(cli, save, memory):
    folder = save("export/Conversations.JSON", "\ufeff" + json.dumps([CHATGPT], indent=1).replace("\n", "\r\n")).parent
    parts = {"x/conversations-000.json": [], "x/conversations-001.json": [CHATGPT], "x/user.json": {"id": 1}}
    others = [save("export.zip", zipped(parts)), save("one.json", CHATGPT | {"title": "Plants"})]
    assert (cli("import", folder, *others, "--json").json["present"], archived(memory)) == (4, FERNS)


@pytest.mark.parametrize(
    ("chat", "texts"),
    [
        (CLAUDE, ["Which flour?", "Try rye."]),
        (CLAUDE | {"current_leaf_message_uuid": "b"}, ["Which flour?", "Try sand."]),
        (CLAUDE | {"current_leaf_message_uuid": " b "}, ["Which flour?", "Try sand."]),
        (
            CLAUDE | {"chat_messages": [claude_message(n, None, "Human", 0, n) for n in ("one", "two")]},
            ["one", "two"],
        ),
    ],
)
def test_claude_gives_the_text_of_the_kept_branch(cli, save, memory, chat, texts):
    cli("import", save("data.zip", zipped({"conversations.json": [chat], "memories.json": [{"other": "format"}]})))
    assert (archived(memory), records(memory)[0].at) == (texts, AT)


@pytest.mark.parametrize("piece", [2**18, *range(40, 52)])
def test_half_an_emoji_harms_nothing_around_it(cli, memory, save, monkeypatch, piece):
    monkeypatch.setattr(json_items, "PIECE_CHARS", piece)
    padding = "." * 30
    cli("import", save("facts.json", [f"{padding}a\ud83db 😀 \udc00 \\ud83d"]))
    assert archived(memory, "conclusion") == [f"{padding}a\ufffdb 😀 \ufffd \\ud83d"]


def test_a_message_past_the_limit_is_left_out_with_a_notice(cli, save, memory):
    chat = CHATGPT | {"mapping": CHATGPT["mapping"] | {"kept": node("ask", "assistant", "x" * 1_000_001)}}
    assert "Skipped 1: over 1,000,000 characters" in cli("import", save("conversations.json", [chat])).out
    assert archived(memory) == FERNS[:1]


REFUSED = {
    "cut.json": (json.dumps([CHATGPT, CHATGPT])[:-40], "line 1: it is not valid JSON"),
    "typo.json": ('[\n"a",\nhush]', "line 3: it is not valid JSON"),
    "deep.json": ("[" * 200_000, "nested too deeply"),
    "empty.json": ("", "is empty"),
    "other.json": ({"hush": 1}, "no format"),
    "number.json": (["a fact", 7], "(item 2)"),
    "essay.txt": ("A fact\n" + "hush " * 2_000, "line 2: a fact has over 8,000"),
    "table.csv": ("a,b", "no format"),
    "cut.zip": (zipped({"conversations.json": [CHATGPT]})[:-30], "damaged"),
    "photos.zip": (zipped({"a.png": "x"}), "Nothing in"),
    "USER.md": ("hush é".encode("latin-1"), "not UTF-8"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_stops_the_whole_import(cli, save, paths, name):
    content, cause = REFUSED[name]
    outcome = cli("import", save("good.txt", "Keeps bees"), save(name, content))
    assert (outcome.code, paths.home.exists(), "hush" in outcome.err) == (1, False, False)
    assert name in outcome.err
    assert cause in outcome.err


@pytest.mark.parametrize(
    ("module", "limit", "cause"),
    [
        (reading, "ALWAYS_EXPANDED_BYTES", "expands more than 200 times"),
        (reading, "MAX_FILE_BYTES", "is larger than"),
        (json_items, "MAX_ITEM_CHARS", "one item has over"),
    ],
)
def test_limits_of_size(cli, save, monkeypatch, module, limit, cause):
    monkeypatch.setattr(module, limit, 1_000)
    outcome = cli("import", save("big.zip", zipped({"conversations.json": ["x" * 600_000]})))
    assert (outcome.code, cause in outcome.err) == (1, True)


@pytest.mark.parametrize("name", ["conversations.json", "chat.jsonl"])
def test_an_item_of_countless_empty_values_is_refused(cli, save, monkeypatch, name):
    monkeypatch.setattr(json_items, "MAX_ITEM_VALUES", 1_000)
    outcome = cli("import", save(name, json.dumps({"role": "user", "text": "hi", "extra": [[]] * 1_000})))
    assert (outcome.code, "line 1: one item has over 1,000 values" in outcome.err) == (1, True)


OPENMEMORY = {
    "user": {"user_id": "ilka"},
    "apps": [{"name": "notes"}],
    "memories": [
        {"content": text, "state": state, "user_id": "7f3a"}
        for text, state in [("Keeps bees", "active"), ("Hates plums", "deleted"), ("Lives in Graz", "active")]
    ],
}
FACTS = {
    "results.json": {"count": 2, "next": None, "results": [mem0("Keeps bees"), mem0("Lives in Graz", None)]},
    "list.json": [mem0("Keeps bees"), mem0("Lives in Graz")],
    "backup.zip": zipped({"memories.json": OPENMEMORY}),
    "strings.json": ["Keeps bees", "Lives in Graz", "keeps bees."],
    "facts.txt": "\ufeffKeeps bees\r\n\r\nLives in Graz",
    "facts.md": "# About me\n\n- Keeps bees\n---\n2. Lives in Graz\n",
}


@pytest.mark.parametrize("name", FACTS)
def test_facts_become_the_operators_conclusions(cli, save, memory, name):
    cli("import", save(name, FACTS[name]))
    assert archived(memory, "conclusion") == ["Keeps bees", "Lives in Graz"]
    assert "Keeps bees" in memory.recall(OPERATOR, "Do I keep bees?").text


def test_the_users_of_a_mem0_export_stay_apart(cli, save, memory):
    file = save("mem0.json", [mem0("Keeps bees"), mem0("Owes money", "bo"), mem0("Somebody is ill", None)])
    assert "--me" in cli("import", file, "--preview").out
    assert cli("import", file, "--me", "typo").code == 1
    cli("import", file, "--me", "ilka")
    assert [(r.text, r.person, r.at) for r in records(memory)] == [
        ("Keeps bees", "owner", AT),
        ("Owes money", "bo", AT),
    ]
    assert len({record.conversation for record in records(memory)}) == 2


def test_a_workspaces_files_describe_the_user_or_the_assistant(cli, save, memory, tmp_path):
    save("claw/workspace/user.MD", "# Hobbies\n- Keeps bees\n  - three hives\n- Rows\n\nLives in Graz,\nby the river.")
    save("claw/workspace/SOUL.md", "Be brief.\n\n```\n# not a heading\n\n- nor an item\n```")
    save("claw/workspace/memory/2026-03-02.md", "Bought a kayak. api_key=abc123def456")
    save("claw/workspace/canvas/plans/shed.txt", "Paint the shed")
    for name in ("README.md", "skills/x/SKILL.md", "canvas/logo.png", "memory/.git/notes.txt"):
        save(f"claw/workspace/{name}", "not a memory")
    cli("import", tmp_path / "claw")
    assert {(record.peer, record.text) for record in records(memory)} == {
        ("demiurge-assistant", "From SOUL.md: Be brief."),
        ("demiurge-assistant", "From SOUL.md: ```\n# not a heading\n\n- nor an item\n```"),
        ("owner", "From user.MD, Hobbies: Keeps bees\n  - three hives"),
        ("owner", "From user.MD, Hobbies: Rows"),
        ("owner", "From user.MD, Hobbies: Lives in Graz,\nby the river."),
        ("owner", "From memory/2026-03-02.md: Bought a kayak. [credential]"),
        ("owner", "From canvas/plans/shed.txt: Paint the shed"),
    }
    assert {(r.conversation, r.person, r.audience) for r in records(memory)} == {
        ("memory-files-workspace", "owner", "private")
    }
    assert [record.time.date().isoformat() for record in records(memory) if "kayak" in record.text] == ["2026-03-02"]


def test_a_memory_file_that_grew_adds_only_its_new_entries(cli, save, memory, tmp_path):
    save("hermes/memories/MEMORY.md", "Keeps bees\n§\nLives in Graz")
    cli("import", tmp_path / "hermes")
    cli("import", save("copy/memory.md", "\ufeffRows\r\n§\r\nKeeps bees\r\n§\r\nLives in Graz\r\n"))
    assert archived(memory) == ["From MEMORY.md: Keeps bees", "From MEMORY.md: Lives in Graz", "From memory.md: Rows"]


def test_our_own_data_is_never_imported(cli, save, memory, paths):
    save(paths.core_folder / "memory" / "USER.md", "Keeps bees")
    save(paths.core_folder / "memory" / "honcho" / "notes.md", "the built-in package's")
    ours = save(paths.data / "notes.md", "ours")
    cli("import", paths.home)
    assert archived(memory) == ["From USER.md: Keeps bees"]
    assert ["own data" in cli("import", path).err for path in (ours, paths.data, paths.archive)] == [True] * 3


@pytest.mark.parametrize("agrees", [True, False])
def test_the_wizard_offers_the_memory_files_it_finds(save, memory, paths, monkeypatch, agrees):
    save(paths.core_folder / "memory" / "USER.md", "Keeps bees\n§\nRows")
    asked = []
    monkeypatch.setattr(transfer, "confirm", lambda question, default: asked.append(question) or agrees)
    transfer.offer_imports(Place(paths, host_named("demiurge")))
    assert asked == [f"Import 2 messages from the memory files in {paths.core_folder / 'memory'}?"]
    assert len(archived(memory)) == (2 if agrees else 0)


def test_a_failed_offer_does_not_fail_the_install(save, server, memory, paths, monkeypatch, capsys):
    monkeypatch.setenv("HERMES_HOME", str(save("hermes/memories/USER.md", "Keeps bees").parents[1]))
    server.fail(401)
    monkeypatch.setattr(transfer, "confirm", lambda question, default: True)
    transfer.offer_imports(Place(paths, host_named("hermes")))
    assert "can do this later" in capsys.readouterr().err
    assert archived(memory) == ["From USER.md: Keeps bees"]
