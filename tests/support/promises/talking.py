"""What a host does: turns, recall and tool calls."""

from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from memory_honcho import Origin

from ..doors import heard
from .household import Household, origin_of, pick, picks, seats

QUESTION = "Where is the spare key?"
READS = {"search": {"query": "spare key"}, "profile": {}, "context": {}, "reasoning": {"query": QUESTION}}
visits, peers = st.integers(0, 2), st.sampled_from(["user", "ai"])


class Talking(Household):
    @rule(seat=seats, visit=visits)
    def turn(self, seat, visit):
        self.hear(seat, self.memory.recall(origin_of(seat, visit), QUESTION).text)
        self.say(seat, visit)

    @rule(seat=seats, visit=visits)
    def turn_reported_twice(self, seat, visit):
        self.say(seat, visit, reports=2)

    @rule(seat=seats, tool=st.sampled_from(list(READS)), peer=peers)
    def read(self, seat, tool, peer):
        result = self.memory.run_tool(origin_of(seat), f"honcho_{tool}", READS[tool] | {"peer": peer})
        assert "error" not in result, result
        self.tally["heard from a tool"] += len(self.hear(seat, result))

    @rule(seat=seats)
    def conclude(self, seat):
        self.focus = [item := self.model.add("conclusion", seat)]
        self.begin_turn(seat, item.text)
        item.id = self.memory.run_tool(origin_of(seat), "honcho_conclude", {"conclusion": item.text})["id"]

    @rule(seat=seats)
    def replace_card(self, seat):
        refused = bool(seat.room) or seat.is_visitor
        self.focus = [item := self.model.add("card", seat, "refused" if refused else "kept")]
        self.begin_turn(seat, item.text)
        result = self.memory.run_tool(origin_of(seat), "honcho_profile", {"card": [item.text]})
        if "The card cannot be read" in result.get("error", ""):  # Honcho's may have lines that nobody asked to lose.
            assert self.workspace
            item.state = "refused"
            return
        assert ("error" in result) == refused, result

    @precondition(lambda self: any(item.id for item in self.model.kept("conclusion")))
    @rule(number=picks, seat=st.none() | seats, asked=st.booleans())
    def delete_conclusion(self, number, seat, asked):
        self.focus = [item := pick([item for item in self.model.kept("conclusion") if item.id], number)]
        seat = seat or item.seat
        self.begin_turn(seat, f"Forget {item.token}" if asked else "Remove the unused import")
        result = self.memory.run_tool(origin_of(seat), "honcho_conclude", {"delete_id": item.id})
        self.hear(seat, result)
        assert ("deleted" in result) == (asked and item.is_for(seat) and seat.person == item.seat.person), result
        if "deleted" in result:
            item.state = "forgotten"

    @rule(owner=seats, other=seats)
    def resume_a_session_of_another_audience(self, owner, other):
        self.say(owner)
        if not other.is_visitor and other.audience != owner.audience:
            self.closed_turn(replace(origin_of(other), session=origin_of(owner).session), other)

    @rule(
        origin=st.sampled_from([Origin("run", kind="schedule"), Origin("child", kind="machine"), Origin(sender=None)])
    )
    def turn_by_nobody(self, origin):
        self.closed_turn(origin, self.model.items["zq0x"].seat)

    def begin_turn(self, seat, words):
        self.hear(seat, self.memory.recall(origin_of(seat), words).text)

    def closed_turn(self, origin, seat):
        shown = self.model.found_in(heard(self.memory, origin, QUESTION))
        assert not shown, f"{origin} was shown {shown}"
        self.focus = [item := self.model.add("message", seat, "refused")]
        self.memory.remember(origin, item.text, "")
