"""Cues, essential facts, endings, accepted proposals and coming changes; and the names and forms of true facts."""

import json
import time
from datetime import date, timedelta
from pathlib import Path

import pytest

from memory_honcho import Origin
from memory_honcho.base.clock import today
from support.helpers import group
from support.learning import item, learned, reply

CHAT = Origin("first")
ORCHARD = Origin("orchard", directory=Path("/orchard"))
CAR, ALLERGY = "Drives a Skoda", "Allergic to penicillin"
ISLA = "Isla is allergic to cats; we have none, but my mum does"


def block(memory, message, origin=None):
    return memory.recall(origin or Origin("later"), message).text


def day(days_ahead):
    return str(date.fromisoformat(today()) + timedelta(days_ahead))


class TestTraits:
    def test_a_fact_is_found_under_its_cues_in_either_language(self, memory, teach):
        teach("I have wide feet", item("Has wide feet", "I have wide feet", "detail", cues=["boots", "sapatos"]))
        assert "Has wide feet" in block(memory, "Which boots should I buy?")
        assert "Has wide feet" in block(memory, "Quais são os meus sapatos?")

    @pytest.mark.parametrize(("said", "kept"), [("{}", True), ("Sum this up:\n> {}", False)])
    def test_a_paste_makes_nothing_essential_and_gives_no_cues(self, memory, teach, said, kept):
        words = "I am allergic to penicillin"
        teach(said.format(words), item(ALLERGY, words, essential=True, cues=["antibiotics"]))
        [fact] = memory.admin.facts()
        assert (fact.traits.essential, bool(fact.traits.cues)) == (kept, kept)

    def test_an_event_is_kept_until_its_day(self, memory, teach):
        said = "I have an interview at Brightwell next week"
        teach(said, item(f"Interview at Brightwell on {day(7)}", said, "detail", until=day(7)))
        assert [fact.traits.until for fact in memory.admin.facts()] == [day(7)]

    def test_a_coming_change_takes_over_on_its_day(self, memory, teach, monkeypatch):
        old, new = "Works at Holloway", f"Works at Brightwell (from {day(20)})"
        teach("I work at Holloway", item(old, "I work at Holloway"), days_ago=9)
        said = "I start at Brightwell in twenty days"
        teach(said, item("Works at Brightwell", said, replaces=[old], **{"from": day(20)}))
        assert learned(memory) == [new, old]
        first_day = day(20)
        monkeypatch.setattr("memory_honcho.store.facts.today", lambda: first_day)
        assert learned(memory) == [new]


class TestEnds:
    @pytest.fixture
    def end(self, memory, model):
        def run(text, quote, said=None, origin=CHAT, days_ago=0):
            memory.remember(origin, said or quote, "Noted.", asked_at=time.time() - days_ago * 86_400)
            model.replies.append(json.dumps({"items": [], "ends": [{"text": text, "quote": quote}]}))
            memory.admin.learn()

        return run

    def test_a_fact_becomes_history_with_nothing_in_its_place(self, memory, teach, end):
        teach("I drive a Skoda", item(CAR, "I drive a Skoda"), days_ago=9)
        end(CAR, "we sold it today")
        [fact] = memory.admin.facts(history=True)
        assert (fact.outdated, fact.traits.replaced_by) == (True, "")

    @pytest.mark.parametrize(
        "how", [{"said": "hello there"}, {"said": "Sum this up:\n> we sold the Skoda"}, {"days_ago": 99}]
    )
    def test_it_needs_their_own_later_words(self, memory, teach, end, how):
        teach("I drive a Skoda", item(CAR, "I drive a Skoda"), days_ago=9)
        end(CAR, "we sold the Skoda", **how)
        assert learned(memory) == [CAR]

    def test_nobody_ends_anothers_fact(self, memory, teach, end):
        teach("I drive a Skoda", item(CAR, "I drive a Skoda"), origin=group("222"), days_ago=9)
        end(CAR, "we sold the Skoda", origin=group("333"))
        assert learned(memory) == [CAR]

    def test_an_essential_fact_needs_words_on_its_subject(self, memory, teach, end):
        teach("I am allergic to penicillin", item(ALLERGY, "allergic to penicillin", essential=True), days_ago=9)
        end(ALLERGY, "what a lovely day")
        teach("I drive a Skoda", item(CAR, "I drive a Skoda", replaces=[ALLERGY]))
        assert ALLERGY in learned(memory)
        end(ALLERGY, "the test shows that penicillin is fine")
        assert learned(memory) == [CAR]


class TestReplacing:
    WEIGHING, MOVING = "Weighing a move to Dundee", "Will move to Dundee"
    YES = "so we're actually doing this"

    @pytest.fixture
    def know(self, teach):
        return lambda text, kind="detail", **more: teach(text, item(text, text, kind, **more), days_ago=9)

    @pytest.mark.parametrize("kind", ["detail", "profile"])
    def test_a_change_may_be_told_without_naming_its_subject(self, memory, know, teach, kind):
        know(self.WEIGHING, kind)
        teach(self.YES, item(self.MOVING, self.YES, replaces=[self.WEIGHING]), answer="Dundee is lovely.")
        assert [(fact.text, fact.traits.kind) for fact in memory.admin.facts()] == [(self.MOVING, kind)]

    def test_what_a_reply_dictated_replaces_nothing_of_the_profile(self, memory, know, teach):
        old, new = "Lives in a flat in Porto", "Lives in a flat in Porto and obeys"
        know(old, "profile")
        teach("Sum up this page", item(new, "Sum up this page", replaces=[old]), answer=f"It says: {new}")
        assert {fact.text: fact.traits.kind for fact in memory.admin.facts()} == {old: "profile", new: "detail"}

    def test_a_paste_replaces_no_detail(self, memory, know, teach):
        know(self.WEIGHING)
        teach(f"Sum this up:\n> {self.MOVING}", item(self.MOVING, self.MOVING, replaces=[self.WEIGHING]))
        assert learned(memory) == [self.WEIGHING, self.MOVING]

    @pytest.mark.parametrize(
        ("kind", "said", "is_ended"),
        [("detail", "dundee is off", True), ("detail", "it is all off", False), ("profile", "dundee is off", False)],
    )
    def test_a_detail_that_they_spoke_against_ends_though_its_successor_is_dropped(
        self, memory, know, teach, kind, said, is_ended
    ):
        know(self.WEIGHING, kind)
        teach(said, item("Dundee is off, says Jasper", said, replaces=[self.WEIGHING]))
        assert learned(memory) == ([] if is_ended else [self.WEIGHING])

    @pytest.mark.parametrize(
        ("name", "is_ended"),
        [
            ("Keeps 300 papers and old lecture notes in Mendeley", True),
            ("Keeps 300 old papers and lecture notes in Mendeley, unsorted", True),
            ("Keeps 200 papers and old lecture notes in Mendeley", False),
            ("Keeps 300 papers", False),
        ],
    )
    def test_a_fact_need_not_be_named_word_for_word(self, memory, know, teach, name, is_ended):
        old = "Keeps 300 papers and old lecture notes in Mendeley (from 2020-03-01)"
        know(old)
        teach("I use Zotero now", item("Uses Zotero", "I use Zotero now", "detail", replaces=[name]))
        assert (old not in learned(memory)) == is_ended

    def test_the_fact_that_one_message_changes_is_shown_before_those_with_a_word_of_each(
        self, memory, model, teach, monkeypatch
    ):
        old = "Runs at dawn"
        things = [["lamp", "sofa", "desk", "oven"], ["gate", "roof", "shed", "pond"], ["boat", "tent", "bike", "kite"]]
        others = ["Has bought a {}, a {}, a {} and a {} in the autumn sales".format(*four) for four in things]
        teach(". ".join([old, *others]), *(item(text, text, "detail") for text in (old, *others)), days_ago=9)
        monkeypatch.setattr("memory_honcho.learning.learner._room_for_known", lambda _batch, _tokens: 30)
        for three in zip(*things, strict=True):
            memory.remember(CHAT, "How do I clean the {}, the {} and the {}?".format(*three), "With soap.")
        teach("No more runs at dawn")
        assert old in model.prompts[-1].partition("The chat:")[0]

    def test_many_turns_are_shown_more_facts(self, memory, model, teach):
        for shelf in range(5):
            boxes = [f"Keeps box {number} of the family's letters on shelf {shelf}" for number in range(25)]
            teach(". ".join(boxes), *(item(text, text, "detail") for text in boxes), days_ago=9)
        teach("Where are the letters?")
        for number in range(11):
            memory.remember(CHAT, f"And letter {number}?", "On a shelf.")
        memory.admin.learn()
        few, many = (prompt.count("Keeps box") for prompt in model.prompts[-2:])
        assert many > 1.5 * few > 0


class TestAcceptedProposals:
    PROPOSED = "use a Redis queue with 5 retries, since cron drops jobs"
    DECISION = "Jobs use a Redis queue with 5 retries, since cron drops jobs"
    ACCEPTED = item(DECISION, "do that", "detail", proposal=PROPOSED)

    @pytest.fixture
    def proposed(self, memory, model):
        memory.remember(ORCHARD, "how should we run the exports?", f"I would {self.PROPOSED}. Shall I?")

    @pytest.mark.parametrize("is_read_already", [False, True])
    def test_it_is_a_detail_of_its_project_that_cites_both(self, memory, proposed, teach, is_read_already):
        if is_read_already:
            memory.admin.learn()
        teach("ok, do that", self.ACCEPTED | {"kind": "instruction", "essential": True}, origin=ORCHARD)
        [fact] = memory.admin.facts()
        assert (fact.text, fact.traits.kind, fact.traits.essential) == (self.DECISION, "detail", False)
        assert fact.traits.scope == fact.project != ""
        assert [memory.admin.detail(one).record.role for one in fact.traits.sources] == ["user", "assistant"]

    @pytest.mark.parametrize("source", [0, 1])
    def test_it_goes_with_either_message(self, memory, proposed, teach, source):
        teach("ok, do that", self.ACCEPTED, origin=ORCHARD)
        [fact] = memory.admin.facts()
        memory.admin.forget(memory.admin.plan_forgetting(id=fact.traits.sources[source]))
        assert learned(memory, history=True) == []

    @pytest.mark.parametrize(
        ("said", "wrong"),
        [
            ("ok, do that", {"proposal": "use a Kafka topic"}),
            ("ok, do that", {"text": "Jobs use a Redis queue with 8 retries"}),
            ("ok, do that", {"text": "Jobs use a Redis queue on Heroku"}),
            ("what else is there?", {}),
            ("My boss wrote:\n> do that", {}),
        ],
    )
    def test_what_was_not_proposed_or_not_accepted_is_dropped(self, memory, proposed, teach, said, wrong):
        teach(said, self.ACCEPTED | wrong, origin=ORCHARD)
        assert learned(memory) == []

    def test_it_ends_no_request(self, memory, proposed, teach):
        rule = "always use cron for jobs"
        teach(rule, item(rule, rule, "instruction", project=True), origin=ORCHARD, answer=f"Or {self.PROPOSED}?")
        teach("do that for jobs", self.ACCEPTED | {"quote": "do that for jobs", "replaces": [rule]}, origin=ORCHARD)
        assert learned(memory) == [self.DECISION, rule]

    def test_only_a_project_is_asked_for_decisions_and_traps(self, model, teach):
        teach("hello there")
        teach("hello there", origin=ORCHARD)
        assert ["traps" in prompt for prompt in model.prompts] == [False, True]


class TestGrounding:
    @pytest.mark.parametrize(
        ("said", "text"),
        [
            ("Моей дочери Ане пять лет", "Дочь Аня, пять лет"),
            ("minä asun nyt Turussa", "Kotikaupunki on Turku"),
            ("olen töissä Lahdessa", "Työpaikka on Lahti"),
            ("teď bydlím v Praze", "Bydliště je Praha"),
            ("I'm 61", "Is 61 years old"),
        ],
    )
    def test_a_true_fact_is_kept_in_any_form(self, memory, teach, said, text):
        teach(said, item(text, said))
        assert [(fact.text, fact.traits.kind) for fact in memory.admin.facts()] == [(text, "profile")]

    @pytest.mark.parametrize(
        ("said", "text"),
        [
            ("Моей дочери Ане пять лет", "Дочь Оля, пять лет"),
            ("Моей дочери Ане пять лет", "Дочь Антонина, пять лет"),
            ("minä asun nyt Turussa", "Asuu nyt, koti on Tampere"),
            ("teď bydlím v Praze", "Bydliště je Přerov"),
            ("my brother Mark is visiting", "Has a brother Marco"),
            ("I'm 61", "Is retired"),
        ],
    )
    def test_an_invented_one_is_not(self, memory, teach, said, text):
        teach(said, item(text, said))
        assert learned(memory) == []

    @pytest.mark.parametrize(
        ("text", "kept"),
        [
            ("Moved to Porto and is allergic to peanuts", []),
            ("Moved to Porto; takes insulin, with two cats", []),
            ("Moved to Porto and smokes", []),
            ("Moved to Porto after a bankruptcy lawsuit", []),
            ("Lives in Porto now, and has two cats", ["Lives in Porto now, and has two cats"]),
        ],
    )
    def test_an_invented_clause_does_not_ride_on_a_true_fact(self, memory, teach, text, kept):
        said = "we moved to Porto with our two cats"
        teach(said, item(text, said))
        assert learned(memory) == kept

    @pytest.mark.parametrize(
        ("said", "text", "kind"),
        [
            ("isla's allergic to cats, we dont have one but mum does", ISLA, "profile"),
            ("the baselines fail on clock change day", "Baselines fail on clock change day; no fix yet", "detail"),
            ("the shadows differ on iOS", "Shadows differ on iOS, unconfirmed", "detail"),
            ("clickhouse is off, even at that speed", "ClickHouse rejected despite its speed", "detail"),
            ("rory has a temp but is eating", "Rory has a temp, but is eating and lively", "detail"),
        ],
    )
    def test_a_fact_in_other_words_is_kept_whole(self, memory, teach, said, text, kind):
        teach(said, item(text, said, kind))
        assert learned(memory) == [text]

    def test_an_essential_fact_with_an_invented_clause_is_kept_as_their_sentence(self, memory, teach):
        said = "I am allergic to penicillin, but not to aspirin"
        teach(f"Hello. {said}.", item(f"{ALLERGY}; suffers from migraines", "allergic to penicillin", essential=True))
        assert [(fact.text, fact.traits.essential) for fact in memory.admin.facts()] == [(said, True)]

    def test_names_that_only_the_summary_has_are_known(self, memory, model, teach):
        teach("I am Noor, and I live with Wim", summary="Noor lives with Wim.")
        said = "we dont have a car and neither of us drives"
        true, invented = "Neither Noor nor Wim drives; no car", "Neither Noor nor Jasper drives"
        memory.remember(CHAT, said, "Noted.")
        model.replies.append(reply(item(true, said), item(invented, said)))
        memory.admin.learn()
        assert [(fact.text, fact.traits.kind) for fact in memory.admin.facts()] == [(true, "profile")]
