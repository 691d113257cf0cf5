"""`offpath compare`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from offpath import provenance, store
from offpath.columns import parse_share
from offpath.errors import InputError, OffpathError
from offpath.results import Results, Row
from offpath.tables import within
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.commands.options import Flags, Layout, LayoutOption
from offpath_paths.comparison.verdicts import Comparison
from offpath_paths.comparison.verdicts import compare as compare_runs
from offpath_plot import comparison_tables as tables

_MAX_MISSING = 10
_MAX_ROWS = 50


def _print_some(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    terminal.print_table(header, rows[:_MAX_ROWS])
    print(f"... and {len(rows) - _MAX_ROWS:,} more.\n" if rows[_MAX_ROWS:] else "")


def _print_missing(letter: str, rows: Sequence[Row]) -> None:
    if rows:
        print(f"Missing in {letter}: {len(rows):,}")
        print("".join(f"  {tables.describe(row)}\n" for row in rows[:_MAX_MISSING]), end="")
        print(f"  ... and {len(rows) - _MAX_MISSING:,} more.\n" if rows[_MAX_MISSING:] else "")


def _print_table(a: Results, b: Results, comparison: Comparison) -> None:
    for letter, each in (("A", a), ("B", b)):
        print(printable(f"{letter}: {each.directory}. {provenance.notice_for_rows(each.rows)}"))
    print()
    if settings := tables.changed_settings(a.run, b.run, comparison):
        _print_some(tables.SETTING_HEADER, settings)
    else:
        print("No setting changed.\n")
    _print_missing("B", comparison.only_in_a)
    _print_missing("A", comparison.only_in_b)
    changes = comparison.by_size()
    if changes[_MAX_ROWS:]:
        changes = [each for each in changes if each.verdict != "same"]
    if changes:
        _print_some(tables.CHANGE_HEADER, tables.change_cells(changes))
    print(tables.tally(comparison), flush=True)


def _print_json(a: Results, b: Results, comparison: Comparison) -> None:
    settings = tables.changed_settings(a.run, b.run, comparison)
    points = [
        {"verdict": c.verdict, "metric": c.metric, "ratio": c.ratio if c.metric else None}
        | {"p_value": c.p_value, "a": c.a, "b": c.b}
        for c in comparison.by_size()
    ]
    whole = {
        "format": 1,
        "notices": {
            "a": provenance.notice_for_rows(a.rows),
            "b": provenance.notice_for_rows(b.rows),
        },
        "settings": [dict(zip(("name", "a", "b"), each, strict=True)) for each in settings],
        "missing_in_a": comparison.only_in_b,
        "missing_in_b": comparison.only_in_a,
        "points": points,
    }
    print(json.dumps(whole, indent=1), flush=True)


def _write_page(a: Results, b: Results, comparison: Comparison, folder: Path) -> None:
    from offpath_plot.overlay import write_comparison

    terminal.tell("Drawing the figures.")
    terminal.tell(f"Report: {write_comparison(a, b, comparison, folder)}")


def compare(
    dir_a: Annotated[Path, typer.Argument(metavar="DIR_A", help="The earlier results.")],
    dir_b: Annotated[Path, typer.Argument(metavar="DIR_B", help="The results to judge.")],
    threshold: Annotated[
        str, typer.Option(metavar="SHARE", help="The smallest change that counts.")
    ] = "5%",
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if B is worse anywhere.")
    ] = False,
    fail_on_missing: Annotated[
        bool, typer.Option("--fail-on-missing", help="Exit with 1 if B lacks a point of A.")
    ] = False,
    output: LayoutOption = Layout.table,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="For the page and figures. Default: DIR_B/compare."),
    ] = None,
    no_report: Annotated[bool, typer.Option("--no-report", help="Write no files.")] = False,
) -> None:
    """Compare two runs point by point, and lay one's figures over the other's."""
    parse = within(0, 0.99, parse_share, "0% to 99%")
    least = Flags({"threshold": threshold}, "").value("threshold", parse) or 0
    folder = out or dir_b / "compare"
    if (folder / store.RUN_FILE).exists():
        raise InputError(
            f"{folder} holds results, with figures of their own. Choose another --out."
        )
    a, b = Results(dir_a), Results(dir_b)
    comparison = compare_runs(a, b, least)
    (_print_json if output is Layout.json else _print_table)(a, b, comparison)
    if not comparison.changes:
        raise InputError('the runs have no point in common. "offpath run --like DIR" repeats one.')
    if not no_report:
        _write_page(a, b, comparison, folder)
    if fail_on_regression and any(each.verdict == "regression" for each in comparison.changes):
        raise OffpathError(f"{dir_b} has regressed")
    if fail_on_missing and comparison.only_in_a:
        raise OffpathError(f"{dir_b} lacks points that {dir_a} has")
