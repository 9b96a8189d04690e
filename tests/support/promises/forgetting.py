"""Each way in which the operator forgets."""

from datetime import datetime

from hypothesis import strategies as st
from hypothesis.stateful import rule

from ..helpers import files_holding
from .household import Household, costly, pick, picks

with_something_kept = costly(lambda self: self.model.kept("message"))


def day_of(row):
    return datetime.fromisoformat(row["at"]).astimezone().date()


class Forgetting(Household):
    @with_something_kept
    @rule(number=picks)
    def forget_id(self, number):
        item = pick(self.model.kept(), number)
        self.forget(lambda other: other is item, "--id", self.rows()[item]["id"])

    @with_something_kept
    @rule(number=picks, how=st.sampled_from(["upper case", "inside a word", "whole word"]))
    def forget_text(self, number, how):
        item = pick(self.model.kept(), number)
        if how == "inside a word":
            assert not self.cli("forget", "--text", item.token[1:], "--yes", "--json").json["erased"]
        spellings = {"upper case": [item.token.upper()], "inside a word": [item.token[1:], "--inside-words"]}
        text = spellings.get(how, [item.token, "--word"])
        self.forget(lambda other: other is item, "--text", *text)

    @with_something_kept
    @rule(number=picks)
    def forget_chat(self, number):
        rows = self.rows()
        if session := rows[pick(self.model.kept("message"), number)]["session"]:
            chat = [item for item, row in rows.items() if row["session"] == session and item.kind != "card"]
            self.forget(lambda other: other in chat and not other.sources, "--chat", session)

    @with_something_kept
    @rule(number=picks)
    def forget_conversation(self, number):
        item = pick(self.model.kept("message"), number)
        name = self.rows()[item]["conversation"]
        self.forget(lambda other: other.kind != "card" and other.seat.place == item.seat.place, "--conversation", name)

    @with_something_kept
    @rule(number=picks)
    def forget_peer(self, number):
        item = pick(self.model.kept(), number)
        self.forget(lambda other: other.seat.person == item.seat.person, "--peer", self.rows()[item]["person"])

    # Honcho dates a conclusion by when it drew it, so one from an old message may be too new for --until.
    @costly(lambda self: self.model.kept() and not (self.workspace and self.workspace.derives))
    @rule(number=picks)
    def forget_a_persons_past(self, number):
        item, rows = pick(self.model.kept(), number), self.rows()
        person, day = rows[item]["person"], day_of(rows[item])
        past = [other for other, row in rows.items() if row["person"] == person and day_of(row) <= day]
        self.forget(lambda other: other in past, "--peer", person, "--until", day)

    def forget(self, chosen, *arguments):
        self.cli("forget", *arguments, "--yes", "--json")
        self.focus = self.model.forget(chosen)
        files = files_holding(self.home, self.focus[-1].token)
        assert not files, f"{self.focus[-1]} is still in {files}"
