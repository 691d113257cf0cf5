"""One resource's best figures by size, and what lies between the sizes."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.findings.study import merit
from offpath_paths.row_values import positive, whole

#: How far a size may lie beyond those measured. A smaller op is never slower, so that is safer.
_MOST_ABOVE, _MOST_BELOW = 2, 8
#: Segments must gain this much, as a cliff must lose it.
_WORTH_SEGMENTING = 1.25
_AS_GOOD = 0.97


@dataclass(frozen=True)
class Peak:
    per_s: float
    #: Near it, with the largest segments and then the batch that needs the fewest threads.
    row: Row
    segment_bytes: int | None
    #: The least CPU time per op that a polling thread was seen to need, if any was timed.
    core_ns: float | None


@dataclass(frozen=True)
class Delay:
    typical_ns: float
    p99_ns: float | None
    row: Row


def _by_size(rows: Iterable[Row]) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[whole(row, "size_bytes") or 0].append(row)
    return dict(sorted(found.items()))


def _around(sizes: Sequence[int], size: int) -> tuple[int, int] | None:
    """The measured sizes on either side, which are equal at one of them and beyond the ends."""
    if not sizes or not sizes[0] / _MOST_BELOW <= size <= sizes[-1] * _MOST_ABOVE:
        return None
    place = bisect_left(sizes, size)
    above = sizes[min(place, len(sizes) - 1)]
    return (above if above <= size else sizes[max(place - 1, 0)]), above


def _threads(row: Row) -> int:
    return (whole(row, "threads") or 1) * (whole(row, "clients") or 1)


def _peak_of(rows: list[Row]) -> Peak:
    best = max(map(merit, rows))
    near = [row for row in rows if merit(row) >= _AS_GOOD * best]

    def fuss(row: Row) -> tuple[float, ...]:
        return -(whole(row, "segment_bytes") or math.inf), _threads(row), whole(row, "batch") or 1

    plainest = min(near, key=fuss)
    alike = (
        r for r in near if all(r.get(c) == plainest.get(c) for c in ("segment_bytes", "batch"))
    )
    row = max(alike, key=lambda each: (_threads(each), merit(each)))
    timed = [1e9 * _threads(each) / merit(each) for each in rows if each.get("initiator_cpu_ns")]
    return Peak(best, row, whole(row, "segment_bytes"), min(timed, default=None))


class Peaks:
    def __init__(self, rows: Iterable[Row]) -> None:
        self.rows = _by_size(rows)
        self.sizes = list(self.rows)
        self._at = {size: _peak_of(each) for size, each in self.rows.items()}

    def _interpolated(self, size: int) -> Peak | None:
        """Straight on logarithmic axes, which is exact for a fixed rate and a fixed bandwidth."""
        if not (ends := _around(self.sizes, size)):
            return None
        low, high = (self._at[each] for each in ends)
        along = math.log(size / ends[0], ends[1] / ends[0]) if ends[0] < ends[1] else 0
        per_s = low.per_s ** (1 - along) * high.per_s**along * min(ends[1] / size, 1)
        near = high if along > 0.5 else low
        core_ns = near.core_ns and near.core_ns * near.per_s / per_s
        return Peak(per_s, near.row, high.segment_bytes, core_ns)

    def at(self, size: int) -> Peak | None:
        """In segments, if a smaller size has much more bandwidth and none were measured."""
        found = self._interpolated(size)
        if found is None or found.row["op"] not in ("read", "write"):
            return found
        tried = (row.get("segment_bytes") for row in self.rows.get(size, ()))
        if row_values.is_local_copy(found.row) or any(tried):
            return found
        smaller = {s: s * p.per_s for s, p in self._at.items() if s < size and not p.segment_bytes}
        best = max(smaller.values(), default=0)
        if best < (_WORTH_SEGMENTING + (row_values.spread(found.row) or 0)) * size * found.per_s:
            return found
        segment = max(s for s, payload in smaller.items() if payload >= _AS_GOOD * best)
        piece, pieces = self._at[segment], size / segment
        core_ns = piece.core_ns and piece.core_ns * pieces
        return replace(piece, per_s=piece.per_s / pieces, segment_bytes=segment, core_ns=core_ns)


class Delays:
    def __init__(self, rows: Iterable[Row]) -> None:
        self._at = {size: max(each, key=merit) for size, each in _by_size(rows).items()}
        self.sizes = list(self._at)

    def at(self, size: int) -> Delay | None:
        """A fixed delay and a time per byte. Above the largest size, in proportion to it."""
        if not (ends := _around(self.sizes, size)):
            return None
        low, high = (self._at[each] for each in ends)
        along = (size - ends[0]) / (ends[1] - ends[0]) if ends[0] < ends[1] else 0

        def between(below: float | None, above: float | None) -> float | None:
            if not below or not above:
                return None
            return (below + along * (above - below)) * max(size / ends[1], 1)

        typical = between(row_values.latency_ns(low), row_values.latency_ns(high))
        p99 = between(positive(low, "p99_ns"), positive(high, "p99_ns"))
        return Delay(typical or 0, p99, high if along > 0.5 else low)
