"""A model as a linear program, with each frontier relaxed to a convex hull."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from offpath.errors import OffpathError
from offpath_paths.planning.model import Key, Model, Shares
from offpath_paths.planning.queueing import Point
from offpath_paths.planning.regions import Region, Span
from offpath_paths.planning.variants import Variant

#: A smaller share is the solver's rounding.
_LEAST_SHARE = 1e-5
_TIME_LIMIT_S = 20
_INFEASIBLE = 2

#: By variable.
Terms = dict[int, float]
Matrix = NDArray[np.float64]


class Relaxed(NamedTuple):
    #: Of the objective, where lower is better.
    value: float
    shares: Shares
    uses: dict[Region, Point]


@dataclass
class _Program:
    """Variables are not negative."""

    uppers: list[float] = field(default_factory=list)
    integers: list[bool] = field(default_factory=list)
    rows: list[tuple[Terms, float, float]] = field(default_factory=list)

    def variable(self, upper: float = np.inf, is_integer: bool = False) -> int:
        self.uppers.append(upper)
        self.integers.append(is_integer)
        return len(self.uppers) - 1

    def at_most(self, terms: Terms, bound: float) -> None:
        self.rows.append((terms, -np.inf, bound))

    def exactly(self, terms: Terms, value: float) -> None:
        self.rows.append((terms, value, value))

    def dense(self, rows: Sequence[Terms]) -> Matrix:
        matrix = np.zeros((len(rows), len(self.uppers)))
        for row, terms in zip(matrix, rows, strict=True):
            row[list(terms)] = list(terms.values())
        return matrix

    @cached_property
    def _constraints(self) -> tuple[Matrix, Matrix, Matrix]:
        rows, lows, highs = zip(*self.rows, strict=True)
        return self.dense(rows), np.array(lows), np.array(highs)

    def minimize(
        self, objective: Terms, at_most_one: Sequence[Matrix], zero: Sequence[int]
    ) -> list[float] | None:
        """With these further constraints, for this once. Nothing may be added after a call."""
        from scipy import optimize

        own, lows, highs = self._constraints
        matrix, uppers = np.vstack((own, *at_most_one)), np.array(self.uppers, dtype=float)
        ones = np.ones(len(matrix) - len(own))
        uppers[list(zero)] = 0
        found = optimize.milp(
            self.dense([objective])[0],
            integrality=np.array(self.integers, dtype=int),
            bounds=optimize.Bounds(0, uppers),
            constraints=(matrix, np.append(lows, -np.inf * ones), np.append(highs, ones)),
            options={"presolve": False, "mip_rel_gap": 1e-7, "time_limit": _TIME_LIMIT_S}
            if any(self.integers)
            else {"presolve": False},
        )
        if found.status == _INFEASIBLE:
            return None
        if not found.success:
            raise OffpathError(f"the solver gave up: {found.message}. Try fewer alternatives.")
        return list(map(float, found.x))


class Formulation:
    """Rates are in units of `scale`, which keeps the coefficients near 1."""

    def __init__(self, model: Model, load_per_s: float | None) -> None:
        self._model, self._program = model, _Program()
        by_class: dict[str, list[Variant]] = defaultdict(list)
        for variant in model.variants:
            by_class[variant.request.name].append(variant)
        alone = {v: 1 / max(v.costs.values()) for v in model.variants}
        highest = min(
            sum(map(alone.__getitem__, e)) / e[0].request.weight for e in by_class.values()
        )
        self._scale = load_per_s or min(
            max(map(alone.__getitem__, e)) / e[0].request.weight for e in by_class.values()
        )
        program, most = self._program, 1 if load_per_s else highest / self._scale
        self.total = program.variable(most)
        self.rates = {
            v: program.variable(min(alone[v] / self._scale, v.request.weight * most))
            for v in model.variants
        }
        if load_per_s:
            program.exactly({self.total: 1}, 1)
        for each in by_class.values():
            program.exactly(
                {self.total: -each[0].request.weight} | {self.rates[v]: 1 for v in each}, 0
            )
        self._uses: dict[Key, int] = {}
        for key in dict.fromkeys(key for variant in model.variants for key in variant.costs):
            self._uses[key] = program.variable(1)
            terms = {x: v.costs[key] * self._scale for v, x in self.rates.items() if key in v.costs}
            program.exactly(terms | {self._uses[key]: -1}, 0)
        self._switches: dict[Variant, int] = {}
        self.regions = [r for r in model.regions if {r.first, r.second} <= self._uses.keys()]
        self._planes = cache(self._make_planes)
        self._add_budgets()
        self._add_hulls()
        self._add_memory()

    def _switch(self, variant: Variant) -> int:
        """1 if the variant is in use."""
        if variant not in self._switches:
            self._switches[variant] = switch = self._program.variable(1, is_integer=True)
            rate = self.rates[variant]
            self._program.at_most({rate: 1 / self._program.uppers[rate], switch: -1}, 0)
        return self._switches[variant]

    def _add_budgets(self) -> None:
        for budget in self._model.budgets:
            terms: Terms = {self._uses[k]: budget.factor(k) for k in budget.keys if k in self._uses}
            if budget.while_using is None:
                self._program.at_most(terms, budget.most)
            elif budget.while_using in self.rates:
                self._program.at_most(
                    terms | {self._switch(budget.while_using): 1}, budget.most + 1
                )

    def _add_hulls(self) -> None:
        for hull in self._model.hulls:
            blend = [self._program.variable(1) for _ in hull.points]
            self._program.at_most(dict.fromkeys(blend, 1), 1)
            for resource, column in zip(hull.group, zip(*hull.points, strict=True), strict=True):
                if resource in self._uses:
                    covered = {part: -use for part, use in zip(blend, column, strict=True)}
                    self._program.at_most(covered | {self._uses[resource]: 1}, 0)

    def _add_memory(self) -> None:
        """Alternatives of one name share their memory, whatever their classes."""
        needs, limit = memory_needs(self._model.variants), self._model.workload.limits.soc_memory
        if sum(needs.values()) <= limit:
            return
        held = {name: self._program.variable(1) for name in needs}
        self._program.at_most({held[name]: size / limit for name, size in needs.items()}, 1)
        for variant in self._model.variants:
            if variant.alternative.soc_memory:
                self._program.at_most(
                    {self._switch(variant): 1, held[variant.alternative.name]: -1}, 0
                )

    def _make_planes(self, region: Region, span: Span) -> Matrix:
        x, y = self._uses[region.first], self._uses[region.second]
        return self._program.dense([{x: a, y: b} for a, b in region.half_planes(span)])

    def relax(
        self, objective: Terms, spans: Mapping[Region, Span], barred: Iterable[Variant]
    ) -> Relaxed | None:
        """Each frontier stands as the hull of its span, or of all of it."""
        planes = [self._planes(each, spans.get(each, each.whole)) for each in self.regions]
        values = self._program.minimize(objective, planes, [self.rates[each] for each in barred])
        if not values or values[self.total] <= 0:
            return None
        rates = {v: values[x] / values[self.total] for v, x in self.rates.items()}
        kept = {v: rate for v, rate in rates.items() if rate > _LEAST_SHARE * v.request.weight}
        sums: dict[str, float] = defaultdict(float)
        for variant, rate in kept.items():
            sums[variant.request.name] += rate
        if len(sums) < len(self._model.workload.classes):
            return None
        return Relaxed(
            sum(factor * values[x] for x, factor in objective.items()),
            {variant: rate / sums[variant.request.name] for variant, rate in kept.items()},
            {r: (values[self._uses[r.first]], values[self._uses[r.second]]) for r in self.regions},
        )

    def hold_total(self, least: float) -> None:
        self._program.at_most({self.total: -1}, -least)

    def waiting(self, unit_ns: float) -> Terms:
        """The time that queues add to the mean latency."""
        terms = {}
        for resource, queueing in self._model.queueing.items():
            if resource in self._uses:
                terms[waited := self._program.variable()] = 1.0
                for slope, intercept in queueing.lines():
                    per_request = self._scale * unit_ns
                    line = {self._uses[resource]: slope / per_request, waited: -1}
                    self._program.at_most(line, -intercept / per_request)
        return terms


def memory_needs(variants: Iterable[Variant]) -> dict[str, int]:
    """Of the SoC, by the alternative's name."""
    alternatives = sorted((each.alternative for each in variants), key=lambda a: a.soc_memory)
    return {each.name: each.soc_memory for each in alternatives if each.soc_memory}
