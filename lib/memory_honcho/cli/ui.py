"""`ui`: serves the local page, and opens a browser on it."""

import webbrowser
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from ..base.files import Document, JsonFile
from ..base.threads import Pool, blocked
from ..errors import InputError, StorageError
from ..hosts.shared.host import elsewhere, installed_on
from .options import Place
from .output import say, warn

if TYPE_CHECKING:
    from ..web.visit import Served

Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="The page's port. 0 is the last, or a free one.")]
NoOpen = Annotated[bool, typer.Option("--no-open", help="Only print the page's address.")]


class _Address(Document):
    """Where the page was last served. The token is new in each run, and is never stored."""

    port: int = 0
    path: str = ""


def ui(place: Place, port: Port = 0, no_open: NoOpen = False) -> None:
    """Open a page on which to see and correct memory. Only this machine can reach it."""
    from ..web.visit import Served

    hosts = sorted({host.name for host, _ in installed_on(place.paths)})
    in_hosts = partial(elsewhere, place.host, place.paths)
    with place.open(strict=False) as memory:
        show_page(Served(memory, place.checks, hosts, in_hosts), port, no_open)


def show_page(served: "Served", port: int, no_open: bool) -> None:
    from ..web.site import Access, serve_site

    paths = served.memory.paths
    file = JsonFile(paths.data / "page.json", _Address)
    last = file.read()
    access = Access(last.path) if last.path else Access()

    def announce(bound: int) -> None:
        if paths.data.is_dir():  # Looking at an unused home leaves it as it is.
            with suppress(StorageError):
                file.write(_Address(port=bound, path=access.path))
        say(access.address(bound))
        warn("Whoever has this address on this machine can read everybody's memory. Press Ctrl-C to stop.")
        if not no_open:  # Some browsers return only when they are closed, and need the page served meanwhile.
            Pool("browser", 1).submit(lambda: _open(access.address(bound, once=True)))

    with suppress(KeyboardInterrupt):
        if last.port and not port:
            with suppress(InputError):  # Another program has it now.
                serve_site(served, access, last.port, announce)
                return
        serve_site(served, access, port, announce)


def _open(address: str) -> None:
    with blocked():
        if not webbrowser.open(address):
            warn("No browser could be opened. Paste the address into one.")
