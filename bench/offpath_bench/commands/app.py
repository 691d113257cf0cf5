"""`offpath app`: the options and the ending that all applications share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from offpath import provenance, store, words
from offpath.app_columns import PLANNED
from offpath.columns import PARAMETER_BY_KEY, parse_share
from offpath.errors import InputError, OffpathError
from offpath.results import Results
from offpath.tables import Table, within
from offpath.text import printable
from offpath_bench import terminal
from offpath_bench.apps.running import AUTO
from offpath_bench.apps.schedule import Schedule
from offpath_bench.commands.options import Flags
from offpath_bench.commands.run import MAX_REASONS
from offpath_bench.suite import REPEAT
from offpath_paths.planning.app_settings import TRANSPORT
from offpath_plot import app_views

#: The flags of a `Schedule`, with their help.
SCHEDULE_FLAGS = {
    "mode": "Any of latency, throughput and load. Default: all three.",
    "load": "Load mode: shares of each alternative's own peak. Default: 30%,60%,90%.",
    "rate": "Load mode: ops offered per second, in place of --load.",
    "threads": "At each client. Default: up to 8, as far as each poller has a core.",
    "depth": "Ops in flight per thread. Default: 64, less for large values.",
    "duration": "Time measured per repetition. Default: 100ms.",
    "warmup": PARAMETER_BY_KEY["warmup"].help,
    "repeat": "Repetitions of each point, interleaved. Default: 3.",
    "label": "Kept with each point. Default: the workload's name.",
}

parse_ratio = within(0, 1, parse_share, "0% to 100%, as in 5% or 0.05")

app = typer.Typer(no_args_is_help=True, help="Run an application, and compare its alternatives.")


PlanOption = Annotated[
    str | None,
    typer.Option(
        metavar="FILE|auto",
        help="Also run that plan's combination. auto measures the paths and makes one first.",
    ),
]
NoReportOption = Annotated[
    bool, typer.Option("--no-report", help="Only measure: no figures or report.")
]


def choice_option(names: Sequence[str], default: str) -> Any:
    return typer.Option(metavar="NAME[,...]", help=f"Of {', '.join(names)}. Default: {default}.")


def alternative_option(names: Sequence[str]) -> Any:
    return choice_option((*names, PLANNED), "all")


def choices(typed: list[str] | None, valid: Sequence[str]) -> tuple[str, ...]:
    """Those of `--alternative`."""
    flags = Flags({"alternative": typed} if typed else {}, "")
    return listed(flags, "alternative", partial(words.parse_word, valid=tuple(valid)))


def transport_in(flags: Table) -> str | None:
    return flags.value("transport", lambda text: str(TRANSPORT.parse(text)))


def alternatives(typed: list[str] | None, valid: Sequence[str], plan: str | None) -> list[str]:
    """The single ones that are asked for."""
    names = choices(typed, (*valid, PLANNED))
    if PLANNED in names and plan is None:
        raise InputError(f"--alternative {PLANNED} needs --plan FILE, or --plan {AUTO}")
    return [name for name in names or valid if name != PLANNED]


def listed(flags: Table, key: str, parse: Callable[[str], Any]) -> tuple[Any, ...]:
    """The values of a flag that takes several, with commas between them."""
    values = flags.values(key, lambda typed: [parse(each) for each in typed.split(",")]) or ()
    return tuple(dict.fromkeys(value for some in values for value in some))


def read_schedule(flags: Table, defaults: Schedule | None = None) -> Schedule:
    def one(key: str) -> Any:
        return flags.value(key, PARAMETER_BY_KEY[key].parse)

    given: dict[str, Any] = {
        "modes": listed(flags, "mode", partial(words.parse_word, valid=words.MODES)) or None,
        "loads": listed(flags, "load", PARAMETER_BY_KEY["load"].parse) or None,
        "rates": listed(flags, "rate", PARAMETER_BY_KEY["rate"].parse) or None,
        "repeat": flags.value("repeat", REPEAT.parse),
        "label": flags.value("label", str),
        **{PARAMETER_BY_KEY[k].column: one(k) for k in ("threads", "depth", "duration", "warmup")},
    }
    schedule = replace(
        defaults or Schedule(),
        **{name: value for name, value in given.items() if value is not None},
    )
    if given["loads"] and given["rates"]:
        flags.refuse("rate", "give either a rate or a load, not both")
    for key in flags.content.keys() & {"load", "rate"} if "load" not in schedule.modes else ():
        flags.refuse(key, "only load mode has a set rate")
    return schedule


def kept(directory: Path) -> str:
    """What to say after Ctrl-C."""
    return f"Finished points are in {directory}." if (directory / store.RUN_FILE).exists() else ""


def _print_tables(results: Results) -> None:
    for table in app_views.tables(results.rows):
        print(printable(f"{', '.join(table.subject)}: {table.conditions}\n"))
        terminal.print_table(table.header, table.cells)
        notice = provenance.notice_for_rows(table.rows)
        print(printable("\n".join(("", *table.gains, *table.notes, table.caption, notice, ""))))


def conclude(directory: Path, with_report: bool) -> None:
    """Prints the figures. Raises `OffpathError` if a point failed, or none could be run."""
    results = Results(directory)
    rows = [row for row in results.rows if row["kind"] == "app"]
    skipped: dict[object, dict[str, None]] = {}
    for row in (each for each in rows if each["status"] == "skipped"):
        skipped.setdefault(row["reason"], {})[str(row["alternative"])] = None
    for reason, names in list(skipped.items())[:MAX_REASONS]:
        terminal.tell(f"Skipped {', '.join(names)}: {reason}")
    _print_tables(results)
    if checked := [int(row.get("history_ops") or 0) for row in rows if row.get("history_ops")]:
        print(f"Linearizable histories: {len(checked)}, with {sum(checked):,} ops in all.")
    if with_report:
        from offpath_plot.report import write_report

        terminal.tell("Drawing the figures.")
        print(printable(f"Report:  {write_report(results)}"))
    counts = Counter(str(row["status"]) for row in results.rows)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items())
    print(printable(f"Results: {directory} ({tally})"), flush=True)
    if counts["failed"]:
        raise OffpathError(
            f"{counts['failed']} of {len(results.rows)} points failed; the others are kept"
        )
    if not any(row["status"] == "ok" for row in rows):
        raise OffpathError("nothing was measured: every point was skipped")
