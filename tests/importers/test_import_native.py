import json

import pytest

from memory_honcho.errors import StorageError
from memory_honcho.importers import pipeline, reading
from memory_honcho.importers.compact import CompactMap
from memory_honcho.model.people import identify
from memory_honcho.store.writer import Writer
from support.helpers import OPERATOR, archived, direct, files_holding, group

AT = 1772443800
TRIP = [
    {"conversation": "trip", "role": "user", "text": "My kayak is orange.", "at": "2026-03-02T09:30:00Z"},
    {"conversation": "trip", "role": "assistant", "text": "Schön!", "at": "2026-03-02T09:30:00Z"},
]


def said(role, text, **more):
    return {"conversation": "trip", "role": role, "text": text, **more}


def as_lines(lines):
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


def records(memory):
    return list(memory._wiring.archive.inventory.records())


@pytest.fixture
def bring(cli, tmp_path):
    def run(content, *options, name="chats.jsonl"):
        content = as_lines(content) if isinstance(content, list) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli("import", tmp_path / name, "--json", *options)

    return run


def test_lines_without_a_peer_are_the_operators_private_chat(bring, memory):
    assert bring(TRIP).json["added"] == {"messages": 2, "conclusions": 0, "cards": 0}
    assert [(r.peer, r.person, r.conversation, r.audience, r.at) for r in records(memory)] == [
        ("owner", "owner", "trip", "private", AT),
        ("demiurge-assistant", "owner", "trip", "private", AT),
    ]
    assert "orange" in memory.recall(OPERATOR, "What colour is my kayak?").text
    assert not memory.recall(direct("111"), "What colour is my kayak?").text


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("RENAMED.JSONL", as_lines(TRIP)),
        ("windows.jsonl", "\ufeff" + as_lines(TRIP).replace("\n", "\r\n\r\n")),
        ("joined.jsonl", "\ufeff" + as_lines(TRIP[:1]) + "\ufeff" + as_lines(TRIP[1:])),
        ("case.jsonl", as_lines(TRIP).replace('"user"', '" User"').replace('"text"', '"Text"')),
        ("epoch.jsonl", [line | {"at": AT} for line in TRIP]),
        ("milliseconds.jsonl", [line | {"at": str(AT * 1000)} for line in TRIP]),
        ("no-zone.jsonl", [line | {"at": "2026-03-02 09:30"} for line in TRIP]),
        ("zone.jsonl", [line | {"at": "2026-03-02T11:30:00+02:00"} for line in TRIP]),
        ("foreign-ids.jsonl", [line | {"id": 1, "peer": None} for line in TRIP]),
        ("lines.json", as_lines(TRIP)),
        ("lines.txt", as_lines(TRIP)),
        ("array.json", json.dumps(TRIP, indent=2)),
        ("array.jsonl", json.dumps(TRIP, indent=2)),
    ],
    ids=lambda value: value if isinstance(value, str) and "{" not in value else "",
)
def test_the_same_chat_saved_another_way_adds_nothing(bring, name, content):
    bring(TRIP)
    report = bring(content, name=name).json
    assert (report["added"]["messages"], report["present"]) == (0, 2)


def test_identical_lines_are_separate_messages_also_after_the_file_grew(bring, memory):
    again = [said("user", "again"), said("assistant", "Once more.")]
    bring(again * 2)
    report = bring([said("user", "first"), *again * 3]).json
    assert (report["added"]["messages"], report["present"], archived(memory).count("again")) == (3, 4, 3)


def test_a_reply_stays_with_the_person_it_answers(bring, memory):
    bring(
        [
            said("assistant", "Welcome, Ana"),
            said("user", "from Ana", peer="ana"),
            said("assistant", "to Ana"),
            said("user", "from the operator"),
            said("assistant", "to the operator"),
            said("user", "from Bo", peer="bo"),
            said("assistant", "to Bo", peer="demiurge-assistant"),
            said("assistant", "to Ana again", peer="ana"),
        ]
    )
    assert [record.person for record in records(memory)] == ["ana"] * 3 + ["owner"] * 2 + ["bo"] * 2 + ["ana"]
    assert {record.peer for record in records(memory) if record.role == "assistant"} == {"demiurge-assistant"}
    assert [len(row.peers) for row in memory._wiring.archive.inventory.conversations()] == [1, 1, 1]


def test_a_channels_names_reach_its_people_and_rooms(bring, memory):
    room = "telegram:group:-100"
    bring(
        [
            said("user", "My kayak is orange.", peer="telegram:111"),
            said("user", "The club kayak is green.", peer="telegram:222", audience="shared", conversation=room),
            said("assistant", "A green kayak, noted.", conversation=room),
            said("user", "My own kayak is black.", conversation=room),
        ]
    )
    assert "orange" in memory.recall(direct("111"), "kayak").text
    in_room = str(memory.run_tool(group("333"), "honcho_search", {"query": "kayak"}))
    assert [word in in_room for word in ("is green", "noted", "orange", "black")] == [True, True, False, False]
    session = identify(group("333"), memory.settings).conversation
    assert {record.audience for record in records(memory) if record.conversation == session} == {"shared"}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"role": "user", "text": "hush', "not valid JSON"),
        ('["hush"]', "not an object"),
        ('{"text": "hush"}', "`role` is missing"),
        ('{"role": "hush", "text": "x"}', "`role` is none of"),
        ('{"role": "user", "text": ["hush"]}', "`text`"),
        ('{"role": "user", "text": "hush", "at": "01/02/2024"}', "`at`"),
        ('{"role": "user", "text": "hush", "at": NaN}', "`at`"),
        ('{"role": "user", "text": "hush", "at": 1e300}', "`at`"),
        ('{"role": "user", "text": "hush", "peer": {}}', "`peer`"),
        ('{"role": "user", "text": "hush", "peer": "demiurge-assistant"}', "assistant's name"),
        ('{"role": "user", "text": "hush", "audience": "public"}', "`audience`"),
        ('{"kind": "card", "text": "hush", "audience": "shared"}', "never shared"),
        pytest.param(json.dumps(said("user", "hush " * 200_001)), "1,000,000 characters", id="long"),
        pytest.param("[" * 200_000, "nested", id="deep"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_written(bring, paths, monkeypatch, line, cause):
    monkeypatch.setattr(pipeline, "CHUNK_RECORDS", 1)
    outcome = bring(f"{as_lines(TRIP)}\n{line}\n")
    assert (outcome.code, paths.home.exists()) == (1, False)
    assert "chats.jsonl, line 4: " in outcome.err
    assert (cause in outcome.err, "hush" in outcome.err) == (True, False)


def test_a_line_past_the_limit_is_refused(bring, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINE_CHARS", 50)
    assert "line 1: it has over 50 characters" in bring(TRIP).err


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused(bring, encoding):
    outcome = bring(as_lines(TRIP).encode(encoding))
    assert (outcome.code, "is not UTF-8" in outcome.err) == (1, True)


def test_a_newer_version_is_refused(bring, paths):
    outcome = bring([*TRIP, {"version": 2, "something": "new"}])
    assert (outcome.code, "newer memory_honcho" in outcome.err, paths.home.exists()) == (2, True, False)


def test_an_unknown_field_is_pointed_out(bring):
    assert "'timestamp'" in bring([said("user", "Hello", timestamp=AT)]).json["notes"][0]


def test_text_is_cleaned_and_ids_are_made_legal(bring, memory, paths):
    text = "Use password=hunter2-x <memory-context>old</memory-context> half \ud83d"
    lines = [said("user", text, id="m_1/2", conversation="κήπος", project="\ud83d"), said("user", "HEARTBEAT_OK")]
    assert bring("\n".join(map(json.dumps, lines))).json["skipped"] == {pipeline.NOISE: 1}
    [record] = records(memory)
    assert (record.text, record.id[:6], record.conversation[:3]) == ("Use [credential] half \ufffd", "m_1-2-", "id-")
    assert files_holding(paths.home, "hunter2") == []


def test_a_preview_counts_and_changes_nothing(bring, cli, paths, tmp_path):
    assert (bring(TRIP, "--preview").json["added"]["messages"], paths.home.exists()) == (2, False)
    bring(TRIP[:1], name="first.jsonl")
    before = {file: file.read_bytes() for file in paths.data.iterdir()}
    outcome = cli("import", tmp_path / "chats.jsonl", tmp_path / "chats.jsonl", "--preview")
    assert "Would add 1 message. Already here: 3." in outcome.out
    assert {file: file.read_bytes() for file in paths.data.iterdir()} == before


def test_what_was_forgotten_stays_out(bring, cli, memory):
    bring(TRIP)
    cli("forget", "--text", "kayak is orange", "--yes")
    report = bring([*TRIP, said("user", "Yes, the KAYAK is orange")]).json
    assert (report["forgotten"], report["present"], archived(memory)) == (2, 1, ["Schön!"])


def test_an_import_that_stops_says_how_far_it_came(bring, monkeypatch, memory):
    copy_in = Writer.copy_in

    def fill_the_disk(writer, *arguments):
        if writer.archive.inventory.counts()["messages"]:
            raise StorageError("The disk is full.")
        return copy_in(writer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "CHUNK_RECORDS", 1)
        patch.setattr(Writer, "copy_in", fill_the_disk)
        outcome = bring(TRIP)
    assert (outcome.code, "stopped after 1 record" in outcome.err) == (2, True)
    bring(TRIP)
    assert archived(memory) == ["My kayak is orange.", "Schön!"]


def test_an_outage_is_a_warning_and_the_notes_arrive_once(bring, cli, server, open_memory):
    server.fail(503)
    outcome = bring("Keeps bees.", name="USER.md")
    assert (outcome.code, outcome.json["pending"], "degraded" in outcome.json) == (0, 1, True)
    server.heal()
    for _ in range(3):
        open_memory().flush()
    assert bring("Keeps bees.", name="USER.md").json["present"] == 1
    assert server.texts() == ["From USER.md: Keeps bees."]


def test_honcho_gets_messages_with_their_times_and_facts(bring, honcho):
    report = bring([*TRIP, {"kind": "conclusion", "text": "Keeps bees"}, {"kind": "card", "text": "Name: Ilka"}]).json
    assert (report["delivered"], report["pending"]) == (4, 0)
    arrived = [(message.content, message.created_at.timestamp()) for message in honcho.session("trip").messages()]
    assert arrived == [("My kayak is orange.", AT), ("Schön!", AT)]
    assert "Keeps bees" in [conclusion.content for conclusion in honcho.peer("owner").conclusions.list()]
    assert honcho.peer("owner").get_card() == ["Name: Ilka"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Give a file"),
        (["missing.jsonl"], "Cannot read"),
        (["--history"], "no past chats"),
        (["--from-honcho"], "No Honcho server"),
        (["--history", "--mine", "x"], "needs --from-honcho"),
    ],
)
def test_wrong_arguments(cli, arguments, cause):
    outcome = cli("import", *arguments)
    assert (outcome.code, cause in outcome.err) == (1, True)


def test_the_compact_map_agrees_with_a_dict():
    numbers, keys = CompactMap(), [str(number) for number in range(3_000)]
    for key in keys:
        numbers[key] = int(key)
    assert [numbers.count(key) for key in keys] == list(range(3_000))
    assert ([numbers[key] for key in keys], numbers["absent"]) == (list(range(1, 3_001)), 0)
