"""The promises in a life with little but learning, which the whole stateful test meets only now and then."""

from collections import Counter

from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from support.promises.learning import Learning
from support.promises.talking import Talking

ROUND = settings(max_examples=2, stateful_step_count=30, phases=[Phase.generate])
WANTED = ("asked for a kept learned item", "asked for a forgotten learned item", "heard a summary")


class LearningLife(Talking, Learning):
    pass


def test_the_promises_hold_for_what_is_learned(cli, server):
    tally = Counter()
    for number in range(40):
        run_state_machine_as_test(seed(number)(lambda: LearningLife(cli, server, tally)), settings=ROUND)
        if all(tally[name] for name in WANTED):
            break
    assert [name for name in WANTED if not tally[name]] == []
