"""All printing and asking. Whatever is printed is text: never markup, never an escape code."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import typer

from ..base.text import one_line
from ..errors import InputError


def as_text(text: object) -> str:
    lines = str(text).replace("\t", "    ").split("\n")
    return "\n".join(" " * (len(line) - len(line.lstrip(" "))) + one_line(line) for line in lines)


def say(text: object = "") -> None:
    print(as_text(text), flush=True)


def warn(text: object) -> None:
    print(as_text(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, default=str), flush=True)


def table(rows: Iterable[Sequence[object]], headings: Sequence[str] = ()) -> None:
    """Only the last column is wrapped, so that ids can be copied whole."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[Text(as_text(cell)) for cell in row] for row in rows]
    if not cells:
        return
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    grid = Table(box=None, show_header=bool(headings), pad_edge=False)
    for column in range(len(cells[0])):
        width = max(row[column].cell_len for row in cells)
        wraps = column == len(cells[0]) - 1 or width > console.width // 2
        grid.add_column(headings[column] if headings else "", no_wrap=not wraps, overflow="fold")
    for row in cells:
        grid.add_row(*row)
    with console.capture() as captured:
        console.print(grid)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()), flush=True)


def listing(rows: Sequence[Mapping[str, object]], columns: Sequence[str], *, nothing: str) -> None:
    if rows:
        table(([_cell(row.get(column, "")) for column in columns] for row in rows), columns)
    else:
        say(nothing)


def _cell(value: object) -> object:
    return "\n".join(value) if isinstance(value, list | tuple) else value


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes how many more are done. The bar is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _count: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(one_line(doing), total=total)
        yield lambda count: bar.advance(task, count)


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, *, default: bool = False) -> bool:
    with _needing_an_answer():
        return typer.confirm(as_text(question), default=default, err=True)


def ask(question: str, default: str = "", *, secret: bool = False) -> str:
    with _needing_an_answer():
        answer = typer.prompt(as_text(question), default, show_default=bool(default), hide_input=secret, err=True)
    return str(answer).strip()


@contextmanager
def _needing_an_answer() -> Iterator[None]:
    try:
        yield
    except typer.Abort:
        raise InputError("There was no answer, so nothing has changed. Give --yes to go ahead unasked.") from None
