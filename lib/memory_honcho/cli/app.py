"""The commands, by purpose, as `--help` lists them."""

from collections.abc import Callable, Collection
from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperGroup

from .. import __version__


class Command(NamedTuple):
    place: str  # its module and function, whose docstring is the full help
    summary: str
    example: str  # its arguments


PURPOSES = {
    "Get started": {
        "setup": Command("setup_command.setup", "Give every agent here one memory, or upgrade.", "--preview"),
        "demo": Command("demo.demo", "See what a model would be given, in a throwaway home.", "--ui"),
        "install": Command("install_command.install", "Install into one host.", "--host claude-code"),
        "import": Command("transfer.import_", "Bring in chats, memory files or a workspace.", "chatgpt-export.zip"),
        "learn": Command("learn.learn", "Have a model read earlier chats for facts and rules.", "--since 2026-01-01"),
    },
    "See and correct": {
        "ui": Command("ui.ui", "Open a local page to see and correct memory.", "--port 0"),
        "show": Command("browse.show", "Show facts, peers, conversations, one record and more.", "facts --history"),
        "search": Command("browse.search", "Search messages, facts and steps.", '"boiler warranty"'),
        "recall": Command("recall_command.recall", "Print the block that your turn would get.", '--explain "carry on"'),
        "note": Command(
            "correct.note", "Tell memory a rule or a fact.", '"Always answer in metric" --kind instruction'
        ),
        "tidy": Command("tidy.tidy", "Merge repeats and settle contradictions, or undo that.", "--preview"),
        "forget": Command("correct.forget", "Erase something for good.", '--text "locker password"'),
        "rename-peer": Command("rename.rename_peer", "Move a person's memory to another name.", "owner ilka"),
    },
    "Keep it safe": {
        "backup": Command("backup.backup", "Write everything to one file, while hosts run.", "memory.backup"),
        "restore": Command("backup.restore", "Go back to a backup.", "memory.backup"),
        "export": Command("transfer.export", "Write every record as JSON Lines.", "--output memory.jsonl"),
    },
    "With Honcho": {
        "sync": Command("sync.sync", "Send, download and apply erasures, now.", ""),
        "flush": Command("deliver.flush", "Send Honcho everything that waits, now.", "--retry-rejected"),
        "resync": Command("deliver.resync", "Send Honcho whatever of the archive it lacks.", ""),
        "disconnect": Command("config_command.disconnect", "Stop using Honcho.", ""),
    },
    "Look after it": {
        "status": Command("status.status", "Show one screen of state.", ""),
        "doctor": Command("status.doctor", "Check everything, and give the fix for each failure.", ""),
        "config": Command("config_command.config", "Show, set or unset settings.", "set learn_with host"),
        "uninstall": Command("install_command.uninstall", "Take it out of every host. The data stays.", "--preview"),
    },
    "Run by hosts": {
        "mcp": Command("serve.mcp", "Serve the tools over MCP.", ""),
        "hook": Command("hook.hook", "Answer one event of a host with hooks.", "--host codex"),
    },
}
COMMANDS = {name: command for commands in PURPOSES.values() for name, command in commands.items()}


class _ByPurpose(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for purpose, commands in PURPOSES.items():
            with formatter.section(purpose):
                formatter.write_dl([(name.ljust(width), command.summary) for name, command in commands.items()])


def example_of(name: str) -> str:
    return f"memory-honcho {name} {COMMANDS[name].example}".strip()


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


def _top(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    """Long-term memory for chat and coding agents. Each command's --help has an example."""


def _listed_only() -> None:
    """Stands in for a command that is not being run."""


def build(wanted: Collection[str]) -> typer.Typer:
    """Only the wanted commands are imported, since importing them all would double the time to start."""
    app = typer.Typer(
        cls=_ByPurpose,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )
    app.callback()(_top)
    for name, command in COMMANDS.items():
        epilog = f"\b\nExample:\n  {example_of(name)}"  # The mark keeps the lines as they are.
        app.command(name, epilog=epilog)(_function(command.place) if name in wanted else _listed_only)
    return app


def _function(place: str) -> Callable[..., None]:
    from .options import placed

    module, function = place.split(".")
    return placed(getattr(import_module(f".{module}", __package__), function))
