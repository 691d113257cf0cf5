"""Converts a printed row to nanoseconds of round trip, bytes and ops per second."""

import math
from collections import Counter
from dataclasses import dataclass, field

from offpath.records import Histogram
from offpath_bench.importers.input_file import UnreadableError
from offpath_bench.importers.perftest import table
from offpath_bench.importers.perftest.report import Report, Row

#: perftest times these as a ping-pong, and prints half of it.
HALVED_OPS = ("send", "write")

_LATENCIES = {
    "t_typical": "p50_ns",
    "t_avg": "mean_ns",
    "percentile_99": "p99_ns",
    "percentile_99_9": "p999_ns",
    "t_min": "min_ns",
    "t_max": "max_ns",
    "t_stdev": "stdev_ns",
}
_SINGLE_SAMPLES = ("t_min", "t_max", "t_typical", "percentile_99", "percentile_99_9")
_FEWEST_CYCLES = 25
_ITERATIONS_FOR_TAIL = {"p99_ns": (100, "p99"), "p999_ns": (10_000, "p99.9")}
#: Half of the last digit that perftest prints.
_BANDWIDTH_ROUNDING = 0.005
_RATE_ROUNDING_PER_S = 0.5
_TOLERATED_ROUNDING = 0.005


@dataclass
class Figures:
    """Without `metrics`, the row measured nothing."""

    metrics: dict[str, float] = field(default_factory=dict)
    histogram: Histogram | None = None
    notes: list[str] = field(default_factory=list)
    #: Notes that put the figures themselves in doubt, and so are also shown at once.
    doubts: list[str] = field(default_factory=list)


def _measured(row: Row, column: str) -> float | None:
    """perftest prints 0.00, nan or inf for what it did not measure."""
    value = row.figures.get(column, 0)
    return value if 0 < value < 1e18 else None


def counts_cycles(report: Report, op: str) -> bool:
    """Whether the latencies are -C's cycle counts, which stand under a "usec" header too."""
    options = report.command.options if report.command else {}
    if report.mode != "latency" or "tps_average" in report.columns or "duration" in options:
        return False
    if report.lists_cycles or "report-cycles" in options:
        return True
    # A single sample is a whole number of cycles. Three times in microseconds rarely all are.
    factor = 2 if op in HALVED_OPS else 1
    samples = [v for row in report.rows for c in _SINGLE_SAMPLES if (v := _measured(row, c))]
    whole = all((sample * factor).is_integer() for sample in samples)
    return whole and len(set(samples)) >= 3 and min(samples) >= _FEWEST_CYCLES


def _histogram(samples: Counter[float], scale: float) -> Histogram:
    counts: Counter[int] = Counter()
    for value, count in samples.items():
        counts[round(value * scale)] += count
    buckets = sorted(counts)
    return Histogram(ns=buckets, counts=[counts[ns] for ns in buckets])


def latency_figures(row: Row, op: str, ticks_per_us: float) -> Figures:
    """`ticks_per_us` is 1 unless the row counts cycles."""
    scale = 1000 / ticks_per_us * (2 if op in HALVED_OPS else 1)
    metrics = {
        metric: round(value * scale, 3)
        for column, metric in _LATENCIES.items()
        if (value := _measured(row, column))
    }
    if not {"p50_ns", "mean_ns"} & set(metrics):
        return Figures()
    figures = Figures(metrics)
    if per_s := _measured(row, "tps_average"):
        metrics.update(ops_per_s=per_s, bytes_per_s=round(per_s * row.size, 3))
    if row.samples:
        figures.histogram = _histogram(row.samples, scale)
        metrics["samples"] = row.samples.total()
    iterations = _measured(row, "iterations") or math.inf
    for metric, (needed, name) in _ITERATIONS_FOR_TAIL.items():
        if metric in metrics and iterations < needed:
            figures.notes.append(f"{name} is as printed, but from under {needed:,} iterations.")
    return figures


def _bandwidth_unit(report: Report, row: Row, figures: Figures) -> float:
    """The unit in which size x rate gives the printed bandwidth, else the header's."""
    bandwidth, rate = _measured(row, "bw_average"), _measured(row, "msgrate")
    stated = report.bandwidth_unit
    if rate:
        # The two units are 119 times apart, so a loose match cannot pick the wrong one.
        for unit in (stated, table.MEBIBYTES, table.GIGABITS):
            expected = row.size * rate * 1e6 / unit if unit else math.nan
            if unit and math.isclose(bandwidth or 0, expected, rel_tol=0.5, abs_tol=0.005):
                if stated and unit != stated:
                    figures.notes.append(
                        "The header names the wrong unit, as when only one end has "
                        "--report_gbits; size x rate gave the right one."
                    )
                return unit
    if stated:
        return stated
    cause = "the bandwidth has no unit, and size x MsgRate matches neither MiB/s nor Gb/s"
    raise UnreadableError(report.file, f"{cause}. Import the run's text output.", row.line)


def throughput_figures(report: Report, row: Row) -> Figures:
    """Raises `UnreadableError` if the bandwidth's unit cannot be told."""
    bandwidth, mpps = _measured(row, "bw_average"), _measured(row, "msgrate")
    if not (bandwidth or mpps) or not row.size:
        return Figures()
    figures = Figures()
    unit = _bandwidth_unit(report, row, figures)
    bytes_per_s = bandwidth * unit if bandwidth else (mpps or 0) * 1e6 * row.size
    ops_per_s = mpps * 1e6 if mpps else bytes_per_s / row.size
    gap = abs(bytes_per_s - ops_per_s * row.size)
    bandwidth_rounding, rate_rounding = _BANDWIDTH_ROUNDING * unit, _RATE_ROUNDING_PER_S * row.size
    if gap > _TOLERATED_ROUNDING * bytes_per_s:
        # "0.11 Gb/sec" or "0.000012 Mpps" has too few digits, and the other column has more.
        if gap > bandwidth_rounding + rate_rounding:
            figures.doubts.append("The printed bandwidth and message rate disagree.")
        elif bandwidth_rounding > rate_rounding:
            bytes_per_s = ops_per_s * row.size
        else:
            ops_per_s = bytes_per_s / row.size
    figures.metrics = {"bytes_per_s": round(bytes_per_s, 3), "ops_per_s": round(ops_per_s, 6)}
    if peak := _measured(row, "bw_peak"):
        figures.metrics["peak_bytes_per_s"] = round(peak * unit, 3)
    if report.is_json and report.bidirectional:
        figures.doubts.append(
            "If the run had --report-both, its JSON holds one direction's figures, not the sum."
        )
    return figures
