import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from memory_honcho import Memory, Origin
from memory_honcho.errors import HonchoError
from support.fake_server import FakeServer
from support.helpers import let_doubts_settle

SESSIONS = ("a", "b")
POISON = "poison"


class Delivery(RuleBasedStateMachine):
    """Whatever happens, the server holds a prefix of what was said, and in the end all of it."""

    def __init__(self):
        super().__init__()
        self.folder, self.server = Path(tempfile.mkdtemp()), FakeServer()
        self.said = {session: [] for session in SESSIONS}
        self.turns, self.poisoned = [], 0
        self.restart()
        self.paths = self.memory.paths
        self.paths.data.mkdir(parents=True)
        self.paths.settings.write_text(f"base_url: {self.server.url}\ntimeout_seconds: 20")
        self.heal()

    @rule()
    def restart(self):
        self.memory = Memory(self.folder)
        self.memory.close()

    @rule(session=st.sampled_from(SESSIONS), poisoned=st.booleans(), count=st.integers(1, 3))
    def store(self, session, poisoned, count):
        for _ in range(count):
            name = f"t{len(self.turns)}"
            self.turns.append(
                (Origin(conversation=session), f"question {name}", POISON if poisoned else f"answer {name}")
            )
            self.memory.remember(*self.turns[-1], turn=name)
            self.said[session] += [text for text in self.turns[-1][1:] if text != POISON]
            self.poisoned += poisoned

    @rule(index=st.integers(0, 50))
    def store_again(self, index):
        if self.turns:
            self.memory.remember(*self.turns[index % len(self.turns)], turn=f"t{index % len(self.turns)}")

    @rule(
        how=st.sampled_from(["lost", "reset", "proxy", "page", 401, 429, 500, 503]),
        on=st.sampled_from([None, "add_messages", "add_messages", "list_messages"]),
        times=st.integers(1, 3),
    )
    def fail_a_drain(self, how, on, times):
        self.server.fail(how, on, times=times)
        self.drain()

    @rule()
    def heal(self):
        self.server.heal()
        self.server.fail(422, "add_messages", when=lambda request: request.holds(POISON))

    @rule()
    def damage_the_ledger(self):
        self.paths.ledger.write_text('{"doubts": {}, "version": "torn"}')

    @rule()
    def drain(self):
        let_doubts_settle(self.paths)
        with suppress(HonchoError):
            self.memory.flush()

    @invariant()
    def server_holds_a_prefix(self):
        for session, said in self.said.items():
            held = self.server.texts(session)
            assert held == said[: len(held)]

    def teardown(self):
        try:
            self.heal()
            self.drain()
            assert {session: self.server.texts(session) for session in SESSIONS} == self.said
            assert (self.memory.admin.pending(), self.memory._wiring.honcho().outbox.rejected()) == (0, self.poisoned)
        finally:
            self.server.stop()
            self.memory.close()
            shutil.rmtree(self.folder, ignore_errors=True)  # Windows keeps what is still open.


TestDelivery = Delivery.TestCase
TestDelivery.settings = settings(max_examples=20, stateful_step_count=14)
