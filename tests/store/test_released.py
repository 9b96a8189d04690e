"""Today's code on what release 0.1.0 wrote, through public doors only. See released/README.md."""

import copy
import json
import sysconfig
import venv
from dataclasses import replace
from pathlib import Path

import pytest

from memory_honcho import Memory
from support.platforms import needs_linux_paths
from support.released import BO, CY, DATA, FIXTURES, ILKA, command, in_group, json_lines, released_home, run

EXPORT = json_lines((FIXTURES / "export.jsonl").read_text("utf-8"))
EARLIER = json_lines((FIXTURES / "export-before-forgetting.jsonl").read_text("utf-8"))
BOS_PEER = next(record["peer"] for record in EXPORT if "cello" in record["text"])

PEOPLE = {"ilka": ILKA, "bo": BO, "cy": CY, "group": in_group("444"), "other group": in_group("222", "-200")}
READERS = {
    "My kayak is orange": {"ilka"},
    "A bright colour": {"ilka"},
    "The quince needs pruning": {"ilka"},
    "The ladder is borrowed": {"ilka"},
    "The greenhouse leaks": {"ilka"},
    "Works as a glazier": {"ilka"},
    "Bakes sourdough": {"ilka"},
    "Grows tomatoes": {"ilka"},
    "I play the cello": {"bo"},
    "大提琴很好听": {"bo"},
    "My recital is in Ghent": {"bo"},
    "Teaches astronomy": {"bo"},
    "Drinks rooibos": {"bo"},
    "I will bring lemonade": {"ilka", "group"},
    "The picnic is by the weir": {"bo", "group"},
    "Organises the raffle": {"bo", "group"},
    "I breed axolotls": set(),  # sealed
}
FORGOTTEN = {
    "Key under the gnome": ILKA,  # by id
    "My locker word is marzipan": ILKA,  # by text
    "The party is in the boathouse": ILKA,  # by conversation
    "The poem is about herons": ILKA,
    "My ferret is called Pim": CY,  # by peer
    "I ride a tandem": in_group("444"),
    "Studies geology": CY,
    "Dislikes rhubarb": ILKA,  # by honcho_conclude
    "Collects stamps": ILKA,
}


@pytest.fixture
def fake(tmp_path):
    """The released home is the current one, and this is its Honcho."""
    with released_home(tmp_path) as server:
        yield server


@pytest.fixture
def memory(fake):
    with Memory() as opened:
        yield opened


@pytest.fixture
def new_home(fake, tmp_path):
    """An empty home of the same operator, in which nothing has been forgotten."""
    for setting in (("peer_name", "ilka"), ("recall_wait_ms", 20_000), ("timeout_seconds", 20)):
        run("config", "set", *setting, "--home", tmp_path / "new")
    return tmp_path / "new"


def exported(*arguments):
    """The records by id, with the fields that the release had."""
    return {record["id"]: {name: record[name] for name in EXPORT[0]} for record in command("export", *arguments)}


def texts(records):
    return [record["text"] for record in records]


def recalled(memory, origin, text):
    return text in memory.recall(origin, f"Tell me again: {text}").text


def looked_up(memory, origin, text):
    items = memory.run_tool(origin, "honcho_search", {"query": text})["items"]
    return text in texts(items) + memory.run_tool(origin, "honcho_profile")["card"]


def held(fake):
    """Every message, conclusion and card line in Honcho."""
    workspace = fake.workspace()
    lines = [line for card in workspace.cards.values() for line in card]
    return workspace.texts() + [one["content"] for one in workspace.conclusions] + lines


def test_every_record_is_there_with_every_field(outage):
    assert exported() == {record["id"]: record for record in EXPORT}


def test_the_export_imports_whole(new_home):
    command("import", "export.jsonl", "--home", new_home)
    assert exported("--home", new_home) == {record["id"]: record for record in EXPORT}


@pytest.mark.parametrize("finds", [recalled, looked_up])
@pytest.mark.parametrize("down", [True, False], ids=["from the home", "with Honcho"])
def test_each_record_reaches_its_readers_and_nobody_else(fake, memory, finds, down):
    assert sorted(READERS) == sorted(texts(EXPORT))
    fake.fail(503) if down else memory.flush()
    assert {text: {name for name, who in PEOPLE.items() if finds(memory, who, text)} for text in READERS} == READERS


def test_a_sealed_record_is_shown_to_the_operator_but_not_recalled_by_its_peer(outage, memory):
    assert "I breed axolotls" in texts(command("show", "messages")["messages"])
    run("config", "set", "peers.telegram:222", "stranger")
    memory.remember(BO, "I breed newts", "")
    assert texts(memory.run_tool(BO, "honcho_search", {"query": "breed"})["items"]) == ["I breed newts"]


def test_doctor_finds_nothing_wrong(fake):
    assert [check for check in json.loads(run("doctor", "--json")[1])["checks"] if check["state"] == "failed"] == []


def test_pending_writes_are_delivered_once(fake):
    in_outbox = ["My recital is in Ghent", "Teaches astronomy", "Drinks rooibos"]
    only_owed = ["The greenhouse leaks", "Grows tomatoes"]
    in_doubt = ["The ladder is borrowed"]  # Honcho took it, and its reply was lost.
    pending = in_outbox + only_owed + in_doubt
    assert [text for text in pending if text in held(fake)] == in_doubt
    assert command("flush")["pending"] == 0
    assert command("flush")["delivered"] == 0
    assert {text: held(fake).count(text) for text in pending} == dict.fromkeys(pending, 1)
    assert fake.workspace().cards[BOS_PEER, BOS_PEER] == ["Teaches astronomy"]


def test_pending_erasures_take_what_was_forgotten_and_nothing_else(fake):
    before = set(held(fake))
    command("flush")
    assert before - set(held(fake)) == {
        *("Opens a locker with marzipan", "Locker word: marzipan", "Lives in a windmill", "Studies geology"),
        *("The party is in the boathouse", "The poem is about herons", "My ferret is called Pim"),
        *("Dislikes rhubarb", "Collects stamps"),
    }


def test_each_session_is_deleted_once(fake):
    command("flush")
    command("flush")
    deleted = sorted(request.path.rpartition("/")[2] for request in fake.named("delete_session"))
    assert deleted == ["drafts", "surprise", *(one["conversation"] for one in EARLIER if "ferret" in one["text"])]


def test_a_rejected_write_waits_until_it_is_retried(fake):
    text = "The quince needs pruning"
    command("flush")
    assert texts(command("show", "rejected")["rejected"]) == [text]
    assert text not in held(fake)
    assert command("flush", "--retry-rejected")["rejected"] == 0
    assert held(fake).count(text) == 1


def test_resync_doubles_nothing(fake):
    command("flush")
    before = held(fake)
    command("resync")
    assert sorted(held(fake)) == sorted([*before, "The quince needs pruning"])


def test_a_receipt_gives_honchos_id_for_a_conclusion(fake, outage, memory):
    [theirs] = [one["id"] for one in fake.workspace().conclusions if one["content"] == "Bakes sourdough"]
    assert memory.run_tool(ILKA, "honcho_conclude", {"conclusion": "Bakes sourdough"})["id"] == theirs


def test_an_earlier_export_brings_back_nothing_forgotten(fake, new_home):
    command("import", "export-before-forgetting.jsonl", "--home", new_home)
    assert set(FORGOTTEN) <= set(texts(command("export", "--home", new_home)))
    command("import", "export-before-forgetting.jsonl")
    assert exported() == {record["id"]: record for record in EXPORT}


@pytest.mark.parametrize(
    ("word", "change"),
    [
        pytest.param("gnome", {"text": "Other words"}, id="id"),
        pytest.param("is marzipan", {"id": "m_other", "text": "More Marzipan, please"}, id="text"),
        pytest.param("boathouse", {"id": "m_other", "text": "Other words"}, id="conversation"),
        pytest.param("tandem", {"id": "m_other", "text": "Other words"}, id="peer"),
        pytest.param("rhubarb", {"id": "c_other"}, id="conclusion"),
    ],
)
def test_each_kind_of_tombstone_works_alone(outage, new_home, word, change):
    [record] = [record for record in EARLIER if word in record["text"]]
    Path("copy.jsonl").write_text(json.dumps(record | change))
    assert sum(command("import", "copy.jsonl", "--home", new_home)["added"].values()) == 1
    assert command("import", "copy.jsonl")["forgotten"] == 1


@pytest.fixture
def restored(fake, new_home):
    """Honcho is restored from a backup after the erasures. The new home is connected to it too."""
    backup = copy.deepcopy(fake.workspaces)
    command("flush")
    fake.workspaces = backup
    run("config", "set", "base_url", fake.url, "--home", new_home)


@pytest.mark.parametrize("finds", [recalled, looked_up])
def test_what_honcho_returns_of_the_forgotten_is_not_shown(restored, memory, new_home, finds):
    with Memory(new_home) as unaware:
        assert [text for text, who in FORGOTTEN.items() if finds(unaware, who, text)] == list(FORGOTTEN)
    assert [text for text, who in FORGOTTEN.items() if finds(memory, who, text)] == []


def test_an_import_from_honcho_brings_back_nothing_forgotten(restored, new_home):
    command("import", "--from-honcho", "--home", new_home)
    assert set(FORGOTTEN) <= set(texts(command("export", "--home", new_home)))
    command("import", "--from-honcho")
    assert set(FORGOTTEN) & set(texts(command("export"))) == set()


def test_the_vectors_are_still_there(outage, new_home, monkeypatch):
    """The model loses the word "kayak", so only a vector from before can lead from "boat" to it."""
    monkeypatch.setenv("MEMORY_HONCHO_EMBEDDING_MODEL", "./model")
    tokenizer = Path("model", "tokenizer.json")
    tokenizer.write_text(tokenizer.read_text().replace("kayak", "canoe"))
    command("import", "export.jsonl", "--home", new_home)
    assert "My kayak is orange" in command("recall", "Which boat do I have?")["text"]
    assert "My kayak is orange" not in command("recall", "Which boat do I have?", "--home", new_home)["text"]


def test_a_session_keeps_its_audience(outage, memory):
    assert recalled(memory, replace(ILKA, session="new"), "My kayak is orange")
    assert not recalled(memory, replace(ILKA, session="bo-1"), "My kayak is orange")
    assert recalled(memory, replace(BO, session="bo-1"), "My recital is in Ghent")


def test_a_session_is_not_told_its_briefing_again(outage, memory):
    assert recalled(memory, replace(ILKA, session="new"), "Works as a glazier")
    assert not recalled(memory, replace(ILKA, session="briefed"), "Works as a glazier")


def test_the_cache_stands_in_for_honcho_for_its_reader_alone(outage, memory):
    assert {name for name, who in PEOPLE.items() if recalled(memory, who, "Swims in lakes")} == {"ilka"}


def test_the_outage_the_counters_and_the_last_block_are_known(fake):
    status = command("status")
    assert "Cannot connect" in status["honcho"]["outage"]
    assert status["counters"].items() >= {"set_aside": 1, "recall_misses": 1}.items()
    assert "My kayak is orange" in command("show", "recall")["text"]


def test_the_log_keeps_its_lines(fake):
    command("flush")
    assert ("home" / DATA / "memory.log").read_text().startswith((FIXTURES / "home" / DATA / "memory.log").read_text())


def test_the_settings_and_the_installed_options_apply(fake):
    settings = command("config")["settings"]
    assert settings["peers"]["value"] == {"telegram:111": "ilka"}
    assert settings["peer_name"]["value"] == "ilka"
    command("flush")
    assert {request.headers["Authorization"] for request in fake.requests} == {"Bearer invented-key"}


def test_a_lost_address_is_an_outage(fake):
    ("home" / DATA / "settings.yaml").unlink()
    assert "base_url is not set here" in command("status")["honcho"]["outage"]


@needs_linux_paths
def test_install_finds_the_host_where_it_was(fake, monkeypatch):
    monkeypatch.delenv("DEMIURGE_PYTHON", raising=False)
    monkeypatch.setenv("PATH", "")
    Path("home/agents/assistant").mkdir(parents=True)
    Path("home/agents/assistant/agent.yaml").touch()
    venv.create("demiurge", symlinks=True)
    package = Path(sysconfig.get_path("purelib", "venv", {"base": "demiurge"}), "demiurge-0.8.0.dist-info")
    package.mkdir()
    (package / "METADATA").write_text("Name: demiurge\nVersion: 0.8.0\n")
    python = Path("demiurge/bin/python")
    assert str(python.absolute()) in run("install", "--preview")[1]
