"""The rows of one origin, and how far their figures can be told apart."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import NormalDist, median, quantiles

from offpath.provenance import is_stand_in
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.findings.reproduction import command_for
from offpath_paths.sweeps import find_sweeps

#: The standard deviation, as a share, of a figure that was measured once.
ASSUMED_NOISE = 0.03
#: A difference counts from this many standard errors. A run has hundreds of chances to err.
SURE = 4
_LEAST_NOISE = 0.002
_FEWEST_BENDS = 12
_NORMAL = NormalDist()

Line = list[Row]


def merit(row: Row) -> float:
    """Ops per second: at the peak, or with one in flight. 0 if the row has no such figure."""
    if row["mode"] == "latency":
        return 1e9 / (row_values.latency_ns(row) or math.inf)
    return row_values.ops_per_s(row) or 0


def payload(row: Row) -> float:
    return merit(row) * (row_values.positive(row, "size_bytes") or 0)


def _repetitions(row: Row) -> int:
    """An imported spread came from at least two."""
    return max(row_values.whole(row, "repetitions") or 1, 1 if row.get("spread") is None else 2)


def _deviation(row: Row) -> float | None:
    """Of one repetition, from the range of all."""
    count, spread = _repetitions(row), row_values.spread(row)
    if spread is None or count < 2:
        return None
    return math.log1p(spread) / (2 * _NORMAL.inv_cdf((count - 0.375) / (count + 0.25)))


def _roughness(lines: Iterable[Line]) -> float:
    """On logarithmic axes a true curve bends only down, so upward bends show the noise."""
    bends = []
    for line in lines:
        spots = [(math.log(payload(row) / merit(row)), math.log(merit(row))) for row in line]
        for (x0, y0), (x1, y1), (x2, y2) in zip(spots, spots[1:], spots[2:], strict=False):
            share = (x1 - x0) / (x2 - x0)
            bends.append((y0 + share * (y2 - y0) - y1) / math.hypot(1, share, 1 - share))
    return quantiles(bends)[2] / _NORMAL.inv_cdf(0.75) if len(bends) >= _FEWEST_BENDS else 0


class Study:
    """Transfer rows with figures that share a source and a testbed."""

    def __init__(self, rows: Sequence[Row], testbed: str) -> None:
        #: What `--testbed` takes to measure them again.
        self.testbed = testbed
        self.mixed = [row for row in rows if row.get("mix")]
        self.alone = [
            row for row in rows if not row.get("mix") and row["mode"] != "load" and merit(row)
        ]
        #: Oversubscribed rows measure the scheduler too.
        self.sound = [row for row in self.alone if not row.get("oversubscribed")]
        self.whole = [row for row in self.sound if not row.get("segment_bytes")]
        self.segmented = [row for row in self.sound if row.get("segment_bytes")]
        deviations = defaultdict(list)
        for row in self.sound:
            if (deviation := _deviation(row)) is not None:
                deviations[row["transport"], row["mode"]].append(deviation)
        self._typical = {key: median(each) for key, each in deviations.items()}
        once = (row for row in self.whole if _deviation(row) is None)
        self._unrepeated = max(ASSUMED_NOISE, _roughness(find_sweeps(once, "size_bytes")))

    def error(self, row: Row) -> float:
        """The standard error of the logarithm of the row's figure."""
        own = _deviation(row)
        if own is None:
            return self._unrepeated
        # A few repetitions often agree by chance.
        typical = self._typical.get((row["transport"], row["mode"]), 0)
        count = _repetitions(row)
        of_median = 1 if count < 3 else math.sqrt(math.pi / 2)
        return max(max(own, typical) * of_median / math.sqrt(count), _LEAST_NOISE)

    def is_sure(self, ratio: float, least: float, *rows: Row) -> bool:
        """Whether a ratio of these rows' figures is above `least`, and above their noise."""
        return ratio >= least and math.log(ratio) >= SURE * math.hypot(*map(self.error, rows))

    def beats(self, row: Row, other: Row, least: float) -> bool:
        return self.is_sure(merit(row) / merit(other), least, row, other)

    def lines(self, x: str, *with_x: str, mode: str = "throughput") -> list[Line]:
        rows = (row for row in self.whole if row["mode"] == mode)
        return [line for line in find_sweeps(rows, x, *with_x) if len(line) > 1]

    def command(self, *rows: Row) -> str:
        return command_for(rows, self.testbed)


def may_be_a_card(row: Row) -> bool:
    """Only then can a difference between paths be put down to a card's parts."""
    return not is_stand_in(str(row["device"]))
