"""`note`."""

from typing import Annotated

import typer

from ..errors import HonchoError
from .browse import as_row
from .deliver import drain
from .options import AsJson, Place
from .output import say, say_json, warn

_SAVED_AS = {"instruction": "a standing request", "profile": "part of the profile", "detail": "a detail"}


def note(
    place: Place,
    text: Annotated[str, typer.Argument(help="One sentence that makes sense alone.")],
    kind: Annotated[
        str | None, typer.Option(help="`instruction`, `profile` or `detail`.", show_default="profile")
    ] = None,
    project: Annotated[str | None, typer.Option(help="It holds only in this project.")] = None,
    until: Annotated[str | None, typer.Option(help="The last day on which it holds.")] = None,
    replaces: Annotated[list[str] | None, typer.Option(help="The id of an item that it ends. May be repeated.")] = None,
    peer: Annotated[str | None, typer.Option(help="Whose it is: a peer, or a sender.", show_default="yours")] = None,
    as_json: AsJson = False,
) -> None:
    """Tell memory something: a standing request, a lasting fact or a detail."""
    with place.open() as memory:
        admin = memory.admin
        item = admin.note(text, kind=kind, project=project, until=until, replaces=replaces or (), peer=peer)
        try:
            drain(admin)
        except HonchoError as error:
            warn(f"Saved on this machine, and queued for Honcho. {error}")
    if as_json:
        say_json(as_row(item))
    elif item.traits:
        say(f"Saved {item.id} for {item.peer}, as {_SAVED_AS[item.traits.kind]}.")
