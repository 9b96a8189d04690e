import time

import pytest

from memory_honcho.cleaning import clean_message, clean_reply
from memory_honcho.settings.definitions import Settings
from support.helpers import OPERATOR, archived

REMINDER = "<system-reminder>Plan mode is on.</system-reminder>"
KEY = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("\x1b[32mwebpack\x1b[0m done", "webpack done"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07 \x1b(B\x1b[?25l\x1b[38:5:1mend\x1b", "link end"),
        (f"<command-args></command-args>{REMINDER}Hi", "Hi"),
        (f"Hi {REMINDER}", "Hi"),
        (f"One `tick\n{REMINDER}\nTwo", "One `tick\nTwo"),
        (f"What is <system-reminder>? {REMINDER}", "What is <system-reminder>?"),
        ("<system-reminder>```</system-reminder>Hi ```a```", "Hi ```a```"),
        ("<command-name>/review</command-name>\n  <command-args>the login page</command-args>", "the login page"),
        (f"{KEY[:9]}\x1b[0m{KEY[9:]}", "[credential]"),
        ("a <memory-\x1b[0mcontext>bees</memory-context> b", "a b"),
        ("a ``` <memory-context>bees ``` wasps</memory-context>", "a ```"),
        (42, "42"),
        (0, "0"),
        ({"type": "text", "text": "Hi"}, "Hi"),
        ({"role": "user", "content": ["Hi", None, 3]}, "Hi\n3"),
    ],
)
def test_only_the_users_words_are_kept(memory, said, kept):
    memory.remember(OPERATOR, said, None)
    assert archived(memory) == [kept]


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("NO_REPLY", []),
        (" **NO_REPLY**.\n", []),
        ("[SILENT]", []),
        ("<think>Not for me.</think>NO_REPLY", []),
        ("<think>\nCut off in the midd", []),
        ("<think>Add them.</think>Four.", ["Four."]),
        ("<THINKING>Is <thinking> closed by `</thinking>`? ```</THINKING>\n<final>Yes.</final>", ["Yes."]),
        ("Let me see.\n<think>Add them.</think>\nFour.", ["Let me see.\nFour."]),
        ([{"type": "reasoning", "text": "Add."}, {"type": "thinking", "thinking": "Add."}, "Four."], ["Four."]),
    ],
)
def test_only_what_the_assistant_said_aloud_is_kept(memory, reply, kept):
    memory.remember(OPERATOR, "Two and two?", reply)
    assert sorted(archived(memory)) == sorted(["Two and two?", *kept])


@pytest.mark.parametrize(
    "text",
    [
        "Answer NO_REPLY to say nothing.",
        "Models reason between <think> and </think>",
        "<think> is the tag that opens it.",
        "It ends at </think>, or at `</think>`.",
        f"Why is {REMINDER} in my log?",
        f"It reads `{REMINDER}`",
        f"```xml\n{REMINDER}\n<think>Add.</think>\n</think>\n<memory-context>\nx\n</memory-context>\n```",
    ],
)
def test_a_mention_stays(memory, text):
    memory.remember(OPERATOR, text, text)
    assert archived(memory) == [text, text]
    assert clean_reply(text, Settings()) == text


@pytest.mark.parametrize("text", ["NO_REPLY", "<think>Add them.</think> is what it printed. Why?"])
def test_a_user_neither_reasons_nor_keeps_silent(memory, text):
    memory.remember(OPERATOR, text, "")
    assert archived(memory) == [text]


def test_a_coloured_word_is_found(memory):
    memory.remember(OPERATOR, "\x1b[32mwebpack\x1b[0m done", "")
    assert "webpack done" in str(memory.run_tool(OPERATOR, "honcho_search", {"query": "webpack"}))


@pytest.mark.parametrize("cut", [f"\n{REMINDER}", "<memory-context>x</memory-context>"])
def test_a_cut_puts_nothing_together(memory, cut):
    memory.remember(OPERATOR, f"<{cut}memory-context>bees</memory-context>", f"{KEY[:9]}{cut}{KEY[9:]}")
    kept = " ".join(archived(memory))
    assert "bees" in kept
    assert "</memory-context>" not in kept
    assert KEY not in kept


@pytest.mark.parametrize("planning", ["I should be brief.\n</think>\n\n", "Be brief. </think> ", "<think>Hm.</think>"])
def test_honchos_planning_goes(planning):
    assert clean_reply(f"{planning}Ilka keeps bees.", Settings()) == "Ilka keeps bees."


@pytest.mark.parametrize(
    "unit",
    ["<think>", "\n<think>", "</think>", "a<command-args>", REMINDER, "`", "` ", "~~~a", "\x1b]", "\x1b[1", " ", "*"],
)
def test_cleaning_is_linear(unit):
    text = f"<a {unit * (300_000 // len(unit))}</command-args> a <memory-context></memory-context>"
    started = time.process_time()
    clean_message(text, Settings(), from_user=False)
    clean_reply(text, Settings())
    assert time.process_time() - started < 3
