"""The consoles, progress bars and table style that every report shares."""

import logging
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from cpa.utils import progress

# Markup is off so that rich does not parse user text such as "[[Human]]" as a style tag.
stdout_console = Console(markup=False, emoji=False, highlight=False)
stderr_console = Console(markup=False, emoji=False, highlight=False, stderr=True)
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_LOG_INTERVAL_SECONDS = 10


def make_safe_text(value: object, style: str = "") -> Text:
    """Return `value` as styled text, with terminal control characters replaced by U+FFFD."""
    return Text("" if value is None else _CONTROL_CHARACTERS.sub("\ufffd", str(value)), style)


def format_percent(value: float | None, is_best: bool = False) -> Text:
    return Text("–" if value is None else f"{100 * value:.1f}", "bold green" if is_best else "")


def build_table(
    title: str, headers: Iterable[str], rows: Iterable[Iterable[Any]], text_column_count: int = 1
) -> Table:
    """Build a table whose first `text_column_count` columns are left-aligned, the rest right."""
    rich_table = Table(
        box=box.SIMPLE_HEAD,
        title=make_safe_text(title, "bold") if title else None,
        title_justify="left",
        pad_edge=False,
        collapse_padding=True,
        show_edge=False,
        min_width=min(len(title), stdout_console.width),
    )
    for index, header in enumerate(headers):
        justify: Literal["left", "right"] = "left" if index < text_column_count else "right"
        rich_table.add_column(
            make_safe_text(header), justify=justify, header_style="cyan", overflow="fold"
        )
    for row in rows:
        rich_table.add_row(
            *(
                cell
                if isinstance(cell, Text)
                else make_safe_text(f"{cell:,}" if type(cell) is int else cell)
                for cell in row
            )
        )
    return rich_table


def print_wide_table(title: str, headers: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print a table, split by columns to fit the console. Each part repeats the first column."""
    cells = [list(headers), *map(list, rows)]

    def build_part(column_indices: list[int], title: str) -> Table:
        header_row, *body_rows = ([row[index] for index in (0, *column_indices)] for row in cells)
        return build_table(title, header_row, body_rows)

    def measure_width(column_indices: list[int]) -> int:
        return stdout_console.measure(
            build_part(column_indices, ""), options=unbounded_options
        ).maximum

    unbounded_options = stdout_console.options.update_width(10_000)
    column_indices: list[int] = []
    for column_index in range(1, len(cells[0])):
        if column_indices and measure_width([*column_indices, column_index]) > stdout_console.width:
            print_section(build_part(column_indices, title))
            column_indices, title = [], ""
        column_indices.append(column_index)
    print_section(build_part(column_indices, title))


def print_section(*renderables: Any) -> None:
    """Print each of `renderables` to stdout, followed by one blank line."""
    for renderable in renderables:
        stdout_console.print(renderable)
    stdout_console.print()


def print_status(message: str) -> None:
    """Print `message` to stderr, so that it is not mixed with piped output."""
    stderr_console.print(make_safe_text(message), soft_wrap=True)


def format_kwic(left: str, node: str, right: str, width: int) -> Text:
    """Format a KWIC line of at most `width` cells, with the node at a fixed column."""
    left_width = max(4, (width - 8) // 2)
    line = Text.assemble(
        make_safe_text(left[-left_width:].rjust(left_width)),
        " ",
        make_safe_text(node, "bold yellow"),
        " ",
        make_safe_text(right),
    )
    line.truncate(width)
    return line


class _ConsoleLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        is_warning = record.levelno >= logging.WARNING
        stderr_console.print(
            make_safe_text(
                "Warning: " * is_warning + record.getMessage(), "yellow" if is_warning else ""
            ),
            soft_wrap=True,
        )


@contextmanager
def _track_task(
    display: Progress, title: str, total: float | None
) -> Iterator[progress.ProgressCallback]:
    """Show a progress bar if stderr is a terminal, else a line every `_LOG_INTERVAL_SECONDS`."""
    task_id = display.add_task(make_safe_text(title).plain, total=total, detail="")
    last_log_time = time.monotonic()
    if stderr_console.is_terminal:
        display.start()

    def advance(amount: float = 1, detail: str = "") -> None:
        nonlocal last_log_time
        fields: dict[str, Any] = {"detail": make_safe_text(detail).plain} if detail else {}
        display.update(task_id, advance=amount, **fields)
        if (
            not stderr_console.is_terminal
            and time.monotonic() - last_log_time > _LOG_INTERVAL_SECONDS
        ):
            task = next(task for task in display.tasks if task.id == task_id)
            last_log_time = time.monotonic()
            remaining = f"{task.time_remaining:.0f} s left" if task.time_remaining else ""
            status = ", ".join(filter(None, [f"{task.percentage:.0f}%", detail, remaining]))
            stderr_console.print(make_safe_text(f"{title}: {status}"), soft_wrap=True)

    try:
        yield advance
    finally:
        display.remove_task(task_id)
        if stderr_console.is_terminal and not display.tasks:
            display.stop()


@contextmanager
def report_to_stderr() -> Iterator[None]:
    """Show the library's progress and log messages on stderr within the context."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(24),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    display = Progress(
        *columns,
        console=stderr_console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=5,
    )
    handler = _ConsoleLogHandler()
    token = progress.progress_listener.set(lambda title, total: _track_task(display, title, total))
    progress.log.addHandler(handler)
    progress.log.setLevel(logging.INFO)
    try:
        yield
    finally:
        progress.log.removeHandler(handler)
        progress.progress_listener.reset(token)
