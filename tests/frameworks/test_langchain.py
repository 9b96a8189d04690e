"""The middleware, in the real LangChain and LangGraph."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from memory_honcho import Memory, Origin
from memory_honcho.frameworks.langchain import MemoryMiddleware
from memory_honcho.tool_schemas import TOOLS
from support.frameworks import LANGCHAIN_EXAMPLE, RULE, SAVE_RULE
from support.helpers import archived, direct, tell

KAYAK, QUESTION = "My kayak is orange.", "What colour is my kayak?"
ANN = direct("ann", "web")


def by_name(context):
    return Origin.direct("web", context["user"])


def agent_of(memory, *more, who=by_name, **options):
    return create_agent("openai:stand-in", middleware=[MemoryMiddleware(memory, who=who), *more], **options)


def say(agent, message, user="ann", thread=None, *, awaited=False):
    arguments = {"messages": [message]}, {"configurable": {"thread_id": thread}} if thread else {}
    if awaited:
        return asyncio.run(agent.ainvoke(*arguments, context={"user": user}))
    return agent.invoke(*arguments, context={"user": user})


def sent(model):
    return json.dumps(model.requests[-1]["messages"])


def test_the_manuals_example(model):
    names = {}
    exec(LANGCHAIN_EXAMPLE, names)
    names["memory"].memory.close()
    assert KAYAK in sent(model)
    assert model.tools == list(TOOLS)


@pytest.mark.parametrize("awaited", [False, True])
def test_a_turn_with_a_tool_recalls_once_and_is_stored_once(model, memory, monkeypatch, awaited):
    recalls, recall = [], Memory.recall
    monkeypatch.setattr(Memory, "recall", lambda *arguments: recalls.append(arguments) or recall(*arguments))
    agent = agent_of(memory, system_prompt="You are a guide.")
    say(agent, SAVE_RULE, awaited=awaited)
    assert (len(model.requests), len(recalls)) == (2, 1)
    assert archived(memory) == [SAVE_RULE, "Noted."]
    say(agent, "Hello", awaited=awaited)
    assert RULE in model.was_sent("user")[0]
    assert model.was_sent("system") == [f"You are a guide.\n\n{memory.guidance()}"]


def test_no_checkpoint_or_result_holds_the_block(model, memory):
    tell(memory, KAYAK, origin=ANN)
    saver = InMemorySaver()
    result = say(agent_of(memory, checkpointer=saver), QUESTION, thread="one")
    assert KAYAK in sent(model)
    kept = repr([result, *saver.list(None)])
    assert QUESTION in kept
    assert KAYAK not in kept
    assert list(result) == ["messages"]


@pytest.mark.parametrize("who", [None, lambda _: None, lambda _: Origin.direct("web", None)])
def test_with_no_user_it_is_a_visitor(model, memory, who):
    tell(memory, KAYAK)
    agent = agent_of(memory, who=who)
    say(agent, "My kayak is blue.", thread="one")
    say(agent, QUESTION, thread="two")
    assert "kayak is" not in sent(model)
    assert "My kayak is blue." in archived(memory)


def test_another_user_gets_nothing_even_in_the_same_thread(model, memory):
    agent = agent_of(memory)
    say(agent, KAYAK, thread="one")
    for thread in ("one", "two"):
        say(agent, 'CALL honcho_search {"query": "kayak"}', "bob", thread)
        assert "orange" not in sent(model)
        assert model.was_sent("tool")


def test_an_application_that_cannot_say_who_speaks_still_gets_its_reply(model, memory, bugs):
    tell(memory, KAYAK)
    result = say(agent_of(memory, who=lambda context: context["missing"]), QUESTION)
    assert result["messages"][-1].text == "Noted."
    assert KAYAK not in sent(model)
    assert QUESTION not in archived(memory)
    assert bugs
    bugs.clear()


def test_a_turn_that_waits_for_approval_is_stored_when_it_ends(model, memory):
    approval = HumanInTheLoopMiddleware({"honcho_conclude": True})
    agent = agent_of(memory, approval, checkpointer=InMemorySaver())
    assert say(agent, SAVE_RULE, thread="one")["__interrupt__"]
    assert archived(memory) == []
    approved = Command(resume={"decisions": [{"type": "approve"}]})
    agent.invoke(approved, {"configurable": {"thread_id": "one"}}, context={"user": "ann"})
    assert archived(memory) == [SAVE_RULE, "Noted."]
    assert archived(memory, "conclusion") == [RULE]


def test_a_summary_is_not_the_persons_words(model, memory):
    say(agent_of(memory), HumanMessage(SAVE_RULE, additional_kwargs={"lc_source": "summarization"}))
    assert (archived(memory), archived(memory, "conclusion")) == (["Noted."], [])


def test_a_message_of_parts_in_a_node_of_a_larger_graph(model, memory):
    tell(memory, KAYAK, origin=ANN)
    graph = StateGraph(MessagesState).add_node("guide", agent_of(memory)).add_edge(START, "guide").compile()
    say(graph, HumanMessage([{"type": "text", "text": QUESTION}]))
    assert KAYAK in sent(model)
    assert QUESTION in archived(memory)
