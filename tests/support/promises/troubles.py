"""What goes wrong around memory: restarts, a locked archive, the clock and the server."""

from contextlib import ExitStack, suppress

from hypothesis import strategies as st
from hypothesis.stateful import precondition, rule

from memory_honcho import MemoryHonchoError

from ..doors import DAY, HOUR, clock_off_by, locked
from .household import Household, costly, origin_of, seats

with_honcho = precondition(lambda self: self.workspace)


class Troubles(Household):
    clock, was_locked = None, False

    @rule(worker=st.booleans())
    def restart(self, worker):
        self.start(worker)

    # A turn waits for the lock as long as thirty other steps take, so only some homes meet it, once.
    @precondition(lambda self: self.seed % 3 == 0 and not self.was_locked)
    @rule(seat=seats, restart=st.booleans())
    def turn_at_a_locked_archive(self, seat, restart):
        self.was_locked = True
        with locked(self.paths.archive):
            self.hear(seat, self.memory.recall(origin_of(seat, self.steps), "Where is the spare key?").text)
            self.say(seat, self.steps)
            if restart:
                self.start(self.worker)
        self.focus, waited = [], self.focus
        self.say(seat)
        self.focus = waited

    @rule(error=st.sampled_from([0, HOUR, -HOUR, 2 * DAY, -2 * DAY]))
    def set_the_clock(self, error):
        self.clock = self.clock or self.exits.enter_context(ExitStack())
        self.clock.close()
        self.clock.enter_context(clock_off_by(error))

    @with_honcho
    @rule(how=st.sampled_from([503, 429, 401]), times=st.sampled_from([1, 3, 20]))
    def honcho_fails(self, how, times):
        self.server.fail(how, times=times)

    @with_honcho
    @rule(request=st.sampled_from(["add_messages", "delete_conclusion", "delete_session"]))
    def honcho_loses_a_reply(self, request):
        self.server.fail("lost", request, times=1)

    @with_honcho
    @rule()
    def try_to_deliver(self):
        with suppress(MemoryHonchoError):
            self.memory.flush()

    @with_honcho
    @rule()
    def honcho_recovers(self):
        self.deliver()

    @costly()
    @rule()
    def audit(self):
        self.deliver()
        self.rows()
