import threading

import pytest

from memory_honcho import Origin
from memory_honcho.base.text import count_tokens
from memory_honcho.honcho.asking import Answers, Asker
from support.helpers import OPERATOR, eventually, group, tell
from support.state import cached_text, sql

READS = ("context", "search", "query_conclusions", "chat")


@pytest.fixture
def known(server):
    """What Honcho has learnt on another machine."""
    workspace = server.workspace()
    workspace.say("elsewhere", "owner", "My sourdough bread needs more salt")
    workspace.say("elsewhere", "owner", "The hallway is painted green")
    workspace.conclude("owner", "Bakes bread on Sundays")
    workspace.cards["owner", "owner"] = ["Name: Ilka"]
    workspace.summaries["demiurge"] = "They planned the garden."
    return workspace


def reads(server):
    return [request for request in server.requests if request.name in READS]


def cached(paths, text):
    return eventually(lambda: text in cached_text(paths))


def test_the_block_has_card_summary_conclusions_and_messages_in_that_order_and_no_padding(still, known):
    tell(still, "Rye bread keeps longer")
    lines = still.recall(OPERATOR, "How is my bread?").body.splitlines()[1:]
    assert [line if line.startswith("#") else line.split()[-1] for line in lines] == [
        *("## Profile", "Ilka", "## Where we left off", "garden.", "## Facts", "Sundays"),
        *("## Earlier messages", "salt", "longer"),
    ]


def test_a_message_in_both_places_appears_once(still, server):
    still.remember(OPERATOR, "My kayak is orange", "")
    still.flush()
    server.workspace().say("imported", "owner", "my kayak is orange.")
    assert still.recall(OPERATOR, "my kayak?").text.lower().count("kayak") == 1


@pytest.mark.parametrize("origin", [OPERATOR, group("111")])
def test_a_turn_asks_twice_side_by_side_about_the_current_message(still, server, origin):
    both = threading.Barrier(2, timeout=20)
    for name in READS:
        server.fail("late", name)
    for fault in server.faults:
        threading.Thread(
            target=lambda fault=fault: fault.reached.wait(20) and (both.wait(), fault.release.set()), daemon=True
        ).start()
    recall = still.recall(origin, "log line\n" * 1_000 + "Which port does my kiln monitor use?")
    assert not recall.degraded
    queries = [request.query.get("search_query") or request.body["query"] for request in reads(server)]
    assert queries == ["Which port does my kiln monitor use?"] * 2


def test_a_late_honcho_is_waited_for_once_and_the_cache_stands_in(still, server, known, configure, paths):
    still.recall(OPERATOR, "my bread?")
    cached(paths, "Ilka")
    tell(still, "My tyres are worn")
    configure(recall_wait_ms=400)
    late, before = server.fail("late"), len(reads(server))
    first = still.recall(Origin("now"), "my sourdough?")
    eventually(lambda: len(reads(server)) == before + 2)
    configure(recall_wait_ms=600_000)
    second = still.recall(Origin("now"), "my tyres?")
    assert "recall_wait_ms" in first.degraded
    assert all(text in second.text for text in ("Name: Ilka", "They planned the garden.", "My tyres are worn"))
    assert len(reads(server)) == before + 2
    eventually(lambda: still._wiring.health.read().counters == {"recall_misses": 2})

    late.release.set()
    third = eventually(lambda: (recall := still.recall(OPERATOR, "my tyres?")) and not recall.degraded and recall)
    assert "sourdough" not in third.text


def test_recall_stops_asking_a_server_that_is_known_to_be_down(still, server):
    tell(still, "My tyres are worn")
    server.fail(503)
    still.recall(OPERATOR, "my tyres?")
    before = len(server.requests)
    recall = still.recall(OPERATOR, "my tyres?")
    assert ("My tyres are worn" in recall.text, "HTTP 503" in recall.degraded) == (True, True)
    assert len(server.requests) == before


def test_a_broken_search_alone_is_a_miss_and_not_an_outage(still, server, known):
    server.fail(500, "search")
    recall = still.recall(OPERATOR, "my bread?")
    assert ("Bakes bread" in recall.text, "HTTP 500" in recall.degraded) == (True, True)
    assert still.notices(OPERATOR) == []


def test_between_cadence_turns_the_cache_and_the_archive_serve(still, server, known, configure, paths):
    configure(context_cadence=3)
    tell(still, "Rye bread keeps longer")
    asked = []
    for _ in range(7):
        text = still.recall(Origin("now"), "my bread?").text
        assert all(part in text for part in ("Name: Ilka", "They planned the garden.", "Rye bread"))
        asked.append(len(reads(server)))
        cached(paths, "Ilka")
    assert asked == [2, 2, 2, 4, 4, 4, 6]


def test_a_flood_of_facts_is_cut_between_items_and_the_card_stays(still, server, known, monkeypatch, configure):
    flood = "\n".join(f"[2026-01-01 10:00:00] Fact number {number} ends here" for number in range(4_000))
    monkeypatch.setattr(known, "_representation", lambda peer, query: flood)
    known.cards["owner", "owner"] = ["Name: Ilka", "Keeps bees", "Lives in Porto"]
    for tokens in (1_200, 55):
        configure(context_tokens=tokens)
        recall = still.recall(OPERATOR, "my facts?")
        assert tokens * 0.8 < count_tokens(recall.text) <= tokens
        assert "- Name: Ilka\n- Keeps bees\n- Lives in Porto" in recall.text
        assert all(line.endswith("ends here") for line in recall.text.splitlines() if "Fact " in line)


def test_the_bootstrap_makes_no_request_and_leaves_out_a_stale_profile(still, server, known, paths):
    still.remember(OPERATOR, "hello", "")
    still.flush()
    before = len(server.requests)
    assert all(text in still.guidance(Origin("now")) for text in ("Name: Ilka", "Bakes bread on Sundays"))
    a_day_earlier = "json_set(profile, '$.asked_at', json_extract(profile, '$.asked_at') - 24 * 3600)"
    sql(paths, f"UPDATE cached_profiles SET profile = {a_day_earlier}")
    assert still.guidance(Origin("later")) == still.guidance()
    assert len(server.requests) == before


def test_turns_never_ask_honcho_to_reason(memory, server):
    for number in range(20):
        message = f"What about my plan {number}? " * (3_000 if number == 7 else 1)
        memory.recall(OPERATOR, message)
        memory.remember(OPERATOR, message, "Fine.")
    memory.flush()
    assert len(server.named("search")) == 20
    assert not server.named("chat")


def test_tools_mode_asks_nothing(still, server, configure):
    configure(recall_mode="tools")
    assert not still.recall(OPERATOR, "my bread?")
    assert not server.requests


def test_the_archives_block_stands_if_honchos_answer_cannot_be_worked_in_in_time(still, known, configure, monkeypatch):
    tell(still, "Rye bread keeps longer")
    configure(recall_wait_ms=700)
    stuck = threading.Event()
    monkeypatch.setattr(Asker, "collect", lambda *_: stuck.wait(60) and Answers())
    recall = still.recall(OPERATOR, "my bread?")
    stuck.set()
    assert ("Rye bread" in recall.text, "Honcho did not answer" in recall.degraded) == (True, True)
