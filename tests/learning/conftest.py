import time

import pytest

from memory_honcho import Origin
from memory_honcho.learning import spending
from memory_honcho.learning.learner import Learning
from support.helpers import stop_jobs
from support.learning import ScriptedModel, reply

CHAT = Origin("first")
DAY = 86_400


@pytest.fixture
def model(configure, monkeypatch):
    monkeypatch.setattr(spending, "FIRST_REST_SECONDS", 0)
    with ScriptedModel() as model:
        configure(learn_with="scripted", learn_base_url=model.url)
        yield model


@pytest.fixture
def open_by_hand(open_memory):
    """Opens a memory that learns only when it is told to."""

    def open_one():
        memory = open_memory()
        stop_jobs(memory, Learning)
        return memory

    return open_one


@pytest.fixture
def memory(open_by_hand):
    return open_by_hand()


@pytest.fixture
def teach(memory, model):
    def run(said, *items, origin=CHAT, answer="Noted.", summary="", days_ago=0):
        memory.remember(origin, said, answer, asked_at=time.time() - days_ago * DAY)
        model.replies.append(reply(*items, summary=summary))
        memory.admin.learn()

    return run
