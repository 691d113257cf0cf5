"""Which figures a set of points gets, and which lines go into each."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TypeVar

from offpath import words
from offpath.results import Results, Row
from offpath_paths import row_values
from offpath_paths.contests import reading_order
from offpath_paths.row_values import positive
from offpath_paths.sweeps import find_sweeps
from offpath_plot import legends
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line, phrase

MAX_FIGURES_PER_KIND = 8
MAX_SERIES = 10
MAX_SAMPLES = 200
#: The papers' small request. Each path's distributions are drawn at the size nearest to it.
_USUAL_SIZE = 64
_MAX_HISTOGRAMS_READ = 1000

Line = list[Row]
_T = TypeVar("_T")


def _typical_latency(row: Row) -> float | None:
    return positive(row, row_values.latency_column(row) or "")


_SIZE = Quantity("Payload size", "size_bytes", "size", log_above=0)
_LATENCY = Quantity("Median round trip", "latency_ns", "time", 8, has_spread=True)
_TAIL = Quantity("p99 round trip", "p99_ns", "time", 8)
_BANDWIDTH = Quantity("Bandwidth", "bytes_per_s", "bandwidth", has_spread=True)
_RATE = Quantity("Message rate", "ops_per_s", "rate", has_spread=True)
_READERS: dict[str, Callable[[Row], float | None]] = {
    "latency_ns": _typical_latency,
    "bytes_per_s": row_values.bytes_per_s,
    "ops_per_s": row_values.ops_per_s,
}
_NUMBERS = ("threads", "depth", "batch", "size_bytes")
_USUAL = {"path": words.CARD_PATHS, "transport": words.TRANSPORTS, "op": words.OPS}


@dataclass(frozen=True)
class _Kind:
    stem: str
    section: str
    title: str
    x: Quantity
    panels: tuple[Quantity, ...]
    #: Each combination of these columns gets a figure.
    per: tuple[str, ...]
    swept: tuple[str, ...] = ("size_bytes",)


def _against_size(stem: str, title: str, y: Quantity) -> tuple[_Kind, _Kind]:
    """Transports lie decades apart and need a logarithmic axis; paths do not."""
    per_path = replace(y, log_above=min(y.log_above, 30))
    return (
        _Kind(f"{stem}-by-size", "Each path", title, _SIZE, (per_path,), ("path",)),
        _Kind(f"{stem}-by-path", "Paths compared", title, _SIZE, (y,), ("transport", "op")),
    )


_LATENCY_KINDS = _against_size("latency", "Latency", _LATENCY)
_THROUGHPUT_KINDS = (
    *_against_size("bandwidth", "Bandwidth", _BANDWIDTH),
    *_against_size("rate", "Message rate", _RATE),
)
_CDF = _Kind(
    "latency-cdf",
    "Latency distributions",
    "Latency CDF",
    Quantity("Round trip", "latency_ns", "time", log_above=8),
    (Quantity("Share of ops", "cumulative_share", "share"),),
    ("path", "size_bytes"),
    swept=(),
)
_LOAD = _Kind(
    "latency-by-load",
    "Latency under load",
    "Latency under load",
    Quantity("Achieved rate", "ops_per_s", "rate", log_above=40),
    (_LATENCY, _TAIL),
    ("transport", "op", "size_bytes"),
    swept=("rate_per_s", "load_share"),
)
_THREADS = _Kind(
    "rate-by-threads",
    "Scaling with threads",
    "Scaling",
    Quantity("Threads", "threads", "count", log_above=0),
    (replace(_RATE, log_above=40),),
    ("transport", "op", "size_bytes"),
    swept=("threads",),
)
_THREADS_BY_SIZE = replace(_THREADS, per=("path", "transport", "op"))
#: The report's sections, and the columns by which each one's figures go side by side.
_SECTIONS = {kind.section: kind.per for kind in (*reversed(_LATENCY_KINDS), _CDF, _LOAD, _THREADS)}


def _read(quantity: Quantity, row: Row) -> float | None:
    reader = _READERS.get(quantity.column)
    return reader(row) if reader else positive(row, quantity.column)


def _order(row: Row, columns: Sequence[str]) -> list[tuple[float, str]]:
    return [
        reading_order(str(row.get(c)), _USUAL[c]) if c in _USUAL else (positive(row, c) or 0, "")
        for c in columns
    ]


def _thin(items: list[_T]) -> list[_T]:
    """Evenly, keeping both ends."""
    if len(items) <= MAX_SAMPLES:
        return items
    return [items[i * (len(items) - 1) // (MAX_SAMPLES - 1)] for i in range(MAX_SAMPLES)]


def _longest(lines: list[Line]) -> list[Line]:
    """Each path, transport and op gets a line before any gets a second."""
    turns: dict[tuple[object, ...], int] = defaultdict(int)
    ranked = []
    for line in sorted(lines, key=len, reverse=True):
        subject = tuple(map(line[0].get, _USUAL))
        turns[subject] += 1
        ranked.append((turns[subject], line))
    chosen = {id(line) for _, line in sorted(ranked, key=lambda each: each[0])[:MAX_SERIES]}
    kept = (line for line in lines if id(line) in chosen)
    return sorted(kept, key=lambda line: _order(line[0], (*_USUAL, *_NUMBERS)))


def _latency_sweeps(rows: Sequence[Row], x: str, *with_x: str) -> list[Line]:
    """A line holds medians or means, never both."""
    return [
        line
        for column in ("p50_ns", "mean_ns")
        for line in find_sweeps(
            (row for row in rows if row_values.latency_column(row) == column), x, *with_x
        )
    ]


@dataclass
class Catalogue:
    """Collects the charts of one report."""

    results: Results
    rename: legends.Renamer
    charts: list[Chart] = field(default_factory=list)
    #: Figures beyond the limit of their kind, as sentences.
    left_out: list[str] = field(default_factory=list)
    _numbers: dict[int, int] = field(default_factory=dict)

    def add_all(self, selected: Mapping[int, Row], every_size: bool) -> None:
        """With `every_size`, distributions are drawn at each size rather than at one."""
        self._numbers = {id(row): number for number, row in selected.items()}
        modes: dict[object, list[Row]] = defaultdict(list)
        for row in selected.values():
            if row["status"] == "ok" and row["kind"] == "transfer":
                modes[row.get("mode")].append(row)
        peaks = [row for row in modes["throughput"] if row_values.bytes_per_s(row)]
        scaling = [line for line in find_sweeps(peaks, "threads") if len(line) > 1]
        self._add_sizes(_LATENCY_KINDS, _latency_sweeps(modes["latency"], "size_bytes"), set())
        scaled = {id(row) for line in scaling for row in line}
        self._add_sizes(_THROUGHPUT_KINDS, find_sweeps(peaks, "size_bytes"), scaled)
        for mode in ("latency", "load", "throughput"):
            if self._add_distributions(modes[mode], every_size):
                break
        self._add_by_transport(_LOAD, self._load_sweeps(modes["load"]))
        subjects = {tuple(map(line[0].get, _USUAL)) for line in scaling}
        by_size = len(subjects) < len({line[0].get("size_bytes") for line in scaling})
        if by_size:
            self._add(_THREADS_BY_SIZE, self._groups(_THREADS_BY_SIZE, scaling))
        else:
            self._add_by_transport(_THREADS, scaling)

    def sections(self) -> dict[str, list[Chart]]:
        """The charts in reading order, under the headings that have any."""
        ordered = sorted(self.charts, key=lambda c: _order(c.series[0].first, _SECTIONS[c.section]))
        found = {name: [c for c in ordered if c.section == name] for name in _SECTIONS}
        return {name: charts for name, charts in found.items() if charts}

    @staticmethod
    def _load_sweeps(rows: Sequence[Row]) -> list[Line]:
        """In the order offered: past saturation, the achieved rate may fall."""
        lines: dict[str, list[Row]] = defaultdict(list)
        for row in filter(row_values.ops_per_s, rows):
            lines[next((c for c in _LOAD.swept if positive(row, c)), "ops_per_s")].append(row)
        return [
            line
            for offered, members in lines.items()
            for line in _latency_sweeps(members, offered, *_LOAD.swept)
        ]

    def _add_sizes(self, kinds: Sequence[_Kind], lines: list[Line], scaled: set[int]) -> None:
        swept = {tuple(map(line[0].get, _USUAL)) for line in lines if len(line) > 1}

        def is_clutter(line: Line) -> bool:
            """A lone point of a thread sweep, which has its own figure."""
            beside_sweep = tuple(map(line[0].get, _USUAL)) in swept
            return len(line) == 1 and id(line[0]) in scaled and beside_sweep

        lines = [line for line in lines if not is_clutter(line)]
        for kind in kinds:
            groups = self._groups(kind, lines)
            if "path" not in kind.per:
                groups = [g for g in groups if len({line[0].get("path") for line in g}) > 1]
            self._add(kind, groups)

    def _add_by_transport(self, kind: _Kind, lines: list[Line]) -> None:
        if len({line[0].get("path") for line in lines}) == 1:
            kind = replace(kind, per=("path", *kind.per[1:]))
        self._add(kind, self._groups(kind, lines))

    def _add_distributions(self, rows: Sequence[Row], every_size: bool) -> bool:
        timed = [row for row in rows if positive(row, "size_bytes") and _typical_latency(row)]
        if not every_size:
            nearest: dict[object, tuple[float, float]] = {}
            for row in timed:
                size = positive(row, "size_bytes") or 1
                distance = max(size / _USUAL_SIZE, _USUAL_SIZE / size), size
                nearest[row.get("path")] = min(nearest.get(row.get("path"), distance), distance)
            timed = [row for row in timed if row["size_bytes"] == nearest[row.get("path")][1]]
        # Measured rows first: imported ones rarely have a histogram, and looking costs a read.
        timed.sort(key=lambda row: row["source"] in ("imported", "published"))
        lines = [[row] for row in timed[:_MAX_HISTOGRAMS_READ] if self._distribution(row)]
        if lines and (unread := len(timed) - _MAX_HISTOGRAMS_READ) > 0:
            self.left_out.append(f"{unread:,} more points were not searched for a distribution.")
        mode = rows[0]["mode"] if lines else "latency"
        kind = _CDF if mode == "latency" else replace(_CDF, title=f"Latency CDF, {mode} mode")
        self._add(kind, self._groups(kind, lines))
        return bool(lines)

    def _distribution(self, row: Row) -> list[Sample]:
        histogram = self.results.histogram(self._numbers[id(row)])
        if not histogram or (total := sum(histogram.counts)) <= 0:
            return []
        below = zip(histogram.ns, accumulate(histogram.counts), strict=True)
        return [Sample(row, ns, (count / total,)) for ns, count in below if ns > 0]

    @staticmethod
    def _groups(kind: _Kind, lines: list[Line]) -> list[list[Line]]:
        groups: dict[tuple[object, ...], list[Line]] = defaultdict(list)
        for line in lines:
            groups[tuple(map(line[0].get, kind.per))].append(line)
        return sorted(groups.values(), key=lambda group: _order(group[0][0], kind.per))

    def _add(self, kind: _Kind, groups: list[list[Line]]) -> None:
        for lines in groups[:MAX_FIGURES_PER_KIND]:
            self.charts.append(self._chart(kind, lines))
        if (excess := len(groups) - MAX_FIGURES_PER_KIND) > 0:
            self.left_out.append(f"{excess:,} more {kind.stem} figures were left out.")

    def _samples(self, kind: _Kind, line: Line) -> Iterator[Sample]:
        if kind.stem == _CDF.stem:
            yield from self._distribution(line[0])
        else:
            for row in line:
                ys = tuple(_read(panel, row) for panel in kind.panels)
                yield Sample(row, _read(kind.x, row) or 0, ys)

    def _stem(self, kind: _Kind, subject: Sequence[str]) -> str:
        parts = (re.sub(r"[^A-Za-z0-9]+", "-", part).strip("-")[:32] for part in subject)
        stem = "_".join((kind.stem, *filter(None, parts)))
        taken = {chart.stem.lower() for chart in self.charts}
        choices = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
        return next(choice for choice in choices if choice.lower() not in taken)

    def _chart(self, kind: _Kind, offered: list[Line]) -> Chart:
        whole_lines = _longest(offered)
        lines = [_thin(line) for line in whole_lines]
        left_out = []
        if len(offered) > len(lines):
            left_out.append(f"{len(offered) - len(lines):,} of {len(offered):,} series left out.")
        if any(len(line) > MAX_SAMPLES for line in whole_lines):
            left_out.append(f"Series thinned to {MAX_SAMPLES} points.")
        subject = [phrase(c, lines[0][0].get(c)) or f"unknown {c}" for c in kind.per]
        shown = " ".join(one_line(self.rename(part), 40) for part in subject)
        names = legends.name_lines(lines, kind.swept, self.rename)
        return Chart(
            stem=self._stem(kind, subject),
            section=kind.section,
            title=", ".join((f"{kind.title}: {shown}", *legends.shared_warnings(lines))),
            conditions=legends.conditions(lines, kind.swept),
            x=kind.x,
            panels=_panels(kind, lines),
            series=[
                Series(name, list(self._samples(kind, line)))
                for name, line in zip(names, lines, strict=True)
            ],
            left_out=left_out,
        )


def _panels(kind: _Kind, lines: list[Line]) -> tuple[Quantity, ...]:
    """Names a latency axis for what its lines hold, and drops a last panel that is empty."""
    first, *others = kind.panels
    if first.column == _LATENCY.column:
        columns = {row_values.latency_column(line[0]) for line in lines}
        if columns != {"p50_ns"}:
            first = replace(first, name="Mean round trip" if len(columns) == 1 else "Round trip")
    return first, *(p for p in others if any(_read(p, row) for line in lines for row in line))
