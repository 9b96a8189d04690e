"""An invented year: 300 chats and 240 facts, in several scripts, projects and hosts. It is the same on every run."""

import time
from dataclasses import replace
from itertools import product

from memory_honcho import Memory, Origin
from memory_honcho.model.people import identify
from memory_honcho.model.records import Record, Traits, message_id
from memory_honcho.model.steps import Step, as_text, worklog_id
from support.helpers import put

CHATS, FACTS = 300, 240
PROJECTS = ("shop", "orchard", "ledger", "天气")
HOSTS = ("claude-code", "codex")
MARKUP = '<script>alert(1)</script><img src=x onerror="alert(2)">'
CODE = "def total(cart):\n    return sum(line.price for line in cart if line.count < 100)"
ERROR = "KeyError: 'quokka_rate'"
# By sender: a first message, its reply, and the fact that came from it.
GUESTS = {
    "王伟": ("我住在杭州，吃素", "好的，记住了", "住在杭州，吃素"),
    "Ольга": ("Я переехала в Казань", "Поздравляю с переездом", "Живёт в Казани"),
    "ليلى": ("أعمل ممرضة في عمّان", "تشرفنا", "تعمل ممرضة في عمّان"),
    "ann": ("I keep bees on the roof", "How many hives?", "Keeps bees on the roof"),
}

_PARTS = ("checkout", "importer", "search box", "login form", "invoice", "scheduler", "cache", "report", "mailer")
_TASKS = ("Fix the failing test in", "Speed up", "Add logging to", "Write the docs for", "Remove dead code from")
_ERRANDS = ("Plan", "Draft a note about", "Make a checklist for", "Work out a budget for", "Find a date for")
_EVENTS = ("the trip to Porto", "the cello recital", "Rui's birthday", "the allotment", "the move", "the book club")
_RULES = ("Answer in metric units", "Keep replies short", "Never push to main", "Ask before adding a dependency")
_PROFILE = ("Is allergic to walnuts", "Lives in Lisbon", "Plays the cello", "Is vegetarian", "Owns an orange kayak")
_DETAILS = ("is owned by Rui", "has its tests in a folder of its own", "was rewritten in spring", "must work offline")
_LIKES = ("Likes", "Avoids", "Is curious about", "Has read a lot about", "Wants to write about", "Teaches")
_TOPICS = ("sourdough", "opera", "night trains", "chess", "mosses", "old maps", "sailing", "pottery", "haiku")


def build(home):
    with Memory(home) as memory:
        settings = memory.admin.configuration.settings
        began = time.time() - (CHATS + 1) * 86400
        messages, worklogs = [], []
        for number in range(CHATS):
            person, turns = _chat(number, settings)
            for place, (asked, answered, steps) in enumerate(turns):
                at, turn = began + number * 86400 + place * 300, f"turn{number}-{place}"
                for role, text in (("user", asked), ("assistant", answered)):
                    name = message_id(person.conversation, person.chat, turn, role)
                    messages.append(person.record(name, "message", role, text, at=at + (role != "user"), turn=turn))
                if steps:
                    name = worklog_id(person.chat, turn)
                    worklogs.append(person.record(name, "worklog", "assistant", as_text(steps), at=at, turn=turn))
        put(memory, [*messages, *_facts([one for one in messages if one.role == "user"])])
        memory._wiring.writer.copy_in(worklogs, None)


def _chat(number, settings):
    """Every tenth is somebody else's, two in ten are the operator's errands, and the rest is work in a project."""
    if number % 10 == 3:
        sender = list(GUESTS)[number // 10 % len(GUESTS)]
        origin = Origin.direct("telegram", sender, session=f"openclaw:{number}")
        if number % 50 == 43:
            origin = Origin.group("telegram", sender, conversation="book-club", session=origin.session)
        return identify(origin, settings), [(*GUESTS[sender][:2], [])]
    person = identify(Origin(f"hermes:{number}"), settings)
    if number % 10 in (1, 6):
        event = _EVENTS[number % len(_EVENTS)]
        asked = f"{_ERRANDS[number // 10 % len(_ERRANDS)]} {event}"
        turns = [(asked, f"Here is a first draft for {event}.", []), ("Thanks, make it shorter", "Done.", [])]
        if number == 101:
            turns.append(("A long letter. " * 400 + "The spare key is under the zeppelin.", "Noted.", []))
        if number == 106:
            turns.append((f"What does {MARKUP} do?", f"```html\n{MARKUP}\n```", [Step("ran", f"echo {MARKUP}")]))
        return person, turns
    project, part = PROJECTS[number % len(PROJECTS)], _PARTS[number % len(_PARTS)]
    chat = f"{HOSTS[number // 4 % len(HOSTS)]}:{number}"
    person = replace(person, chat=chat, project=project, conversation=project if project.isascii() else "weather")
    asked, file = f"{_TASKS[number // 10 % len(_TASKS)]} the {part}", f"src/{part.replace(' ', '_')}.py"
    error = ERROR if number == 200 else f"AssertionError: expected {number} rows"
    steps = [Step("branch", "main"), Step("task", asked), Step("failed", "pytest -q"), Step("error", error)]
    steps += [Step("edited", file), Step("ran", "pytest -q"), Step("reply", "The tests pass now.")]
    answered = f"I changed `{file}`:\n\n```python\n{CODE}\n```\n\nThe tests pass now."
    return person, [(asked, answered, steps), ("Good, commit it", "Committed.", [Step("ran", "git commit -a")])]


def _facts(said: list[Record]) -> list[Record]:
    own = [one for one in said if one.person == "owner" and not one.project]
    planned = [(own[number], text, "instruction") for number, text in enumerate(_RULES)]
    profile = [*_PROFILE, *(f"{verb} {topic}" for topic, verb in product(_TOPICS, _LIKES))]
    planned += [(own[2 * number], text, "profile") for number, text in enumerate(profile)]
    for asked, _, text in GUESTS.values():
        source = next(one for one in said if one.text == asked and one.audience == "private")
        planned.append((source, text, "profile"))
    planned.append((own[-1], f"Keeps a note that says {MARKUP}", "detail"))
    for detail, part, project in product((*_DETAILS, "is released on Fridays"), _PARTS, PROJECTS):
        source = next(one for one in said if one.project == project and part in one.text)
        planned.append((source, f"The {part} of {project} {detail}", "detail"))
    facts = []
    for number, (source, text, kind) in enumerate(planned[:FACTS]):
        traits = Traits(kind, source.project, "", "learner", source.id, essential=text == _PROFILE[0])
        facts.append(replace(source, id=f"c_{number}", kind="conclusion", text=text, turn="", traits=traits))
    return facts
