"""The screens at a year's size, in the system's Chromium."""

from playwright.sync_api import expect

from support import large_home


def test_health_counts_every_chat_and_fact(large_tab, large):
    assert len(large.admin.facts()) == large_home.FACTS
    assert len(large.admin.conversations(by_chat=True, size=1_000).items) == large_home.CHATS
    large_tab.goto("health")
    expect(large_tab.locator(".figures")).to_contain_text(str(large_home.FACTS))
