"""Three machines agree once quiet, and nothing is lost, doubled, leaked or revived.

For a long run, set MACHINES_STEPS, and MACHINES_SEED for other lives. TMPDIR on a RAM disk makes it quicker.
"""

import os
import shutil
import uuid
from collections import Counter

import pytest

from support.promises.learning_machines import LearningLife
from support.promises.three_machines import Life

STEPS = int(os.environ.get("MACHINES_STEPS", "400"))
SEED = int(os.environ.get("MACHINES_SEED", "0"))
LIFE = 200
LEARNING_LIFE = 70  # Its steps cost more.

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def live(kind, server, tmp_path, length):
    tally = Counter()
    for seed in range(SEED, SEED + STEPS // LIFE):
        print(f"{dict(tally)}\nTo replay the next life: MACHINES_SEED={seed}", flush=True)
        server.workspace(f"w{seed}").deletes_at_once = True
        folder = tmp_path / f"life{seed}"  # Windows keeps what is still open of the last.
        kind(seed, folder, {"base_url": server.url, "workspace": f"w{seed}"}, server, tally).live(length)
        shutil.rmtree(folder, ignore_errors=True)
        server.workspaces.clear()
        server.requests.clear()
    print(dict(tally))
    return tally


def test_three_machines_that_learn_tidy_undo_and_erase_end_up_the_same(server, tmp_path):
    tally = live(LearningLife, server, tmp_path, LEARNING_LIFE)
    for event in ("tidied", "undone", "erased", "results that gave way", "heard a learned item"):
        assert tally[event], f"Nothing was {event}"


def test_three_machines_keep_the_promises(server, tmp_path):
    tally = live(Life, server, tmp_path, LIFE)

    # A memory that gave nothing, or a life in which nothing went wrong, would keep every promise.
    assert tally["heard"]
    assert tally["asked for a forgotten one"]
    assert tally["faults met"]


@pytest.mark.skipif(not os.environ.get("HONCHO_TEST_URL"), reason="HONCHO_TEST_URL is not set")
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(("kind", "length"), [(Life, LIFE), (LearningLife, LEARNING_LIFE)], ids=["talking", "learning"])
def test_a_short_life_with_the_real_server(tmp_path, seed, kind, length):
    settings = {"base_url": os.environ["HONCHO_TEST_URL"], "api_key": os.environ.get("HONCHO_TEST_KEY", "local")}
    settings["workspace"], tally = f"memory-honcho-test-{uuid.uuid4().hex[:12]}", Counter()
    kind(seed, tmp_path, settings, None, tally).live(length)
    print(dict(tally))
    assert tally["heard"] or tally["tidied"]
