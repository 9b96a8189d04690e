"""Asks Honcho's dialectic about a person every `reasoning_cadence` turns. Its place is the last turn counted."""

import time
from dataclasses import dataclass, replace

from ..base.text import digest
from ..errors import HonchoError
from ..model.people import Person
from ..scheduler import Job, Stopping, Written
from ..settings.sources import Configuration
from ..store.archive import Archive
from ..store.health import Health
from .cache import REASONED, Cache, Profile
from .clients import Clients
from .view import HonchoView

QUESTION = (
    "What should an assistant keep in mind about this person now: their goals, preferences and open matters? "
    "Answer in at most 100 words, and only from what is known."
)
RECENT_SECONDS = 3600
_COUNTED = "turns counted for reasoning"


@dataclass
class Reasoning(Job):
    doing = "asking Honcho to reason"
    works_while_closing = False

    archive: Archive
    clients: Clients
    cache: Cache
    health: Health

    def follows(self, written: Written) -> bool:
        return written.is_turn and written.owed

    def run(self, configuration: Configuration, stopping: Stopping) -> None:
        settings, route, counters = configuration.settings, configuration.route, self.archive.counters
        if not (settings.reasoning_cadence and settings.injects and route.server) or self.health.known_outage(route):
            return
        [counted], last = counters.read(_COUNTED), self.archive.database.last_row()
        # Only who has just spoken, or an import would pay for an answer about everybody.
        for peer in self.archive.chats.speakers(counted, time.time() - RECENT_SECONDS):
            cursor = f"reasoned {digest(peer)}"
            turns = self.archive.chats.count_turns(peer, counters.read(cursor)[0], settings.reasoning_cadence)
            person = Person(peer, settings.ai_peer, REASONED, private=True)
            view = HonchoView(self.archive, self.clients, route.server, settings, person)
            if stopping():
                return
            # The cursor moves first: a request that fails may have been paid for, and is not made again.
            if turns >= settings.reasoning_cadence and view.sees_whole_peer() and counters.advance(cursor, last):
                self._ask(view)
        counters.advance(_COUNTED, last)

    def _ask(self, view: HonchoView) -> None:
        person, revision = view.person, self.archive.counters.revision(view.person.key)
        try:
            answer = view.reason(QUESTION, "low")
        except HonchoError as error:
            raise HonchoError(f"Honcho did not reason about a person, and is asked again later. {error}") from None
        if self.archive.counters.revision(person.key) == revision:  # Or the answer may hold what was just erased.
            records = [replace(person.record("", "conclusion", "user", answer), conversation="")] if answer else []
            profile = Profile(asked_at=time.time(), records=records, revision=revision.own, lasts=True)
            self.cache.put(view.server.id, person, profile)
