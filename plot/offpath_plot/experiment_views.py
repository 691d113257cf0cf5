"""Tables and figures of the runtimes themselves: the actors' scheduler, and two timelines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from offpath import units
from offpath.app_columns import PHASES, served_by
from offpath.results import Row
from offpath_paths.row_values import positive
from offpath_plot import app_charts
from offpath_plot.app_charts import Rename
from offpath_plot.app_lineups import grouped
from offpath_plot.app_tables import AppTable, figure_of
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line, phrase

_SETTINGS = {
    "scheduler": ("service_times", "server_threads", "clock", "tail_threshold_ns"),
    "migration": ("operations", "work_ns", "server_threads", "transport", "duration_ns"),
    "steering": ("cause", "delay_threshold_ns", "transport", "duration_ns"),
}
_TIMELINES = {"migration": "Overloading the SoC", "steering": "Troubling the host"}
_ORIGIN = ("label", "testbed", "source")
_MAX_TEXT = 240

_LOAD = Quantity("Load", "load_share", "percent")
_TAILS = (
    Quantity("p99", "p99_ns", "time", log_above=8),
    Quantity("Short actors' p99", "short_p99_ns", "time", log_above=8),
)
_TIME = Quantity("Time", "at_ns", "time")
_TIMELINE = (
    Quantity("Offered", "ops_per_s", "rate"),
    Quantity("On host", served_by("host"), "percent"),
    _TAILS[0],
)


def _settings(rows: Iterable[Row], app: str) -> list[list[Row]]:
    own = (r for r in rows if (r["kind"], r.get("app"), r["status"]) == ("app", app, "ok"))
    return grouped(own, (*_SETTINGS[app], *_ORIGIN))


def _subject(row: Row) -> list[str]:
    parts = (
        row["app"],
        row.get("label"),
        row.get("service_times"),
        row.get("cause"),
        row.get("transport"),
    )
    return [one_line(str(part), 60) for part in parts if part]


def _conditions(row: Row) -> str:
    parts = [phrase("server_threads", row.get("server_threads"))]
    if row["app"] == "scheduler":
        parts += [
            f"{row.get('clock')} clock",
            phrase("tail_threshold_ns", row.get("tail_threshold_ns")),
        ]
    else:
        parts += [
            str(row.get("operations")),
            *(phrase(c, row.get(c)) for c in ("work_ns", "delay_threshold_ns")),
        ]
    return one_line("; ".join(filter(None, parts)), _MAX_TEXT)


def _lines(rows: Iterable[Row], x: Quantity) -> dict[str, list[Row]]:
    """By alternative, along `x`."""
    along = sorted(
        (r for r in rows if positive(r, x.column)), key=lambda r: positive(r, x.column) or 0
    )
    lines = grouped(along, ("alternative",))[: app_charts.MAX_ENTRIES]
    return {one_line(str(its[0].get("alternative")), 60): its for its in lines}


def _time_of(row: Row, column: str) -> str:
    return figure_of(row, column, units.format_duration)


def _table(
    rows: Sequence[Row], header: Sequence[str], cells: list[list[str]], caption: str
) -> AppTable:
    return AppTable(_subject(rows[0]), _conditions(rows[0]), header, cells, [], [], caption, rows)


def _scheduler_table(rows: Sequence[Row]) -> AppTable:
    columns = ("p50_ns", "p99_ns", "short_p99_ns")
    cells = [
        [name, f"{its[-1][_LOAD.column]:.0%}", *(_time_of(its[-1], c) for c in columns)]
        + [f"{positive(its[-1], c) or 0:g}" for c in ("drr_actors", "drr_cores")]
        for name, its in _lines(rows, _LOAD).items()
    ]
    header = ("discipline", "load", "p50", "p99", "short actors' p99", "DRR actors", "DRR cores")
    caption = (
        "At the highest load. A latency runs from when a request was due to its handler's end."
    )
    return _table(rows, header, cells, caption)


def _timeline_tables(rows: Sequence[Row]) -> Iterator[AppTable]:
    def highest(its: Sequence[Row], column: str) -> Row:
        return max(its, key=lambda row: positive(row, column) or 0)

    def shares(its: Sequence[Row]) -> list[float]:
        served = (row for row in its if positive(row, "p50_ns"))
        return [positive(row, served_by("host")) or 0 for row in served] or [0]

    # Actors flee to the host, and flows from it.
    word, furthest = ("least", min) if rows[0]["app"] == "steering" else ("most", max)
    cells = [
        [name, *(_time_of(highest(its, c), c) for c in ("p50_ns", "p99_ns"))]
        + [f"{share:.0%}" for share in (furthest(shares(its)), shares(its)[-1])]
        for name, its in _lines(rows, _TIME).items()
    ]
    header = ("alternative", "worst p50", "worst p99", f"{word} on host", "on host at the end")
    caption = "The worst are of the timeline's short spans. No request was lost."
    if any(row.get("oversubscribed") for row in rows):
        caption += " The nodes had to share cores."
    shifts = [
        f"The first flow left after {_time_of(row, 'shift_ns')}. "
        + (
            f"All were back {_time_of(row, 'return_ns')} after the end."
            if positive(row, "return_ns")
            else "Not all came back."
        )
        for row in rows
        if positive(row, "shift_ns")
    ]
    yield replace(_table(rows, header, cells, caption), gains=shifts)
    if moves := [row for row in rows if positive(row, "pause_ns")]:
        cells = [
            [one_line(str(row.get("alternative")), 60), str(row["repetitions"])]
            + [figure_of(row, "moved_bytes", units.format_size)]
            + [_time_of(row, column) for column in (*PHASES, "pause_ns")]
            for row in moves
        ]
        phases = (phase.removesuffix("_ns") for phase in PHASES)
        yield _table(
            moves, ("", "moves", "size", *phases, "in all"), cells, "Medians of the moves' phases."
        )


def tables(rows: Sequence[Row]) -> Iterator[AppTable]:
    yield from map(_scheduler_table, _settings(rows, "scheduler"))
    for own in (each for app in _TIMELINES for each in _settings(rows, app)):
        yield from _timeline_tables(own)


def _chart(
    rows: Sequence[Row], title: str, x: Quantity, panels: Sequence[Quantity], rename: Rename
) -> Chart:
    panels = [y for y in panels if any(positive(row, y.column) for row in rows)]

    def sample(row: Row) -> Sample:
        # A share may be 0, which no time or rate is.
        ys = (positive(row, y.column) or (0 if y.unit == "percent" else None) for y in panels)
        return Sample(row, positive(row, x.column) or 0, tuple(ys))

    app, *subject = _subject(rows[0])
    lines = _lines(rows, x) if panels else {}
    return Chart(
        stem=app_charts.stem_of(f"{app}-{'by-load' if x is _LOAD else 'timeline'}", *subject),
        section=app_charts.SECTION,
        title=f"{title}: {', '.join(map(rename, subject))}",
        conditions="",
        x=x,
        panels=tuple(panels),
        series=[Series(rename(name), list(map(sample, its))) for name, its in lines.items()],
        left_out=[f"{_conditions(rows[0])}."],
    )


def charts(rows: Sequence[Row], rename: Rename) -> Iterator[Chart]:
    for own in _settings(rows, "scheduler")[: app_charts.MAX_LINEUPS]:
        yield _chart(own, f"Scheduling, {own[0].get('clock')} clock", _LOAD, _TAILS, rename)
    for app, title in _TIMELINES.items():
        for own in _settings(rows, app)[: app_charts.MAX_LINEUPS]:
            yield _chart(own, title, _TIME, _TIMELINE, rename)
