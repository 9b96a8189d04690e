"""Files as other programs really write them, and as people really save them. All of the chats are invented."""

import json
import time
import tracemalloc
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_honcho import Origin
from memory_honcho.importers import json_items, reading
from support.exports import AT, CHATGPT, CLAUDE, FERNS, claude_message, mem0, node, zipped
from support.helpers import OPERATOR, archived


def chat(*nodes, **more):
    """A ChatGPT conversation in which each node follows the one before."""
    mapping = {f"n{n}": one | {"parent": f"n{n - 1}" if n else None} for n, one in enumerate(nodes)}
    return {"conversation_id": "c1", "mapping": mapping, "current_node": f"n{len(nodes) - 1}", **more}


def facts(cli):
    return {fact["text"]: fact for fact in cli("show", "facts", "--json").json["facts"]}


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ('Stay in \ue200entity\ue202["city","Kyoto"]\ue201.', "Stay in Kyoto."),
        ('Buy \ue200product_entity\ue202["turn0product1","Moka pot"]\ue201', "Buy Moka pot"),
        ("See \ue200url\ue202the guide\ue202turn0search1\ue201", "See the guide"),
        ("It is old【8†source】【4:0†notes.pdf】.", "It is old."),
        ("【重要】stays", "【重要】stays"),
        ("Broken \ue200entity\ue202[\ue201one", "Broken one"),
    ],
)
def test_chatgpts_widgets_become_what_they_showed(cli, save, memory, written, kept):
    cli("import", save("conversations.json", [chat(node(None, "assistant", written))]))
    assert archived(memory) == [kept]


LOOP = CHATGPT | {"mapping": {"kept": node("ask", "user", "hush"), "ask": node("kept", "user", "hush")}}


@pytest.mark.parametrize("place", [0, 1])
@pytest.mark.parametrize(
    ("odd", "reason"),
    [
        ({"title": "Empty"}, "no messages"),
        (None, "no messages"),
        ({"mapping": ["hush"]}, "`mapping`"),
        (LOOP, "loop"),
        (chat(node(None, "user", "hush"), is_do_not_remember=True), "told not to remember"),
    ],
)
def test_one_odd_conversation_is_skipped_and_counted(cli, save, memory, odd, reason, place):
    chats = [CHATGPT]
    chats.insert(place, odd)
    report = cli("import", save("conversations.json", chats), "--json").json
    assert archived(memory) == FERNS
    assert [count for why, count in report["skipped"].items() if reason in why] == [1]


def test_a_message_with_a_wrong_time_or_no_author_costs_nothing_else(cli, save, memory):
    nodes = [node(None, "user", "one", at="soon"), node(None, None, "two"), node(None, "assistant", "three")]
    cli("import", save("conversations.json", [chat(*nodes), CLAUDE]))
    assert archived(memory) == ["one", "three", "Which flour?", "Try rye."]


def custom(at, about, how):
    content = {"content_type": "user_editable_context", "user_profile": f"The user provided this:\n```{about}```"}
    content["user_instructions"] = f"They would like:\n```{how}```"
    return {"message": {"author": {"role": "user"}, "create_time": at, "content": content}}


def test_chatgpts_saved_memories_and_newest_custom_instructions_become_items(cli, save):
    saved = [node(None, "assistant", text, recipient="bio") for text in ("Has a dog.", "Forget that they row.")]
    old = chat(custom(AT, "Lives in Lyon", "Be chatty"), *saved)
    new = chat(custom(AT + 99, "Lives in Porto", "Be brief\nUse metric"), conversation_id="c2")
    cli("import", save("conversations.json", [new, old]))
    assert {text: fact["item_kind"] for text, fact in facts(cli).items()} == {
        "Has a dog.": "profile",
        "Lives in Porto": "profile",
        "Be brief": "instruction",
        "Use metric": "instruction",
    }


def test_claudes_memory_becomes_items_and_its_attachments_are_counted(cli, save):
    asked = claude_message("a", None, "human", 0, "Read this") | {"attachments": [{"extracted_content": "…"}]}
    memories = [{"conversations_memory": "**Work**\n\nRuns a bakery.", "project_memories": {"p": "Uses rye."}}]
    export = zipped({"conversations.json": [CLAUDE | {"chat_messages": [asked]}], "memories.json": memories})
    assert cli("import", save("claude.zip", export), "--json").json["skipped"] == {"attached files": 1}
    assert {text: fact["item_kind"] for text, fact in facts(cli).items()} == {
        "Runs a bakery.": "profile",
        "Uses rye.": "detail",
    }


def test_a_missing_parent_loses_no_earlier_message(cli, save, memory):
    parents = {"a": None, "b": "a", "d": "lost", "e": "d"}
    messages = [claude_message(key, parent, "human", n, key) for n, (key, parent) in enumerate(parents.items())]
    cli("import", save("conversations.json", [CLAUDE | {"chat_messages": messages}]))
    assert archived(memory) == list("abde")


INNER = zipped({"conversations.json": [CHATGPT]})


@pytest.mark.parametrize(
    "files",
    [
        {"export.zip": zipped({"User Activity/Conversations__1.zip": INNER, "__MACOSX/._a.zip": "junk"})},
        {"export.zip": zipped({"export\\conversations.json": [CHATGPT], "upload.zip": "damaged"})},
        {"claude/conversations-000.zip": INNER, "claude/manifest-1.json": {"version": "1"}},
        {"claude/manifest-1.json": {"version": "1"}, "claude/conversations-000.zip": INNER},
    ],
)
@pytest.mark.parametrize("by_folder", [False, True])
def test_an_export_is_found_however_it_is_packed(cli, save, memory, files, by_folder):
    first, *others = [save(name, content) for name, content in files.items()]
    assert cli("import", first.parent if by_folder and others else first).code == 0
    assert archived(memory) == FERNS


def test_nested_zips_keep_to_the_limits_together(cli, save, monkeypatch):
    deep = zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": INNER})})})
    assert "more than 3 deep" in cli("import", save("deep.zip", deep)).err
    monkeypatch.setattr(reading, "ALWAYS_EXPANDED_BYTES", 100_000)
    part = zipped({"conversations.json": "[]" + " " * 90_000})
    assert cli("import", save("one.zip", zipped({"1.zip": part}))).code == 0
    many = zipped({f"{number}.zip": part for number in range(50)})
    assert "expands more than" in cli("import", save("many.zip", many)).err


def test_one_page_of_mem0_says_so_and_keeps_each_memorys_terms(cli, save):
    results = [
        {"id": "1"},
        mem0("Keeps bees"),
        mem0("Is in Oslo", expiration_date="2020-01-01"),
        mem0("Is in Rome", expiration_date="2999-01-01"),
        mem0("Suggested a hive", attributed_to="assistant"),
    ]
    out = cli("import", save("page.json", {"count": 250, "next": "?page=2", "results": results})).out
    assert "only one page, with 5 of 250" in out
    assert "Skipped 1: expired" in out
    assert "Skipped 1: without text under `memory`" in out
    assert {text: (fact["speaker"], fact.get("until")) for text, fact in facts(cli).items()} == {
        "Keeps bees": ("owner", None),
        "Is in Rome": ("owner", "2999-01-01"),
        "Suggested a hive": ("assistant", None),
    }


def test_a_mem0_user_is_one_however_the_accent_was_saved(cli, save):
    names = [unicodedata.normalize(form, "André") for form in ("NFC", "NFD")]
    cli("import", save("mem0.json", [mem0(f"Fact {n}", name) for n, name in enumerate(names)]), "--me", names[1])
    assert [fact["speaker"] for fact in facts(cli).values()] == ["owner", "owner"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.jsonl", '{"role":"user","content":"I like figs"}'),
        ("chat.jsonl", '{"role":"system","content":"Be kind"}\n{"role":"user","content":[{"text":"I like figs"}]}'),
        ("chat.json", {"model": "m", "messages": [{"role": "user", "content": "I like figs", "timestamp": AT}]}),
    ],
)
def test_a_chat_log_in_a_providers_format_is_read(cli, save, memory, name, content):
    assert cli("import", save(name, content)).code == 0
    assert archived(memory) == ["I like figs"]


@pytest.mark.parametrize(
    ("text", "entries"),
    [
        (
            "# USER.md\n## Uncle Radomir\n### Diet\n- Coeliac\n## Me\n- Rows",
            ["Uncle Radomir, Diet: Coeliac", "Me: Rows"],
        ),
        ("#\u00a0Fun\n*\u00a0Likes figs\n*\u00a0Owns a banjo", ["Fun: Likes figs", "Fun: Owns a banjo"]),
    ],
)
def test_an_entry_names_all_of_its_headings(cli, save, memory, text, entries):
    cli("import", save("USER.md", text))
    assert archived(memory) == [f"From USER.md, {entry}" for entry in entries]


def test_dreams_are_left_out_and_counted(cli, save, memory):
    save("claw/memory/dreaming/rem/2025-06-01.md", "- Theme: lighthouse")
    inline = "<!-- openclaw:dreaming:rem:start -->\n- Theme: lighthouse\n<!-- openclaw:dreaming:rem:end -->"
    folder = save("claw/memory/2025-06-01.md", f"{inline}\n- Bought a kayak").parents[1]
    assert "Skipped 2: OpenClaw's dreams" in cli("import", folder).out
    assert archived(memory) == ["From memory/2025-06-01.md: Bought a kayak"]


def test_a_line_that_left_its_file_leaves_memory_and_can_come_back(cli, save, memory):
    cli("import", save("other/home/USER.md", "- Drives a tram"))
    for car in ("Skoda", "Fiat", "Skoda"):
        file = save("home/USER.md", f"- Keeps bees\n- Drives a {car}")
        preview = cli("import", file, "--preview", "--json").json["removed"]
        assert cli("import", file, "--json").json["removed"] == preview
        assert [text.split()[-1] for text in archived(memory)] == ["tram", "bees", car]
    assert "Fiat" not in memory.recall(OPERATOR, "What do I drive, a Fiat?").text


def test_a_line_that_moved_to_another_file_stays(cli, save, memory):
    cli("import", save("home/USER.md", "- Keeps bees").parent)
    save("home/USER.md", "- Rows")
    cli("import", save("home/MEMORY.md", "- Keeps bees").parent)
    assert sorted(text.split(": ")[1] for text in archived(memory)) == ["Keeps bees", "Rows"]


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be set here")
@pytest.mark.parametrize("zone", ["TOT-13", "AOE12"])
def test_a_daily_log_has_its_date_in_every_zone(cli, save, monkeypatch, zone):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", zone)
        time.tzset()
        cli("import", save("memory/2025-06-01.md", "Bought a kayak"))
        [message] = cli("show", "messages", "--json").json["messages"]
    time.tzset()
    assert message["date"] == "2025-06-01"


def test_no_break_spaces_in_the_settings_are_read(cli, paths, configure):
    paths.settings.write_text("ai_peer:\u00a0bee\npeers:\n\u00a0\u00a0telegram:1:\u00a0ann\n", "utf-8")
    assert cli("config", "set", "show_recall", "true").code == 0
    settings = cli("config", "--json").json["settings"]
    assert settings["ai_peer"]["value"] == "bee"
    assert settings["peers"]["value"] == {"telegram:1": "ann"}


LONG = "a fig, " * 300_000


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat.jsonl", json.dumps({"role": "user", "text": "hi", "extra": LONG})),
        ("chat.jsonl", json.dumps({"role": "user", "text": "hi", "extra": "é\n" * 500_000})),
        ("conversations.json", json.dumps([chat(node(None, "user", LONG))])),
        ("USER.md", LONG),
        ("USER.md", f"{LONG} token: é"),
        ("facts.txt", LONG),
    ],
    ids=range(6),
)
def test_one_long_line_takes_a_few_times_its_size(cli, save, name, content):
    cli("import", save("warm.txt", "Keeps bees"))
    file = save(name, content)
    tracemalloc.start()
    cli("import", file, "--preview")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * len(content)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(_VALUES, max_size=4), st.integers(1, 40), st.sampled_from([None, 1]), st.booleans())
def test_a_list_is_read_as_a_whole_parse_would_wherever_the_pieces_end(
    tmp_path, monkeypatch, values, piece, indent, wrap
):
    monkeypatch.setattr(json_items, "PIECE_CHARS", piece)
    (path := tmp_path / "list.json").write_text(
        json.dumps({"n": 1e5, "facts": values} if wrap else values, indent=indent)
    )
    assert [value for _, value in json_items.of_document(reading.InputFile(path))] == values


def test_an_export_made_under_another_name_offers_to_make_it_the_operators(cli, memory, configure, tmp_path):
    configure(peer_name="ilka")
    memory.remember(OPERATOR, "My kayak is orange", "")
    cli("export", "--output", tmp_path / "all.jsonl")
    other = ("--home", tmp_path / "other")
    assert (
        f"`memory-honcho rename-peer ilka owner --home {other[1]}`" in cli("import", tmp_path / "all.jsonl", *other).out
    )
    assert "rename-peer ilka owner" in cli("doctor", *other).out
    assert cli("rename-peer", "ilka", "owner", "--yes", *other).code == 0
    assert "orange" in cli("recall", "What colour is my kayak?", *other).out


def test_a_new_peer_name_offers_to_move_memory(cli, memory, monkeypatch):
    memory.remember(Origin("open"), "My kayak is orange", "")
    monkeypatch.setattr("memory_honcho.cli.rename.on_terminal", lambda: True)
    assert "Moved to ilka" in cli("config", "set", "peer_name", "ilka", stdin="y\n").out
    assert "orange" in memory.recall(Origin("open"), "What colour is my kayak?", recent=[]).text


def test_an_import_says_what_to_do_next(cli, save):
    out = cli("import", save("conversations.json", [CHATGPT])).out
    assert "`memory-honcho learn` has a model read 1 turn for facts: about 1 call" in out
    assert "`memory-honcho ui`" in out
