"""The figures of app points: each alternative alone and under load, and a plan against them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from offpath.results import Row
from offpath_paths.row_values import positive
from offpath_plot import kinds
from offpath_plot.app_lineups import Entry, Lineup
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line

SECTION = "Applications"
MAX_LINEUPS = 12
MAX_ENTRIES = 10

ALTERNATIVE = Quantity("Alternative", "position", "count")
#: A bar's length means something only on a linear axis.
_LATENCY = Quantity("Median latency", "p50_ns", "time", log_above=100, has_spread=True)
THROUGHPUT = Quantity("Throughput", "ops_per_s", "rate", has_spread=True)
_UNDER_LOAD = (
    replace(_LATENCY, name="Median", log_above=8),
    Quantity("p99", "p99_ns", "time", log_above=8),
)
_CORES = (
    Quantity("Host cores", "host_cores", "cores"),
    Quantity("SoC cores", "soc_cores", "cores"),
)
_MOVED = Quantity("Over the network, per op", "network_bytes_per_op", "bytes")
_FUNCTIONS = Quantity("Functions", "functions", "count")

Rename = Callable[[str], str]


def _bars(blank: Chart, bars: Sequence[tuple[Entry, Row]], y: Quantity, rename: Rename) -> Chart:
    series: dict[str, list[Sample]] = {}
    for place, (entry, row) in enumerate(bars):
        name = "planned combination" if entry.is_planned else "single alternative"
        series.setdefault(name, []).append(Sample(row, place, (positive(row, y.column),)))
    return replace(
        blank,
        panels=(y,),
        series=[Series(rename(name), series[name]) for name in sorted(series, reverse=True)],
        categories=tuple(rename(entry.name) for entry, _ in bars),
    )


def _under_load(
    blank: Chart, entries: Sequence[Entry], wanted: Sequence[Quantity], rename: Rename
) -> Chart:
    rows = [row for entry in entries for row in entry.loads]
    panels = tuple(y for y in wanted if any(positive(row, y.column) for row in rows))

    def sample(row: Row) -> Sample:
        ys = tuple(positive(row, y.column) for y in panels)
        return Sample(row, positive(row, "ops_per_s") or 0, ys)

    series = [
        Series(rename(e.name), list(map(sample, e.loads))) for e in entries if e.loads and panels
    ]
    return replace(blank, x=kinds.LOAD.x, panels=panels, series=series)


def _combination(blank: Chart, lineup: Lineup, entries: Sequence[Entry], rename: Rename) -> Chart:
    ranked = sorted(entries, key=lambda entry: -entry.per_s) if lineup.gains else []
    chart = _bars(blank, [(e, e.peak) for e in ranked if e.peak], THROUGHPUT, rename)
    shares = (str(e.peak.get("settings") or "") for e in ranked if e.peak and e.is_planned)
    plans = [one_line(f"Plan: {text.replace('=', ' by ')}.", 300) for text in shares if text]
    return replace(chart, left_out=[*blank.left_out, *plans, *lineup.gains])


def stem_of(name: str, *subject: str) -> str:
    parts = (re.sub(r"[^A-Za-z0-9]+", "-", part).strip("-")[:32] for part in subject)
    return "_".join(filter(None, (name, *parts)))


def charts_of(lineup: Lineup, rename: Rename) -> Iterator[Chart]:
    entries = sorted(lineup.entries, key=lambda entry: not entry.is_planned)[:MAX_ENTRIES]
    entries.sort(key=lambda entry: entry.is_planned)
    notes = [f"{lineup.conditions}."]
    if excess := len(lineup.entries) - len(entries):
        notes.append(f"{excess:,} of {len(lineup.entries):,} alternatives left out.")
    app, *subject = lineup.subject or [""]

    def blank(stem: str, title: str) -> Chart:
        return Chart(
            stem=stem_of(f"{stem_of('', app) or 'app'}-{stem}", *subject),
            section=SECTION,
            title=f"{title}: {', '.join(map(rename, lineup.subject))}",
            conditions="",
            x=ALTERNATIVE,
            panels=(),
            series=[],
            left_out=list(notes),
        )

    latency = f"Latency of {rename(lineup.timed)}"
    timed = [(entry, entry.latency) for entry in entries if entry.latency]
    peaks = [(entry, entry.peak) for entry in entries if entry.peak]
    yield _bars(blank("latency", latency), timed, _LATENCY, rename)
    yield _bars(blank("throughput", "Throughput"), peaks, THROUGHPUT, rename)
    yield _under_load(
        blank("latency-by-load", f"{latency} under load"), entries, _UNDER_LOAD, rename
    )
    cores = _under_load(blank("cores-by-load", "Cores at work"), entries, _CORES, rename)
    yield replace(cores, left_out=[*notes, *lineup.savings])
    counted = [(e, e.rows[0]) for e in entries if positive(e.rows[0], _MOVED.column)]
    yield _bars(blank("bytes", "Bytes moved"), counted, _MOVED, rename)
    yield _combination(blank("combination", "Combination"), lineup, entries, rename)


def charts_by_functions(lineups: Sequence[Lineup], rename: Rename) -> Iterator[Chart]:
    """One for each run of lineups that differ only in the number of functions."""
    runs: dict[tuple[object, ...], list[Lineup]] = {}
    for lineup in sorted(lineups, key=lambda each: positive(each.rows[0], "functions") or 0):
        runs.setdefault(lineup.setting_but_functions, []).append(lineup)
    for run in [each for each in runs.values() if each[1:]][:MAX_LINEUPS]:
        lines: dict[str, list[Sample]] = {}
        for entry in (entry for lineup in run for entry in lineup.entries[:MAX_ENTRIES]):
            if (
                (row := entry.latency)
                and (count := positive(row, "functions"))
                and positive(row, "p99_ns")
            ):
                ys = tuple(positive(row, y.column) for y in _UNDER_LOAD)
                lines.setdefault(entry.name, []).append(Sample(row, count, ys))
        app, *subject = run[0].subject
        yield Chart(
            stem=stem_of(f"{stem_of('', app)}-latency-by-functions", *subject),
            section=SECTION,
            title=f"Latency with many functions: {', '.join(map(rename, run[0].subject))}",
            conditions="",
            x=_FUNCTIONS,
            panels=_UNDER_LOAD,
            series=[Series(rename(name), samples) for name, samples in lines.items()],
            left_out=[f"At the left: {run[0].conditions}."],
        )
