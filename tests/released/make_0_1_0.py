"""Writes the fixtures in 0.1.0/. It runs only on that release's code: see README.md. Every chat here is invented."""

import json
import os
import shutil
import tempfile
import time
from contextlib import chdir, suppress
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

from memory_honcho import Memory, MemoryHonchoError
from memory_honcho.hosts.demiurge.installer import DemiurgeInstaller, _Host
from memory_honcho.paths import Paths
from support.fake_server import FakeServer
from support.released import BO, CY, DATA, FIXTURES, ILKA, command, in_group, run
from test_meaning import make_model

SEALED = {"id": "m_sealed", "peer": "stranger", "person": "stranger", "audience": "sealed", "role": "user"}


def install(fake):
    """What `install` leaves, without a host: its path would be this machine's."""
    installer = DemiurgeInstaller(paths := Paths.find())
    paths.installed_config.parent.mkdir(parents=True)
    paths.installed_config.write_text("version: 1\npeer_name: ilka\nenable_tools: true\n")
    settings = {"base_url": fake.url, "api_key": "invented-key", "peers.telegram:111": "ilka"}
    for name, value in (settings | {"recall_wait_ms": 20_000, "timeout_seconds": 20}).items():
        assert run("config", "set", name, value)[0] == 0
    installer._keep_options()
    installer._host_file.write(_Host(python="demiurge/bin/python"))


def conclude(memory, origin, text):
    return memory.run_tool(origin, "honcho_conclude", {"conclusion": text})["id"]


def chat(memory, fake):
    """Honcho gets all of this, but for one message that it refuses and one whose reply is lost."""
    memory.remember(replace(ILKA, session="ilka-1", directory=Path("shed")), "My kayak is orange", "A bright colour")
    memory.remember(ILKA, "My locker word is marzipan", "")
    memory.remember(ILKA, "Key under the gnome", "")  # Too short to be kept out as a phrase too.
    memory.remember(replace(ILKA, conversation="surprise"), "The party is in the boathouse", "")
    memory.remember(replace(ILKA, conversation="drafts"), "The poem is about herons", "")
    memory.remember(replace(BO, session="bo-1"), "I play the cello", "大提琴很好听")
    memory.remember(CY, "My ferret is called Pim", "")
    memory.remember(in_group("222"), "The picnic is by the weir", "")
    memory.remember(in_group("111"), "I will bring lemonade", "")
    memory.remember(in_group("333"), "I ride a tandem", "")
    memory.run_tool(ILKA, "honcho_profile", {"card": ["Works as a glazier", "Locker word: marzipan"]})
    memory.run_tool(CY, "honcho_profile", {"card": ["Lives in a windmill"]})
    conclude(memory, ILKA, "Bakes sourdough")
    conclude(memory, in_group("222"), "Organises the raffle")
    conclude(memory, CY, "Studies geology")
    wrong = [conclude(memory, ILKA, text) for text in ("Dislikes rhubarb", "Collects stamps")]
    fake.workspace().conclude("ilka", "Swims in lakes", "garden")
    fake.workspace().conclude("ilka", "Opens a locker with marzipan", "garden")
    Path("sealed.jsonl").write_text(json.dumps(SEALED | {"conversation": "older", "text": "I breed axolotls"}))
    command("import", "sealed.jsonl")

    fake.fail(422, "add_messages", times=1)
    memory.remember(ILKA, "The quince needs pruning", "")
    memory.flush()
    fake.fail("lost", "add_messages")
    memory.remember(ILKA, "The ladder is borrowed", "")
    with suppress(MemoryHonchoError):
        memory.flush()
    return wrong


def go_on_in_an_outage(memory, wrong):
    memory.remember(BO, "My recital is in Ghent", "")
    memory.run_tool(BO, "honcho_profile", {"card": ["Teaches astronomy"]})
    conclude(memory, BO, "Drinks rooibos")
    [gnome] = [record["id"] for record in command("export") if "gnome" in record["text"]]
    for way in (("--id", gnome), ("--text", "marzipan"), ("--conversation", "surprise"), ("--peer", "telegram:333")):
        command("forget", *way, "--yes")
    memory.run_tool(ILKA, "honcho_conclude", {"delete_id": wrong[0]})

    # As if each process had died before it moved its debts to the outbox.
    with patch("memory_honcho.delivery.keeper.hand_over"), patch("memory_honcho.delivery.courier.hand_over"):
        memory.remember(ILKA, "The greenhouse leaks", "")
        conclude(memory, ILKA, "Grows tomatoes")
        command("forget", "--conversation", "drafts", "--yes")
        memory.run_tool(ILKA, "honcho_conclude", {"delete_id": wrong[1]})


def write_home(fake):
    install(fake)
    with Memory() as memory:
        wrong = chat(memory, fake)
        assert run("export", "--output", "export-before-forgetting.jsonl")[0] == 0
        fake.stop()
        go_on_in_an_outage(memory, wrong)

        # Honcho is back for one recall, which fills the cache that `forget` emptied.
        fake.start()
        memory.stores.health.end_outage()
        assert "Swims" in memory.recall(replace(ILKA, session="ilka-2"), "Which lakes do I swim in?").text
        assert "glazier" in memory.guidance(replace(ILKA, session="briefed"))
        fake.stop()
        memory.recall(replace(ILKA, session="ilka-2"), "What colour is my kayak?")
    with patch.dict(os.environ, MEMORY_HONCHO_EMBEDDING_MODEL="./model"), Memory() as memory:
        make_model(Path("model"), "kayak boat", "cello instrument")
        memory.meaning.catch_up()
    assert run("export", "--output", "export.jsonl")[0] == 0


def save(fake):
    shutil.rmtree(FIXTURES / "home", ignore_errors=True)
    shutil.copytree("home" / DATA, FIXTURES / "home" / DATA, ignore=shutil.ignore_patterns("*.lock"))
    shutil.copytree("model", FIXTURES / "model", dirs_exist_ok=True)
    for export in Path().glob("export*.jsonl"):
        shutil.copy(export, FIXTURES)
    held = asdict(fake.workspace())
    held |= {"peers": sorted(held["peers"]), "cards": {peer: card for (peer, _), card in held["cards"].items()}}
    del held["deleting"]
    saved = {"at": time.time(), "port": fake.port, "workspace": held}
    (FIXTURES / "honcho.json").write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, {"MEMORY_HONCHO_HOME": f"{folder}/home"}, clear=True),
        patch("memory_honcho.memory.STORE_WAIT_SECONDS", 20),
        patch("memory_honcho.delivery.courier.Courier.wake"),  # Only a tool, a command or `flush` delivers.
    ):
        write_home(server := FakeServer())
        save(server)
