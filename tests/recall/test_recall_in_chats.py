"""Recall as people really ask: tasks, greetings, periods and identifiers, among unrelated turns. Model-written."""

import time
from dataclasses import replace
from datetime import datetime

import pytest

from memory_honcho import Origin
from memory_honcho.model.people import identify
from memory_honcho.recall.query import read_query
from support.helpers import OPERATOR, direct, group, put, tell
from support.recalling import DAY, best, chatter, recalled, searched

BOILER = "The boiler warranty ends in 2031."
WHEN = "When does the boiler warranty end?"
SATURDAY = datetime(2025, 12, 13, 15).astimezone().timestamp()


@pytest.fixture(autouse=True)
def unrelated_turns(memory, monkeypatch):
    started = time.monotonic()
    monkeypatch.setattr(time, "time", lambda: SATURDAY + time.monotonic() - started)
    chatter(memory, 150, days_ago=500)


def say_on(memory, day, text):
    tell(memory, text, days_ago=(SATURDAY - datetime.fromisoformat(f"{day}T12:00").astimezone().timestamp()) / DAY)


@pytest.mark.parametrize(
    ("fact", "message"),
    [
        ("I do not enjoy horror games.", "Any good games?"),
        ("I do not enjoy horror games.", "Any good VR games?"),
        ("My greyhound is allergic to tuna.", "Is the greyhound allowed cheese?"),
        ("The tortoise sleeps in the hall.", "Can the tortoise eat strawberries?"),
        ("Tilda loves otters.", "plan tilda's party"),
        ("Prices are stored in cents.", "add a discount field to prices"),
        ("Invoices go out on the first.", "draft a reminder about overdue invoices"),
        (BOILER, WHEN),
        (BOILER, "Hello Pixel, when does the boiler warranty end?"),
        (BOILER, f"{WHEN} Cheers, Anouk Delacroix"),
        (BOILER, f"{WHEN} Use bullet points, plain wording, zero jargon."),
        (BOILER, "hey pixel quick one when does the boiler warranty end thanks anouk"),
        ("My case number is 7731.", "Write Casimir an email that quotes my case number."),
        ("I work at the harbour.", "Where do I work?"),
        ("I teach cello in Porto.", "Tell me about myself."),
        ("Set retry_delay_ms to 250.", "What is retryDelayMs?"),
        ("Set retryDelayMs to 250.", "What is retry_delay_ms?"),
        ("Set retryDelayMs to 250.", "What is the retry delay?"),
    ],
)
def test_the_phrasing_does_not_decide_whether_a_fact_is_recalled(memory, fact, message):
    tell(memory, fact, days_ago=20)
    assert best(memory, message) == fact


def test_addressing_the_assistant_does_not_ask_for_its_words(memory, configure):
    configure(ai_peer="Pixel")
    memory.remember(OPERATOR, BOILER, "A boiler warranty usually ends after ten years.")
    assert best(memory, f"Hello Pixel, {WHEN}") == BOILER
    assert recalled(memory, "Hello Pixel, what is the capital of Mongolia?") == []


def test_the_persons_words_come_before_long_replies_unless_the_reply_is_asked_for(memory):
    padding = "There are several things to weigh here, and none of them is urgent. " * 20
    for number in range(40):
        reply = f"{padding}A tent for a wet hike needs taped seams, says guide {number}. {padding}"
        memory.remember(Origin(conversation=f"c{number}"), f"Chapter {number}, please", reply)
    memory.remember(Origin(conversation="shop"), "Which stove?", f"{padding}I recommend the Vesta stove. {padding}")
    tell(memory, "My tent leaks at the door.")
    assert best(memory, "Is my tent fit for a wet hike?") == "My tent leaks at the door."
    assert "I recommend the Vesta stove." in memory.recall(OPERATOR, "Which stove did you recommend?").text


def test_a_rule_has_a_place_among_messages_that_share_more_words(memory):
    tell(memory, "Always give oven heat in Celsius for a recipe.", days_ago=90)
    tell(memory, *(f"Is the lemon tart recipe from page {n} of that big old book any good?" for n in range(70)))
    assert "Always give oven heat in Celsius for a recipe." in recalled(memory, "Give me a lemon tart recipe")


def test_a_change_is_not_crowded_out_by_the_old_fact_or_by_a_later_mention(memory):
    story = "and it was slow and crowded, so I read another chapter and looked out at the river. " * 3
    tell(memory, *(f"I take the tram to the office, as on day {n}, {story}" for n in range(60)), days_ago=90)
    tell(memory, "No more tram: I cycle now.", days_ago=9)
    tell(memory, "The tram to the office was repainted.", days_ago=2)
    assert "No more tram: I cycle now." in recalled(memory, "Do I take the tram to the office?")


def test_a_time_in_the_future_is_not_the_newest(memory, configure):
    configure(context_tokens=90)
    tell(memory, *(f"I live in Lisbon, at number {number}" for number in range(9)), days_ago=400)
    person = identify(OPERATOR, memory.settings)
    put(memory, [replace(person.record("m_ahead", "message", "user", "I moved to Faro"), at=4_080_000_000)])
    tell(memory, "I moved to Porto", days_ago=3)
    assert "I moved to Porto" in recalled(memory, "Where do I live?")


def test_a_question_about_the_whole_history_gets_a_spread_of_it(memory, configure):
    configure(context_tokens=250)
    for month in range(5):
        for number in range(30 if month == 0 else 1):
            text = f"Thesis, month {month}, note {number}"
            memory.remember(Origin(conversation=f"month-{month}"), text, "", asked_at=time.time() - month * 30 * DAY)
    months = {text.split(",")[1] for text in recalled(memory, "Give me a summary of my thesis so far")}
    assert len(months) == 5


DAYS = {
    "2025-05-14": "The hedge is trimmed.",
    "2025-09-02": "The fence is painted.",
    "2025-09-03": "The gate is oiled.",
    "2025-10-20": "The chimney is swept.",
    "2025-12-04": "The loft is cleared.",
    "2025-12-10": "The tap is replaced.",
    "2025-12-11": "The shelf is up.",
    "2025-12-12": "The lock is greased.",
    "2025-12-13": "The gutter is fixed.",
}


@pytest.mark.parametrize(
    ("message", "first", "last"),
    [
        ("What did we cover today?", "2025-12-13", "2025-12-13"),
        ("What did we discuss yesterday?", "2025-12-12", "2025-12-12"),
        ("What did I say the day before yesterday?", "2025-12-11", "2025-12-11"),
        ("What did I say 3 days ago?", "2025-12-10", "2025-12-10"),
        ("What did I tell you on Wednesday?", "2025-12-10", "2025-12-10"),
        ("What did I do this weekend?", "2025-12-13", "2025-12-13"),
        ("What did I tell you since October?", "2025-10-20", "2025-12-13"),
        ("What did I tell you in the past year?", "2025-05-14", "2025-12-13"),
        ("What did I say in the last 3 days?", "2025-12-10", "2025-12-13"),
        ("What did I say from 2 September to 3 September?", "2025-09-02", "2025-09-03"),
        ("What did I say on 2025-09-02/03?", "2025-09-02", "2025-09-03"),
        ("What did I say between September and October?", "2025-09-02", "2025-10-20"),
        ("What was said on 2 September?", "2025-09-02", "2025-09-02"),
        ("Qu'est-ce que j'ai dit depuis octobre ?", "2025-10-20", "2025-12-13"),
        ("Was habe ich am 2. September gesagt?", "2025-09-02", "2025-09-02"),
    ],
)
def test_a_question_about_a_period_gets_that_period(memory, message, first, last):
    for day, text in DAYS.items():
        say_on(memory, day, text)
    assert recalled(memory, message) == [text for day, text in DAYS.items() if first <= day <= last]


@pytest.mark.parametrize("message", ["We feel this may help.", "How are you today?", "Ich bin hier und warte."])
def test_what_only_looks_like_a_question_about_a_period(memory, message):
    for day, text in DAYS.items():
        say_on(memory, day, text)
    assert recalled(memory, "What did I say in May?") == [DAYS["2025-05-14"]]
    assert recalled(memory, message) == []


@pytest.mark.parametrize("others", [200, 2_000])
def test_other_peoples_traffic_crowds_out_nothing(memory, monkeypatch, others):
    monkeypatch.setattr("memory_honcho.store.index.MAX_PERIOD_ROWS", 100)
    tell(memory, "The gutter is fixed.", days_ago=1.1)
    chatter(memory, others, days_ago=1, origin=direct("ben"))
    assert recalled(memory, "What did we discuss yesterday?") == ["The gutter is fixed."]


def test_a_dotted_number_is_matched_in_its_order(memory):
    tell(memory, "The printer is 172.16.9.3", days_ago=9)
    tell(memory, "The camera is 172.16.3.9")
    assert searched(memory, "172.16.9.3") == ["The printer is 172.16.9.3", "The camera is 172.16.3.9"]


@pytest.mark.parametrize(
    "message",
    [
        "carry on",
        "where did we leave off",
        "Pick up from our previous chat.",
        "ok, continue please",
        "ok where were we",
        "It costs 2.40 a yard. carry on",
        "继续",
        "Où en étions-nous ?",
    ],
)
def test_picking_up_is_no_search_for_its_words(memory, message):
    tell(memory, "I leave at nine and carry the previous bag, then continue to pick apples.", days_ago=9)
    memory.remember(Origin("old"), "stopping here, the login test is still red", "", asked_at=time.time() - DAY)
    assert read_query(message).picks_up
    assert recalled(memory, message, Origin("new")) == ["stopping here, the login test is still red"]


@pytest.mark.parametrize(
    "message", ["thanks!", "What can I carry on a plane?", "How does continue work in a loop?", "What time is it?"]
)
def test_a_message_that_stands_alone_picks_nothing_up(message):
    assert not read_query(message).picks_up


def test_a_name_keeps_its_script_in_a_groups_block(memory, configure):
    configure(peer_name="Ελένη", peers={"telegram:42": "Ελένη"})
    memory.remember(group("42"), BOILER, "")
    assert f"Ελένη: {BOILER}" in memory.recall(group("17"), WHEN, recent=[]).text


class TestFoldersOfOneName:
    @pytest.fixture
    def sites(self, memory, tmp_path):
        for region, tool in (("north", "rsync"), ("south", "Helm")):
            (folder := tmp_path / region / "site").mkdir(parents=True)
            memory.remember(Origin(directory=folder), f"We deploy with {tool}.", "")
        return tmp_path

    def said(self, memory, folder):
        lines = memory.recall(Origin(directory=folder), "How do we deploy?").body.splitlines()
        return [line.split(" ", 2)[2] for line in lines if line.startswith("- ")]

    def test_they_are_two_projects(self, open_memory, sites):
        assert self.said(open_memory(), sites / "north" / "site") == ["user: We deploy with rsync."]
        assert self.said(open_memory(), sites / "south" / "site") == ["user: We deploy with Helm."]

    def test_a_moved_one_keeps_its_memory(self, memory, sites):
        (sites / "north").rename(sites / "west")
        assert "user: We deploy with rsync." in self.said(memory, sites / "west" / "site")
