"""Writes the fixtures in 0.2.0/. It runs only on that release's code: see README.md. Every chat here is invented."""

import json
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import chdir, closing
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

from memory_honcho import Memory, Origin
from memory_honcho.errors import StorageError
from support.fake_server import FakeServer
from support.learning import ScriptedModel, item, reply
from support.released import BO, CY, DATA, ILKA, RELEASES, command, hook, in_group, run
from test_meaning import make_model

FIXTURES = RELEASES / "0.2.0"
DAY = 86_400
PASSAGES = "The morning was long and nothing much happened in it. " * 40 + "\n\nAt last I tuned the cello."


def configure(*home, **settings):
    for name, value in settings.items():
        code, _, error = run("config", "set", name, value, "--yes", *home)
        assert code == 0, error


def without_jobs(home=None):
    """Things happen only in the order that this script gives."""
    memory = Memory(home)
    memory._parts.scheduler.entries.clear()
    return memory


def conclude(memory, origin, text, **traits):
    return memory.run_tool(origin, "honcho_conclude", {"conclusion": text, **traits})["id"]


def chat(memory):
    Path("shed").mkdir()
    shed = Origin("ilka-shed", directory=Path("shed").absolute())
    memory.remember(replace(ILKA, session="ilka-1"), "My kayak is orange", "A bright colour")
    memory.remember(ILKA, PASSAGES, "")
    memory.remember(replace(BO, session="bo-1"), "My recital is in Ghent", "")
    memory.remember(in_group("222"), "The picnic is by the weir", "")
    memory.run_tool(ILKA, "honcho_profile", {"card": ["Works as a glazier"]})
    conclude(memory, BO, "Drinks rooibos")
    conclude(memory, in_group("222"), "Organises the raffle")

    memory.recall(shed, "Always measure in millimetres here")
    conclude(memory, shed, "Always measure in millimetres", kind="instruction", project=True)
    memory.remember(shed, "Always measure in millimetres here", "")
    memory.admin.note("Always answer briefly", kind="instruction")
    memory.admin.note("Is staying in Rome", until="2999-03-31")
    memory.admin.note("The spare fuse is in the tin", kind="detail")
    memory.admin.note("Lives in Porto", replaces=[memory.admin.note("Lives in Lyon").id])
    Path("facts.jsonl").write_text(json.dumps({"kind": "conclusion", "peer": "ilka", "text": "Bakes sourdough"}))
    command("import", "facts.jsonl")


def learn(memory, model):
    memory.admin.learn()
    memory.remember(replace(ILKA, session="ilka-bees"), "I keep bees on the roof", "")
    model.replies.append(reply(item("Keeps bees", "I keep bees"), summary="Talked about a rooftop apiary."))
    memory.admin.learn()


def say_what_will_be_forgotten(memory):
    memory.remember(ILKA, "Key under the gnome", "")
    memory.remember(ILKA, "My locker word is marzipan", "")
    memory.remember(ILKA, "Sam owes me a tenner", "")
    memory.remember(replace(ILKA, conversation="surprise"), "The party is in the boathouse", "")
    memory.remember(CY, "My ferret is called Pim", "")
    conclude(memory, ILKA, "Dislikes rhubarb")


def forget(memory):
    [gnome] = [record["id"] for record in command("export") if "gnome" in record["text"]]
    for way in (("--id", gnome), ("--text", "marzipan"), ("--conversation", "surprise")):
        command("forget", *way, "--yes")
    command("forget", "--text", "Sam", "--word", "--yes")
    command("forget", "--peer", "telegram:333", "--yes")
    memory.run_tool(ILKA, "honcho_conclude", {"forget_ids": ["Dislikes rhubarb"]})


def go_on_in_an_outage(memory):
    """Honcho and the other machines hear of none of this."""
    command("forget", "--text", "herons", "--yes")
    memory.admin.note("Grows tomatoes", kind="detail")
    memory.remember(replace(ILKA, session="ilka-oboe"), "I play the oboe on Sundays", "")
    memory.recall(replace(ILKA, session="ilka-2"), "What colour is my kayak?")
    hook("UserPromptSubmit", "open", prompt="The gate hinge squeaks")


def write_home(fake, model):
    both = {"base_url": fake.url, "peer_name": "ilka", "recall_wait_ms": 20_000, "timeout_seconds": 20}
    configure(**both, learn_base_url=model.url, learn_with="scripted", keep_days=30)
    configure("--home", "other", **both)
    with without_jobs() as memory, without_jobs("other") as other:
        memory.remember(
            replace(BO, sender="555", conversation="dm:555"), "I rowed", "", asked_at=time.time() - 90 * DAY
        )
        chat(memory)
        say_what_will_be_forgotten(memory)
        memory.remember(ILKA, "The poem is about herons", "")
        learn(memory, model)
        assert memory.admin.sync().dropped == 1
        assert run("export", "--output", "export-before-forgetting.jsonl")[0] == 0
        command("backup", "before-forgetting.backup")
        forget(memory)
        memory.admin.sync()
        fake.workspace().conclude("ilka", "Swims in lakes", "garden")

        # Another machine has told the journal of an erasure, which this one has not read.
        other.admin.forget(other.admin.plan_forgetting(text="recital"))
        other.admin.sync()
        fake.stop()
        go_on_in_an_outage(memory)
    with patch.dict(os.environ, MEMORY_HONCHO_EMBEDDING_MODEL="./model"), without_jobs() as memory:
        make_model(Path("model"), "kayak boat", "cello instrument")
        memory._parts.meaning.catch_up("./model")
    # Honcho is back for one recall, which fills the cache.
    fake.start()
    with without_jobs() as memory:
        memory._parts.health.end_outage()
        assert "Swims" in memory.recall(replace(ILKA, session="ilka-2"), "Which lakes do I swim in?").text
    fake.stop()
    assert run("export", "--output", "export.jsonl")[0] == 0
    command("backup", "memory.backup")
    with without_jobs() as memory, patch("memory_honcho.store.writer.Writer.commit", side_effect=StorageError("Full")):
        memory.remember(replace(ILKA, session="ilka-3"), "The greenhouse leaks", "")


def save(fake):
    shutil.rmtree(FIXTURES, ignore_errors=True)
    with closing(sqlite3.connect("home" / DATA / "archive.sqlite3")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    folder = "home" / DATA.parent
    shutil.copytree(folder, FIXTURES / folder, ignore=shutil.ignore_patterns("*.lock", "*-wal", "*-shm"))
    shutil.copytree("model", FIXTURES / "model")
    for file in (*Path().glob("export*.jsonl"), *Path().glob("*.backup")):
        shutil.copy(file, FIXTURES)
    held = asdict(fake.workspace())
    held |= {"peers": sorted(held["peers"]), "cards": {peer: card for (peer, _), card in held["cards"].items()}}
    del held["deleting"]
    saved = {"at": time.time(), "port": fake.port, "workspace": held}
    (FIXTURES / "honcho.json").write_text(json.dumps(saved, indent=1) + "\n")


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, {"MEMORY_HONCHO_HOME": f"{folder}/home", "HOME": folder}, clear=True),
        patch("memory_honcho.api.memory.STORE_WAIT_SECONDS", 20),
        ScriptedModel() as scripted,
    ):
        write_home(server := FakeServer(), scripted)
        save(server)
