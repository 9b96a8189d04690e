"""What is new, what was given, and projects, at a year's size in the system's Chromium."""

import time
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from memory_honcho import Origin
from memory_honcho.api.admin.browser import Reader
from memory_honcho.cli.demo import invent
from memory_honcho.model.records import Traits
from memory_honcho.web.site import Access, build_site
from memory_honcho.web.visit import Served
from support.helpers import eventually, put
from support.large_home import MARKUP

UNLABELLED = """[...document.querySelectorAll('input:not([type=hidden]), select, textarea, button, a')]
    .filter(one => !(one.labels?.length || one.matches('a, button') && one.textContent.trim())).length"""


@pytest.fixture(autouse=True)
def patient(configure):
    configure(recall_wait_ms=60_000)


def press(tab, name, role="button"):
    tab.get_by_role(role, name=name).first.press("Enter")


def says(tab, news):
    expect(tab.get_by_role("status")).to_contain_text(news)


def is_sound(tab):
    """It fits a phone, is labelled, and has taken no stored text for markup."""
    tab.set_viewport_size({"width": 320, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 320
    assert tab.evaluate(UNLABELLED) == 0
    assert tab.locator("main :is(script, img)").count() == 0


def block(memory):
    return memory.recall(Origin(), "Hello").text


def test_the_lines_of_a_block_are_corrected_ended_and_marked_with_the_keyboard(large_tab, large):
    tab, origin, asked = large_tab, Origin("codex:now"), f"What does my note say? {MARKUP}"
    given = large.recall(origin, asked).text
    large.remember(origin, asked, "Nothing much.")
    assert eventually(lambda: any(turn.message for turn in large.admin.given()))
    tab.goto("given")
    expect(tab.locator(".asked")).to_contain_text("Codex")
    expect(tab.locator(".given", has_text="Keeps a note that says")).to_contain_text(MARKUP)
    assert tab.locator("pre").text_content() == given

    tab.locator("summary", has_text="Answer in metric").press("Enter")
    tab.get_by_role("textbox").fill("Keep replies short")
    press(tab, "Save")
    expect(tab.get_by_role("alert")).to_contain_text("known already")
    tab.get_by_role("textbox").fill("Answer in furlongs")
    is_sound(tab)
    press(tab, "Save")
    says(tab, "Corrected")
    press(tab, "End it Never push to main")
    says(tab, "Ended")
    press(tab, "No use outside projects Keep replies short")
    says(tab, "not be given there again")
    assert [words for words in ("furlongs", "metric", "push to main", "short") if words in block(large)] == ["furlongs"]
    assert tab.locator("pre").text_content() == given
    press(tab, "Give it again")
    says(tab, "can be given there again")
    assert "Keep replies short" in block(large)


def test_what_was_learned_replaced_and_tidied_is_undone_and_a_suggestion_answered(large_tab, large):
    tab, now = large_tab, time.time()
    tab.goto("new")
    large.admin.look(anew=True)
    facts = {fact.text: fact for fact in large.admin.facts()}
    lisbon, likes = facts["Lives in Lisbon"], [facts["Likes chess"], facts["Teaches chess"]]
    writer = large._wiring.writer

    def made(name, text, **traits):
        return replace(lisbon, id=name, text=text, traits=Traits(author="learner", **traits))

    writer.save_fact(made("c_porto", "Lives in Porto"), [lisbon], None)
    cited = {"grounds": tuple(fact.id for fact in likes), "run": now + 60}
    waiting = {"form": "suggestion", "ended_at": now, "set_aside": "folded", **cited}
    put(large, [made("c_new", f"Wrote {MARKUP}"), made("c_chess", "Loves chess", form="pattern", **cited)])
    put(large, [made("c_yes", "Use chess examples", **waiting), made("c_no", "Speak in riddles", **waiting)])

    tab.reload()
    expect(tab.locator("#learned .text")).to_have_text([f"Wrote {MARKUP}"])
    said = large.admin.detail(likes[0].id).source.text
    expect(tab.locator("#tidied .chain li").first).to_contain_text(said)
    is_sound(tab)
    for button, news in {
        "Undo Wrote": "in History",
        "Undo Lives in Porto": "holds again",
        "No : Speak in riddles": "Turned down",
        "Undo Loves chess": "Took back 1 result",
        "Yes : Use chess examples": "standing request now",
    }.items():
        press(tab, button)
        says(tab, news)
        if " : " in button:  # An answer can be undone, and given again.
            press(tab, "Undo")
            says(tab, "Undone")
            assert "chess examples" not in block(large)
            press(tab, button)
            says(tab, news)
    expect(tab.locator("#learned, #replaced, #tidied, #suggestions")).to_have_count(0)
    assert {fact.text for fact in large.admin.facts()} == {*facts, "Use chess examples"}
    assert "Use chess examples" in block(large)


def test_a_project_is_shown_renamed_and_merged(large_tab, large):
    tab, before = large_tab, large.admin.project_sizes()
    tab.goto("projects")
    press(tab, "天气", "link")
    expect(tab.locator("#solved")).to_contain_text("AssertionError")
    expect(tab.locator("#detail")).to_contain_text("of 天气")
    expect(tab.locator("#last")).to_contain_text("The tests pass now.")
    tab.get_by_role("textbox", name="Name").fill(MARKUP)
    press(tab, "Rename")
    says(tab, "Renamed")
    press(tab, MARKUP, "link")
    tab.get_by_label("The same project as").select_option("shop")
    press(tab, "Merge…")
    expect(tab.get_by_role("heading", name=f"Merge {MARKUP} into shop?")).to_be_visible()
    is_sound(tab)
    press(tab, "Merge them")
    says(tab, "Merged")
    after = large.admin.project_sizes()
    assert set(after) == {"shop", "orchard", "ledger"}
    assert after["shop"].facts == before["shop"].facts + before["天气"].facts


def test_what_is_tidied_or_suggested_is_not_called_untrue(paths, open_memory):
    invent(paths)
    memory, access = open_memory(), Access()
    client = build_site(Served(memory, invented=True), access).test_client()
    client.get(f"{access.path}/?token={access.token}")
    admin = memory.admin
    past = {fact.text for fact in admin.once_known(Reader("owner")).items}
    assert past == {"Lives in Lyon", "Is training for a half marathon", "Bank statements are imported as CSV"}
    assert admin.count_facts() == len(admin.facts()) < len(admin.facts(history=True))
    [suggestion] = admin.suggestions()
    [folded] = [fact for fact in admin.facts(history=True) if fact.text == "Does not eat meat"]
    assert "<h1>A suggestion" in client.get(f"{access.path}/facts/{suggestion.id}").text
    assert "<h1>Tidied into" in client.get(f"{access.path}/facts/{folded.id}").text


def test_the_demo_has_something_for_every_part_of_these_screens(paths, open_memory):
    invent(paths)
    admin = open_memory().admin
    assert all(admin.news(kind, admin.look()).items for kind in ("learned", "replaced", "ended", "tidied"))
    assert [len(admin.grounds_of(one)) for one in admin.suggestions()] == [2]
    assert {turn.host for turn in admin.given() if turn.lines} == {"claude-code", "codex", "hermes", "openclaw"}
    work = admin.project_work("orchard")
    assert all([work.brief, work.solved, work.last_task])
