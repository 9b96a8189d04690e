"""Search by meaning in an archive that is larger than the shortlist, and under a fact's cues."""

import random

import pytest

from memory_honcho.recall import nearness
from support.doors import import_rows
from support.helpers import OPERATOR, direct, tell
from support.tiny_model import make_model

FILLER = [f"thing{number}" for number in range(80)]


@pytest.fixture(autouse=True)
def model(tmp_path, configure):
    senses = ("kayak boat", "galoshes wellingtons", "trainers sneakers", *FILLER)
    configure(embedding_model=make_model(tmp_path / "model", *senses), recall_wait_ms=10_000)


def searched(memory, query):
    memory.admin.warm_up()
    return [match["text"] for match in memory.run_tool(OPERATOR, "honcho_search", {"query": query})["items"]]


def test_the_shortlist_holds_the_nearest_of_ones_own_records(memory, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(nearness, "SHORTLIST", 20)
    monkeypatch.setattr(nearness, "SAMPLE", 10)
    monkeypatch.setattr(nearness, "SHARD_ROWS", 50)
    draw = random.Random(0)
    filler = [{"text": " ".join(draw.sample(FILLER, 3))} for _ in range(300)]
    import_rows(cli, tmp_path, *filler[:150], {"text": "My kayak is orange"}, *filler[150:])
    tell(memory, *(f"Their kayak {number} is blue" for number in range(25)), origin=direct("17"))
    assert searched(memory, "boat") == ["My kayak is orange"]


def test_a_fact_is_near_what_its_cues_mean_until_one_is_forgotten(memory, cli, tmp_path):
    traits = {"kind": "detail", "cues": ["galoshes", "trainers"]}
    import_rows(cli, tmp_path, {"kind": "conclusion", "text": "Has wide feet", "item": traits})
    assert searched(memory, "wellingtons") == ["Has wide feet"]
    assert cli("forget", "--text", "galoshes", "--yes").code == 0
    assert searched(memory, "wellingtons") == []
    assert searched(memory, "sneakers") == ["Has wide feet"]
