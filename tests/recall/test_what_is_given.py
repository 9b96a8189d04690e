"""A block holds only what helps: nothing foreign or superseded, and nothing vital lost in silence. Model-written."""

import time
from dataclasses import replace
from itertools import pairwise

import pytest

from memory_honcho import Origin
from memory_honcho.base.text import count_tokens
from memory_honcho.model.people import identify
from memory_honcho.model.records import Traits
from memory_honcho.recall.block import MORE_PROFILE, OVERFLOW
from memory_honcho.store.inventory import Among
from support.helpers import OPERATOR, direct, group, put, tell
from support.recalling import DAY, best, chatter, recalled

TASKS = (
    "add a {} endpoint and its tests",
    "the {} page is slow, profile it",
    "move the {} helpers into their own file",
    "fix the typo in the {} config file",
    "why does the {} job retry twice?",
)
SUBJECTS = {
    "shop": ("basket", "voucher", "checkout", "refund"),
    "blog": ("draft", "comment", "feed", "archive"),
    "kiln": ("sensor", "firing", "alarm", "glaze"),
}


@pytest.fixture
def within(tmp_path):
    return lambda project, chat="new": Origin(f"{project}-{chat}", directory=tmp_path / project)


@pytest.fixture
def three_projects(memory, within):
    for project, subjects in SUBJECTS.items():
        memory.remember(within(project, "rules"), f"In {project}, always lint each file that you add.", "Noted.")
        for subject in subjects:
            for task in TASKS:
                memory.remember(within(project, subject), task.format(subject), f"Done: I changed the {subject} file.")


def save(memory, texts, kind, **traits):
    person = identify(OPERATOR, memory.settings)
    facts = [person.record(f"c_{hash(text)}", "conclusion", "user", text) for text in texts]
    put(memory, [replace(fact, traits=Traits(kind, **traits)) for fact in facts])


@pytest.mark.usefixtures("three_projects")
class TestProjects:
    @pytest.mark.parametrize(
        "task",
        ["add a license file", "create a LICENSE file", "please add an MIT licence file to the repo", "add a license"],
    )
    def test_a_task_with_no_history_gets_only_the_standing_parts(self, memory, within, task):
        save(memory, ["Answer briefly"], "instruction")
        assert recalled(memory, "speed up the voucher page", within("shop"))
        assert [part.name for part in memory.recall(within("shop"), task).parts] == ["Standing requests"]

    def test_another_project_is_left_out_unless_it_is_named(self, memory, within):
        for project, name in (("shop", "test_totals"), ("blog", "test_slugs")):
            memory.remember(within(project, "flaky"), f"The flaky test is {name}", "")
        here = memory.recall(within("shop"), "that flaky test again")
        assert ("test_totals" in here.text, "test_slugs" in here.text) == (True, False)
        assert "another project's" in [one.reason for one in here.left_out]
        named = memory.recall(within("shop"), "Which was the flaky test in blog?")
        assert "user (in blog): The flaky test is test_slugs" in named.text

    def test_the_same_error_is_found_in_another_project(self, memory, within):
        error = "ImportError: libGL.so.1: cannot open shared object file"
        memory.remember(within("kiln", "plots"), f"{error}, so I installed the headless build", "")
        assert "headless" in memory.recall(within("shop"), error).text


class TestChanges:
    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ("Set the rate limit to 200.", "I changed the rate limit to 500.", "What is the rate limit?"),
            ("The limit is 200.", "The limit is now 500.", "What is our limit?"),
            ("O limite de envios é 200.", "Mudei o limite de envios para 500.", "Qual é o meu limite de envios?"),
        ],
    )
    def test_only_the_new_value_is_given(self, memory, old, new, message):
        tell(memory, old, days_ago=30)
        assert recalled(memory, message) == [old]
        tell(memory, new, days_ago=3)
        assert recalled(memory, message) == [new]

    def test_the_reply_that_repeated_the_old_value_goes_too_but_the_past_can_be_asked_for(self, memory):
        memory.remember(Origin("a"), "Set the rate limit to 200.", "The rate limit is 200.", asked_at=time.time() - DAY)
        memory.remember(Origin("b"), "We raised the rate limit to 500.", "")
        assert "200" not in memory.recall(Origin("c"), "What is our rate limit?").text
        assert "200" in memory.recall(Origin("c"), "What was our rate limit before?").text

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ("My dog is allergic to chicken.", "I moved the dog's bed.", "What about my dog?"),
            ("The rate limit is 200.", "I moved the rate limit into its own file.", "What is our rate limit?"),
        ],
    )
    def test_a_change_to_something_else_about_it_hides_nothing(self, memory, old, new, message):
        tell(memory, old, days_ago=30)
        tell(memory, new, days_ago=3)
        assert recalled(memory, message) == [old, new]

    def test_the_rest_of_a_message_still_holds(self, memory):
        tell(memory, "The deposit is 30%. Never refund a deposit in cash.", days_ago=30)
        tell(memory, "From now on the deposit is 50%.", days_ago=3)
        assert recalled(memory, "What are my terms for the deposit?")[0] == "… Never refund a deposit in cash."

    def test_a_decision_that_was_restated_with_a_change_gives_way(self, memory):
        terms = "parcels travel overnight, couriers collect before closing, customers receive tracking numbers by email"
        old = f"Shipping policy, as agreed: {terms}, damaged orders are refunded without argument, and postage is free."
        new = f"Amended: {terms}, damaged orders are refunded without argument, and postage costs four pounds a parcel."
        memory.remember(Origin("a"), "Write it down.", old, asked_at=time.time() - 30 * DAY)
        question = "What is our shipping policy for couriers?"
        assert old in recalled(memory, question)
        memory.remember(Origin("b"), "Write it down again.", new, asked_at=time.time() - DAY)
        assert (old in recalled(memory, question), new in recalled(memory, question)) == (False, True)

    def test_a_replaced_fact_brings_the_one_that_stands_in_its_place(self, memory):
        facts = ("The printer takes toner from Inkwell", "Supplies come from Quill", "Orders go to Foolscap")
        save(memory, facts[:1], "detail")
        for old, new in pairwise(facts):
            memory.run_tool(OPERATOR, "honcho_conclude", {"conclusion": new, "kind": "detail", "replaces": old})
        block = memory.recall(OPERATOR, "Where do I get toner for my printer?").text
        assert [fact in block for fact in facts] == [False, False, True]

    @pytest.mark.parametrize("message", ["What is my delivery fee before tax?", "Quote my delivery fee in January"])
    def test_what_only_looks_like_the_past(self, memory, message):
        save(memory, ["The delivery fee is 8"], "detail")
        replacing = {"conclusion": "The delivery fee is 14", "replaces": "The delivery fee is 8"}
        memory.run_tool(OPERATOR, "honcho_conclude", replacing)
        block = memory.recall(OPERATOR, message).text
        assert ("is 14" in block, "is 8" in block) == (True, False)

    def test_today_is_not_the_past(self, memory):
        memory.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Eats meat for dinner"})
        memory.run_tool(OPERATOR, "honcho_conclude", {"conclusion": "Is vegan", "replaces": "Eats meat for dinner"})
        assert "Eats meat" in memory.recall(OPERATOR, "What did I eat for dinner before?").text
        today = memory.recall(OPERATOR, "What should I eat for dinner today?").text
        assert ("Is vegan" in today, "Eats meat" in today) == (True, False)


@pytest.mark.usefixtures("three_projects")
def test_a_rule_is_found_by_the_words_of_its_turn(memory, within):
    memory.remember(within("shop", "tools"), "install flask", "Installed it with pip.")
    memory.remember(within("shop", "tools"), "use uv not pip. always", "Understood.")
    assert "use uv not pip. always" in recalled(memory, "install requests", within("shop"))


@pytest.mark.parametrize("message", ["What did we discuss last time?", "Where did we leave off?"])
@pytest.mark.parametrize("where", ["a conversation of its own", "a project"])
def test_the_last_chat_is_found_wherever_it_was(memory, within, message, where):
    tell(memory, "The hedge is trimmed.", days_ago=9)
    last = within("shop") if where == "a project" else Origin("last", conversation="last")
    memory.remember(last, "The gutter is half fixed.", "", asked_at=time.time() - DAY)
    memory.remember(direct("17"), "My roof leaks.", "")
    assert recalled(memory, message, Origin("new", conversation="new")) == ["The gutter is half fixed."]


@pytest.mark.parametrize("question", ["What is the capital of Mongolia?", "What time is it?", "How does it rain?"])
def test_a_greeting_lends_no_subject_to_the_next_question(memory, question):
    memory.remember(Origin("old"), "The staging port is 8431", "Anything else that I can assist with today?")
    memory.remember(Origin("now"), "Hello!", "Hello! How can I assist with staging today?")
    assert memory.recall(Origin("now"), question).text == ""


@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("userProfileCache is never cleared", "user profile cache"),
        ("Kitabı masada unuttum", "kitaplarım nerede?"),
        ("Arabamızın lastikleri eski", "araba"),
        ("去东京旅行的时候住的酒店很安静", "东京酒店"),
    ],
)
def test_a_word_is_found_in_another_form(memory, said, asked):
    chatter(memory, 50, days_ago=90)
    tell(memory, said)
    assert best(memory, asked) == said


def test_the_pages_search_finds_words_that_are_written_without_a_space(memory):
    tell(memory, "去东京旅行的时候住的酒店很安静", "东京的天气很好")
    found = memory._wiring.archive.inventory.holding("message", ["东京酒店"], Among(), 0, 10)
    assert [record.text for record in found] == ["去东京旅行的时候住的酒店很安静"]


class TestCrowding:
    RULES = [f"When you write about subject {number}, keep to the house style for it" for number in range(39)]
    PROFILE = [f"Has a keen interest in pastime number {number}" for number in range(80)]

    def test_every_rule_and_essential_fact_is_given_with_word_of_the_rest(self, memory):
        save(memory, ["No recipes with peanuts", *self.RULES], "instruction")
        save(memory, ["Takes warfarin"], "detail", essential=True)
        save(memory, self.PROFILE, "profile")
        block = memory.recall(OPERATOR, "hello").text
        assert all(text in block for text in ("No recipes with peanuts", "Takes warfarin", *self.RULES, MORE_PROFILE))
        assert memory.notices(OPERATOR) == []

    def test_when_they_alone_overflow_the_block_and_the_operator_are_told(self, memory, configure):
        configure(context_tokens=300)
        save(memory, ["Takes warfarin"], "profile", essential=True)
        save(memory, self.RULES, "instruction")
        block = memory.recall(OPERATOR, "hello").text
        assert "Takes warfarin" in block
        assert OVERFLOW in block
        assert count_tokens(block) <= 300
        [notice] = memory.notices(OPERATOR)
        assert "context_tokens" in notice
        memory.recall(OPERATOR, "hello")
        assert memory.notices(OPERATOR) == []


def test_speakers_are_user_and_assistant_or_a_name_in_a_group(memory, configure):
    configure(peers={"telegram:42": "Ana"})

    def speakers(origin):
        lines = memory.recall(origin, "What did you say about my kayak?", recent=[]).body.splitlines()
        return [line.split(": ")[0].split(" ", 2)[2] for line in lines if line.startswith("- ")]

    for origin in (direct("5"), group("42"), group("17")):
        memory.remember(origin, f"My kayak is number {origin.sender}", f"Kayak {origin.sender} is fast")
    assert speakers(direct("5")) == ["user", "assistant"]
    ana, assistant, stranger, _ = speakers(group("17"))
    assert (ana, assistant, stranger[:-4]) == ("Ana", "assistant", "telegram-17-")


def test_commands_and_tools_call_the_assistant_that(memory, cli):
    memory.remember(OPERATOR, "Which kayak?", "The orange kayak.")
    found = memory.run_tool(OPERATOR, "honcho_search", {"query": "orange"})["items"][0]
    assert found["speaker"] == "assistant"
    commands = (
        ("show", "messages"),
        ("show", found["id"]),
        ("search", "kayak"),
        ("forget", "--text", "orange", "--yes"),
    )
    for command in commands:
        assert " assistant" in cli(*command).out


def test_a_reply_that_only_echoes_is_left_out_unless_it_is_asked_for(memory):
    said, echo = "Invoices are numbered by year.", "Understood: invoices are numbered by year."
    memory.remember(Origin("old"), said, echo)
    assert recalled(memory, "Which numbered invoices should I send?") == [said]
    assert recalled(memory, "What did you say about invoices?") == [said, echo]


class TestPlans:
    TRIP = "Takes the train to Tucson on 2031-10-06, and is back on 2031-10-27"
    RACE = "The school's sports day is on 2031-07-04"

    @pytest.fixture(autouse=True)
    def on_a_wednesday(self, memory, monkeypatch):
        now = time.mktime((2031, 7, 2, 9, 0, 0, 0, 0, -1))
        monkeypatch.setattr(time, "time", lambda: now)
        save(memory, [self.TRIP], "detail", until="2031-10-27")
        save(memory, [self.RACE], "detail", until="2031-07-04")

    @pytest.mark.parametrize(
        ("message", "planned"),
        [
            ("Can I say yes to hosting the choir on October 15?", [TRIP]),
            ("Marque uma reunião com o coral para 15 de outubro", [TRIP]),
            ("Book the plumber for 2031-10-27", [TRIP]),
            ("Somebody wants a call this Friday, write a reply", [RACE]),
            ("Book the plumber for 3 to 5 July", [RACE]),
            ("Book the plumber for October 28", []),
            ("Book the plumber for tomorrow", []),
            ("Book the plumber for next week", []),
            ("Thank the plumber for coming last Friday", []),
            ("What did we discuss on Friday?", []),
        ],
    )
    def test_a_message_that_names_a_coming_day_is_given_what_falls_on_it(self, memory, message, planned):
        matches = memory.recall(OPERATOR, message).matches
        assert [match.record.text for match in matches if "planned" in match.reasons] == planned

    def test_they_are_not_given_to_another_person_or_project(self, memory, within):
        save(memory, ["Deploys are frozen on 2031-07-03"], "detail", until="2031-07-03", scope="shop")
        assert "frozen" in memory.recall(within("shop"), "Ship it tomorrow").text
        assert "frozen" not in memory.recall(within("blog"), "Ship it tomorrow").text
        assert "sports" not in memory.recall(direct("stranger"), "Are you free on Friday?").text


def test_the_question_that_matches_best_comes_with_its_answer(memory, within):
    memory.remember(within("shop", "old"), "How long should we hold stock in checkout?", "Seventeen minutes.")
    assert "Seventeen" in memory.recall(within("shop"), "Add a countdown for how long stock is held").text


@pytest.mark.usefixtures("three_projects")
def test_a_weak_match_is_left_out_once_a_learner_has_read_the_chats_and_there_are_facts(memory, configure, within):
    question = "What did I say about the voucher page being slow?"
    before = recalled(memory, question, within("shop"))
    configure(learn_with="host")
    memory.use_host_model(lambda _system, _prompt: '{"items": []}')
    memory.admin.learn()
    assert recalled(memory, question, within("shop")) == before
    facts = [f"The {page} page has a footer" for page in ("home", "help", "legal")]
    save(memory, facts, "detail")
    after = [text for text in recalled(memory, question, within("shop")) if text not in facts]
    assert "the voucher page is slow, profile it" in after
    assert set(after) < set(before)
