"""The figures of two-point mixes: what both get together, and a probe's latency under load."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from offpath.results import Row
from offpath_paths.findings import phrases
from offpath_paths.findings.frontiers import Frontier, Split
from offpath_plot import kinds
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line

SECTION = "Paths together"
MAX_FIGURES = 24
MAX_SERIES = 6

Rename = Callable[[str], str]


def _in_axis_order(frontier: Frontier) -> Frontier:
    """The member for the x axis first: the background of a probe, or else the second."""
    order = 1 if frontier.splits[0][1].is_probe else -1
    return replace(frontier, splits=[split[::order] for split in frontier.splits])


def _traffic(frontier: Frontier, rename: Rename) -> list[str]:
    return [
        f"{rename(str(row['path']))} {rename(str(row['op']))} {phrases.size(row)}"
        for row in frontier.alone
    ]


def _sample(split: Split) -> Sample:
    x, y = split
    row = y.row | {"oversubscribed": any(share.row.get("oversubscribed") for share in split)}
    if y.is_probe:
        return Sample(row, x.value, (kinds.read(kinds.LATENCY, row), kinds.read(kinds.TAIL, row)))
    return Sample(row, x.value, (y.value,))


def _series(frontier: Frontier, rename: Rename) -> Series:
    x, y = frontier.alone
    samples = list(map(_sample, frontier.splits))
    if frontier.splits[0][1].is_probe:
        idle = Sample(y, 0, (kinds.read(kinds.LATENCY, y), kinds.read(kinds.TAIL, y)))
        samples = sorted([idle, *samples], key=lambda each: each.x)
    else:
        samples.sort(key=lambda each: math.atan2(each.x, each.ys[0] or 0))
        samples = [Sample(y, 0, (1,)), *samples, Sample(x, 1, (0,))]
    parts = (f"{rename(str(row['transport']))} ({phrases.figure(row)} alone)" for row in (y, x))
    doubt = f", {frontier.doubt}" if frontier.doubt else ""
    return Series(one_line(" with ".join(parts), 120) + doubt, samples)


def _chart(rivals: Sequence[Frontier], rename: Rename) -> Chart:
    x, y = (one_line(each, 40) for each in _traffic(rivals[0], rename))
    probed = rivals[0].splits[0][1].is_probe
    series = [_series(frontier, rename) for frontier in rivals[:MAX_SERIES]]
    tails = any(sample.ys[-1] for each in series for sample in each.samples)
    latencies = (kinds.LATENCY, kinds.TAIL)[: 1 + tails]
    words = (re.sub(r"[^A-Za-z0-9]+", "-", each) for each in _traffic(rivals[0], str)[::-1])
    return Chart(
        stem="_".join(("probe" if probed else "mix", *words)),
        section=SECTION,
        title=f"{y} {'beside' if probed else 'with'} {x}",
        conditions="Each rate is a share of that point's peak alone",
        x=Quantity(f"{x}, of its peak", "other_share", "percent"),
        panels=latencies if probed else (Quantity(y, "share", "percent"),),
        series=series,
        left_out=[f"{len(rivals) - MAX_SERIES:,} series left out."] * (len(rivals) > MAX_SERIES),
        takes_turns=not probed,
    )


def _figure_of(frontier: Frontier) -> tuple[object, ...]:
    """The same traffic over other transports shares a figure."""
    return *_traffic(frontier, str), *(share.is_probe for share in frontier.splits[0])


def drawable(frontiers: Iterable[Frontier], selected: Iterable[Row]) -> list[Frontier]:
    """Those that get a figure. One of their rows must be selected."""
    chosen = set(map(id, selected))
    pairs = [
        each
        for each in frontiers
        if len(each.alone) == 2
        and not all(share.is_probe for share in each.splits[0])
        and any(id(share.row) in chosen for split in each.splits for share in split)
    ]
    figures = list(dict.fromkeys(map(_figure_of, pairs)))[:MAX_FIGURES]
    return [each for each in pairs if _figure_of(each) in figures]


def mix_charts(frontiers: Iterable[Frontier], rename: Rename) -> list[Chart]:
    rivals: dict[tuple[object, ...], list[Frontier]] = defaultdict(list)
    for frontier in map(_in_axis_order, frontiers):
        rivals[_figure_of(frontier)].append(frontier)
    return [_chart(each, rename) for each in rivals.values()]
