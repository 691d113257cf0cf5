"""Replication's points as tables and figures: each alternative against write size and data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from offpath import units
from offpath.app_columns import PLANNED
from offpath.results import Row
from offpath_paths.row_values import positive
from offpath_plot import app_charts, app_tables, kinds
from offpath_plot.app_charts import Rename
from offpath_plot.app_lineups import Entry, grouped
from offpath_plot.app_tables import AppTable, figure_of
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line, phrase

#: Alternatives are compared only where all of these are the same.
_SETTING = ("label", "transport", "replicas", "log_bytes", "testbed", "source")
#: What else may tell two of one name apart, for the same writes.
_VARIANTS = ("chunk_bytes", "soc_threads", "device", "settings")
_HEADER = (
    *("data", "write", "alternative", "throughput", "spread", "fsync p50", "fsync p99"),
    *("host CPU/MiB", "doubts", "carried by"),
)
_CAPTION = (
    "The data deflates by the ratio shown. Throughput and CPU time are of writes that every "
    "replica has on disk. A latency is of one write and its fsync."
)
_MAX_NAME = 60

_SIZE = replace(kinds.SIZE, name="Write size")
_RATIO = Quantity("Compression ratio of the data", "data_ratio", "count", log_above=0)
_PANELS = {
    "throughput": (
        replace(kinds.BANDWIDTH, name="Throughput"),
        Quantity("Host CPU per MiB", "host_cpu_ns_per_mib", "cpu time", log_above=8),
    ),
    "latency": (
        Quantity("Median", "p50_ns", "time", log_above=8, has_spread=True),
        Quantity("p99", "p99_ns", "time", log_above=8),
    ),
}
_TITLES = {"throughput": "Replication", "latency": "Write and fsync"}


def _settings(rows: Iterable[Row]) -> list[list[Row]]:
    figures = ("bytes_per_s", "size_bytes", "data_ratio")
    own = (
        row
        for row in rows
        if (row["kind"], row.get("app")) == ("app", "replication")
        and row.get("mode") in _PANELS
        and all(positive(row, column) for column in figures)
    )
    return grouped(sorted(own, key=lambda row: (row["data_ratio"], row["size_bytes"])), _SETTING)


def _subject(row: Row) -> list[str]:
    parts = ("replication", row.get("label"), row.get("transport"))
    return [one_line(str(part), _MAX_NAME) for part in parts if part]


def _conditions(row: Row) -> str:
    return "; ".join(filter(None, (phrase(c, row.get(c)) for c in ("replicas", "log_bytes"))))


def _contests(rows: Sequence[Row]) -> Iterator[list[Entry]]:
    """The alternatives for each size of write and ratio."""
    for rivals in grouped(rows, ("data_ratio", "size_bytes")):
        yield [
            Entry.of(its, rivals, _VARIANTS) for its in grouped(rivals, ("alternative", *_VARIANTS))
        ]


def _cells(entry: Entry) -> list[str]:
    row = entry.rows[0]
    return [
        f"{row['data_ratio']:g}:1",
        phrase("size_bytes", row["size_bytes"]),
        entry.name,
        figure_of(entry.peak, "bytes_per_s", units.format_bandwidth),
        app_tables.spread_of(entry),
        *(figure_of(entry.latency, c, units.format_duration) for c in ("p50_ns", "p99_ns")),
        figure_of(entry.peak, "host_cpu_ns_per_mib", units.format_duration),
        app_tables.doubts_of(entry),
        app_tables.served_by(row),
    ]


def _gain(entries: Sequence[Entry]) -> Iterator[str]:
    singles = [each for each in entries if each.per_s and not each.is_planned]
    for plan in (each for each in entries if each.per_s and each.is_planned and singles):
        best, row = max(singles, key=lambda each: each.per_s), plan.rows[0]
        yield (
            f"At {row['data_ratio']:g}:1 and {phrase('size_bytes', row['size_bytes'])}, the "
            f"{PLANNED} reaches {plan.per_s / best.per_s:.2f}x the rate of {best.name}, the best "
            "single alternative that was run."
        )


def tables(rows: Iterable[Row]) -> Iterator[AppTable]:
    for own in _settings(rows):
        contests = [[entry for entry in each if entry.rows] for each in _contests(own)]
        entries = [entry for each in contests for entry in each]
        yield AppTable(
            _subject(own[0]),
            _conditions(own[0]),
            _HEADER,
            list(map(_cells, entries)),
            [sentence for each in contests for sentence in _gain(each)],
            app_tables.notes_on(entries),
            _CAPTION,
            own,
        )


def _chart(entries: Sequence[Entry], mode: str, x: Quantity, held: str, rename: Rename) -> Chart:
    lines: dict[str, list[Row]] = {}
    for entry in entries:
        if row := entry.peak if mode == "throughput" else entry.latency:
            lines.setdefault(entry.name, []).append(row)
    rows = [row for each in lines.values() for row in each]
    panels = tuple(y for y in _PANELS[mode] if any(positive(row, y.column) for row in rows))

    def sample(row: Row) -> Sample:
        return Sample(
            row, positive(row, x.column) or 0, tuple(positive(row, y.column) for y in panels)
        )

    first, names = entries[0].rows[0], list(lines)[: app_charts.MAX_ENTRIES]
    app, *subject = _subject(first)
    excess = [f"{len(lines) - len(names):,} alternatives left out."] * (len(lines) > len(names))
    return Chart(
        stem=app_charts.stem_of(
            f"{app}-{mode}-by-{'size' if x is _SIZE else 'ratio'}", *subject, held
        ),
        section=app_charts.SECTION,
        title=f"{_TITLES[mode]}: {', '.join(map(rename, (*subject, held)))}",
        conditions="",
        x=x,
        panels=panels,
        series=[Series(rename(name), list(map(sample, lines[name]))) for name in names if panels],
        left_out=[f"{_conditions(first)}.", *excess],
    )


def charts(rows: Iterable[Row], rename: Rename) -> Iterator[Chart]:
    """Against whatever varies; against the size if nothing does."""
    for own in _settings(rows)[: app_charts.MAX_LINEUPS]:
        entries = [entry for each in _contests(own) for entry in each if entry.rows]
        sizes, ratios = (
            sorted({positive(row, x.column) or 0 for row in own}) for x in (_SIZE, _RATIO)
        )
        held = [
            (_SIZE, _RATIO, r, f"data {r:g} to 1") for r in ratios if sizes[1:] or not ratios[1:]
        ]
        held += [(_RATIO, _SIZE, s, f"{units.format_size(s)} writes") for s in sizes if ratios[1:]]
        for mode in _PANELS:
            for x, other, value, words in held[: app_charts.MAX_LINEUPS]:
                its = [entry for entry in entries if entry.rows[0][other.column] == value]
                yield from [_chart(its, mode, x, words, rename)] if its else ()
