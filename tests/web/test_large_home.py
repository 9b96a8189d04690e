"""The screens at a year's size, in the system's Chromium."""

import re
import threading
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from memory_honcho import Origin
from memory_honcho.store.inventory import Inventory
from support import large_home
from support.tiny_model import make_model


def test_health_counts_every_chat_and_fact(large_tab, large):
    assert len(large.admin.facts()) == large_home.FACTS
    assert len(large.admin.conversations(by_chat=True, size=1_000).items) == large_home.CHATS
    large_tab.goto("health")
    expect(large_tab.locator(".figures").first).to_contain_text(f"Chats{large_home.CHATS} Facts{large_home.FACTS}")


def test_a_selection_is_ended_and_undone_with_the_keyboard(large_tab, large):
    tab, before = large_tab, {fact.id: fact.traits for fact in large.admin.facts(history=True)}
    tab.goto("?q=invoice&project=shop")
    expect(tab.get_by_role("heading", name="Details (5)")).to_be_visible()
    expect(tab.get_by_role("button", name="End", exact=True)).to_be_hidden()
    for box in tab.get_by_role("checkbox").all()[:3]:
        box.press("Space")
    tab.get_by_role("button", name="End", exact=True).press("Enter")
    expect(tab.get_by_role("heading", name="Details (2)")).to_be_visible()
    tab.get_by_role("button", name="Undo").press("Enter")
    expect(tab.get_by_role("heading", name="Details (5)")).to_be_visible()
    assert {fact.id: fact.traits for fact in large.admin.facts(history=True)} == before


def test_the_address_opens_from_a_web_terminal_which_gets_no_further(tab, large_address):
    """`localhost` is another site than 127.0.0.1."""
    inside = large_address.partition("?")[0]
    terminal = f"http://localhost:{urlsplit(inside).port}/terminal"
    links = f'<a href="{large_address}">printed</a> <a href="{inside}chats">guessed</a>'
    tab.route(terminal, lambda route: route.fulfill(content_type="text/html", body=links))
    tab.goto(terminal)
    tab.get_by_role("link", name="printed").click()
    expect(tab.get_by_role("navigation", name="Screens")).to_be_visible()
    assert "token" not in tab.url
    tab.goto(terminal)
    tab.get_by_role("link", name="guessed").click()
    expect(tab.locator("body")).to_contain_text("came from another page")


def search(tab, words, field="Words"):
    tab.get_by_label(field).fill(words)
    tab.get_by_label(field).press("Enter")
    tab.wait_for_url(lambda url: parse_qs(urlsplit(url).query).get("q") == [words])
    return tab.locator(".links > li")


def test_one_search_finds_facts_messages_and_steps_and_opens_each_at_its_match(large_tab):
    tab = large_tab
    found = search(tab, "杭州", "Search all of memory")
    expect(found.first).to_contain_text("Fact")
    expect(found.last).to_contain_text("OpenClaw")

    search(tab, "zeppelin").click()
    expect(tab.locator("mark#match")).to_be_in_viewport()
    tab.locator(".back").click()

    tab.get_by_label("Project").select_option("shop")
    search(tab, "quokka_rate")
    tab.get_by_role("link", name="Steps", exact=True).click()
    tab.wait_for_url(re.compile("kind=steps"))
    found.click()
    expect(tab.locator("details[open] mark#match")).to_be_in_viewport()
    tab.locator(".back").click()
    expect(tab.get_by_label("Project")).to_have_value("shop")
    expect(tab.locator(".tabs [aria-current]")).to_have_text("Steps")

    tab.goto("chats?q=invoice&kind=facts&project=ledger")
    found.first.click()
    tab.get_by_role("button", name="End it").click()
    expect(tab.get_by_label("Project")).to_have_value("ledger")
    expect(found.last).to_contain_text("Ended")


def test_a_search_finds_by_meaning(large_tab, large, configure, tmp_path):
    configure(embedding_model=make_model(tmp_path / "model", "kayak canoe", "cello violin", "bees hives"))
    large.admin.warm_up()
    large_tab.goto("chats")
    expect(search(large_tab, "canoe")).to_have_text([re.compile("Owns an orange kayak")])


def test_steps_are_found_by_the_meaning_of_their_turn(large_tab, large, configure, tmp_path):
    configure(embedding_model=make_model(tmp_path / "model", "dead lifeless", "cello violin", "bees hives"))
    large.admin.warm_up()
    large_tab.goto("chats?kind=steps&project=天气")
    search(large_tab, "lifeless").first.click()
    expect(large_tab.locator("details[open]")).to_contain_text("Remove dead code")


def test_a_fix_is_a_button_and_slow_checks_show_their_progress(large_tab, large, monkeypatch):
    tab, go_on = large_tab, threading.Event()
    with large._wiring.archive.database.transaction() as db:
        db.execute("INSERT INTO words (words) VALUES ('delete-all')")
    tab.goto("health")
    tab.get_by_role("button", name="Run the checks").press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("1 check failed", timeout=120_000)

    rebuild = Inventory.rebuild_index
    monkeypatch.setattr(Inventory, "rebuild_index", lambda inventory: go_on.wait(120) and rebuild(inventory))
    try:
        tab.get_by_role("button", name="Rebuild the index").press("Enter")
        expect(tab.get_by_role("progressbar")).to_be_visible()
        expect(tab.get_by_role("status")).to_contain_text("s so far")
    finally:
        go_on.set()
    expect(tab.locator("dt", has_text="Index")).to_contain_text("OK", timeout=120_000)
    expect(tab.get_by_role("button", name="Check again")).to_be_visible(timeout=120_000)
    assert large.admin.find("zeppelin").items


def test_a_chat_has_its_host_and_project_with_steps_folded_and_code_as_code(large_tab):
    tab = large_tab
    tab.goto("chats?project=天气")
    chat = tab.locator(".links > li").first
    expect(chat).to_contain_text(
        re.compile(r"Remove dead code from the search box.*Claude Code.*天气.*\d+ \w+, \d\d:", re.S)
    )
    chat.click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Remove dead code from the search box")
    expect(tab.locator(".message")).to_have_count(4)
    assert tab.locator(".message pre").text_content() == large_home.CODE
    expect(tab.locator(".message code")).to_have_text("src/search_box.py")
    expect(tab.get_by_text("AssertionError")).to_be_hidden()
    tab.get_by_text("5 steps, 1 failed").press("Enter")
    expect(tab.get_by_text("AssertionError")).to_be_visible()


def test_learning_is_turned_on_capped_and_undone(large_tab, large):
    tab = large_tab
    tab.goto("health")
    tab.get_by_role("radio", name="Your host's model").press("Space")
    tab.get_by_label("Most tokens a day").fill("5000")
    tab.get_by_label("Most tokens a day").press("Enter")
    expect(tab.get_by_text("0 of 5,000 tokens spent today")).to_be_visible()
    assert large.admin.learning().model == "host"
    tab.get_by_role("button", name="Undo").click()
    expect(tab.get_by_role("radio", name="Nobody")).to_be_checked()
    assert large.admin.learning().daily_tokens == 200_000


def test_markup_stays_text_and_every_screen_fits_a_phone(large_tab, large):
    tab = large_tab
    tab.set_viewport_size({"width": 320, "height": 700})
    [steps] = large.admin.find("onerror", kinds=["worklog"]).items
    with_markup = ["chats?q=onerror", f"chats/{steps.conversation}?at={steps.id}&q=onerror"]
    for view in [*with_markup, "chats", "chats/shop", "people", "health"]:
        assert tab.goto(view).ok
        assert tab.evaluate("document.documentElement.scrollWidth") <= 320, view
        assert tab.locator("main :is(script, img)").count() == 0
        if view in with_markup:
            assert tab.locator("main").text_content().count(large_home.MARKUP) >= 3


def test_people_are_found_by_a_name_in_any_script(large_tab, large):
    large.remember(Origin.direct("telegram", "王伟"), "你好", "你好")
    large_tab.goto("people")
    found = search(large_tab, "王", "Name")
    expect(found).to_have_text([re.compile(r"telegram:王伟\s+1 fact, 18 messages\s+\d+ \w+")])
    found.click()
    expect(large_tab.get_by_role("heading", level=1)).to_have_text("About telegram:王伟")
