"""What became of each point between two runs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal, get_args

from offpath.results import Results, Row
from offpath_paths.comparison.matching import match
from offpath_paths.comparison.significance import Trial, adjusted_p_values
from offpath_paths.row_values import positive, spread

#: The expected share of false alarms among the points that are reported.
FALSE_ALARMS = 0.05
_MAX_BESIDE = 16
_RATES = ("ops_per_s", "bytes_per_s")

Verdict = Literal["regression", "improvement", "inconclusive", "same", "unjudged"]


@dataclass
class Change:
    a: Row
    b: Row
    #: The column that was compared. None if the point failed in the second run.
    metric: str | None = None
    p_value: float | None = None
    verdict: Verdict = "regression"
    #: The rest of its mix, in the second run.
    beside: Sequence[Row] = ()

    @property
    def ratio(self) -> float:
        """Of the second run's figure to the first's."""
        before, after = (positive(row, self.metric or "") for row in (self.a, self.b))
        return (after or 0) / (before or 1)

    @property
    def gain(self) -> float:
        """Above 0 if the second run is better."""
        return self.ratio - 1 if self.metric in (*_RATES, None) else 1 - self.ratio


@dataclass
class Comparison:
    changes: list[Change]
    #: Points with figures that have none to compare with in the other run.
    only_in_a: list[Row]
    only_in_b: list[Row]
    threshold: float

    def by_size(self) -> list[Change]:
        """By verdict, and within each the largest change first."""
        order = get_args(Verdict)
        return sorted(self.changes, key=lambda each: (order.index(each.verdict), -abs(each.gain)))


def _metric(a: Row, b: Row) -> str | None:
    # A point that is held at a rate in a mix is background, whose latency swings with the others.
    is_rate = a.get("mode") == "throughput" or (a.get("mode") == "load" and a.get("mix"))
    for column in _RATES if is_rate else ("p50_ns", "mean_ns", "p99_ns", *_RATES):
        if positive(a, column) and (positive(b, column) or (is_rate and b.get(column) == 0)):
            return column
    return None


def _repetitions(results: Results, number: int, metric: str) -> list[float]:
    """An imported spread gives back the smallest and the largest."""
    values, row = results.repetitions(number, metric), results.rows[number]
    width, below = spread(row), row.get("spread_below")
    if len(values) == 1 and width is not None:
        low = 1 - (below if isinstance(below, int | float) else width / 2)
        values = [values[0] * share for share in (low, 1, low + width)]
    return values if min(values) > 0 else [median(values)]


def _verdict(change: Change, p_value: float, threshold: float) -> Verdict:
    if abs(change.gain) < threshold or not change.gain:
        return "same"
    if p_value > FALSE_ALARMS:
        return "inconclusive"
    return "improvement" if change.gain > 0 else "regression"


def compare(a: Results, b: Results, threshold: float) -> Comparison:
    """A change counts if it is significant and at least `threshold`, a share."""
    mixes: dict[object, list[Row]] = defaultdict(list)
    for row in b.rows:
        mixes[row.get("mix")].append(row)
    changes, tested, trials = [], [], []
    for first, second in match(a.rows, b.rows):
        before, after = a.rows[first], b.rows[second]
        metric = _metric(before, after)
        if not metric and (before["status"], after["status"]) != ("ok", "failed"):
            continue
        company = mixes[after["mix"]][:_MAX_BESIDE] if after.get("mix") else []
        change = Change(before, after, metric, beside=[r for r in company if r is not after])
        changes.append(change)
        if metric and (before["source"] == "emulated") != (after["source"] == "emulated"):
            change.verdict = "unjudged"
        elif metric and after[metric]:
            family = tuple(map(after.get, ("kind", "transport", "mode")))
            values = _repetitions(a, first, metric), _repetitions(b, second, metric)
            tested.append(change)
            trials.append(Trial(*values, family))
    for change, p_value in zip(tested, adjusted_p_values(trials), strict=True):
        change.p_value, change.verdict = p_value, _verdict(change, p_value, threshold)
    paired = {id(row) for change in changes for row in (change.a, change.b)}
    only_in_a, only_in_b = (
        [row for row in each.rows if row["status"] == "ok" and id(row) not in paired]
        for each in (a, b)
    )
    return Comparison(changes, only_in_a, only_in_b, threshold)
