"""Today's code on what release 0.2.0 wrote, through public doors only. See released/README.md."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from memory_honcho import Memory, Origin
from support.learning import ScriptedModel
from support.platforms import needs_linux_paths
from support.released import BO, DATA, ILKA, RELEASES, command, hook, in_group, json_lines, released_home, run

FIXTURES = RELEASES / "0.2.0"
EXPORT = json_lines((FIXTURES / "export.jsonl").read_text("utf-8"))
EARLIER = json_lines((FIXTURES / "export-before-forgetting.jsonl").read_text("utf-8"))
WAITING = "The greenhouse leaks"
FORGOTTEN = ("gnome", "marzipan", "tenner", "boathouse", "ferret", "rhubarb", "herons")


@pytest.fixture
def fake(tmp_path):
    """The released home is the current one, and this is its Honcho. The learner's model is gone."""
    with released_home(tmp_path, FIXTURES) as server, ScriptedModel() as server.model:
        settings = "home" / DATA / "settings.yaml"
        kept = [line for line in settings.read_text().splitlines() if not line.startswith("learn_base_url")]
        settings.write_text("\n".join([*kept, f"learn_base_url: {server.model.url}\n"]))
        yield server


@pytest.fixture
def new_home(fake, tmp_path):
    run("config", "set", "peer_name", "ilka", "--home", tmp_path / "new")
    return tmp_path / "new"


def texts(*arguments):
    return [record["text"] for record in command("export", *arguments)]


def assert_whole(*arguments):
    """Every record is there with every field that the release gave it."""
    found = {record["id"]: record for record in command("export", *arguments) if record["text"] != WAITING}
    assert sorted(found) == sorted(record["id"] for record in EXPORT)
    for record in EXPORT:
        assert {name: found[record["id"]].get(name) for name in record} == record


def forgotten_in(text):
    return [word for word in FORGOTTEN if word in str(text)]


def test_every_record_is_there_with_every_field(outage):
    assert_whole()


def test_the_export_imports_whole(new_home):
    command("import", "export.jsonl", "--home", new_home)
    assert_whole("--home", new_home)


@pytest.mark.parametrize(
    "backup", ["memory.backup", "home" / DATA / "backups/before-upgrade"], ids=["own", "upgrade's"]
)
def test_a_backup_restores_whole_with_its_tombstones(outage, new_home, backup):
    command("status")
    command("restore", backup, "--yes", "--home", new_home)
    assert_whole("--home", new_home)
    command("import", "export-before-forgetting.jsonl", "--home", new_home)
    assert forgotten_in(texts("--home", new_home)) == []


@pytest.mark.parametrize(
    "bring", [("import", "export-before-forgetting.jsonl"), ("restore", "before-forgetting.backup", "--yes")], ids=str
)
def test_an_earlier_copy_brings_back_nothing_forgotten(outage, new_home, bring):
    command(*bring, "--home", new_home)
    assert forgotten_in(texts("--home", new_home)) == list(FORGOTTEN)
    command(*bring)
    assert forgotten_in(texts()) == []
    assert "My kayak is orange" in texts()


def test_a_phrase_keeps_the_way_in_which_it_matched(outage):
    [record] = [record for record in EARLIER if "tenner" in record["text"]]
    said = ["Ask Sam about it", "The same again", "Two marzipans"]
    lines = [json.dumps(record | {"id": f"m_{number}", "text": text}) for number, text in enumerate(said)]
    Path("more.jsonl").write_text("\n".join(lines))
    command("import", "more.jsonl")
    assert set(said) & set(texts()) == {"The same again"}


def test_each_record_reaches_its_readers_and_nobody_else(outage):
    people = {"ilka": ILKA, "bo": BO, "group": in_group("444"), "other group": in_group("222", "-200")}
    readers = {
        "My kayak is orange": {"ilka"},
        "The spare fuse is in the tin": {"ilka"},
        "Keeps bees": {"ilka"},
        "Works as a glazier": {"ilka"},
        "Drinks rooibos": {"bo"},
        "The picnic is by the weir": {"bo", "group"},
        "Organises the raffle": {"bo", "group"},
    }
    with Memory() as memory:
        for text, expected in readers.items():
            assert {name for name, who in people.items() if text in memory.recall(who, text).text} == expected, text
        assert "orange" not in memory.recall(replace(ILKA, session="bo-1"), "My kayak is orange").text


def test_facts_hold_as_their_kind_and_history_say(outage):
    block = command("recall", "Book a table")["text"]
    assert [text for text in ("answer briefly", "Porto", "Rome", "Keeps bees") if text not in block] == []
    assert [text for text in ("Lyon", "spare fuse", "millimetres") if text in block] == []


@needs_linux_paths
def test_a_project_keeps_its_request_and_its_folder(outage):
    [folder] = [word for word in ("home" / DATA / "projects.json").read_text().split('"') if word.endswith("/shed")]
    with Memory() as memory:
        assert "millimetres" in memory.recall(Origin(directory=Path(folder)), "Book a table").text


def test_a_learned_fact_and_its_summary_go_with_their_source(outage):
    def on_disk():
        return b"".join(file.read_bytes() for file in Path("home").rglob("*") if file.is_file())

    assert "Keeps bees" in texts()
    command("backup", "upgraded.backup")
    assert b"apiary" in Path("upgraded.backup").read_bytes()
    command("forget", "--text", "on the roof", "--yes")
    assert "Keeps bees" not in texts()
    assert b"apiary" not in on_disk()


def test_the_learner_reads_only_what_it_had_not(fake):
    command("learn", "--yes")
    read = " ".join(fake.model.prompts)
    assert "oboe" in read
    assert "on the roof" not in read


def test_the_waiting_turn_and_the_open_turn_are_stored_once(outage):
    hook("Stop", "open", last_assistant_message="Try some oil")
    run("flush")
    stored = texts()
    assert [stored.count(text) for text in (WAITING, "The gate hinge squeaks", "Try some oil")] == [1, 1, 1]


def test_the_vector_of_a_passage_is_still_there(outage, new_home, monkeypatch):
    """The model loses the word "cello", so only a vector from before can lead from "instrument" to it."""
    monkeypatch.setenv("MEMORY_HONCHO_EMBEDDING_MODEL", "./model")
    tokenizer = Path("model", "tokenizer.json")
    tokenizer.write_text(tokenizer.read_text().replace("cello", "viola"))
    command("import", "export.jsonl", "--home", new_home)
    assert "morning was long" in str(command("search", "instrument"))
    assert "morning was long" not in str(command("search", "instrument", "--home", new_home))


def test_the_cache_the_counters_and_the_last_block_are_known(outage):
    assert "Lives in Porto" in command("show", "recall")["text"]
    assert command("status")["counters"]["recall_misses"] == 1
    assert "Swims in lakes" in command("recall", "Which lakes do I swim in?")["text"]


def test_it_goes_on_with_honcho_and_the_other_machine(fake):
    assert "My recital is in Ghent" in texts()
    assert "herons" in str(fake.workspace().texts())
    command("flush")
    command("sync")
    assert "My recital is in Ghent" not in texts()
    held = fake.workspace().texts() + [one["content"] for one in fake.workspace().conclusions]
    pending = ("I play the oboe on Sundays", "Grows tomatoes", WAITING)
    assert [held.count(text) for text in (*pending, "My kayak is orange", "Keeps bees")] == [1, 1, 1, 1, 0]
    assert [check for check in json.loads(run("doctor", "--json")[1])["checks"] if check["state"] == "failed"] == []


def test_a_person_whose_messages_were_dropped_is_still_forgotten_in_honcho(fake):
    assert "I rowed" in fake.workspace().texts()
    command("forget", "--peer", "telegram:555", "--yes")
    assert "I rowed" not in fake.workspace().texts()
