"""An application's alternatives as a table, for the terminal and the report."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from offpath import units
from offpath.app_columns import SERVED_BY
from offpath.results import Row
from offpath_paths.row_values import positive, spread
from offpath_plot.app_lineups import Entry, Lineup

_HEADER = ("alternative", "p50", "p99", "peak", "spread", "doubts", "served by")
_LEAST_SHARE = 0.005


@dataclass(frozen=True)
class AppTable:
    subject: list[str]
    conditions: str
    header: Sequence[str]
    cells: list[list[str]]
    #: A sentence for each plan, against the best single alternative, and for cores and bytes.
    gains: list[str]
    notes: list[str]
    caption: str
    rows: Sequence[Row]


def figure_of(row: Row | None, column: str, show: Callable[[float], str]) -> str:
    value = positive(row or {}, column)
    return "-" if value is None else show(value)


def served_by(row: Row) -> str:
    shares = {c.removeprefix(SERVED_BY): positive(row, c) or 0 for c in row if SERVED_BY in c}
    ranked = sorted(shares.items(), key=lambda each: -each[1])
    return ", ".join(f"{s:.0%} {n.replace('_', '-')}" for n, s in ranked if s >= _LEAST_SHARE)


def spread_of(entry: Entry) -> str:
    width = spread(entry.peak or {})
    return "-" if width is None else f"{width:.0%}"


def doubts_of(entry: Entry) -> str:
    doubts = (f for f in ("suspect", "oversubscribed") if any(row.get(f) for row in entry.rows))
    return ", ".join(doubts) or "-"


def _cells(entry: Entry) -> list[str]:
    return [
        entry.name,
        *(figure_of(entry.latency, c, units.format_duration) for c in ("p50_ns", "p99_ns")),
        figure_of(entry.peak, "ops_per_s", units.format_rate),
        spread_of(entry),
        doubts_of(entry),
        served_by(entry.rows[0]),
    ]


def notes_on(entries: Iterable[Entry]) -> list[str]:
    """Each note on the table's points, with the alternatives that have it."""
    having: dict[str, dict[str, None]] = {}
    for entry in entries:
        for row in filter(None, (entry.latency, entry.peak)):
            for note in filter(None, re.split(r"(?<=\.) ", str(row.get("notes") or ""))):
                having.setdefault(note, {})[entry.name] = None
    return [f"{', '.join(names)}: {note}" for note, names in having.items()]


def table_of(lineup: Lineup) -> AppTable:
    return AppTable(
        lineup.subject,
        lineup.conditions,
        _HEADER,
        list(map(_cells, lineup.entries)),
        [*lineup.gains, *lineup.savings, *lineup.traffic],
        notes_on(lineup.entries),
        f"Latencies are of {lineup.timed}, with one op in flight. The peak counts all ops, and the "
        "spread is the peak's.",
        lineup.rows,
    )
