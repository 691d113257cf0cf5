"""`offpath show`."""

import json
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from offpath import provenance
from offpath.results import Results
from offpath.text import write_csv
from offpath_bench import terminal
from offpath_bench.point_table import print_points


class Format(str, Enum):
    table = "table"
    csv = "csv"
    json = "json"


def show(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A results directory.")],
    output: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.table,
) -> None:
    """Print results, one row per point."""
    results = Results(directory)
    if output is Format.table:
        print_points(results.rows)
        return
    columns = results.columns
    if output is Format.csv:
        write_csv(sys.stdout, columns, (map(row.get, columns) for row in results.rows))
    else:
        lines = (json.dumps({name: row.get(name) for name in columns}) for row in results.rows)
        print("[" + ",\n ".join(lines) + "]")
    terminal.tell(provenance.notice_for_rows(results.rows))
