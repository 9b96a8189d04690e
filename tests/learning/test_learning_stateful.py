"""The promises in a life with little but learning, which the whole stateful test meets only now and then."""

from collections import Counter

from hypothesis import Phase, seed, settings
from hypothesis.stateful import invariant, run_state_machine_as_test

from support.promises.household import origin_of
from support.promises.learning import Learning
from support.promises.model import SEATS
from support.promises.talking import Talking
from support.promises.tidying import AFTERWARDS, Tidying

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


class TidyingLife(Tidying):
    """It starts with a run, and no command waits its turn."""

    def start(self, worker):
        super().start(worker)
        self.tidy(self.rng.choice(SEATS), self.rng.choice(AFTERWARDS), self.seed)

    def ask_for(self, item, seat):
        """A block may pass over a reply among so many like facts, but a search finds it."""
        heard = super().ask_for(item, seat)
        if item.kind == "message":
            heard += self.hear(seat, self.memory.run_tool(origin_of(seat), "honcho_search", {"query": item.token}))
        return heard

    @invariant()
    def any_command_may_follow(self):
        self.last_command = self.steps - 6


def test_the_promises_hold_while_facts_are_tidied(cli, server):
    tally = Counter()
    short = settings(ROUND, max_examples=4, stateful_step_count=6)
    run_state_machine_as_test(seed(0)(lambda: TidyingLife(cli, server, tally)), settings=short)
    assert [name for name in ("tidied", "undone", "forgot a ground") if not tally[name]] == []
