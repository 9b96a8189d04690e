"""What was said in a Demiurge turn: its history is read unless its event log proves that there is no need."""

import json
from types import SimpleNamespace as Bag

import pytest

from memory_honcho.hosts.demiurge.adapter import Opening, transcribe

FROM_HISTORY = ("In history", "Let me look.\n\nTuna.")


def event(kind, turn="now", **more):
    return json.dumps({"type": kind, "turn_id": turn, **more}) + "\n"


ASKED = event("message.persisted", role="user")
LOOKED = event("message.persisted", role="assistant")
DONE = event("message.completed")


@pytest.fixture
def said(tmp_path):
    def run(events, *, typed=" My cat?\n", prompt="My cat?", block=""):
        log = tmp_path / "session.jsonl"
        log.write_text(ASKED + DONE)  # From before the input slot, so it proves nothing.
        opening = Opening.of(Bag(raw_text=typed, attachments=()), log)
        opening.block = block
        log.unlink() if events is None else log.write_text(ASKED + DONE + events)
        history = [
            Bag(turn_id="earlier", role="user", content="Hello", tool_calls=()),
            Bag(turn_id="now", role="user", content="In history", tool_calls=()),
            Bag(turn_id="now", role="assistant", content="Let me look.", tool_calls=({},)),
            Bag(turn_id="now", role="assistant", content="Tuna.", tool_calls=()),
        ]
        return transcribe(Bag(turn_id="now", user_input=Bag(content=prompt)), opening, "Tuna.", log, lambda: history)

    return run


@pytest.mark.parametrize(
    "events",
    [
        ASKED + DONE,
        event("message.received") + ASKED + event("step.started") + DONE + LOOKED + '{"type": "message.',
        ASKED + event("message.persisted", "other", role="assistant") + DONE,
    ],
)
def test_a_turn_that_was_answered_at_once_needs_no_history(said, events):
    assert said(events) == ("My cat?", "Tuna.")


def test_our_own_block_is_left_out_even_after_a_tag_that_the_user_mentions(said):
    typed, block = "What is <memory-context> for?", "<memory-context>\n- Biscuit\n</memory-context>"
    assert said(ASKED + DONE, typed=typed, prompt=f"{typed}\n\n{block}", block=block) == (typed, "Tuna.")


@pytest.mark.parametrize(
    "events",
    [
        ASKED + LOOKED + DONE,
        ASKED + event("message.completed", "other") + LOOKED + DONE,
        DONE,
        ASKED,
        ASKED + LOOKED[:-9] + "\n" + DONE,
        ASKED + event("message.persisted") + DONE,
        ASKED + '["message.persisted"]\n' + DONE,
        "",
        None,
    ],
)
def test_tool_calls_or_any_doubt_about_the_log_send_us_to_the_history(said, events):
    assert said(events) == FROM_HISTORY


def test_so_does_a_prompt_that_another_slot_has_changed(said):
    assert said(ASKED + DONE, prompt="My cat?\n\nAnswer briefly.") == FROM_HISTORY
