"""Turns a report into records: one for each good row, and one for its failure."""

import math
from dataclasses import dataclass, field
from typing import Any

from offpath import units
from offpath.records import Record, fingerprint
from offpath_bench.importers.input_file import UnreadableError, storable_name
from offpath_bench.importers.perftest import figures
from offpath_bench.importers.perftest.report import Failure, Report, Row
from offpath_bench.importers.perftest.run_setup import Setup, describe

_LAST_SWEEP_SIZE = 2**23
_MESSAGES_IN_REASON = 3
#: Printed figures that have no column, and so are kept in a record's context.
_EXTRAS = ("iterations", "cpu_util", "bw_port1", "msgrate_port1", "bw_port2", "msgrate_port2")
#: No card takes this long over a small message.
_IMPLAUSIBLE_NS, _SMALL_BYTES = 1e6, 4096


@dataclass(frozen=True)
class Given:
    """What the user says about the logs."""

    path: str
    op: str | None = None
    device: str | None = None
    cpu_mhz: float | None = None


@dataclass
class Converted:
    records: list[Record] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def prints_no_table(report: Report) -> bool:
    """The target of a read or an atomic takes no part in timing it."""
    one_sided = report.op in ("read", "cas", "faa") and report.mode == "latency"
    return one_sided and report.is_target and not (report.columns or report.failures)


def _unfinished(report: Report, setup: Setup) -> Failure | None:
    """A run that hung or was killed leaves no message, only output that stops."""
    if not report.rows:
        return Failure(report.line, "the output ends before any result")
    sizes = [row.size for row in report.rows]
    is_sweep = len(sizes) > 1 and all(size == 2 << n for n, size in enumerate(sizes))
    stops_at_mtu = setup.parameters["transport"] in ("rdma-ud", "rdma-srd")
    stops_early = is_sweep and sizes[-1] < _LAST_SWEEP_SIZE and not stops_at_mtu
    if stops_early and report.test and not report.closed:
        return Failure(report.rows[-1].line, "the sweep stops short of 8MiB")
    return None


def _reason(report: Report, failures: list[Failure]) -> str:
    messages = list(dict.fromkeys(failure.message[:200] for failure in failures))
    reason = "; ".join(messages[:_MESSAGES_IN_REASON])
    above = [row for row in report.rows if row.line <= failures[0].line]
    return f"after {units.format_size(above[-1].size)}: {reason}" if above else reason


def _ticks_per_us(report: Report, op: str, given: Given) -> float:
    if not figures.counts_cycles(report, op):
        return 1
    if given.cpu_mhz is None:
        raise UnreadableError(
            report.file,
            "the latencies are CPU cycles (perftest's -C), whatever the header says. Give the "
            "cycle counter's frequency with --cpu-mhz, or run perftest without -C.",
            report.rows[0].line,
        )
    return given.cpu_mhz


def _extras(report: Report, row: Row) -> dict[str, Any]:
    printed = {name: row.figures.get(name, math.nan) for name in _EXTRAS}
    for direction, part in report.directions.items():
        printed[f"{direction}_bw_average"] = part.figures.get("bw_average", math.nan)
    return {name: value for name, value in printed.items() if math.isfinite(value)}


class _Converter:
    def __init__(self, report: Report, given: Given, run_id: str) -> None:
        self._report, self._given, self._run_id = report, given, run_id
        self._op = report.op or given.op
        self._setup = describe(report, given.path, self._op)
        self._device = "rxe" if self._setup.soft_roce else given.device or "unknown"
        self._warnings: list[str] = []

    def convert(self) -> Converted:
        report, given = self._report, self._given
        records = self._row_records() if report.rows else []
        unfinished = _unfinished(report, self._setup)
        if failures := report.failures or ([unfinished] if unfinished else []):
            records.append(self._failed(failures[0].line, _reason(report, failures), None))
        if given.device not in (None, self._device):
            self._warnings.append(
                f"The log shows Soft-RoCE, so --device {given.device} is ignored."
            )
        return Converted(records, self._warnings)

    def _row_records(self) -> list[Record]:
        report, op = self._report, self._op
        if op is None:
            cause = "the log does not name its verb. Give it with --op."
            raise UnreadableError(report.file, cause, report.line)
        if report.test and report.mode == "latency" and "latency" not in report.test:
            cause = "a burst latency is neither of one op in flight nor at a stated rate."
            raise UnreadableError(report.file, cause, report.line)
        if report.mode == "throughput":
            return [self._row(row, figures.throughput_figures(report, row)) for row in report.rows]
        ticks = _ticks_per_us(report, op, self._given)
        if ticks != 1:
            self._setup.notes.append(f"Converted from cycles at {ticks:g} MHz.")
        return [self._row(row, figures.latency_figures(row, op, ticks)) for row in report.rows]

    def _row(self, row: Row, found: figures.Figures) -> Record:
        if not found.metrics or row.figures.get("iterations") == 0:
            return self._failed(row.line, "the row's figures are zero or not numbers", row.size)
        slow = found.metrics.get("p50_ns", 0) > _IMPLAUSIBLE_NS and row.size <= _SMALL_BYTES
        if slow and not self._setup.soft_roce:
            found.doubts.append("Over 1ms for a small message: check that these are not cycles.")
        self._warnings += found.doubts
        return self._record(
            row.line,
            row.size,
            _extras(self._report, row),
            status="ok",
            metrics=found.metrics,
            histogram=found.histogram,
            notes=[*found.doubts, *self._setup.notes, *found.notes],
        )

    def _failed(self, line: int, reason: str, size: int | None) -> Record:
        return self._record(line, size, {}, status="failed", reason=reason)

    def _record(
        self, line: int, size: int | None, extras: dict[str, Any], **outcome: Any
    ) -> Record:
        parameters = dict(self._setup.parameters)
        if size is not None:
            parameters["size_bytes"] = size
            if self._op == "send" and self._report.mode == "latency":
                parameters["reply_bytes"] = size
        point: dict[str, Any] = {
            "parameters": parameters,
            "settings": self._setup.settings,
            "label": self._report.title,
            "device": self._device,
        }
        return Record(
            run=self._run_id,
            # With its reason in it, a failure cannot spoil another run of the same point.
            request=fingerprint({**point, "reason": outcome.get("reason")}),
            source="imported",
            context={"file": storable_name(self._report.file), "line": line, **extras},
            **point,
            **outcome,
        )


def convert(report: Report, given: Given, run_id: str) -> Converted:
    """Raises `UnreadableError` where the figures cannot be read without a guess."""
    return _Converter(report, given, run_id).convert()
