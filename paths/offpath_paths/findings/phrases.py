"""Figures and subjects in sentences."""

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.results import Row
from offpath_paths import row_values

#: From this size on, a throughput is read as a bandwidth.
_BULK_BYTES = 1024


def value(row: Row, column: str) -> str:
    return PARAMETER_BY_COLUMN[column].show(row_values.positive(row, column) or 0)


def size(row: Row) -> str:
    return value(row, "size_bytes")


def ops(row: Row) -> str:
    return f"{str(row['op']).upper()}s"


def subject(row: Row) -> str:
    return f"{row['path']} {row['transport']} {row['op']}"


def rate(ops_per_s: float, row: Row) -> str:
    """Of ops like that row's."""
    size_bytes = row_values.positive(row, "size_bytes") or 0
    if size_bytes < _BULK_BYTES:
        return units.format_rate(ops_per_s)
    return units.format_bandwidth(ops_per_s * size_bytes)


def figure(row: Row) -> str:
    if row["mode"] == "latency":
        return units.format_duration(row_values.latency_ns(row) or 0)
    return rate(row_values.ops_per_s(row) or 0, row)


def change(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio >= 3 else f"{ratio - 1:+.0%}"
