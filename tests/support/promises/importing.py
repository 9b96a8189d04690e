"""Copies that come in: new text, an old backup, and Honcho's own."""

import time

from hypothesis import strategies as st
from hypothesis.stateful import rule

from ..doors import DAY, write_lines
from .household import Household, costly
from .model import SEATS


class Importing(Household):
    backup = None

    @costly()
    @rule(seat=st.sampled_from([seat for seat in SEATS if seat.sender and not seat.room]))
    def import_a_message(self, seat):
        """Into the conversation that the sender has now, and dated after every forgetting."""
        self.say(seat)
        row = self.rows()[self.focus[0]]
        self.focus = [item := self.model.add("message", seat)]
        row |= {"id": f"m_{item.number}", "text": item.text, "turn": f"t{item.number}", "at": time.time() + 7 * DAY}
        self.cli("import", write_lines(self.folder / "new.jsonl", [row]), "--yes")

    @costly()
    @rule()
    def back_up(self):
        self.backup = write_lines(self.folder / "backup.jsonl", self.rows().values())

    @costly(lambda self: self.backup and self.backup.stat().st_size)
    @rule()
    def import_the_backup(self):
        self.cli("import", self.backup, "--yes")
        self.rows()

    @costly(lambda self: self.workspace and not self.workspace.derives)
    @rule()
    def import_from_honcho(self):
        self.deliver()
        self.cli("import", "--from-honcho", "--yes")
        self.rows()

    @costly(lambda self: self.workspace)
    @rule()
    def resync(self):
        self.server.heal()
        self.cli("resync")
