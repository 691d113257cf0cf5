"""How a resource's latency rises with its use, from points at a set load."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.row_values import positive

_KEPT_UP = 0.9

Point = tuple[float, float]


def upper_hull(points: Iterable[Point]) -> list[Point]:
    """By ascending x."""
    hull: list[Point] = []
    for x, y in sorted(points):
        while len(hull) > 1:
            (x0, y0), (x1, y1) = hull[-2:]
            if (x1 - x0) * (y - y0) < (y1 - y0) * (x - x0):
                break
            hull.pop()
        hull.append((x, y))
    return hull


@dataclass(frozen=True)
class Queueing:
    #: What `use` is a share of.
    peak_per_s: float
    #: Ascending from 0, with what each adds to the typical latency and to p99.
    uses: Sequence[float]
    added_ns: Sequence[float]
    added_p99_ns: Sequence[float]
    row: Row

    @property
    def most_use(self) -> float:
        return min(self.uses[-1], 1)

    def lines(self) -> list[Point]:
        """Slopes and intercepts, whose maximum is the nanoseconds waited in each second."""
        waited = (
            -use * self.peak_per_s * ns for use, ns in zip(self.uses, self.added_ns, strict=True)
        )
        hull = upper_hull(zip(self.uses, waited, strict=True))
        slopes = [((y0 - y1) / (x1 - x0), x0, -y0) for (x0, y0), (x1, y1) in pairwise(hull)]
        return [(slope, y - slope * x) for slope, x, y in slopes]

    def use_within(self, added_p99_ns: float) -> float:
        rising = np.maximum.accumulate(self.added_p99_ns)
        within = float(np.interp(added_p99_ns, rising, self.uses))
        return self.most_use if added_p99_ns >= rising[-1] else min(within, 1)


def _kept_up(row: Row) -> bool:
    offered = positive(row, "rate_per_s") or 0
    return (row_values.ops_per_s(row) or 0) > _KEPT_UP * offered and not row.get("unserved_ops")


def queueing_of(
    rows: Iterable[Row], peak_per_s: float, typical_ns: float, p99_ns: float
) -> Queueing | None:
    """`rows` are of one size. The tuning with the most loads is taken."""
    lines: dict[tuple[object, ...], dict[float, Row]] = defaultdict(dict)
    for row in filter(_kept_up, rows):
        if row_values.latency_ns(row):
            use = (row_values.ops_per_s(row) or 0) / peak_per_s
            lines[tuple(map(row.get, ("threads", "batch", "depth")))][use] = row
    line = dict(sorted(max(lines.values(), key=len, default={}).items()))
    if len(line) < 2:
        return None
    return Queueing(
        peak_per_s,
        [0, *line],
        [0, *(max((row_values.latency_ns(row) or 0) - typical_ns, 0) for row in line.values())],
        [0, *(max((positive(row, "p99_ns") or 0) - p99_ns, 0) for row in line.values())],
        line[max(line)],
    )
