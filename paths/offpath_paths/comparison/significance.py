"""Whether two sets of repetitions differ by more than their noise, among many such tests."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean, median, variance
from typing import NamedTuple

from offpath_paths.findings.study import ASSUMED_NOISE

#: The weight, in repetitions, of what like points say about a point's noise.
_BORROWED = 4
_LEAST_NOISE = 0.002
#: An assumed deviation is not an estimate, and so has a normal distribution's tails.
_EXACT = 1000


class Trial(NamedTuple):
    a: Sequence[float]
    b: Sequence[float]
    #: Trials that share it are about as noisy as each other.
    family: Hashable


class _Mean(NamedTuple):
    value: float
    variance: float
    freedom: float


def _means(samples: Sequence[Sequence[float]], families: Sequence[Hashable]) -> list[_Mean]:
    """Of logarithms. Three repetitions often agree by chance, so each borrows from its family."""
    logs = [[math.log(value) for value in each] for each in samples]
    own = [variance(each) if each[1:] else None for each in logs]
    known = defaultdict(list)
    for family, each in zip(families, own, strict=True):
        if each is not None:
            known[family].append(each)
    # The median of such variances lies at about 0.7 of their mean.
    typical = {family: median(each) / math.log(2) for family, each in known.items()}
    means = []
    for values, spread, family in zip(logs, own, families, strict=True):
        if spread is None:
            means.append(_Mean(values[0], ASSUMED_NOISE**2, _EXACT))
            continue
        freedom, borrowed = len(values) - 1, min(_BORROWED, len(known[family]) - 1)
        pooled = (freedom * spread + borrowed * typical[family]) / (freedom + borrowed)
        error = max(pooled, _LEAST_NOISE**2) / len(values)
        means.append(_Mean(fmean(values), error, freedom + borrowed))
    return means


def adjusted_p_values(trials: Sequence[Trial]) -> list[float]:
    """Welch's t-test, two-sided, with Benjamini and Hochberg's correction. Values are positive."""
    from scipy import stats

    if not trials:
        return []
    families = [trial.family for trial in trials]
    scores, freedoms = [], []
    sides = _means([t.a for t in trials], families), _means([t.b for t in trials], families)
    for a, b in zip(*sides, strict=True):
        total = a.variance + b.variance
        scores.append(abs(a.value - b.value) / math.sqrt(total))
        freedoms.append(total**2 / (a.variance**2 / a.freedom + b.variance**2 / b.freedom))
    return list(map(float, stats.false_discovery_control(2 * stats.t.sf(scores, freedoms))))
