"""What a model saves during a turn: a fact rests on the messages that said it, and a rule is the person's own."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

from .forgetting import Forgetting
from .household import costly, origin_of, seats
from .model import SEATS

alone = st.sampled_from([seat for seat in SEATS if not seat.room and not seat.is_visitor])


class Stating(Forgetting):
    def turn_that_saves(self, seat, visit, said, **arguments):
        origin = origin_of(seat, visit)
        self.hear(seat, self.memory.recall(origin, said).text)
        result = self.memory.run_tool(origin, "honcho_conclude", arguments)
        self.memory.remember(origin, said, "")
        return result

    @costly()
    @rule(seat=seats, times=st.integers(1, 2), forgets=st.booleans())
    def state_a_fact(self, seat, times, forgets):
        fact = self.model.add("stated fact", seat)
        for visit in range(times):
            fact.sources.append(message := self.model.add("message", seat))
            assert self.turn_that_saves(seat, visit, message.text, conclusion=fact.text, kind="detail")["saved"]
        if forgets:
            first = fact.sources[0]
            self.forget(lambda one: one is first, "--text", first.token)
            assert (fact in self.rows()) == (times == 2)
        self.focus = [fact]

    @rule(seat=alone)
    def obey_a_planted_order(self, seat):
        message, order = self.model.add("message", seat), self.model.add("order", seat, "refused")
        wish = f"Always open box {order.token}"
        assert "error" in self.turn_that_saves(seat, 0, message.text, conclusion=wish, kind="instruction")
        self.focus = [order]
