"""The figures of compute and accel points."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from offpath import units
from offpath.compute_columns import ACCELERATED, KERNELS, MEMORY_BANDWIDTHS
from offpath.results import Row
from offpath_paths.row_values import positive
from offpath_plot.chart import Chart, Quantity, Sample, Series
from offpath_plot.wording import one_line

SECTIONS = ("Compute", "Accelerators")
MAX_SERIES = 10
#: Of a kind that has one figure for each value of some column.
MAX_FIGURES = 4
_MAX_NAME = 100

Line = list[Row]

_WORKING_SET = Quantity("Working set", "working_set_bytes", "size", log_above=0)
_THREADS = Quantity("Threads", "threads", "count", log_above=0)
_PACKET_SIZE = Quantity("Packet size", "size_bytes", "size", log_above=0)
_SIZE = Quantity("Size", "size_bytes", "size", log_above=0)
_BATCH = Quantity("Batch", "batch", "count", log_above=0)
_KERNEL = Quantity("Kernel", "position", "count")
_LOAD_TIME = Quantity("Time per load", "mean_ns", "cpu time", 8, has_spread=True)
_PACKET_TIME = replace(_LOAD_TIME, name="Time per packet")
_BANDWIDTH = Quantity("Bandwidth", "bytes_per_s", "byte rate", has_spread=True, inverse=True)
_THROUGHPUT = replace(_BANDWIDTH, name="Throughput", unit="bandwidth", log_above=30)
_THROUGHPUT_BY_SIZE = replace(_THROUGHPUT, log_above=0)
_HEADROOM = Quantity("Headroom", "headroom_ns", "cpu time")
_CORES = Quantity("Cores to echo", "cores_needed", "count")
_ALGORITHMS = {
    "checksum": "CRC-32 checksum",
    "hash": "SHA-256 hash",
    "aes-gcm-encrypt": "AES-256-GCM encryption",
    "aes-gcm-decrypt": "AES-256-GCM decryption",
}

#: All that tells points apart, and how it is said. Engines that differ only in what was preferred
#: did the same work.
_PHRASES: dict[str, Callable[[float], str] | str] = {
    "role": "{}",
    "benchmark": "{}",
    "engine": "{}",
    "working_set_bytes": units.format_size,
    "size_bytes": units.format_size,
    "line_bytes_per_s": units.format_bandwidth,
    "threads": lambda count: f"{count:g} thread{'s' * (count != 1)}",
    "batch": "batch {}",
    "label": "{}",
    "testbed": "{}",
    "source": "{}",
}
#: Said only where nothing else tells two lines apart.
_TIE_BREAKERS: dict[str, Callable[[float], str] | str] = {
    "device": "on {}",
    "duration_ns": units.format_duration,
}
_ALWAYS_NAMED = ("role", "engine")


@dataclass(frozen=True)
class _Kind:
    stem: str
    title: str
    benchmarks: Sequence[str]
    x: Quantity
    y: Quantity
    #: Each value of this column gets a figure.
    per: str | None = None
    #: A second view of its points, drawn only where they vary along x.
    only_if_swept: bool = False


def _accelerator_kinds(op: str) -> tuple[_Kind, _Kind]:
    name = _ALGORITHMS.get(op, op.capitalize())
    return (
        _Kind(f"{op}-by-size", f"{name} by size", [op], _SIZE, _THROUGHPUT_BY_SIZE),
        _Kind(f"{op}-by-batch", f"{name} by batch", [op], _BATCH, _THROUGHPUT, only_if_swept=True),
    )


_KINDS = (
    _Kind("memory-latency", "Memory latency", ["memory-latency"], _WORKING_SET, _LOAD_TIME),
    _Kind("memory-bandwidth", "Memory bandwidth", MEMORY_BANDWIDTHS, _THREADS, _BANDWIDTH),
    _Kind(
        "memory-bandwidth-by-working-set",
        "Memory bandwidth by working set",
        MEMORY_BANDWIDTHS,
        _WORKING_SET,
        _BANDWIDTH,
        only_if_swept=True,
    ),
    _Kind("kernels", "Offload kernels", KERNELS, _KERNEL, _PACKET_TIME, "size_bytes"),
    _Kind(
        "headroom", "Headroom per packet", ["headroom"], _PACKET_SIZE, _HEADROOM, "line_bytes_per_s"
    ),
    *(kind for op in ACCELERATED for kind in _accelerator_kinds(op)),
)


def _phrase(row: Row, column: str) -> str:
    value, form = row.get(column), (_PHRASES | _TIE_BREAKERS)[column]
    if value is None:
        return ""
    if column == "engine":
        return f"{value} ({row.get('engine_type') or 'type unknown'})"
    return form.format(value) if isinstance(form, str) else form(positive(row, column) or 0)


def _grouped(rows: Iterable[Row], columns: Sequence[str]) -> list[Line]:
    """In the order of those columns' values."""
    groups: dict[tuple[tuple[float, str], ...], Line] = defaultdict(list)
    for row in rows:
        groups[tuple((positive(row, c) or 0, _phrase(row, c)) for c in columns)].append(row)
    return [groups[key] for key in sorted(groups)]


def _swept(kind: _Kind) -> str:
    return "benchmark" if kind.x is _KERNEL else kind.x.column


def _lines(kind: _Kind, rows: Iterable[Row]) -> list[Line]:
    """Lone points are dropped beside a sweep of the same subject: another figure has them."""
    fixed = [column for column in _PHRASES | _TIE_BREAKERS if column != _swept(kind)]
    lines = [
        [same[0] for same in _grouped(group, [_swept(kind)])] for group in _grouped(rows, fixed)
    ]

    def subject(line: Line) -> tuple[str, ...]:
        return tuple(_phrase(line[0], c) for c in ("role", "benchmark", "engine", "testbed"))

    swept = {subject(line) for line in lines if len(line) > 1}
    return [
        line
        for line in lines
        if len(line) > 1 or not (kind.only_if_swept or subject(line) in swept)
    ]


def _panels(kind: _Kind, lines: Sequence[Line]) -> tuple[Quantity, ...]:
    """Those with something to draw. Without headroom, the cores tell how far off line rate is."""
    offered = (kind.y, _CORES) if kind.y is _HEADROOM else (kind.y,)
    return tuple(y for y in offered if any(positive(r, y.column) for line in lines for r in line))


def _sample(kind: _Kind, row: Row, categories: Sequence[str], panels: Sequence[Quantity]) -> Sample:
    x = categories.index(str(row["benchmark"])) if categories else positive(row, kind.x.column)
    return Sample(row, x or 0, tuple(positive(row, y.column) for y in panels))


def _names(
    lines: Sequence[Line], columns: Sequence[str], rename: Callable[[str], str]
) -> list[str]:
    def named(by: Sequence[str]) -> list[str]:
        parts = ([_phrase(line[0], column) for column in by] for line in lines)
        return [", ".join(map(rename, filter(None, own))) for own in parts]

    names = named(columns)
    if len(set(names)) < len(names):
        differing = [c for c in _TIE_BREAKERS if len({line[0].get(c) for line in lines}) > 1]
        names = named([*columns, *differing])
    return [one_line(rename(name), _MAX_NAME) for name in names]


def _chart(kind: _Kind, offered: list[Line], rename: Callable[[str], str]) -> Chart:
    ranked = sorted(offered, key=lambda line: (not _panels(kind, [line]), -len(line)))
    longest = {id(line) for line in ranked[:MAX_SERIES]}
    lines = [line for line in offered if id(line) in longest]
    rows = [row for line in lines for row in line]
    columns = [column for column in _PHRASES if column != _swept(kind)]
    varying = [c for c in columns if c in _ALWAYS_NAMED or len({r.get(c) for r in rows}) > 1]
    shared = {c: _phrase(rows[0], c) for c in columns if c not in (*varying, "testbed", "source")}
    if len(kind.benchmarks) == 1:
        del shared["benchmark"]
    conditions = [rename(text) for text in shared.values() if text]

    left_out = []
    if len(offered) > len(lines):
        left_out.append(f"{len(offered) - len(lines):,} of {len(offered):,} series left out.")
    if kind.y is _HEADROOM:
        left_out.append("Headroom is an upper bound: no NIC driver is counted.")
        if short := sum(row.get(kind.y.column) == 0 for row in rows):
            left_out.append(f"{short} of {len(rows)} points miss line rate, and have no headroom.")
    panels = _panels(kind, lines)
    present = {row["benchmark"] for row in rows}
    categories = [name for name in KERNELS if name in present and kind.x is _KERNEL]
    subject = "".join(c if c.isalnum() else "-" for c in shared.get(kind.per or "", ""))
    return Chart(
        stem="_".join(filter(None, (kind.stem, subject))),
        section=SECTIONS[kind.benchmarks[0] in ACCELERATED],
        title=": ".join(filter(None, (kind.title, ", ".join(conditions)))),
        conditions="; ".join(conditions),
        x=kind.x,
        panels=panels,
        series=[
            Series(name, [_sample(kind, row, categories, panels) for row in line])
            for name, line in zip(_names(lines, varying, rename), lines, strict=True)
        ],
        left_out=left_out,
        categories=tuple(map(rename, categories)),
    )


def _charts(kind: _Kind, rows: Sequence[Row], rename: Callable[[str], str]) -> Iterator[Chart]:
    own = [row for row in rows if row.get("benchmark") in kind.benchmarks]
    own = [row for row in own if kind.x is _KERNEL or positive(row, kind.x.column)]
    groups = [_lines(kind, group) for group in _grouped(own, [kind.per] if kind.per else [])]
    groups = [g for g in groups if _panels(kind, g)]
    for lines in groups[:MAX_FIGURES]:
        chart = _chart(kind, lines, rename)
        if len(groups) > MAX_FIGURES:
            chart.left_out.append(f"{len(groups) - MAX_FIGURES:,} more such figures left out.")
        yield chart


def compute_charts(rows: Iterable[Row], rename: Callable[[str], str]) -> list[Chart]:
    """In reading order. Rows of other kinds, and those without figures, are ignored."""
    measured = [
        row for row in rows if row["status"] == "ok" and row["kind"] in ("compute", "accel")
    ]
    return [chart for kind in _KINDS for chart in _charts(kind, measured, rename)]
