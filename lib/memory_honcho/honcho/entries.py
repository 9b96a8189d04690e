"""What machines tell each other through Honcho: ids, digests and traits, and never what anybody said."""

from dataclasses import replace

from pydantic import BaseModel, ConfigDict, Field, field_serializer

from ..model.records import Audience, Record, Traits
from ..model.tombstones import Tombstone

# A clock that is further ahead of Honcho's than this is not believed.
MAX_SKEW_SECONDS = 24 * 3600


class FactNews(BaseModel):
    """All that Honcho does not keep of an item."""

    id: str
    remote_id: str
    at: float
    person: str
    audience: Audience
    project: str = ""
    traits: Traits

    @classmethod
    def of(cls, item: Record, remote_id: str) -> "FactNews":
        kept = {name: getattr(item, name) for name in ("id", "at", "person", "audience", "project")}
        return cls(**kept, remote_id=remote_id, traits=replace(item.traits or Traits(), quote=""))

    def record(self, conclusion: Record) -> Record:
        return replace(conclusion, **{name: value for name, value in self if name != "remote_id"})


class JournalEntry(BaseModel):
    """The journal has tombstones and items, for every machine. The activity log has the rest, for mirrors."""

    model_config = ConfigDict(allow_inf_nan=False)

    at: float = 0  # when Honcho got it
    id: str = Field(default="", exclude=True)  # of its message in Honcho
    tombstones: list[Tombstone] = []
    sealed: str = ""  # the tombstones of text
    earlier_keys: str = ""  # with which other entries were sealed, themselves sealed
    items: list[FactNews] = []
    sessions: list[str] = []  # that have new messages
    reread: list[str] = []  # sessions with a message that has been spared, and may have been passed over
    cards: list[str] = []  # by peer

    @field_serializer("tombstones")
    def _without_of_text(self, stones: list[Tombstone]) -> list[tuple[object, ...]]:
        """A machine that has not been upgraded passes over an entry whose tombstones have a seventh field."""
        return [stone[:6] for stone in stones]

    @property
    def misdated(self) -> list[Tombstone]:
        return [stone for stone in self.tombstones if stone.at > self.at + MAX_SKEW_SECONDS]

    @property
    def believed(self) -> list[Tombstone]:
        misdated = set(self.misdated)
        return [stone._replace(at=self.at) if stone in misdated else stone for stone in self.tombstones]
