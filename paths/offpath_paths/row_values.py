"""Typed reads of a result row. Imported rows may hold only one figure of a pair."""

from offpath.app_columns import ACTOR_APPS, PACKET_APPS
from offpath.results import Row

_SENDING_APPS = (*ACTOR_APPS, *PACKET_APPS, "scaling", "elasticity")


def positive(row: Row, column: str) -> float | None:
    """None for zero as well: it cannot be ranked by ratio or put on a logarithmic axis."""
    value = row.get(column)
    return value if isinstance(value, int | float) and value > 0 else None


def whole(row: Row, column: str) -> int | None:
    value = row.get(column)
    return int(value) if isinstance(value, int | float) else None


def text(row: Row, column: str) -> str | None:
    value = row.get(column)
    return None if value is None else str(value)


def latency_column(row: Row) -> str | None:
    """Where the row's typical round trip is: the median, or else the mean."""
    return next((column for column in ("p50_ns", "mean_ns") if positive(row, column)), None)


def latency_ns(row: Row) -> float | None:
    return positive(row, latency_column(row) or "")


def bytes_per_s(row: Row) -> float | None:
    ops, size = positive(row, "ops_per_s"), positive(row, "size_bytes")
    return positive(row, "bytes_per_s") or (ops * size if ops and size else None)


def ops_per_s(row: Row) -> float | None:
    payload, size = positive(row, "bytes_per_s"), positive(row, "size_bytes")
    return positive(row, "ops_per_s") or (payload / size if payload and size else None)


def spread(row: Row) -> float | None:
    """Zero is a spread; None means a single repetition."""
    value = row.get("spread")
    return float(value) if isinstance(value, int | float) else None


def is_local_copy(row: Row) -> bool:
    only_sends = row.get("op") == "send" or row.get("app") in _SENDING_APPS
    return row.get("transport") == "shm" and not only_sends
