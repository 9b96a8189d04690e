"""What servers send when they are down, short of room or broken, and what learning then costs."""

import json
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

import pytest

from memory_honcho import Origin
from memory_honcho.errors import ModelError
from memory_honcho.hosts.openclaw import adapter as openclaw
from memory_honcho.learning import learner, prompts, spending
from memory_honcho.store.learning import STRIKES
from support.helpers import spawn
from support.learning import item, learned, let_chats_go_quiet, reply

MOVED, PORTO = "we finally moved to porto", "Lives in Porto"
FACT = item(PORTO, MOVED)
GOOD = reply(FACT)
CHAT = Origin("first")


def answer(content, finish_reason="stop", **usage):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}], "usage": usage}


def doctor(cli):
    return [check for check in cli("doctor", "--json").json["checks"] if check["name"] == "learning"]


def fail_often(memory, times):
    for _ in range(times):
        with pytest.raises(ModelError):
            memory.admin.learn_due(ended="first")


@pytest.fixture
def memory(memory, model, monkeypatch):
    monkeypatch.setattr(spending, "MAX_RETRY_AFTER_SECONDS", 0)
    memory.remember(CHAT, MOVED, "Noted.")
    return memory


class TestOutages:
    @pytest.mark.parametrize(
        "failure",
        [
            502,
            529,
            403,
            (400, {"error": {"type": "invalid_request_error", "message": "The credit balance is too low."}}),
            (200, {"error": {"code": 502, "message": "The provider is down."}}),
            (200, {"error": "No model is loaded."}),
            answer("Half an ans", "error"),
            answer(""),
            (200, "<html>Sign in to this network</html>"),
            (200, "[" * 200_000),
            (200, '{"choices": [{"message": {"content": "{}"}}], "usage": {"total_tokens": 1e999}}'),
            answer(GOOD, total_tokens=-5),
        ],
        ids=lambda failure: str(failure)[:50],
    )
    def test_nothing_is_charged_or_set_aside(self, memory, model, cli, failure):
        model.standing = failure
        fail_often(memory, learner.TRIES)
        state = memory.admin.learning()
        assert (state.spent_today, state.waiting, state.set_aside, state.failing) == (0, 1, 0, True)
        assert doctor(cli)[0]["state"] == "failed"
        model.standing = GOOD
        memory.admin.learn_due(ended="first")
        assert learned(memory) == [PORTO]
        assert not memory.admin.learning().failing

    @pytest.mark.parametrize("fail", [lambda: 1 / 0, str, lambda: openclaw._completion({"code": "error"})])
    def test_a_hosts_failure_is_an_outage(self, memory, configure, cli, fail):
        configure(learn_with="host")
        memory.use_host_model(lambda _system, _prompt: fail())
        fail_often(memory, STRIKES)
        state = memory.admin.learning()
        assert (state.spent_today, state.waiting) == (0, 1)
        assert "failing: " in cli("status").out
        assert doctor(cli)[0]["state"] == "failed"

    def test_doctor_sees_that_an_outage_is_over(self, memory, model, cli):
        model.replies.append(401)
        assert cli("learn", "--yes").code == 3
        assert doctor(cli)[0]["state"] == "ok"
        assert "failing" not in cli("status").out

    def test_a_body_without_end_is_refused(self, memory, model):
        model.standing = 200, " " * 3_000_000
        with pytest.raises(ModelError, match="sent over"):
            memory.admin.learn()


class TestOneChatFails:
    @pytest.mark.parametrize("refusal", [403, 500, answer(None, "content_filter"), (200, {"error": {"code": 403}})])
    def test_only_that_chat_is_set_aside(self, memory, model, refusal):
        memory.remember(Origin("second"), "I keep bees", "Noted.")
        bees = reply(item("Keeps bees", "I keep bees"))
        model.standing = lambda request: refusal if MOVED in str(request) else bees
        for _ in range(STRIKES):
            with suppress(ModelError):
                memory.admin.learn_due(ended="first")
        memory.admin.learn_due(ended="second")
        state = memory.admin.learning()
        assert (learned(memory), state.set_aside, state.failing) == (["Keeps bees"], 1, False)

    def test_a_model_that_passes_only_the_trial_is_failing(self, memory, model, cli):
        model.standing = lambda request: "Sorry." if MOVED in str(request) else reply()
        memory.admin.learn()
        assert "failing: The model did not answer in JSON" in cli("status").out
        assert doctor(cli)[0]["state"] == "failed"


class TestRoom:
    def test_an_answer_that_is_all_thinking_gets_more_room_from_then_on(self, memory, model, cli):
        memory.remember(Origin("second", directory=Path("/orchard")), "hello there", "Noted.")
        model.standing = lambda request: GOOD if request["max_tokens"] > 4_000 else answer(None, "length")
        memory.admin.learn()
        assert learned(memory) == [PORTO]
        assert [request["max_tokens"] for request in model.requests] == [4_000, 16_000, 16_000]
        assert "ran out of room" in cli("status").out

    @pytest.mark.parametrize("with_more", [answer("", "length"), 400])
    def test_where_no_room_is_enough_the_cause_is_named(self, memory, model, with_more):
        model.standing = lambda request: with_more if request["max_tokens"] > 4_000 else answer("", "length")
        memory.admin.learn()
        state = memory.admin.learning()
        assert "ran out of room" in state.problem
        assert (state.set_aside, state.failing) == (1, True)

    def test_a_cut_answer_keeps_its_whole_facts_and_is_asked_for_again(self, memory, model):
        memory.remember(CHAT, "I keep bees", "Noted.")
        bees = item("Keeps bees", "I keep bees")
        model.replies += [reply(FACT, bees)[:-50], reply(bees)]
        memory.admin.learn()
        assert learned(memory) == ["Keeps bees", PORTO]

    @pytest.mark.parametrize("words", ["and so it went on ", "продолжительность ", "然后我们"])
    def test_every_turn_is_read_by_a_server_that_cuts_prompts(self, memory, model, cli, words):
        read = []

        def small_context(request):
            sent = "".join(message["content"] for message in request["messages"])
            tokens = len(sent.encode()) // 3
            if tokens <= 4_096:
                read.append(sent)
            return answer(reply(), prompt_tokens=tokens if tokens <= 4_096 else 2_050)

        model.standing = small_context
        for number in range(22):
            memory.remember(CHAT, f"part {number}: {words * (1_500 // len(words.encode()))}", "Noted.")
        memory.admin.learn()
        assert all(f"part {number}:" in "".join(read) for number in range(22))
        assert len(model.requests) == len(read) + 1
        assert "OLLAMA_CONTEXT_LENGTH" in cli("status").out

    def test_a_turn_that_never_fits_is_not_counted_as_learned(self, memory, model):
        memory.remember(Origin("second"), "and so it went on " * 300, "Noted.")
        model.usage = {"prompt_tokens": 1_026}
        memory.admin.learn()
        assert memory.admin.learning().set_aside == 1

    def test_a_count_that_is_no_count_is_passed_over(self, memory, model):
        model.standing = answer(GOOD, prompt_tokens=3)
        memory.admin.learn()
        assert learned(memory) == [PORTO]


class TestForms:
    @pytest.mark.parametrize(
        "said",
        [
            f"[THINK]Perhaps {reply()}.[/THINK]{GOOD}",
            f"<thought>Perhaps {reply()}.</thought>\n{GOOD}",
            f"Perhaps {reply()}.</think>{GOOD}",
            f"In the form {{items}} [as asked]: {GOOD}",
            json.dumps([FACT]),
            json.dumps(FACT),
            answer([{"type": "thinking", "thinking": [{"text": reply()}]}, {"type": "text", "text": GOOD}]),
            reply(FACT | {"until": "N/A", "from": "none", "cues": 7, "project": "false"}),
            reply(FACT | {"until": "2999-02"}),
            reply(FACT | {"until": "2999-02-03T12:00:00Z"}),
            reply(FACT, summary="Spoke of the <think> tag."),
        ],
        ids=lambda said: str(said)[:20],
    )
    def test_the_usual_variations_are_read(self, memory, model, said):
        model.replies.append(said)
        memory.admin.learn()
        assert learned(memory) == [PORTO]
        assert len(model.requests) == 1

    def test_a_schema_is_asked_for_and_dropped_where_it_is_unknown(self, memory, model):
        def older_server(request):
            if "max_tokens" in request:
                return 400, {"error": {"message": "Use max_completion_tokens."}}
            return 422 if "response_format" in request else GOOD

        model.standing = older_server
        memory.admin.learn()
        asked_for = model.requests[0]["response_format"]["json_schema"]["schema"]["properties"]["items"]["items"]
        assert asked_for["properties"].keys() == prompts.Proposal.model_json_schema()["properties"].keys()
        assert (learned(memory), memory.admin.learning().calls) == ([PORTO], 1)


class TestCost:
    def test_only_new_turns_are_read(self, memory, model):
        memory.admin.learn()
        memory.remember(CHAT, "I keep bees", "Noted.")
        memory.admin.learn()
        memory.admin.learn()
        assert [MOVED in prompt for prompt in model.prompts] == [True, False]

    def test_status_shows_the_last_30_days(self, memory, model, cli, monkeypatch):
        for days_ago, tokens in ((30, 7), (29, 200), (0, 1_000), (1, 30), (0, 4_000)):  # Hosts' time zones may differ.
            monkeypatch.setattr(spending, "today", lambda ago=days_ago: str(date(2030, 3, 1) - timedelta(ago)))
            model.usage = {"total_tokens": tokens}
            memory.remember(CHAT, f"message {tokens}", "Noted.")
            memory.admin.learn()
        assert "5,000 of 200,000 tokens spent today, 5,230 in 30 days" in cli("status").out

    def test_the_cap_holds_across_hosts_and_processes(self, memory, model, configure, paths):
        configure(learn_daily_tokens=2_000)
        model.usage = {"total_tokens": 1_000}
        for number in range(6):
            origin = Origin(f"{('codex', 'hermes')[number % 2]}:{number}", directory=Path(f"/project{number}"))
            memory.remember(origin, "hello there", "Noted.")
        let_chats_go_quiet(paths)
        command = [sys.executable, "-m", "memory_honcho", "learn", "--yes", "--home", str(paths.home)]
        processes = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(2)]
        assert all(b"learn_daily_tokens are spent" in process.communicate(timeout=100)[1] for process in processes)
        configure(learn_with="host")
        memory.use_host_model(lambda _system, _prompt: model.requests.append("host"))
        assert memory.admin.learn_due() == learner.SPENT_SECONDS
        state = memory.admin.learning()
        assert (len(model.requests), state.spent_today, state.waiting, state.failing) == (2, 2_000, 5, False)

    def test_a_call_that_is_under_way_counts_against_the_cap(self, memory, open_by_hand, model, configure):
        configure(learn_daily_tokens=100)
        asked, released = threading.Event(), threading.Event()
        model.replies.append(lambda: asked.set() or (released.wait(20) and GOOD))
        first = spawn(memory.admin.learn)
        assert asked.wait(20)
        result = open_by_hand().run_tool(CHAT, "honcho_reasoning", {"query": "Porto?"})
        released.set()
        first.result(20)
        assert "are spent" in result["degraded"]
        assert len(model.requests) == 1
