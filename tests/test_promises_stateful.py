"""Private and Durable hold after every step of a random life. The rules are in `support/promises`.

For a long run, set PROMISES_STEPS, and PROMISES_SEED for another life. TMPDIR on a RAM disk makes it quicker.
"""

import os
from collections import Counter

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from support.fake_server import FakeServer
from support.promises import Promises

STEPS = int(os.environ.get("PROMISES_STEPS", "450"))
SEED = int(os.environ.get("PROMISES_SEED", "0"))
# A failure prints its steps, which are few enough to read without shrinking.
ROUND = settings(max_examples=10, stateful_step_count=50, phases=[Phase.generate])


@pytest.fixture
def fake():
    server = FakeServer()
    yield server
    server.stop()


def test_private_and_durable_hold_after_every_step(cli, fake):
    tally, round_seed = Counter(), SEED
    while tally["steps"] < STEPS:
        print(f"To replay this round: PROMISES_SEED={round_seed}")
        run_state_machine_as_test(seed(round_seed)(lambda: Promises(cli, fake, tally)), settings=ROUND)
        round_seed += 1
    print(dict(sorted(tally.items())))

    # A memory that gave nothing, or a life in which nothing happened, would keep every secret.
    for kind in ("message", "conclusion", "card"):
        assert tally[f"asked for a kept {kind}"]
    assert tally["asked for a forgotten message"]
    assert tally["asked for a refused message"]
    assert tally["heard from a tool"]
    assert tally["delivered"]
