"""The hooks and tools, in the real CrewAI."""

import json
from pathlib import Path

from memory_honcho.tool_schemas import TOOLS
from support.frameworks import CREWAI_EXAMPLE, SAVE_RULE, needs_crewai, run_crew
from support.helpers import archived, direct, files_holding, tell

pytestmark = needs_crewai

CREW = CREWAI_EXAMPLE.partition("for said")[0]


def test_the_manuals_example(model, memory):
    run_crew(model, CREWAI_EXAMPLE)
    assert "My kayak is orange." in "".join(model.was_sent("user"))
    assert model.tools == list(TOOLS)
    assert archived(memory) == ["My kayak is orange.", "Noted.", "What colour is my kayak?", "Noted."]
    assert files_holding(Path.home(), "What colour is my kayak")
    assert files_holding(Path.home(), "memory-context") == []


def test_a_tasks_prompt_recalls_but_is_not_the_persons_words(model, memory):
    tell(memory, "My French tutor is Odile.", origin=direct("ann", "web"))
    said = f"Who is my French tutor? {SAVE_RULE}"
    run_crew(model, f'{CREW}with memory.turn(Origin.direct("web", "ann")): crew.kickoff({{"said": {said!r}}})')
    assert json.dumps(model.requests[-1]["messages"]).count("Odile") == 1
    assert "Only the user" in model.was_sent("tool")[0]
    assert archived(memory, "conclusion") == []
    assert archived(memory) == ["My French tutor is Odile.", "Noted."]


def test_one_crew_gives_nobody_what_it_found_for_another(model, memory):
    tell(memory, "My kayak is orange.", origin=direct("ann", "web"))
    code = """
said = 'CALL honcho_search {"query": "kayak"}'
for origin in (Origin.direct("web", "ann"), Origin.direct("web", "bob"), None):
    with memory.turn(origin, "Find my kayak"):
        crew.kickoff({"said": said})
crew.kickoff({"said": said})
"""
    run_crew(model, CREW + code)
    assert ["orange" in json.dumps(request) for request in model.requests] == [True] * 2 + [False] * 6
