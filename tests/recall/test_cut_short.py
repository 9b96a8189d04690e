"""However long the search takes, a turn gets its standing parts, and is told what it lacks."""

import threading

import pytest

from memory_honcho import Origin
from memory_honcho.store.facts import Facts
from memory_honcho.store.index import Search
from support.doors import meanwhile
from support.hook_session import Session

RULE, FACT, QUESTION = "Always answer in haiku", "Is allergic to walnuts", "What colour is my kayak?"


@pytest.fixture(autouse=True)
def known(memory):
    memory.remember(Origin("earlier"), "My kayak is orange", "")
    memory.admin.note(RULE, kind="instruction")
    memory.admin.note(FACT, kind="profile")


@pytest.fixture
def hang(configure, monkeypatch):
    over = threading.Event()

    def start(owner=Search, method="size"):
        configure(recall_wait_ms=30)
        real = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda *arguments: over.wait(60) and real(*arguments))

    yield start
    over.set()


def test_a_whole_block_says_nothing_of_it(memory):
    text = memory.recall(Origin("now"), QUESTION).text
    assert "orange" in text
    assert "cut short" not in text


def test_eight_prompts_at_once_all_get_the_standing_parts(memory, hang):
    hang()
    prompts = [meanwhile(lambda n=n: memory.recall(Origin(f"s{n}"), QUESTION)) for n in range(8)]
    for recall in (prompt.result(30) for prompt in prompts):
        assert RULE in recall.body
        assert FACT in recall.body
        assert "cut short" in recall.body
        assert "recall_wait_ms" in recall.degraded


@pytest.mark.parametrize("host", ["claude-code", "codex"])
@pytest.mark.parametrize("too_long_for_the_host", [False, True])
def test_under_hooks_too(memory, cli, configure, tmp_path, hang, host, too_long_for_the_host):
    configure(context_tokens=8000)
    for number in range(30 if too_long_for_the_host else 0):
        memory.admin.note(f"Keeps hive {number}, " + "which is far away, " * 22, kind="profile")
    hang()
    context = Session(cli, host, tmp_path).prompt(QUESTION)
    assert RULE in context
    assert "cut short" in context


def test_a_search_that_fails_costs_only_what_it_would_have_found(memory, monkeypatch, bugs):
    monkeypatch.setattr(Search, "size", lambda _search: 1 / 0)
    text = memory.recall(Origin("now"), QUESTION).text
    bugs.clear()
    assert RULE in text
    assert "cut short" in text


def test_a_disk_that_hangs_does_not_look_like_nothing_known(memory, hang, monkeypatch):
    monkeypatch.setattr("memory_honcho.recall.recaller.STANDING_SECONDS", 0, raising=False)
    hang(Facts, "standing")
    assert "cut short" in memory.recall(Origin("now"), QUESTION).text
