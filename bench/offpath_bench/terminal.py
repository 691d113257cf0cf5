"""Text for people. Data goes to stdout; progress and warnings to stderr."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import typer
from rich.console import Console

from offpath.text import printable

_INTERRUPTED = 130

stderr = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def tell(message: str) -> None:
    stderr.print(printable(message))


@contextmanager
def interruptible(consolation: Callable[[], str] = str) -> Iterator[None]:
    """Says so when Ctrl-C ends what it wraps."""
    try:
        yield
    except KeyboardInterrupt:
        tell(f"Interrupted. {consolation()}".strip())
        raise typer.Exit(_INTERRUPTED) from None


class WarningHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {record.getMessage()}")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns that never wrap or truncate, in time linear in the rows."""
    lines = [[printable(" ".join(cell.split())) for cell in row] for row in (header, *rows)]
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
