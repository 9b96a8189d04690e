"""The screens at a year's size, in the system's Chromium."""

import re
import threading
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

from memory_honcho import Origin
from memory_honcho.honcho.delivery import Delivery
from memory_honcho.honcho.sync import Sync
from memory_honcho.store.inventory import Inventory
from support import large_home
from support.helpers import stop_jobs, tell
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


def test_only_the_facts_that_fit_are_said_to_be_given(large_tab, large, configure):
    configure(context_tokens=150)
    large_tab.goto("?everywhere=1")
    rows = large_tab.locator("#profile .fact")
    given = rows.filter(has_text="Given in every turn").locator(".text").all_text_contents()
    left_out = rows.filter(has_text="No room in every turn").locator(".text").all_text_contents()
    block = large.recall(Origin(), "Hello").text.splitlines()
    assert given and left_out
    assert [text for text in (*given, *left_out) if f"- {text}" in block] == given


def test_an_edit_keeps_the_source_and_leads_back_to_the_same_list(large_tab, large):
    tab = large_tab
    tab.goto("?q=Rui&detail=2")
    row = tab.locator("#detail .fact").first
    text = row.locator(".text").text_content()
    [before] = [fact for fact in large.admin.facts() if fact.text == text]
    row.get_by_role("link", name="Edit").click()

    tab.get_by_label("Only in this project").fill("")
    tab.get_by_label("Last day").fill("2001-01-01")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("has passed")
    tab.get_by_label("Last day").fill("")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    expect(tab.get_by_label("Words")).to_have_value("Rui")
    expect(tab.locator("#detail .pager")).to_contain_text("Page 2")
    assert large.admin.detail(before.id).record.traits == replace(before.traits, scope="", author="operator")


def test_a_second_tab_is_told_what_changed(large_tab, large):
    tab, [fact] = large_tab, [fact for fact in large.admin.facts() if fact.text == "Lives in Lisbon"]
    tab.goto(f"facts/{fact.id}")
    large.admin.note("Lives in Porto", replaces=[fact.id])
    tab.get_by_label("What to remember").fill("Lives in Braga")
    tab.get_by_role("button", name="Save").click()
    expect(tab.get_by_role("alert")).to_contain_text("It now reads “Lives in Porto”")
    expect(tab.get_by_label("What to remember")).to_have_value("Lives in Braga")


def test_a_selection_and_then_one_chat_are_erased_after_their_previews(large_tab, large):
    tab = large_tab
    tab.goto("?q=invoice&project=shop")
    for box in tab.get_by_role("checkbox").all()[:2]:
        box.check()
    tab.get_by_role("button", name="Erase…").click()
    expect(tab.get_by_role("heading", name="This erases 2 facts")).to_be_visible()
    tab.get_by_role("button", name="Erase for good").click()
    expect(tab.get_by_role("status")).to_contain_text("2 facts")
    assert len(large.admin.facts()) == large_home.FACTS - 2

    tab.goto("chats?project=shop")
    tab.locator(".links > li").first.click()
    tab.get_by_role("link", name="Forget this chat…").click()
    tab.get_by_role("button", name="Erase for good").click()
    expect(tab.get_by_role("status")).to_contain_text("4 messages, 2 step logs")
    assert large.admin.count_chats() == large_home.CHATS - 1


def test_a_tried_message_says_why_a_fact_is_not_given(large_tab, configure):
    def missed(message):
        large_tab.goto("try")
        large_tab.get_by_label("Message").fill(message)
        large_tab.get_by_label("In project").select_option("shop")
        large_tab.get_by_role("button", name="Show the block").click()
        return large_tab.locator("#missed li")

    expect(missed("Who keeps bees on the roof?").filter(has_text="Keeps bees")).to_contain_text("Somebody else's")
    expect(missed("Who owns the mailer?").filter(has_text="Another project's").first).not_to_contain_text("shop")
    configure(recall_mode="tools")
    expect(missed("Who owns the mailer?").filter(has_text="Turns get no block").first).to_be_visible()


def run_checks(tab, button):
    tab.get_by_role("button", name=button, exact=True).first.click()
    expect(tab.get_by_role("button", name="Check again")).to_be_visible(timeout=120_000)
    tab.goto("health")


def state_of(tab, name):
    return tab.locator(".pairs dt", has_text=name).first.locator(".tag")


def test_health_follows_honcho_and_its_buttons_mend_delivery(large_tab, large, server, configure):
    tab = large_tab
    stop_jobs(large, Delivery, Sync)
    tell(large, "My paddle is red")
    tab.goto("health")
    expect(tab.locator(".tag.ok")).to_have_count(0)

    server.fail(503)
    run_checks(tab, "Send now")
    expect(state_of(tab, "Delivery")).to_have_text(re.compile("Failing|Stopped"))

    server.heal()
    server.fail(422, when=lambda request: request.holds("paddle"))
    run_checks(tab, "Send now")
    assert (large.admin.pending(), len(large.admin.rejected())) == (0, 1)

    server.heal()
    run_checks(tab, "Send them again")
    assert "My paddle is red" in server.texts()
    expect(state_of(tab, "Delivery")).to_have_text(re.compile("Working|See note"))

    configure(mirror=True)
    tab.reload()
    expect(state_of(tab, "Mirror")).to_have_text("Copying")
    run_checks(tab, "Catch up now")
    expect(state_of(tab, "Mirror")).to_have_text("On")


def test_no_state_in_health_breaks_across_lines(large_tab):
    large_tab.set_viewport_size({"width": 1280, "height": 800})
    large_tab.goto("health")
    heights = {tag.bounding_box()["height"] for tag in large_tab.locator(".pairs .tag").all()}
    assert len(heights) == 1
