"""The commands, in the order that `--help` lists them."""

from collections.abc import Callable, Collection
from importlib import import_module
from typing import Annotated

import typer

from .. import __version__

# Name, where its function is, and one line of help. The function's docstring is the full help.
COMMANDS = {
    "demo": ("demo.demo", "See what a model would be given, in a throwaway home."),
    "install": ("install_command.install", "Install into a host, or upgrade."),
    "uninstall": ("install_command.uninstall", "Remove the package from a host. The data stays."),
    "status": ("status.status", "Show one screen of state."),
    "doctor": ("status.doctor", "Check everything, and give the fix for each failure."),
    "config": ("config_command.config", "Show, set or unset settings."),
    "ui": ("ui.ui", "Open a local page to see and correct memory."),
    "recall": ("recall_command.recall", "Print the block that the operator's turn would get."),
    "search": ("browse.search", "Search messages and conclusions."),
    "show": ("browse.show", "Show facts, peers, conversations, one record and more."),
    "note": ("note.note", "Tell memory a rule or a fact."),
    "learn": ("learn.learn", "Have a model read earlier chats for facts and rules."),
    "forget": ("forget.forget", "Erase something for good."),
    "rename-peer": ("rename.rename_peer", "Move a person's memory to another name."),
    "import": ("transfer.import_", "Bring in chats, memory files or a Honcho workspace."),
    "export": ("transfer.export", "Write everything as JSON Lines."),
    "backup": ("backup.backup", "Write everything to one file, while hosts run."),
    "restore": ("backup.restore", "Go back to a backup."),
    "sync": ("sync.sync", "Send, download and apply erasures, now."),
    "flush": ("deliver.flush", "Send Honcho everything that waits, now."),
    "resync": ("deliver.resync", "Send Honcho whatever of the archive it lacks."),
    "disconnect": ("config_command.disconnect", "Stop using Honcho."),
    "mcp": ("serve.mcp", "Serve the tools over MCP."),
    "hook": ("hook.hook", "Answer one event of Claude Code or Codex."),
}


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    """Long-term memory for chat agents, with a Honcho server or without one."""


def _listed_only() -> None:
    """Stands in `--help` for a command that is not being run."""


def build(wanted: Collection[str]) -> typer.Typer:
    """Only the wanted commands are imported, since importing them all would double the time to start."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_top)
    for name, (place, summary) in COMMANDS.items():
        app.command(name, short_help=summary)(_command(place) if name in wanted else _listed_only)
    return app


def _command(place: str) -> Callable[..., None]:
    from .options import placed

    module, function = place.split(".")
    return placed(getattr(import_module(f".{module}", __package__), function))
