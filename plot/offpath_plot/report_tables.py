"""The report's tables, each cut to a length that a browser and a reader can take."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from offpath import units
from offpath.results import Row
from offpath_paths import plan_summary, row_values
from offpath_paths.plan_format import Advice, Evidence, Measurement, Plan
from offpath_paths.reasons import listed
from offpath_paths.sweeps import IDENTITY
from offpath_plot.wording import one_line, phrase, show_value

MAX_JOBS = 60
MAX_RANGES = 8
MAX_SIZES = 24
MAX_REMARKS = 50
MAX_POINTS = 1000
_MAX_TEXT = 600
_SUBJECT = ("path", "transport", "op", "mode", "size_bytes")
#: What stands in those columns for a compute or accel point.
_INSTEAD = {"path": "role", "transport": "engine", "op": "benchmark", "mode": "kind"}
_INSTEAD_FOR_APPS = {"path": "app", "op": "alternative"}
_TUNING = ("threads", "queue_pairs", "depth", "batch", "inline_bytes", "signal_every")
#: Said elsewhere in the report, or too long for a cell.
_UNLISTED = (
    *_SUBJECT,
    *_INSTEAD.values(),
    *_INSTEAD_FOR_APPS.values(),
    "duration_ns",
    "warmup_ns",
    "initiator",
    "target",
    "settings",
    "timing",
)

_T = TypeVar("_T")


@dataclass(frozen=True)
class Bounded(Generic[_T]):
    shown: Sequence[_T]
    left_out: int


def bounded(items: Sequence[_T], limit: int) -> Bounded[_T]:
    return Bounded(items[:limit], max(len(items) - limit, 0))


@dataclass(frozen=True)
class Remark:
    """A reason or a note, and the points that share it."""

    text: str
    count: int
    points: str


def remarks(rows: Iterable[Row], column: str) -> Bounded[Remark]:
    alike: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.get(column):
            alike[str(row[column])].append(row)
    found = []
    for text, members in list(alike.items())[:MAX_REMARKS]:
        values = (
            listed((show_value(c, row[c]) for row in members if row.get(c) is not None), 6)
            for c in ("app", "alternative", *_SUBJECT, "role", "benchmark", "label")
        )
        points = one_line("; ".join(filter(None, values)), _MAX_TEXT)
        found.append(Remark(one_line(text, _MAX_TEXT), len(members), points))
    return Bounded(found, len(alike) - len(found))


def tuning(measurement: Measurement) -> str:
    return ", ".join(filter(None, (phrase(c, getattr(measurement, c)) for c in _TUNING)))


def _with_spread(measurement: Measurement | None) -> str:
    if measurement is None:
        return ""
    remarks = [] if measurement.spread is None else [f"spread {measurement.spread:.0%}"]
    remarks += ["oversubscribed"] if measurement.oversubscribed else []
    figure = f"{measurement.transport} {plan_summary.figure(measurement)}"
    return f"{figure} ({', '.join(remarks)})" if remarks else figure


def evidence_cells(evidence: Evidence) -> list[str]:
    margin = "" if evidence.margin is None else f"{evidence.margin:.2f}x"
    return [
        units.format_size(evidence.size_bytes),
        _with_spread(evidence.chosen),
        tuning(evidence.chosen),
        _with_spread(evidence.runner_up),
        {"best": margin, "tie": f"tie ({margin})", "only": "only candidate"}[evidence.verdict],
    ]


@dataclass(frozen=True)
class Choice:
    """One range of the plan, as the opening table shows it."""

    advice: Advice
    sizes: str
    figure: str
    lead: str
    tags: list[str]
    evidence: Bounded[list[str]]


def _choices(advice: Sequence[Advice]) -> Bounded[Choice]:
    choices = [
        Choice(
            each,
            plan_summary.size_range(each).replace("-", " to "),
            plan_summary.best_figure(each),
            plan_summary.lead(each),
            plan_summary.cautions(each),
            Bounded(
                [evidence_cells(evidence) for evidence in each.evidence[:MAX_SIZES]],
                max(len(each.evidence) - MAX_SIZES, 0),
            ),
        )
        for each in advice[:MAX_RANGES]
    ]
    return Bounded(choices, len(advice) - len(choices))


def advice_table(plan: Plan) -> Bounded[tuple[plan_summary.Job, Bounded[Choice], Bounded[Choice]]]:
    jobs = bounded(plan_summary.jobs(plan), MAX_JOBS)
    rows = [(job, _choices(job.latency), _choices(job.throughput)) for job in jobs.shown]
    return Bounded(rows, jobs.left_out)


def _figures(row: Row) -> Iterator[str]:
    shown: tuple[tuple[float | None, Callable[[float], str]], ...] = (
        *((row_values.positive(row, c), units.format_duration) for c in LATENCY_COLUMNS),
        (row_values.ops_per_s(row), units.format_rate),
        (row_values.bytes_per_s(row), units.format_bandwidth),
        (row_values.spread(row), "{:.0%}".format),
    )
    return ("" if value is None else show(value) for value, show in shown)


LATENCY_COLUMNS = ("p50_ns", "p99_ns", "mean_ns")
POINT_HEADER = (
    *("path", "transport", "op", "mode", "size"),
    *("p50", "p99", "mean", "rate", "bandwidth", "spread", "parameters"),
)


def _subject_cell(row: Row, column: str) -> str:
    instead = _INSTEAD if row.get("benchmark") else _INSTEAD_FOR_APPS if row.get("app") else {}
    column = instead.get(column, column)
    return show_value(column, row.get(column))


def point_table(rows: Sequence[Row]) -> Bounded[list[str]]:
    """Points with figures, under `POINT_HEADER`. A parameter that all share is not repeated."""
    points = bounded(rows, MAX_POINTS)
    columns = [
        column
        for column in (*IDENTITY, "oversubscribed", "suspect")
        if column not in _UNLISTED
        and (
            column in ("bidirectional", "mix", "oversubscribed", "suspect")
            or len({row.get(column) for row in points.shown}) > 1
        )
    ]
    cells = [
        [
            *(one_line(_subject_cell(row, column), 40) for column in _SUBJECT),
            *_figures(row),
            one_line(", ".join(filter(None, (phrase(c, row.get(c)) for c in columns))), _MAX_TEXT),
        ]
        for row in points.shown
    ]
    return Bounded(cells, points.left_out)
