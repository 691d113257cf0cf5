"""Turns the repetitions in a results directory into one row per point."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

from offpath import store
from offpath.columns import COLUMNS, METRICS, PARAMETER_BY_COLUMN, SPREADS, Value
from offpath.provenance import is_smartnic
from offpath.records import Histogram, Record

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Value]
_Description = tuple[tuple[str, Value], ...]


class _Repetition(NamedTuple):
    offset: int
    description: _Description
    status: str
    reason: str | None
    metrics: dict[str, int | float | None]
    oversubscribed: bool | None
    suspect: bool | None
    notes: list[str]


def _derived(record: Record) -> dict[str, float]:
    """A share of the peak becomes another rate in each run, and so counts as a figure."""
    rate = record.parameters.get("rate_per_s")
    is_derived = record.parameters.get("load_share") and record.status == "ok"
    return {"rate_per_s": rate} if is_derived and isinstance(rate, int | float) else {}


def _describe(record: Record) -> _Description:
    """All that tells one point from another."""
    described = {
        **record.parameters,
        "kind": record.kind,
        "mix": record.mix,
        "label": record.label,
        "source": record.source,
        "device": record.device,
        "testbed": record.testbed,
        "initiator": record.initiator,
        "target": record.target,
        "settings": "; ".join(f"{k}={v}" for k, v in sorted(record.settings.items())) or None,
    }
    varying = _derived(record)
    return tuple(sorted((k, v) for k, v in described.items() if v is not None and k not in varying))


def _read_points(directory: Path) -> Iterable[list[_Repetition]]:
    requests: dict[tuple[str, str], dict[int, _Repetition]] = defaultdict(dict)
    for offset, record in store.read_records(directory):
        requests[record.run, record.request][record.repetition] = _Repetition(
            offset,
            _describe(record),
            record.status,
            record.reason,
            record.metrics | _derived(record),
            record.oversubscribed,
            record.suspect,
            record.notes,
        )
    points: dict[tuple[_Description, str, str | None], list[_Repetition]] = defaultdict(list)
    for repetitions in requests.values():
        # One bad repetition spoils its point: the others alone would flatter it.
        bad = [each for each in repetitions.values() if each.status != "ok"]
        for each in bad[-1:] or repetitions.values():
            points[each.description, each.status, each.reason].append(each)
    return points.values()


def _summarize(repetitions: list[_Repetition]) -> Row:
    first = repetitions[0]
    row: Row = dict(first.description)
    row["status"], row["reason"] = first.status, first.reason
    row["smartnic"] = is_smartnic(str(row["source"]), str(row["device"]))
    if first.status != "ok":
        return row
    figures: dict[str, list[float]] = defaultdict(list)
    for each in repetitions:
        for name, value in each.metrics.items():
            if value is not None:
                figures[name].append(value)
    row.update((name, median(values)) for name, values in figures.items())
    row["repetitions"] = len(repetitions)
    leading = ("ops_per_s", "bytes_per_s") if row.get("mode") == "throughput" else ("p50_ns",)
    headline = next((figures[name] for name in (*leading, "mean_ns") if name in figures), [])
    if len(headline) > 1 and median(headline) > 0:
        row["spread"] = round((max(headline) - min(headline)) / median(headline), 4)
        row["spread_below"] = round(1 - min(headline) / median(headline), 4)
    for flag in ("oversubscribed", "suspect"):
        known = [getattr(each, flag) for each in repetitions if getattr(each, flag) is not None]
        row[flag] = any(known) if known else None
    row["notes"] = " ".join(dict.fromkeys(n for each in repetitions for n in each.notes)) or None
    return row


class Results:
    """A results directory, read once. Histograms stay on disk until asked for."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.run = store.read_run(directory)
        #: One per point, in the order first met. A column that does not apply may be absent.
        self.rows: list[Row] = []
        self._offsets: list[list[int]] = []
        for repetitions in _read_points(directory):
            self.rows.append(_summarize(repetitions))
            self._offsets.append([each.offset for each in repetitions])

    @property
    def columns(self) -> list[str]:
        """The declared columns, then any others that the rows have."""
        return list(dict.fromkeys((*COLUMNS, *(name for row in self.rows for name in row))))

    def frame(self) -> pd.DataFrame:
        """`rows` as a table whose index is the row's number. Missing numbers are NaN."""
        import pandas as pd

        numeric = [
            *METRICS,
            *SPREADS,
            *(c for c, each in PARAMETER_BY_COLUMN.items() if each.limits),
        ]
        table = pd.DataFrame(self.rows, columns=self.columns)
        table[numeric] = table[numeric].apply(pd.to_numeric, errors="coerce")
        return table

    def repetitions(self, row_number: int, metric: str) -> list[float]:
        """That metric in each of the point's repetitions that has it."""
        records = (store.read_record_at(self.directory, each) for each in self._offsets[row_number])
        return [value for record in records if (value := record.metrics.get(metric)) is not None]

    def histogram(self, row_number: int) -> Histogram | None:
        """The latencies of all the point's repetitions together, if it has any."""
        counts: Counter[int] = Counter()
        for offset in self._offsets[row_number]:
            histogram = store.read_record_at(self.directory, offset).histogram
            if histogram:
                counts.update(dict(zip(histogram.ns, histogram.counts, strict=True)))
        buckets = sorted(counts)
        return Histogram(ns=buckets, counts=[counts[ns] for ns in buckets]) if buckets else None
