"""`rename-peer`, and the offer of it."""

import shlex
from dataclasses import asdict
from typing import Annotated

import typer

from ..api.admin import Admin
from ..api.admin.names import Move
from ..errors import InputError
from ..model.records import in_words
from .options import AsJson, Place, Yes, hint, refuse_unconfirmed_json
from .output import confirm, on_terminal, progress, say, say_json


def rename_peer(
    place: Place,
    old: Annotated[str, typer.Argument(help="A peer, or a sender such as telegram:111.")],
    new: Annotated[str, typer.Argument(help="The new name, or the peer to merge into.")],
    preview: Annotated[bool, typer.Option("--preview", help="Say what would move, and change nothing.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Move a person's memory to another name, or merge two people's."""
    refuse_unconfirmed_json(as_json, yes=yes, preview=preview)
    with place.open() as memory:
        admin = memory.admin
        move = admin.plan_rename(old, new)
        if not as_json:
            say(_described(move))
        if not (preview or yes or confirm("Go ahead?")):
            raise InputError("Nothing has changed.")
        if not preview:
            with progress("Moving"):
                admin.rename_peer(move)
        if as_json:
            say_json(asdict(move) | {"preview": preview})
        else:
            say("Nothing has changed." if preview else _what_follows(admin, move, old))


def offer_rename(admin: Admin, old: str, new: str, *, asks: bool = True) -> None:
    """Memory that is stored under a name that nobody uses any more would never be recalled."""
    move = admin.plan_rename(old, new)
    if asks and on_terminal() and confirm(f"{_described(move)} Is {old} the same person as {new}?"):
        admin.rename_peer(move)
        say(_what_follows(admin, move, old))
    else:
        say(
            f"What was stored before ({in_words(move.counts)}) stays under {old}, and is not recalled for {new}. "
            + hint(f"If they are one person, run `memory-honcho rename-peer {shlex.quote(old)} {shlex.quote(new)}`.")
        )


def _described(move: Move) -> str:
    merges = f" {move.new} has a memory already, and the two cannot be parted again." if move.merges else ""
    return f"This moves {in_words(move.counts)} from {move.old} to {move.new}, who can then read them.{merges}"


def _what_follows(admin: Admin, move: Move, typed: str) -> str:
    settings = admin.configuration.settings
    senders = [sender for sender, peer in settings.peers.items() if peer == move.old]
    if not senders and ":" in typed:
        senders = [typed]
    to_set = ["peer_name"] if move.old == settings.peer_name else []
    to_set += [f"peers.{sender}" for sender in senders]
    lines = [f"Moved to {move.new}."]
    for setting in to_set:
        lines.append(hint(f"For new turns too, run `memory-honcho config set {shlex.quote(setting)} {move.new}`."))
    if admin.configuration.route:
        lines.append(f"Honcho and your other machines keep what they have under {move.old}. Run this there too.")
    return "\n".join(lines)
