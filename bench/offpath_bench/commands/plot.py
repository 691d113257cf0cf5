"""`offpath plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from offpath import provenance
from offpath.columns import PARAMETER_BY_COLUMN, PARAMETER_BY_KEY
from offpath.errors import InputError
from offpath.results import Results
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.commands.options import WorkloadOption, load_workload
from offpath_plot.options import PlotOptions

Values = list[str] | None


def _only(what: str, metavar: str) -> Any:
    return typer.Option(metavar=f"{metavar}[,...]", help=f"Only these {what}.")


def _pair(flag: str, typed: str, form: str) -> tuple[str, str]:
    name, equals, value = typed.partition("=")
    if not name or not equals:
        raise InputError(f'{flag} takes {form}, not "{typed}"')
    return name, value


def _filters(flags: dict[str, Values], where: Values) -> dict[str, list[str]]:
    pairs = [(name, typed) for name, values in flags.items() for typed in values or ()]
    pairs += [_pair("--where", typed, "COLUMN=VALUE") for typed in where or ()]
    filters: dict[str, list[str]] = {}
    for name, typed in pairs:
        # Free text, such as a label, may hold a comma.
        is_list = name.replace("-", "_") in (*PARAMETER_BY_KEY, *PARAMETER_BY_COLUMN)
        filters.setdefault(name, []).extend(typed.split(",") if is_list else [typed])
    return filters


def plot(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A results directory.")],
    path: Annotated[Values, _only("paths", "P")] = None,
    transport: Annotated[Values, _only("transports", "X")] = None,
    op: Annotated[Values, _only("ops", "OP")] = None,
    mode: Annotated[Values, _only("modes", "M")] = None,
    size: Annotated[Values, _only("sizes, with latency CDFs at each", "S")] = None,
    label: Annotated[
        Values, typer.Option(metavar="TEXT", help="Only this label. May be repeated.")
    ] = None,
    where: Annotated[
        Values,
        typer.Option(
            metavar="COLUMN=VALUE", help="Only points with this value, as in depth=16. Repeatable."
        ),
    ] = None,
    title: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT", help='Each figure\'s title; {} stands for the usual one, "" for none.'
        ),
    ] = None,
    rename: Annotated[
        Values,
        typer.Option(
            metavar="OLD=NEW", help="Rename a legend entry, or a word such as a path. Repeatable."
        ),
    ] = None,
    workload: WorkloadOption = None,
    style: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="A matplotlib style.")
    ] = None,
) -> None:
    """Draw figures and report.html, inside DIR."""
    flags = {"path": path, "transport": transport, "op": op, "mode": mode, "size": size}
    options = PlotOptions(
        filters=_filters({**flags, "label": label}, where),
        title=title,
        renames=dict(_pair("--rename", typed, "OLD=NEW") for typed in rename or ()),
        style=style,
        workload=load_workload(workload),
    )
    results = Results(directory)

    from offpath_plot.report import write_report

    print(printable(str(write_report(results, options))))
    terminal.tell(provenance.notice_for_rows(results.rows))
