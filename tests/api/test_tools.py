from datetime import datetime, timedelta

import pytest
from honcho import Peer, Session

from memory_honcho import Origin
from support.helpers import OPERATOR, archived, eventually, spawn, tell

CALLS = {
    "profile": {},
    "search": {"query": "kayak"},
    "context": {},
    "reasoning": {"query": "Which kayak?"},
    "conclude": {"conclusion": "Owns a kayak"},
}


@pytest.fixture
def tool(memory):
    return lambda name, origin=OPERATOR, **arguments: memory.run_tool(origin, f"honcho_{name}", arguments)


def texts(result):
    return [item["text"] for item in result["items"]]


def test_all_five_work_with_no_server(memory, tool):
    memory.remember(OPERATOR, "My kayak is orange", "")
    assert tool("profile", card=["Name: Ilka\n", " "]) == {"peer": "owner", "card": ["Name: Ilka"], "replaced": True}
    assert tool("profile") == {"peer": "owner", "card": ["Name: Ilka"]}
    saved = tool("conclude", conclusion="Owns a kayak")
    assert tool("search", query="kayak", kind="conclusion") == {
        "items": [
            {
                "id": saved["id"],
                "kind": "conclusion",
                "text": "Owns a kayak",
                "speaker": "owner",
                "date": str(datetime.now().astimezone().date()),
                "item_kind": "profile",
            }
        ]
    }
    context, reasoning = tool("context"), tool("reasoning", query="What colour is my kayak?")
    assert (context["representation"], context["card"], context["summary"]) == ("- Owns a kayak", ["Name: Ilka"], None)
    assert (reasoning["reasoned"], "No Honcho" in reasoning["degraded"]) == (False, True)
    assert "My kayak is orange" in [item["text"] for item in reasoning["evidence"]]
    assert tool("conclude", delete_id=saved["id"])["conclusion"] == "Owns a kayak"
    assert texts(tool("search", query="kayak")) == ["My kayak is orange"]


def test_all_five_read_and_change_the_servers_data(honcho, tool):
    owner = Peer("owner", honcho)
    saved = tool("conclude", conclusion="Paddles an orange kayak")
    assert [(one.id, one.content) for one in owner.conclusions.list()] == [(saved["id"], "Paddles an orange kayak")]
    assert tool("conclude", conclusion="paddles an orange kayak.")["id"] == saved["id"]

    [theirs] = owner.conclusions.create([{"content": "Stores the kayak in a shed"}])
    found = tool("search", query="kayak", kind="conclusion", since="2020-01-01", until="2999-01-01")
    assert {item["id"] for item in found["items"]} == {saved["id"], theirs.id}
    assert "shed" in tool("context")["representation"]
    reasoning = tool("reasoning", query="Where is the kayak?", reasoning_level="minimal")
    assert (reasoning["reasoned"], bool(reasoning["answer"])) == (True, True)

    tool("profile", card=["Name: Ilka"])
    assert owner.get_card() == ["Name: Ilka"]
    owner.set_card(["Name: Ilka", "Added by Honcho"])
    assert tool("profile") == {"peer": "owner", "card": ["Name: Ilka", "Added by Honcho"]}

    for shown in (saved["id"], theirs.id):
        assert "may derive it again" in tool("conclude", delete_id=shown)["note"]
    assert owner.conclusions.list().total == 0
    assert tool("search", query="kayak") == {"items": []}

    Session("elsewhere", honcho).add_messages([owner.message("My canoe is green")])
    [item] = eventually(lambda: tool("search", query="canoe", kind="message", since="2020-01-01")["items"])
    assert "forget" in tool("conclude", delete_id=item["id"])["error"]


def test_the_assistant_has_its_own_card_and_conclusions(honcho, tool):
    assistant = Peer("demiurge-assistant", honcho)
    tool("profile", peer="ai", card=["Speaks briefly"])
    saved = tool("conclude", peer="assistant", conclusion="Avoids jargon")
    assert (assistant.get_card(), [one.id for one in assistant.conclusions.list()]) == (
        ["Speaks briefly"],
        [saved["id"]],
    )
    context = tool("context", peer="AI")
    assert (context["card"], context["representation"]) == (["Speaks briefly"], "- Avoids jargon")
    assert tool("profile")["card"] == []
    assert "degraded" not in tool("conclude", delete_id=saved["id"])
    assert assistant.conclusions.list().total == 0


def test_search_filters(memory, tool, configure):
    tell(memory, "An old kayak", days_ago=10)
    memory.remember(Origin(conversation="here"), "A new kayak", "A fine kayak")
    here, day = Origin(conversation="here"), str(datetime.now().astimezone().date() - timedelta(days=10))
    assert len(texts(tool("search", here, query="kayak"))) == 3
    assert len(texts(tool("search", here, query="kayak", limit="2", since="", kind=None))) == 2
    assert texts(tool("search", here, query="kayak", since=day, until=day)) == ["An old kayak"]
    assert texts(tool("search", here, query="kayak", peer="ai")) == ["A fine kayak"]
    assert tool("search", here, query="kayak", kind="conclusion") == {"items": []}
    assert "An old kayak" not in texts(tool("search", here, query="kayak", scope="conversation"))
    configure(cross_session_search=False)
    assert sorted(texts(tool("search", here, query="kayak"))) == ["A fine kayak", "A new kayak"]
    assert len(texts(tool("search", here, query="kayak", scope="all"))) == 3


@pytest.mark.parametrize(
    ("name", "arguments", "hint"),
    [
        ("profile", {"peer": "Captain Bee"}, "'user', 'ai' or 'assistant'"),
        ("profile", {"card": "one line"}, "card: Input should be a valid list"),
        ("search", {}, "query: Field required"),
        ("search", {"query": "x", "top_k": 3}, "top_k: not an argument; use peer, query"),
        ("search", {"query": "x", "since": "last spring"}, "since: expected a date"),
        ("search", {"query": "x", "since": "2026-02-01", "until": "2026-01-01"}, "since must come before until"),
        ("search", {"query": "x", "limit": 0}, "limit"),
        ("search", ["x"], "dictionary"),
        ("reasoning", {"query": "x", "reasoning_level": "deep"}, "'minimal', 'low', 'medium', 'high' or 'max'"),
        ("conclude", {}, "exactly one of"),
        ("conclude", {"conclusion": "x", "delete_id": "y"}, "exactly one of"),
        ("conclude", {"conclusion": "  "}, "give the fact"),
        ("conclude", {"delete_id": "*"}, "delete_id"),
        ("remember", {}, "The tools are honcho_profile"),
    ],
)
def test_bad_arguments_get_a_hint_and_make_no_request(memory, server, name, arguments, hint):
    assert hint in memory.run_tool(OPERATOR, f"honcho_{name}", arguments)["error"]
    assert not server.requests


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(("how", "cause"), [(401, "refused the key"), (500, "HTTP 500"), ("hang", "timed out")])
def test_a_failure_names_its_cause_beside_what_the_archive_has(still, server, configure, name, how, cause):
    tell(still, "My kayak is orange")
    configure(timeout_seconds=0.1 if how == "hang" else 20)
    server.fail(how)
    result = still.run_tool(
        OPERATOR, f"honcho_{name}", CALLS[name] | ({"reasoning_level": "minimal"} if name == "reasoning" else {})
    )
    assert cause in result["degraded"] or (name, how) == ("conclude", "hang")
    assert ("queued for Honcho" in result["degraded"]) == (name == "conclude")
    assert ("orange" in str(result)) == (name in ("search", "reasoning"))


def test_no_match_is_empty_and_not_degraded(tool, server):
    server.workspace().say("elsewhere", "owner", "The hallway is green")
    assert tool("search", query="kayak") == {"items": []}


def test_cards_conclusions_and_deletions_outlast_an_outage(still, server):
    def tool(name, **arguments):
        return still.run_tool(OPERATOR, f"honcho_{name}", arguments)

    workspace = server.workspace()
    workspace.conclude("owner", "Dislikes plums")
    workspace.cards["owner", "owner"] = ["Old card"]
    [derived] = tool("search", query="plums")["items"]
    server.stop()
    tool("profile", card=["First try"])
    tool("profile", card=["New card"])
    tool("conclude", conclusion="Keeps bees")
    tool("conclude", delete_id=tool("conclude", conclusion="Keeps wasps")["id"])
    assert tool("conclude", delete_id=derived["id"])["deleted"] == derived["id"]
    assert "Nothing was deleted" in tool("conclude", delete_id="never-shown")["error"]
    server.start()
    assert tool("profile")["card"] == ["New card"]
    still.flush()
    assert [one["content"] for one in workspace.conclusions] == ["Keeps bees"]
    assert workspace.cards["owner", "owner"] == ["New card"]
    assert not any(request.holds("wasps") or request.holds("First try") for request in server.requests)


def test_a_conclusion_whose_reply_is_lost_is_stored_once(still, server):
    server.fail("lost", "create_conclusions", times=1)
    saved = still.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Keeps bees"})
    still.flush()
    assert len(server.workspace().conclusions) == 1
    still.run_tool(OPERATOR, "honcho_conclude", {"delete_id": saved["id"]})
    assert server.workspace().conclusions == []


def test_a_deleted_fact_returns_neither_from_the_cache_nor_from_a_recall_in_flight(still, server, monkeypatch):
    workspace = server.workspace()
    fact = workspace.conclude("owner", "Ilka dislikes plums")
    still.remember(OPERATOR, "hello", "")
    still.flush()
    stale = workspace._representation("owner", {})
    monkeypatch.setattr(workspace, "_representation", lambda peer, query: stale)
    late = server.fail("late", "context", times=1)
    in_flight = spawn(lambda: still.recall(OPERATOR, "Do I like plums?"))
    assert late.reached.wait(20)
    assert "deleted" in still.run_tool(OPERATOR, "honcho_conclude", {"delete_id": fact["id"]})
    late.release.set()
    blocks = [in_flight.result(20).text, still.guidance(Origin("new")), still.recall(OPERATOR, "Do I like plums?").text]
    assert not any("plums" in block for block in blocks)


def test_a_deleted_fact_can_be_saved_again(memory, tool, server):
    tool("conclude", delete_id=tool("conclude", conclusion="Keeps bees")["id"])
    tool("conclude", conclusion="Keeps bees")
    assert (
        archived(memory, "conclusion") == [one["content"] for one in server.workspace().conclusions] == ["Keeps bees"]
    )
    assert "Keeps bees" in memory.recall(OPERATOR, "my bees?").text
