"""A large home, and a browser to look at it with."""

import os
import shutil
import threading
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright
from werkzeug.serving import make_server

from memory_honcho.settings.paths import Paths
from memory_honcho.settings.sources import is_setting_variable
from memory_honcho.web.site import HOST, Access, build_site
from memory_honcho.web.visit import Served
from support import large_home

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def large_original(tmp_path_factory):
    home = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(is_setting_variable, list(os.environ)):
            patch.delenv(name)
        large_home.build(home)
    return Paths.find(home)


@pytest.fixture
def large(large_original, paths, open_memory):
    """The test's own `Memory`, on its own copy of `support/large_home.py`."""
    for file in large_original.data.iterdir():
        if file.is_file():
            shutil.copy(file, paths.data)
    return open_memory()


@pytest.fixture(scope="module")  # Playwright's event loop must not outlive the module: other tests start their own.
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or os.name == "nt":
        pytest.skip("chromium is not on PATH, or this is Windows")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture
def tab(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


@pytest.fixture
def large_address(large):
    """The address that `ui` would print for the large home, which this process serves."""
    access = Access()
    server = make_server(HOST, 0, build_site(Served(large), access), threaded=True)
    serving = threading.Thread(target=server.serve_forever, args=[0.01])
    serving.start()
    yield access.address(server.server_port)
    server.shutdown()
    serving.join()


@pytest.fixture
def large_tab(large_address, browser):
    """A tab on the large home's first screen. `goto("chats")` takes addresses within the page."""
    with closing(browser.new_context(base_url=large_address.partition("?")[0])) as context:
        context.set_default_timeout(60_000)
        tab = context.new_page()
        tab.goto(large_address)
        yield tab
