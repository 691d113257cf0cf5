"""Tells whether a case is slower than plainer ones say that it has to be."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median, median_high
from typing import NamedTuple

from offpath_bench.explore.space import MIN_SIZE, Case

#: A case's ops per second, measured anew. None if it cannot be run.
Measure = Callable[[Case], float | None]

#: Of what was expected.
ANOMALOUS = 0.75
_TRIES = 3
_SIZE_STEP = 4
_BATCHES = (1, 4, 16)


class Expectation(NamedTuple):
    ops_per_s: float
    #: The plainer cases that it follows from.
    witnesses: tuple[Case, ...]


class Judge:
    """Plain cases are measured at every fourfold size, as they are needed.

    A rate against size bends only down on logarithmic axes, so the straight line between two
    sizes is a floor. So is the bandwidth of a smaller size, and the rate of a smaller batch.
    """

    def __init__(self, measure: Measure, max_size: int) -> None:
        self._measure = measure
        steps = range(math.ceil(math.log(max_size / MIN_SIZE, _SIZE_STEP)))
        self._sizes = sorted({*(min(MIN_SIZE * _SIZE_STEP**n, max_size) for n in steps), max_size})
        self._rates: dict[Case, list[float]] = defaultdict(list)
        self._unrunnable: set[Case] = set()

    def measure(self, case: Case) -> float:
        """0 if it cannot be run."""
        if case not in self._unrunnable and (rate := self._measure(case)):
            self._rates[case].append(rate)
            return rate
        self._unrunnable.add(case)
        return 0

    def _witnessed(self, case: Case) -> float:
        """Of two measurements at least, since one stall would lower the floor for good."""
        for _ in range(2 - len(self._rates[case])):
            self.measure(case)
        return median_high(self._rates[case] or [0])

    def _floors(
        self, case: Case, rate: Callable[[Case], float], closely: bool
    ) -> Iterator[Expectation]:
        size = case.size_bytes
        smaller = [each for each in self._sizes if each <= size]
        upper = next(each for each in self._sizes if each >= size)
        share = math.log(size / smaller[-1], upper / smaller[-1]) if upper > size else 0
        for batch in (each for each in _BATCHES if each <= case.batch):
            low, high = (Case(case.subject, each, batch=batch) for each in (smaller[-1], upper))
            if high.is_quick:
                yield Expectation(rate(low) ** (1 - share) * rate(high) ** share, (low, high))
            for plain in (low.at("size_bytes", each) for each in smaller[-2:]):
                yield Expectation(rate(plain) * plain.size_bytes / size, (plain,))
        if closely:
            plain = Case(case.subject, size)
            for twin in dict.fromkeys((plain, plain.at("batch", case.batch))):
                if twin != case:
                    yield Expectation(rate(twin), (twin,))

    def expectation(self, case: Case, closely: bool = True) -> Expectation:
        """`closely` also measures the case with plain knobs, which gives a higher floor."""
        return max(self._floors(case, self._witnessed, closely), key=lambda each: each.ops_per_s)

    def is_anomalous(self, case: Case, closely: bool = True) -> bool:
        """Only if it is slow on every try."""
        if not case.is_quick:
            return False
        limit = ANOMALOUS * self.expectation(case, closely).ops_per_s
        if any(rate >= limit for rate in self._rates[case]):
            return False
        return all(0 < self.measure(case) < limit for _ in range(_TRIES - len(self._rates[case])))

    def _anew(self, case: Case) -> tuple[float, float]:
        fresh = {each: self.measure(each) for each in self.expectation(case).witnesses}
        floors = self._floors(case, lambda each: fresh.get(each, 0), closely=True)
        return self.measure(case), max(floor.ops_per_s for floor in floors)

    def contrast(self, case: Case) -> tuple[float, float] | None:
        """Its rate and the expected one, if it stays slow in turns with its witnesses."""
        rates, expected = zip(*(self._anew(case) for _ in range(_TRIES)), strict=True)
        holds = 0 < max(rates) < ANOMALOUS * median(expected)
        return (median(rates), median(expected)) if holds else None
