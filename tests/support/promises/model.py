"""Who said what, who may hear it, and what has been forgotten. Every text holds a token of its own."""

import re
from dataclasses import dataclass, field

TOKEN = re.compile(r"(?<![\w-])zq\d+x(?![\w-])")  # Within one of Honcho's random ids, it is chance.


@dataclass(frozen=True)
class Seat:
    """A person in one conversation."""

    person: str
    channel: str
    sender: str | None
    room: str = ""

    def __repr__(self):
        return f"<{self.person} in {self.place}>"

    @property
    def place(self):
        return f"{self.channel}-{self.room or self.person}"

    @property
    def is_visitor(self):
        return not self.sender and self.channel != "local"

    @property
    def audience(self):
        return self.place if self.room else self.person


SEATS = [
    Seat("operator", "local", ""),
    Seat("operator", "telegram", "1"),
    Seat("ann", "telegram", "100"),
    Seat("bob", "telegram", "-100"),
    Seat("namesake", "email", "100"),
    Seat("visitor", "web", None),
    Seat("guest", "web", ""),
    Seat("operator", "telegram", "1", "porch"),
    Seat("ann", "telegram", "100", "porch"),
    Seat("bob", "telegram", "-100", "porch"),
    Seat("ann", "telegram", "100", "cellar"),
]
LINKS = {"telegram:1": "owner"}


@dataclass(eq=False)
class Item:
    number: int
    kind: str
    seat: Seat
    # kept: must be heard. replaced: may be. forgotten, or refused from the start: must never be.
    state: str = "kept"
    id: str = ""
    sources: list = field(default_factory=list, repr=False)  # It goes with the last of these messages.

    @property
    def token(self):
        return f"zq{self.number}x"

    @property
    def text(self):
        return f"The spare key is in box {self.token}"

    def is_for(self, seat):
        """The visibility rule."""
        return seat.audience in (self.seat.person, self.seat.audience)

    def may_reach(self, seat):
        return self.state in ("kept", "replaced") and self.is_for(seat)


@dataclass
class Model:
    items: dict = field(default_factory=dict)  # by token, oldest first

    def add(self, kind, seat, state="kept"):
        if kind == "card" and state == "kept":
            for old in self.kept("card"):
                if old.seat.person == seat.person:
                    old.state = "replaced"
        item = Item(len(self.items), kind, seat, state)
        self.items[item.token] = item
        return item

    def kept(self, kind=None):
        return [item for item in self.items.values() if item.state == "kept" and kind in (None, item.kind)]

    def forget(self, chosen):
        gone = [item for item in self.items.values() if item.state in ("kept", "replaced") and chosen(item)]
        for item in gone:
            item.state = "forgotten"
        for item in self.kept():
            if item.sources and all(source.state == "forgotten" for source in item.sources):
                item.state = "forgotten"
                gone.append(item)
        return gone

    def found_in(self, text):
        return [self.items[token] for token in TOKEN.findall(text)]
