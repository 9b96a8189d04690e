"""The real command, used through the system's Chromium."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from memory_honcho.settings.sources import is_setting_variable
from support.helpers import OPERATOR, archived, spawn, tell

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
VIEWS = [
    *("", "?who=person:mei", "?who=person:layla", "?view=history", "people", "facts/new", "facts/c_demo3_2"),
    *("chats", "chats?q=dinner", "chats/book-club", "forget?conversation=home", "try?message=dinner"),
    *("health", "new", "given", "projects", "project?name=orchard"),
]
UNLABELLED = """[...document.querySelectorAll('input:not([type=hidden]), select, textarea, button, a')]
    .filter(one => !(one.labels?.length || one.matches('a, button') && one.textContent.trim())).length"""

pytestmark = pytest.mark.skipif(not CHROMIUM or os.name == "nt", reason="chromium is not on PATH, or this is Windows")


@contextmanager
def running(*arguments):
    """Yields the printed address. Ctrl-C has to end it cleanly."""
    command = [sys.executable, "-m", "memory_honcho", *arguments, "--port", "0", "--no-open"]
    environment = {name: value for name, value in os.environ.items() if not is_setting_variable(name)}
    # A shell starts a background job with Ctrl-C ignored, and a child inherits that, but not a handler.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
    finally:
        signal.signal(signal.SIGINT, before)
    with process:
        try:
            yield process.stdout.readline().strip()
            process.send_signal(signal.SIGINT)
            assert process.wait(20) == 0
        finally:
            process.kill()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with running("demo", "--ui", "--home", tmp_path_factory.mktemp("unused")) as address:
        yield address


def tab_to(tab, name):
    for _ in range(60):
        tab.keyboard.press("Tab")
        if name in tab.evaluate(
            "document.activeElement.matches('a, button') ? document.activeElement.textContent : ''"
        ):
            return
    pytest.fail(f"The keyboard does not reach {name}.")


def test_a_newcomer_corrects_a_fact_with_the_keyboard_alone(tab, demo):
    tab.goto(demo)
    assert "token" not in tab.url
    expect(tab.get_by_role("heading", level=1)).to_have_text("What is new")
    tab_to(tab, "Edit Plays the cello")
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("What to remember")).to_be_focused()
    tab.keyboard.press("ControlOrMeta+A")
    tab.keyboard.type("Their sister plays the cello")
    tab_to(tab, "Save")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("status")).to_contain_text("Saved")
    tab.reload()
    expect(tab.locator(".text", has_text="plays the cello")).to_have_text(["Their sister plays the cello"])

    tab.get_by_role("link", name="Try a message").click()
    tab.get_by_label("Message").fill("Book dinner")
    tab.get_by_role("button", name="Show the block").click()
    expect(tab.locator("pre")).to_contain_text("- Their sister plays the cello")


def test_back_and_reload_keep_a_search(tab, demo):
    tab.goto(demo)
    tab.get_by_role("link", name="Chats").click()
    tab.get_by_label("Words").fill("杭州")
    tab.keyboard.press("Enter")
    tab.locator("mark").last.click()
    expect(tab.locator(".message:has(:target)")).to_contain_text("我住在杭州")
    tab.go_back()
    tab.reload()
    expect(tab.get_by_label("Words")).to_have_value("杭州")
    expect(tab.locator("mark")).to_have_text(["杭州", "杭州"])


def test_every_view_fits_a_phone_is_labelled_and_fetches_nothing_from_elsewhere(tab, demo):
    base, fetched, complaints = demo.partition("?")[0], [], []
    tab.on("request", lambda request: fetched.append(request.url))
    tab.on("console", lambda message: complaints.append(message.text))
    tab.set_viewport_size({"width": 320, "height": 700})
    tab.goto(demo)
    for view in VIEWS:
        assert tab.goto(base + view).ok, view
        assert tab.evaluate("document.documentElement.scrollWidth") <= 320, view
        assert tab.evaluate(UNLABELLED) == 0, view
    assert {url[: len(base)] for url in fetched} == {base}
    assert complaints == []


def test_right_to_left_text_and_the_dark_scheme(tab, demo):
    tab.goto(demo)
    tab.get_by_role("link", name="About").click()
    tab.get_by_text("Switch person").click()
    tab.get_by_role("link", name="layla").click()
    expect(tab.locator(".text").first).to_have_css("direction", "rtl")
    light = tab.evaluate("getComputedStyle(document.body).color")
    tab.emulate_media(color_scheme="dark")
    expect(tab.locator("body")).not_to_have_css("color", light)


def test_another_local_server_gets_no_cookie_and_its_page_reads_nothing(tab, demo):
    cookies = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            cookies.append(self.headers["Cookie"])
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    tab.goto(demo)
    base = demo.partition("?")[0]
    assert tab.context.cookies()
    with ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour:
        spawn(lambda: neighbour.serve_forever(0.01))
        try:
            tab.goto(f"http://127.0.0.1:{neighbour.server_port}/")
            read = tab.evaluate("url => fetch(url, {credentials: 'include'}).then(r => r.text(), () => null)", base)
        finally:
            neighbour.shutdown()
    assert set(cookies) == {None}
    assert read is None


def test_a_phrase_is_forgotten_while_a_host_writes(tab, memory, paths):
    tell(memory, "My locker is <b>Zanzibar</b>")
    done = threading.Event()

    def chat():
        turns = 0
        while not done.wait(0.02):
            memory.remember(OPERATOR, f"Turn {(turns := turns + 1)}", "")
        return turns

    with running("ui", "--home", paths.home) as address:
        host = spawn(chat)
        try:
            tab.goto(address)
            tab.get_by_role("link", name="Chats").click()
            tab.get_by_role("link", name="Forget a phrase").click()
            tab.get_by_label("Phrase").fill("zanzibar")
            tab.keyboard.press("Enter")
            expect(tab.get_by_text("My locker is <b>Zanzibar</b>")).to_be_visible()
            tab.get_by_role("button", name="Erase for good").click()
            expect(tab.get_by_role("status")).to_contain_text("1 message")
        finally:
            done.set()
    turns = host.result(20)
    memory.flush()
    assert turns
    assert archived(memory) == [f"Turn {n + 1}" for n in range(turns)]


def test_typed_text_is_saved_after_a_restart(tab, memory, paths):
    tell(memory, "Hello")
    with running("ui", "--home", paths.home) as first:
        tab.goto(first)
        tab.get_by_role("link", name="About").click()
        tab.get_by_role("link", name="Add something").click()
        tab.get_by_label("What to remember").fill("Keeps bees")
    with running("ui", "--home", paths.home) as second:
        assert second.partition("?")[0] == first.partition("?")[0]
        assert tab.context.new_page().goto(first).status == 403
        tab.context.new_page().goto(second)
        tab.get_by_role("button", name="Save").click()
        expect(tab.get_by_role("status")).to_contain_text("Saved")
    assert archived(memory, "conclusion") == ["Keeps bees"]
