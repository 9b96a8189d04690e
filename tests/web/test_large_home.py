"""The screens at a year's size, in the system's Chromium."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from support import large_home


def test_health_counts_every_chat_and_fact(large_tab, large):
    assert len(large.admin.facts()) == large_home.FACTS
    assert len(large.admin.conversations(by_chat=True, size=1_000).items) == large_home.CHATS
    large_tab.goto("health")
    expect(large_tab.locator(".figures")).to_contain_text(str(large_home.FACTS))


def test_a_selection_is_ended_and_undone_with_the_keyboard(large_tab, large):
    tab, before = large_tab, {fact.id: fact.traits for fact in large.admin.facts(history=True)}
    tab.goto("?q=invoice&project=shop")
    expect(tab.get_by_role("heading", name="Details (5)")).to_be_visible()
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
