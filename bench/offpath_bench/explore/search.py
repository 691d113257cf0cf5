"""Tries random cases, reduces each slow one to the parameters that matter, and bounds those."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass

from offpath_bench.explore.judge import Judge, Measure
from offpath_bench.explore.space import KNOBS, MIN_SIZE, Case, Subject, draw

#: Bisection ends at neighbouring values, or when they are within this ratio.
_RESOLUTION = 1.02
_PROBE_BYTES = 64
#: Cases in a row that needed no measuring, after which nothing is left to try.
_EXHAUSTED = 10_000


class OutOfTime(Exception):
    """What a `Measure` raises to end the search."""


@dataclass(frozen=True)
class Anomaly:
    #: Only the knobs that matter are turned.
    case: Case
    #: By column, the first and last values that are slow. None where it is slow to the end.
    bounds: dict[str, tuple[int | None, int | None]]
    ops_per_s: float
    expected_per_s: float
    #: What the expected rate follows from.
    witnesses: tuple[Case, ...]

    def covers(self, case: Case) -> bool:
        return case.subject == self.case.subject and all(
            (low or 0) / _RESOLUTION <= getattr(case, column) <= (high or math.inf) * _RESOLUTION
            for column, (low, high) in self.bounds.items()
        )


class Search:
    def __init__(self, measure: Measure, max_size: int, seed: int) -> None:
        self._judge, self._max_size = Judge(measure, max_size), max_size
        self._rng = random.Random(seed)
        self.anomalies: list[Anomaly] = []
        #: A slow case that time ran out on.
        self.unfinished: Case | None = None
        self.tried = 0

    def run(self, subjects: Sequence[Subject]) -> None:
        """Until `measure` raises `OutOfTime`."""
        try:
            size = min(_PROBE_BYTES, self._max_size)
            runnable = [each for each in subjects if self._judge.measure(Case(each, size))]
            seen, idle = set[Case](), 0
            while runnable and idle < _EXHAUSTED:
                case, idle = draw(self._rng, runnable, self._max_size), idle + 1
                if case not in seen and not self._is_known(case):
                    seen.add(case)
                    idle = 0
                    self._try(case)
        except OutOfTime:
            pass

    def _is_known(self, case: Case) -> bool:
        return any(each.covers(case) for each in self.anomalies)

    def _try(self, case: Case) -> None:
        is_slow = self._judge.is_anomalous(case, closely=False) and self._judge.contrast(case)
        self.tried += 1
        if not is_slow:
            return
        self.unfinished = case
        case = self._reduced(case)
        if not self._is_known(case):
            ends = {"size_bytes": (MIN_SIZE, self._max_size)} | {k: KNOBS[k] for k in case.turned}
            bounds = {
                column: (self._edge(case, column, low), self._edge(case, column, high))
                for column, (low, high) in ends.items()
            }
            if figures := self._judge.contrast(case):
                limited = {column: each for column, each in bounds.items() if any(each)}
                witnesses = self._judge.expectation(case).witnesses
                found = Anomaly(case, limited, *figures, witnesses)
                # If its witnesses would be slow too, the machine changed speed in between.
                if not any(map(found.covers, witnesses)):
                    self.anomalies.append(found)
        self.unfinished = None

    def _reduced(self, case: Case) -> Case:
        for knob in case.turned:
            plainer = case.at(knob, KNOBS[knob][0])
            case = plainer if self._judge.is_anomalous(plainer) else case
        return case

    def _edge(self, case: Case, column: str, end: int) -> int | None:
        """The last slow value on the way to `end`. None if there is no fast one that can be run."""
        slow, fast = getattr(case, column), end
        while not case.at(column, fast).is_quick:
            fast = max(fast // 2, slow)
        if fast == slow or self._judge.is_anomalous(case.at(column, fast)):
            return None
        while abs(fast - slow) > 1 and max(fast / slow, slow / fast) > _RESOLUTION:
            middle = round(math.sqrt(fast * slow))
            is_slow = self._judge.is_anomalous(case.at(column, middle))
            slow, fast = (middle, fast) if is_slow else (slow, middle)
        return int(slow)
