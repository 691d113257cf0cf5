"""An application's alternatives as a table, for the terminal and the report."""

import re
from collections.abc import Callable

from offpath import units
from offpath.app_columns import SERVED_BY
from offpath.results import Row
from offpath_paths.row_values import positive, spread
from offpath_plot.app_lineups import Entry, Lineup

HEADER = ("alternative", "p50", "p99", "peak", "spread", "doubts", "served by")
_LEAST_SHARE = 0.005


def _figure(row: Row | None, column: str, show: Callable[[float], str]) -> str:
    value = positive(row or {}, column)
    return "-" if value is None else show(value)


def _served_by(row: Row) -> str:
    shares = {c.removeprefix(SERVED_BY): positive(row, c) or 0 for c in row if SERVED_BY in c}
    ranked = sorted(shares.items(), key=lambda each: -each[1])
    return ", ".join(f"{s:.0%} {n.replace('_', '-')}" for n, s in ranked if s >= _LEAST_SHARE)


def _cells(entry: Entry) -> list[str]:
    width = spread(entry.peak or {})
    doubts = [f for f in ("suspect", "oversubscribed") if any(row.get(f) for row in entry.rows)]
    return [
        entry.name,
        *(_figure(entry.latency, c, units.format_duration) for c in ("p50_ns", "p99_ns")),
        _figure(entry.peak, "ops_per_s", units.format_rate),
        "-" if width is None else f"{width:.0%}",
        ", ".join(doubts) or "-",
        _served_by(entry.rows[0]),
    ]


def caption(lineup: Lineup) -> str:
    return (
        f"Latencies are of {lineup.timed}, with one op in flight. The peak counts all ops, and the "
        "spread is the peak's."
    )


def notes(lineup: Lineup) -> list[str]:
    """Each note on the table's points, with the alternatives that have it."""
    having: dict[str, dict[str, None]] = {}
    for entry in lineup.entries:
        for row in filter(None, (entry.latency, entry.peak)):
            for note in filter(None, re.split(r"(?<=\.) ", str(row.get("notes") or ""))):
                having.setdefault(note, {})[entry.name] = None
    return [f"{', '.join(names)}: {note}" for note, names in having.items()]


def cells(lineup: Lineup) -> list[list[str]]:
    """Under `HEADER`."""
    return list(map(_cells, lineup.entries))
