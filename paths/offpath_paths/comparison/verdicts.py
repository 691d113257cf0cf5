"""What became of each point between two runs."""

from dataclasses import dataclass
from statistics import median
from typing import Literal, get_args

from offpath.results import Results, Row
from offpath_paths.comparison.matching import match
from offpath_paths.comparison.significance import Trial, adjusted_p_values
from offpath_paths.row_values import positive

#: The expected share of false alarms among the points that are reported.
FALSE_ALARMS = 0.05
_RATES = ("ops_per_s", "bytes_per_s")

Verdict = Literal["regression", "improvement", "inconclusive", "same"]


@dataclass
class Change:
    a: Row
    b: Row
    #: The column that was compared. None if the point failed in the second run.
    metric: str | None = None
    p_value: float | None = None
    verdict: Verdict = "regression"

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
    columns = _RATES if a.get("mode") == "throughput" else ("p50_ns", "mean_ns", *_RATES)
    return next((c for c in columns if positive(a, c) and positive(b, c)), None)


def _repetitions(results: Results, number: int, metric: str) -> list[float]:
    values = results.repetitions(number, metric)
    return values if all(values) else [median(values)]


def _verdict(change: Change, p_value: float, threshold: float) -> Verdict:
    if abs(change.gain) < threshold:
        return "same"
    if p_value > FALSE_ALARMS:
        return "inconclusive"
    return "improvement" if change.gain > 0 else "regression"


def compare(a: Results, b: Results, threshold: float) -> Comparison:
    """A change counts if it is significant and at least `threshold`, a share."""
    changes, trials = [], []
    for first, second in match(a.rows, b.rows):
        before, after = a.rows[first], b.rows[second]
        if before["status"] == "ok" and after["status"] == "failed":
            changes.append(Change(before, after))
        elif metric := _metric(before, after):
            changes.append(Change(before, after, metric))
            family = tuple(map(after.get, ("kind", "transport", "mode")))
            values = _repetitions(a, first, metric), _repetitions(b, second, metric)
            trials.append(Trial(*values, family))
    tested = (change for change in changes if change.metric)
    for change, p_value in zip(tested, adjusted_p_values(trials), strict=True):
        change.p_value, change.verdict = p_value, _verdict(change, p_value, threshold)
    paired = {id(row) for change in changes for row in (change.a, change.b)}
    only_in_a, only_in_b = (
        [row for row in each.rows if row["status"] == "ok" and id(row) not in paired]
        for each in (a, b)
    )
    return Comparison(changes, only_in_a, only_in_b, threshold)
