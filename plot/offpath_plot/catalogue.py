"""Which figures a set of points gets, and which lines go into each."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TypeVar

from offpath import words
from offpath.results import Results, Row
from offpath_paths import row_values
from offpath_paths.contests import reading_order
from offpath_paths.row_values import positive
from offpath_paths.sweeps import FOLLOWERS, find_sweeps
from offpath_plot import kinds, legends
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.kinds import CDF, LATENCY, LOAD, SECTIONS, Kind
from offpath_plot.wording import one_line, phrase

MAX_FIGURES_PER_KIND = 8
MAX_SERIES = 10
MAX_SAMPLES = 200
#: The papers' small request. Each path's distributions are drawn at the size nearest to it.
_USUAL_SIZE = 64
_MAX_HISTOGRAMS_READ = 1000
#: A sweep that starts here has figures of its own, if another covers the smaller sizes.
_LARGE_BYTES = 128 * 2**10

Line = list[Row]
_T = TypeVar("_T")


_NUMBERS = ("threads", "depth", "batch", "size_bytes")
_USUAL = {"path": words.CARD_PATHS, "transport": words.TRANSPORTS, "op": words.OPS}


def _order(row: Row, columns: Sequence[str]) -> list[tuple[float, str]]:
    return [
        reading_order(str(row.get(c)), _USUAL[c]) if c in _USUAL else (positive(row, c) or 0, "")
        for c in columns
    ]


def _subject(line: Line) -> tuple[object, ...]:
    return tuple(map(line[0].get, _USUAL))


def _starts_small(line: Line) -> bool:
    return (positive(line[0], "size_bytes") or 0) < _LARGE_BYTES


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
        turns[_subject(line)] += 1
        ranked.append((turns[_subject(line)], line))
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
    #: The ids of rows that are drawn elsewhere.
    taken: Container[int] = ()
    charts: list[Chart] = field(default_factory=list)
    #: Figures beyond the limit of their kind, as sentences.
    left_out: list[str] = field(default_factory=list)
    _numbers: dict[int, int] = field(default_factory=dict)

    def add_all(self, selected: Mapping[int, Row], every_size: bool) -> None:
        """With `every_size`, distributions are drawn at each size rather than at one."""
        self._numbers = {id(row): number for number, row in selected.items()}
        modes: dict[object, list[Row]] = defaultdict(list)
        for row in selected.values():
            if row["status"] == "ok" and row["kind"] == "transfer" and id(row) not in self.taken:
                modes[row.get("mode")].append(row)
        self._add_sizes(kinds.LATENCIES, _latency_sweeps(modes["latency"], "size_bytes"))
        self._add_peaks([row for row in modes["throughput"] if row_values.bytes_per_s(row)])
        for mode in ("latency", "load", "throughput"):
            if self._add_distributions(modes[mode], every_size):
                break
        self._add_by_transport(LOAD, self._load_sweeps(modes["load"]))

    def _add_peaks(self, rows: Sequence[Row]) -> None:
        by_size = find_sweeps(rows, "size_bytes")
        tuned: set[int] = set()
        for kind in kinds.KNOBS:
            knob = kind.x.column
            lines = [each for each in find_sweeps(rows, knob, *FOLLOWERS.get(knob, ())) if each[1:]]
            tuned |= {id(row) for line in lines for row in line}
            if len(set(map(_subject, lines))) < len({line[0].get("size_bytes") for line in lines}):
                per_subject = replace(kind, per=tuple(_USUAL))
                self._add(per_subject, self._groups(per_subject, lines))
            else:
                self._add_by_transport(kind, lines)
        longest = {_subject(line): len(line) for line in sorted(by_size, key=len)}

        def is_clutter(line: Line) -> bool:
            """Points that another figure has, alone or beside a longer line."""
            if len(line) == longest[_subject(line)]:
                return len(line) == 1 and id(line[0]) in tuned
            return all(id(row) in tuned or row.get("clients") == 1 for row in line)

        lines = [line for line in by_size if not is_clutter(line)]
        large = [line for line in lines if not _starts_small(line)]
        if any(line[1:] for line in large) and len(large) < len(lines):
            self._add(kinds.LARGE, self._groups(kinds.LARGE, large))
            lines = list(filter(_starts_small, lines))
        self._add_sizes(kinds.THROUGHPUTS, lines)

    def in_reading_order(self) -> list[Chart]:
        ordered = sorted(self.charts, key=lambda c: _order(c.series[0].first, SECTIONS[c.section]))
        return [chart for name in SECTIONS for chart in ordered if chart.section == name]

    @staticmethod
    def _load_sweeps(rows: Sequence[Row]) -> list[Line]:
        """In the order offered: past saturation, the achieved rate may fall."""
        lines: dict[str, list[Row]] = defaultdict(list)
        for row in filter(row_values.ops_per_s, rows):
            lines[next((c for c in LOAD.swept if positive(row, c)), "ops_per_s")].append(row)
        return [
            line
            for offered, members in lines.items()
            for line in _latency_sweeps(members, offered, *LOAD.swept)
        ]

    def _add_sizes(self, views: Sequence[Kind], lines: list[Line]) -> None:
        for kind in views:
            groups = self._groups(kind, lines)
            if "path" not in kind.per:
                groups = [g for g in groups if len({line[0].get("path") for line in g}) > 1]
            self._add(kind, groups)

    def _add_by_transport(self, kind: Kind, lines: list[Line]) -> None:
        if len({line[0].get("path") for line in lines}) == 1:
            kind = replace(kind, per=("path", *kind.per[1:]))
        self._add(kind, self._groups(kind, lines))

    def _add_distributions(self, rows: Sequence[Row], every_size: bool) -> bool:
        timed = [row for row in rows if positive(row, "size_bytes") and row_values.latency_ns(row)]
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
        kind = CDF if mode == "latency" else replace(CDF, title=f"Latency CDF, {mode} mode")
        self._add(kind, self._groups(kind, lines))
        return bool(lines)

    def _distribution(self, row: Row) -> list[Sample]:
        histogram = self.results.histogram(self._numbers[id(row)])
        if not histogram or (total := sum(histogram.counts)) <= 0:
            return []
        below = zip(histogram.ns, accumulate(histogram.counts), strict=True)
        return [Sample(row, ns, (count / total,)) for ns, count in below if ns > 0]

    @staticmethod
    def _groups(kind: Kind, lines: list[Line]) -> list[list[Line]]:
        groups: dict[tuple[object, ...], list[Line]] = defaultdict(list)
        for line in lines:
            groups[tuple(map(line[0].get, kind.per))].append(line)
        return sorted(groups.values(), key=lambda group: _order(group[0][0], kind.per))

    def _add(self, kind: Kind, groups: list[list[Line]]) -> None:
        for lines in groups[:MAX_FIGURES_PER_KIND]:
            self.charts.append(self._chart(kind, lines))
        if (excess := len(groups) - MAX_FIGURES_PER_KIND) > 0:
            self.left_out.append(f"{excess:,} more {kind.stem} figures were left out.")

    def _samples(self, kind: Kind, line: Line) -> Iterator[Sample]:
        if kind.stem == CDF.stem:
            yield from self._distribution(line[0])
        else:
            for row in line:
                ys = tuple(kinds.read(panel, row) for panel in kind.panels)
                yield Sample(row, kinds.read(kind.x, row) or 0, ys)

    def _stem(self, kind: Kind, subject: Sequence[str]) -> str:
        parts = (re.sub(r"[^A-Za-z0-9]+", "-", part).strip("-")[:32] for part in subject)
        stem = "_".join((kind.stem, *filter(None, parts)))
        taken = {chart.stem.lower() for chart in self.charts}
        choices = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 3)))
        return next(choice for choice in choices if choice.lower() not in taken)

    def _chart(self, kind: Kind, offered: list[Line]) -> Chart:
        whole_lines = _longest(offered)
        lines = [_thin(line) for line in whole_lines]
        left_out = []
        if len(offered) > len(lines):
            left_out.append(f"{len(offered) - len(lines):,} of {len(offered):,} series left out.")
        if any(len(line) > MAX_SAMPLES for line in whole_lines):
            left_out.append(f"Series thinned to {MAX_SAMPLES} points.")
        one_path = len({line[0].get("path") for line in lines}) == 1
        titled = dict.fromkeys(("path",) * one_path + kind.per)
        subject = [phrase(c, lines[0][0].get(c)) or f"unknown {c}" for c in titled]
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


def _panels(kind: Kind, lines: list[Line]) -> tuple[Quantity, ...]:
    """Names a latency axis for what its lines hold, and drops a last panel that is empty."""
    first, *others = kind.panels
    if first.column == LATENCY.column:
        columns = {row_values.latency_column(line[0]) for line in lines}
        if columns != {"p50_ns"}:
            first = replace(first, name="Mean round trip" if len(columns) == 1 else "Round trip")
    return first, *(p for p in others if any(kinds.read(p, row) for line in lines for row in line))
