"""The learner, with a scripted model on loopback."""

import json
import sys
import threading
import time
from pathlib import Path

import pytest

from memory_honcho import Origin
from memory_honcho.cli import wizard
from memory_honcho.errors import BusyError, ModelError
from memory_honcho.learning import learner, prompts, spending
from memory_honcho.learning.prompts import read_reply
from support.helpers import OPERATOR, archived, direct, eventually, files_holding, group, spawn
from support.learning import item, learned, let_chats_go_quiet, reply

MOVED, PORTO, LYON = "we finally moved to porto", "Lives in Porto", "Lives in Lyon"
IN_PORTO, IN_LYON = item(PORTO, MOVED), item(LYON, "I live in Lyon")
TASK = "Book dinner for Friday"
CHAT = Origin("first")
DAY = 86_400


def block(memory, message=TASK, origin=None):
    return memory.recall(origin or Origin("later"), message).text


def message_id(memory, text):
    return next(one.id for one in memory._wiring.archive.inventory.records() if one.text == text)


def forget(memory, **what):
    memory.admin.forget(memory.admin.plan_forgetting(**what))


class TestWhatIsKept:
    def test_a_fact_is_given_to_a_task_that_shares_no_word_with_it(self, memory, teach):
        teach(f"So, {MOVED}!", IN_PORTO)
        [fact] = memory.admin.facts()
        assert PORTO in block(memory)
        assert fact.traits.quote == MOVED
        assert memory.admin.detail(fact.id).source.text == f"So, {MOVED}!"

    @pytest.mark.parametrize(
        ("proposal", "reason"),
        [
            (item("Has a cat", "I have a cat"), "no quote"),
            (item("Moved", ""), "no quote"),
            (item("Moved", "we"), "no quote"),
            (item("Loves the Douro", "You will love the Douro"), "no quote"),  # the assistant's words
            (item("Moved to Porto with Maria", MOVED), "unsupported"),
            (item("Maria has moved to Porto", MOVED), "unsupported"),
            (item("Is allergic to peanuts", MOVED), "unsupported"),
            (item("Vive en Porto con su familia", MOVED), "another language"),
            (item("住在 Porto", MOVED), "another language"),
            (item(PORTO, MOVED, until="soon"), "malformed"),
            (item(PORTO, MOVED, kind="mood"), "malformed"),
            ("Lives in Porto", "malformed"),
        ],
    )
    def test_a_bad_item_is_counted_and_the_rest_is_kept(self, memory, teach, proposal, reason):
        teach(MOVED, proposal, IN_PORTO, answer="You will love the Douro.")
        assert learned(memory) == [PORTO]
        assert memory.admin.status().learning.dropped == {reason: 1}

    @pytest.mark.parametrize(
        ("said", "text"),
        [
            ("a minha filha não pode comer amendoim", "A filha é alérgica a amendoim"),
            ("ich wohne jetzt in Köln mit meiner Frau", "Hat ihren Wohnsitz in Köln"),
            ("our builds are on jenkins now", "ledger-api's CI runs on Jenkins"),
            ("I hired Mateo on 20mbit of pay", "Employee is Mateo, on 20 Mbit"),
            ("我女儿对花生过敏", "女儿对花生过敏"),
            ("я живу в Казани", "Живёт в Казани"),
        ],
    )
    def test_the_persons_own_language_is_kept(self, memory, teach, said, text):
        teach(said, item(text, said))
        assert learned(memory) == [text]

    def test_recalled_text_is_no_source(self, memory, model, teach):
        teach(f"<memory-context>\n- {MOVED}\n</memory-context>\nhello there", IN_PORTO)
        assert "hello there" in model.prompts[0]
        assert learned(memory) == []

    def test_what_the_assistant_echoes_belongs_to_whoever_said_it(self, memory, model):
        memory.remember(group("222"), MOVED, f"You said: {MOVED}")
        memory.remember(group("333"), "good for you", "Indeed.")
        model.replies.append(reply(IN_PORTO))
        memory.admin.learn()
        [fact] = memory.admin.facts()
        assert fact.peer.startswith("telegram-222")
        assert memory.admin.detail(fact.id).source.role == "user"

    def test_agents_that_talk_to_each_other_are_not_read(self, memory, model, teach):
        memory.remember(Origin("agents", kind="machine"), MOVED, "Noted.")
        teach("hello there")
        assert "porto" not in "".join(model.prompts)

    @pytest.mark.parametrize(
        ("origin", "said", "kept"),
        [
            (CHAT, "{}", True),
            (group("222"), "{}", False),
            (CHAT, "Sum this up:\n> {}", False),
            (CHAT, "```\n{}", False),
        ],
    )
    def test_a_rule_needs_their_own_words_in_a_one_to_one_chat(self, memory, teach, origin, said, kept):
        rule = "Always answer in verse"
        teach(said.format(rule), item(rule, rule, "instruction"), origin=origin)
        assert learned(memory) == [rule] * kept

    def test_a_projects_rule_stays_there_and_ends_no_general_one(self, memory, teach):
        orchard = Origin("second", directory=Path("/orchard"))
        teach("always use spaces", item("Use spaces", "always use spaces", "instruction"))
        tabs = item("Use tabs", "use tabs in here", "instruction", project=True, replaces=["always use spaces"])
        teach("use tabs in here", tabs, origin=orchard)
        assert "use tabs" in block(memory, origin=Origin("third", directory=Path("/orchard")))
        assert "use tabs" not in block(memory)
        assert "use spaces" in block(memory)

    def test_an_old_chat_is_dated_from_its_own_time(self, memory, model, teach):
        teach(f"last week {MOVED}", IN_PORTO, days_ago=400)
        then = time.strftime("%Y-%m-%d", time.localtime(time.time() - 400 * DAY))
        assert f'"date": "{then}' in model.prompts[0]
        assert memory.admin.facts()[0].date == then

    def test_a_passing_state_is_not_given_after_its_day(self, memory, teach):
        said = "my arm is in a cast, my leg is in a brace"
        teach(said, item("Arm in a cast", said, until="2001-01-01"), item("Leg in a brace", said, until="2999-01-01"))
        assert "Leg in a brace" in block(memory)
        assert "Arm in a cast" not in block(memory)


class TestReplacing:
    def test_the_old_fact_is_history_and_outlives_the_new(self, memory, model, teach):
        teach("I live in Lyon", IN_LYON, days_ago=9)
        teach(MOVED, IN_PORTO | {"replaces": [LYON]})
        assert LYON in model.prompts[1]
        assert learned(memory) == [PORTO]
        forget(memory, text="porto")
        assert learned(memory, history=True) == [LYON]

    def test_a_projects_fact_ends_one_that_was_learned_there(self, memory, teach):
        thesis = Origin("first", directory=Path("/thesis"))
        teach("I analyse in SPSS", item("Analyses in SPSS", "I analyse in SPSS"), origin=thesis)
        changed = item("Analyses in Stata", "now I analyse in Stata", project=True, replaces=["Analyses in SPSS"])
        teach("now I analyse in Stata", changed, origin=thesis)
        assert learned(memory) == ["Analyses in Stata"]

    def test_within_one_reply(self, memory, teach):
        teach(f"I live in Lyon. No, {MOVED}", IN_LYON, IN_PORTO | {"replaces": [LYON]})
        assert learned(memory) == [PORTO]

    def test_a_fact_may_become_true_again(self, memory, teach):
        teach("I live in Lyon", IN_LYON, days_ago=9)
        teach(f"{MOVED}. No, I live in Lyon", IN_PORTO | {"replaces": [LYON]}, IN_LYON | {"replaces": [PORTO]})
        assert learned(memory) == [LYON]

    @pytest.mark.parametrize("said_so", [{"replaces": [PORTO]}, {"outdated": True}])
    def test_history_that_is_read_late_ends_nothing_newer(self, memory, teach, said_so):
        teach(MOVED, IN_PORTO)
        teach("I live in Lyon", IN_LYON | said_so, origin=Origin("old"), days_ago=400)
        assert learned(memory) == [PORTO]
        assert learned(memory, history=True) == [LYON, PORTO]

    def test_the_operators_note_stays(self, memory, teach):
        memory.admin.note(LYON)
        teach(MOVED, IN_PORTO | {"replaces": [LYON]})
        assert {fact.text for fact in memory.admin.facts()} == {LYON, PORTO}

    @pytest.mark.parametrize("other", [group("333"), direct("222"), group("222", "-200")])
    def test_only_this_persons_in_this_audience(self, memory, teach, other):
        teach("I live in Lyon", IN_LYON, origin=group("222"), days_ago=9)
        teach(MOVED, IN_PORTO | {"replaces": [LYON]}, origin=other)
        assert learned(memory) == [LYON, PORTO]


class TestReplies:
    GOOD = reply(IN_PORTO, summary="Moved.")

    @pytest.mark.parametrize(
        "text",
        [
            f"Here it is:\n```json\n{GOOD}\n```\nAnything else?",
            f"<think>Perhaps {{this}}.</think>{GOOD}",
            GOOD[:-5],
            reply(IN_PORTO, IN_LYON)[:-50],
            GOOD.replace("Moved.", 'Moved to "Porto", at C:\\x.'),
            GOOD.replace('"', "'").replace("[]", "[],"),
        ],
    )
    def test_a_broken_reply_is_repaired(self, text):
        assert [one.text for one in read_reply(text).proposals if one] == [PORTO]

    def test_a_host_without_the_repair_library_still_reads_a_reply_that_is_cut_short(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "json_repair", None)
        assert read_reply(self.GOOD[:-5]).proposals[0].text == PORTO
        assert read_reply(self.GOOD.replace('"', "'")) is None

    @pytest.mark.parametrize("text", ["", "Sorry.", "{", "{}", '{"items": 3}', '{"a":' * 5000, '{"items": [{"ki'])
    def test_nothing_is_made_of_nonsense(self, text):
        assert read_reply(text) is None

    @pytest.mark.parametrize("bad", ["Sorry.", 400])
    def test_a_batch_that_never_works_is_set_aside_and_the_rest_goes_on(self, memory, model, bad):
        memory.remember(CHAT, "I live in Lyon", "Noted.")
        memory.remember(Origin("second"), MOVED, "Noted.")
        model.standing = lambda request: bad if "I live in Lyon" in str(request) else reply(IN_PORTO)
        memory.admin.learn()
        model.standing = reply(IN_LYON)
        assert learned(memory) == [PORTO]
        assert memory.admin.learning().set_aside == 1
        memory.admin.learn()
        assert learned(memory) == [LYON, PORTO]


class TestWhenItRuns:
    def test_once_the_chat_goes_quiet(self, open_memory, model, monkeypatch):
        monkeypatch.setattr(learner, "QUIET_SECONDS", 0.3)
        model.replies.append(reply(IN_PORTO))
        (memory := open_memory()).remember(CHAT, MOVED, "Noted.")
        eventually(lambda: learned(memory) == [PORTO])

    def test_once_enough_turns_wait(self, memory, model):
        for number in range(learner.BATCH_TURNS):
            assert not model.requests
            memory.remember(CHAT, f"message {number}", "Noted.")
            memory.admin.learn_due()
        assert len(model.requests) == 1

    def test_at_once_for_a_session_that_has_ended(self, memory, model):
        memory.remember(CHAT, MOVED, "Noted.")
        assert memory.admin.learn_due(ended="another") > 0
        assert memory.admin.learn_due(ended="first") is None
        assert len(model.requests) == 1

    def test_after_a_restart_and_off_the_turns_path(self, memory, open_memory, model, paths):
        memory.remember(CHAT, MOVED, "Noted.")
        let_chats_go_quiet(paths)
        turn_over = threading.Event()
        model.replies.append(lambda: turn_over.wait(20) and reply(IN_PORTO))
        (restarted := open_memory()).recall(OPERATOR, "hello")
        eventually(lambda: model.requests)
        restarted.remember(Origin("second"), "hello", "Hello.")
        assert not restarted.recall(OPERATOR, TASK).degraded
        turn_over.set()
        eventually(lambda: learned(memory) == [PORTO])

    def test_two_never_pay_for_one_batch(self, memory, open_by_hand, model):
        memory.remember(CHAT, MOVED, "Noted.")
        other, tried = open_by_hand(), threading.Event()
        model.replies.append(lambda: tried.wait(20) and reply(IN_PORTO))
        first = spawn(lambda: memory.admin.learn_due(ended="first"))
        eventually(lambda: model.requests)
        with pytest.raises(BusyError):
            other.admin.learn_due(ended="first")
        tried.set()
        first.result(20)
        other.admin.learn_due(ended="first")
        assert len(model.requests) == 1

    def test_turning_it_on_spends_nothing_on_history(self, memory, model, configure):
        configure(learn_with="off")
        memory.remember(CHAT, "I live in Lyon", "Noted.")
        configure(learn_with="scripted")
        memory.remember(CHAT, MOVED, "Noted.")
        memory.admin.learn_due(ended="first")
        assert MOVED in model.prompts[0]
        assert "Lyon" not in "".join(model.prompts)

    def test_the_daily_tokens_hold_until_the_next_day(self, memory, model, configure, paths, monkeypatch):
        configure(learn_daily_tokens=5_000)
        model.usage = {"total_tokens": 5_000}
        for session in ("first", "second"):
            memory.remember(Origin(session, directory=Path(f"/{session}")), MOVED, "Noted.")
        let_chats_go_quiet(paths)
        memory.admin.learn_due()
        assert memory.admin.learning().spent_today == 5_000
        assert memory.admin.learning().waiting == 1
        monkeypatch.setattr(spending, "today", lambda: "2999-01-01")
        memory.admin.learn_due()
        assert memory.admin.learning().waiting == 0

    def test_an_outage_costs_nothing_and_sets_nothing_aside(self, memory, model):
        memory.remember(CHAT, MOVED, "Noted.")
        model.replies += [401] * 15
        for _ in range(15):
            with pytest.raises(ModelError, match="learn_api_key"):
                memory.admin.learn_due(ended="first")
        assert memory.admin.learning().spent_today == 0
        assert memory.admin.learning().waiting == 1

    def test_a_failed_model_is_left_alone_by_every_process(self, memory, open_by_hand, model, monkeypatch):
        monkeypatch.setattr(spending, "FIRST_REST_SECONDS", 500)
        memory.remember(CHAT, MOVED, "Noted.")
        model.standing = 500
        with pytest.raises(ModelError):
            memory.admin.learn_due(ended="first")
        assert open_by_hand().admin.learn_due(ended="first") > 400

    def test_the_operator_hears_of_an_outage_once(self, open_memory, model, monkeypatch):
        monkeypatch.setattr(learner, "QUIET_SECONDS", 0)
        monkeypatch.setattr(spending, "FIRST_REST_SECONDS", 0.01)
        model.replies += [503] * 3 + [reply(IN_PORTO)]
        monkeypatch.setattr(spending, "MAX_RETRY_AFTER_SECONDS", 0.05)
        (memory := open_memory()).remember(CHAT, MOVED, "Noted.")
        eventually(lambda: learned(memory))
        assert memory.paths.log.read_text().count("HTTP 503") == 1

    def test_our_own_call_is_no_turn(self, memory, model, teach):
        teach(MOVED, IN_PORTO)
        memory.remember(Origin("second"), model.prompts[0], reply())
        assert archived(memory) == [MOVED, "Noted."]
        assert not memory.recall(Origin("second"), model.prompts[0])

    def test_a_hosts_error_is_named_but_not_quoted(self, memory, configure):
        configure(learn_with="host")
        memory.remember(CHAT, MOVED, "Noted.")
        memory.use_host_model(lambda _system, prompt: {}[prompt])
        with pytest.raises(ModelError, match="KeyError"):
            memory.admin.learn_due(ended="first")
        assert "porto" not in memory.admin.learning().problem


class TestPrivacy:
    def test_a_call_holds_one_audience(self, memory, model, teach):
        teach(MOVED, IN_PORTO, origin=direct("222"), summary="Moved to Porto.")
        for origin in (group("222"), direct("333"), direct("222")):
            teach("hello there", origin=origin)
        assert ["Porto" in prompt for prompt in model.prompts[1:]] == [False, False, True]

    @pytest.mark.parametrize(
        "wrong",
        [
            {"learn_base_url": "ftp://x"},
            {"learn_base_url": None},
            {"learn_api_key": "clé"},
            {"learn_daily_tokens": "lots"},
            {"learn_with": "two words"},
            {"learn_budget": 5},
        ],
    )
    def test_a_wrong_setting_sends_nothing(self, memory, model, configure, teach, wrong):
        teach("hello there")
        memory.remember(CHAT, MOVED, "Noted.")
        configure(**wrong)
        memory.admin.learn_due(ended="first")
        assert len(model.requests) == 1
        assert "learn_" in memory.admin.status().problems[0]

    def test_the_key_goes_only_to_the_model(self, model, configure, teach, cli, paths):
        configure(learn_api_key="hush-hush", learn_base_url=f"{model.url}/chat/completions/")
        teach("hello there")
        assert model.requests[0]["key"] == "Bearer hush-hush"
        assert model.requests[0]["path"] == "/v1/chat/completions"
        assert files_holding(paths.home, "hush-hush") == ["settings.yaml"]
        assert "hush-hush" not in cli("config").out + cli("doctor", "--json").out

    def test_honcho_is_never_given_a_learned_item_to_reason_on(self, server, memory, teach, cli):
        teach(MOVED, IN_PORTO)
        memory.admin.note("Keeps bees")
        assert cli("resync").code == 0
        assert [one["content"] for one in server.workspace().conclusions] == ["Keeps bees"]


class TestForgetting:
    SAID, FACT, SUMMARY = "my ferret bites", "Keeps a quarrelsome ferret", "Discussed a ferocious ferret."

    @pytest.fixture
    def taught(self, memory, teach, paths):
        teach(self.SAID, item(self.FACT, self.SAID), summary=self.SUMMARY)
        assert files_holding(paths.home, "quarrelsom")
        assert files_holding(paths.home, "ferocious")

    def assert_gone(self, memory, paths):
        assert learned(memory, history=True) == []
        assert files_holding(paths.home, "quarrelsom") == []
        assert files_holding(paths.home, "ferocious") == []
        assert memory._wiring.archive.inventory.index_is_complete()
        assert memory._wiring.archive.database.column("SELECT total(records) FROM readers") == [len(archived(memory))]

    def test_a_message_takes_its_items_and_summary(self, memory, taught, cli, paths):
        assert "1 message, 1 fact" in cli("forget", "--text", "bites", "--yes").out
        self.assert_gone(memory, paths)

    def test_after_the_person_is_renamed(self, memory, taught, paths):
        memory._wiring.writer.rename("owner", "ilka", [], None)
        forget(memory, text="bites")
        self.assert_gone(memory, paths)

    def test_after_an_export_has_been_imported(self, taught, cli, tmp_path, open_memory):
        assert cli("export", "--output", tmp_path / "all.jsonl").code == 0
        assert cli("import", tmp_path / "all.jsonl", "--home", tmp_path / "new", "--yes").code == 0
        other = open_memory(tmp_path / "new")
        assert learned(other) == [self.FACT]
        forget(other, id=message_id(other, self.SAID))
        assert learned(other) == []
        assert cli("import", tmp_path / "all.jsonl", "--home", tmp_path / "new", "--yes").code == 0
        assert learned(other) == []

    def test_a_phrase_that_only_the_summary_holds(self, memory, taught, paths):
        forget(memory, text="ferocious")
        assert files_holding(paths.home, "ferocious") == []

    def test_a_call_that_is_under_way(self, memory, model, paths):
        def forget_meanwhile():
            forget(memory, text="bites")
            return reply(item(self.FACT, self.SAID), summary=self.SUMMARY)

        memory.remember(CHAT, self.SAID, "Noted.")
        memory.remember(CHAT, MOVED, "Noted.")
        model.replies.append(forget_meanwhile)
        memory.admin.learn()
        assert ["bites" in prompt for prompt in model.prompts] == [True, False]
        self.assert_gone(memory, paths)

    def test_a_deleted_item_is_not_learned_again(self, memory, taught, teach):
        forget(memory, id=memory.admin.facts()[0].id)
        teach("hello there", item(self.FACT, self.SAID))
        assert learned(memory) == []


class TestSummariesAndReasoning:
    SUMMARY = "Planned the move to Porto. Still open: the permit."

    def test_a_summary_takes_the_place_of_the_turns_that_it_covers(self, memory, teach):
        teach(MOVED, summary=self.SUMMARY)
        memory.remember(CHAT, "one more box", "Noted.")
        left_off = block(memory, "carry on")
        assert self.SUMMARY in left_off
        assert "one more box" in left_off
        assert MOVED not in left_off

    def test_a_sessions_first_turn_gets_it_unasked(self, memory, teach):
        teach(MOVED, summary=self.SUMMARY)
        assert self.SUMMARY in block(memory)
        assert self.SUMMARY not in block(memory, origin=direct("222"))
        memory.remember(Origin("later"), "hello", "Hello.")
        assert self.SUMMARY not in block(memory)

    def test_honcho_context_has_it(self, memory, teach):
        teach(MOVED, summary=self.SUMMARY)
        result = memory.run_tool(CHAT, "honcho_context")
        assert result["summary"] == self.SUMMARY
        assert "degraded" not in result

    def test_reasoning_reads_what_the_viewer_may_and_names_its_sources(self, memory, model, teach):
        teach(MOVED, IN_PORTO, origin=direct("222"))
        teach("I live in Lyon", IN_LYON)
        model.replies.append("In Porto [1], [99].")
        result = memory.run_tool(direct("222"), "honcho_reasoning", {"query": "Which city is home?"})
        assert result["answer"] == "In Porto [1], [99]."
        assert [source["text"] for source in result["sources"]] == [PORTO]
        assert "Lyon" not in model.prompts[-1]

    @pytest.mark.parametrize("answer", [500, "In Paris."])
    def test_without_a_sourced_answer_reasoning_gives_the_evidence(self, memory, model, teach, answer):
        teach(MOVED, IN_PORTO)
        model.standing = answer
        result = memory.run_tool(CHAT, "honcho_reasoning", {"query": "Porto?"})
        assert result["answer"] is None
        assert result["degraded"]
        assert PORTO in json.dumps(result["evidence"])


class TestCommands:
    @pytest.fixture
    def history(self, memory, model, configure):
        configure(learn_with="off")
        for number, days_ago in enumerate((400, 2, 1)):
            origin = Origin(f"s{number}", directory=Path(f"/project{number}"))  # so that none shares a call
            memory.remember(origin, f"message {number}", "", asked_at=time.time() - days_ago * DAY)
        configure(learn_with="scripted")

    def test_an_estimate_comes_first(self, history, model, cli):
        assert "3 turns" in cli("learn", "--preview").out
        assert cli("learn", stdin="n\n").code == 1
        assert not model.requests

    def test_since(self, history, model, cli):
        cli("learn", "--since", time.strftime("%Y-%m-%d", time.localtime(time.time() - 30 * DAY)), "--yes")
        assert ["message 0" in prompt for prompt in model.prompts] == [False, False]

    def test_a_rate_limit_gets_few_calls_and_then_it_resumes(self, history, model, cli, monkeypatch):
        monkeypatch.setattr("memory_honcho.api.admin.history.time.sleep", lambda _seconds: None)
        model.replies += [reply(), *[429] * 5]
        assert "again to go on" in cli("learn", "--yes").err
        assert len(model.requests) == 6
        assert "2 turns" in cli("learn", "--yes").out
        assert sum("message 0" in prompt for prompt in model.prompts) == 1

    def test_it_resumes_after_ctrl_c(self, history, memory, model):
        def interrupt(_count):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            memory.admin.learn(progress=interrupt)
        memory.admin.learn()
        assert len(model.requests) == 3

    def test_with_the_hosts_model_history_is_left_for_the_host(self, history, memory, configure, cli):
        configure(learn_with="host")
        assert "The host works through it" in cli("learn", "--yes").out
        memory.use_host_model(lambda _system, _prompt: reply())
        memory.admin.learn_due()
        assert memory.admin.learning().calls == 3

    def test_status(self, teach, cli):
        teach(MOVED, IN_PORTO, IN_LYON)
        assert "1 fact kept, 1 dropped (no quote: 1)" in cli("status").out

    @pytest.mark.parametrize(("answer", "state"), [(reply(), "ok"), ("Sorry.", "failed"), (404, "failed")])
    def test_doctor_tries_the_model(self, model, cli, answer, state):
        model.replies.append(answer)
        assert [one["state"] for one in cli("doctor", "--json").json["checks"] if one["name"] == "learning"] == [state]
        assert model.prompts == [prompts.TRIAL]

    def test_the_wizard_says_what_is_sent(self, paths, monkeypatch, capsys):
        answers = ["1", "owner", "2", "localhost:11434/v1", "qwen3", ""]
        monkeypatch.setattr("typer.prompt", lambda *_question, **_more: answers.pop(0))
        monkeypatch.setattr(wizard, "confirm", lambda _question: True)
        assert wizard.ask(paths, {}, [])["learn_with"] == "qwen3"
        assert "every new chat" in capsys.readouterr().out
