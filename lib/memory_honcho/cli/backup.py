"""`backup` and `restore`."""

from pathlib import Path
from typing import Annotated

import typer

from ..api.admin.backups import Restoration
from ..base.clock import when
from ..base.files import remove_file
from ..base.text import counted
from ..errors import InputError
from ..hosts.shared.host import all_hosts
from ..hosts.shared.installation import backup_copy
from ..model.records import in_words
from .options import AsJson, Place, Yes, hint, refuse_unconfirmed_json
from .output import confirm, progress, say, say_json, warn

File = Annotated[Path, typer.Argument(metavar="PATH", help="The backup's file.", show_default=False)]


def backup(place: Place, path: File, as_json: AsJson = False) -> None:
    """Write records, facts, tombstones, pending writes and settings to one file, without keys. Hosts may go on."""
    with place.open() as memory, progress("Backing up"):
        target = memory.admin.backup(path)
        loss = memory.admin.loss()
    if loss:
        warn(loss)
    if as_json:
        say_json({"output": str(target), "bytes": target.stat().st_size})
    else:
        say(f"Wrote {target}. It holds everybody's chats, and is not encrypted.")


def restore(place: Place, path: File, yes: Yes = False, as_json: AsJson = False) -> None:
    """Replace this memory with a backup. What this home has forgotten since stays forgotten."""
    refuse_unconfirmed_json(as_json, yes=yes)
    with place.open() as memory, memory.admin.checked_backup(path) as checked:
        if not as_json:
            _preview(checked)
        if not (yes or confirm("Restore it?")):
            raise InputError("Nothing was restored.")
        with progress("Restoring"):
            kept = memory.admin.restore(checked)
    if path.expanduser().resolve() in [backup_copy(host.folder()) for host in all_hosts()]:
        remove_file(path.expanduser())  # `hermes import` put it there, from a zip that still has it.
    if as_json:
        say_json({"restored": checked.counts, "forgotten": checked.forgotten, "kept": str(kept), "unset": checked.keys})
        return
    say(f"Restored. What it replaced is in {kept}, which `forget` does not reach: delete it when you are sure.")
    for name in checked.keys:
        warn(hint(f"A backup holds no {name}. Set it with `memory-honcho config set {name}`."))


def _preview(checked: Restoration) -> None:
    say(f"The backup is intact, and dates from {when(checked.made_at)}. It brings {in_words(checked.counts)}.")
    if checked.forgotten:
        say(f"It leaves out {counted(checked.forgotten, 'record')} that this home has forgotten since.")
    if checked.replaces is None:
        warn("The present archive is damaged, and will be set aside. What it still shows as forgotten stays out.")
    else:
        say(f"It replaces {in_words(checked.replaces)}.")
    if checked.settings:
        say(f"It changes these settings: {', '.join(checked.settings)}.")
