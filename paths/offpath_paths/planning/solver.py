"""Finds the best shares, by linear programming. Integers come in only where they are needed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from offpath.errors import OffpathError
from offpath_paths.planning.model import Key, Model, Shares
from offpath_paths.planning.regions import Region
from offpath_paths.planning.variants import Variant

#: A smaller share is the solver's rounding.
_LEAST_SHARE = 1e-5
_TOLERANCE = 1e-6
_TIE = 1e-8
_TIME_LIMIT_S = 20
_INFEASIBLE = 2

#: By variable.
Terms = dict[int, float]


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

    def minimize(self, objective: Terms) -> list[float] | None:
        from scipy import optimize

        costs, matrix = np.zeros(len(self.uppers)), np.zeros((len(self.rows), len(self.uppers)))
        for row, terms in zip(
            (costs, *matrix), (objective, *(r[0] for r in self.rows)), strict=True
        ):
            row[list(terms)] = list(terms.values())
        _, lows, highs = zip(*self.rows, strict=True)
        found = optimize.milp(
            costs,
            integrality=np.array(self.integers, dtype=int),
            bounds=optimize.Bounds(0, self.uppers),
            constraints=optimize.LinearConstraint(matrix, lows, highs),
            options={"mip_rel_gap": 1e-7, "time_limit": _TIME_LIMIT_S},
        )
        if found.status == _INFEASIBLE:
            return None
        if not found.success:
            raise OffpathError(f"the solver gave up: {found.message}. Try fewer alternatives.")
        return list(map(float, found.x))


class _Formulation:
    """Rates are in units of `scale`, which keeps the coefficients near 1."""

    def __init__(self, model: Model, load_per_s: float | None, is_single: bool) -> None:
        self._model, self._program = model, _Program()
        self._is_single = is_single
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
        self._exact: set[object] = set()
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
            terms: Terms = {self._uses[key]: 1 for key in budget.keys if key in self._uses}
            if budget.while_using is None:
                self._program.at_most(terms, budget.most)
            elif budget.while_using in self.rates:
                self._program.at_most(
                    terms | {self._switch(budget.while_using): 1}, budget.most + 1
                )
        for region in self._model.regions:
            if region.first in self._uses and region.second in self._uses:
                for a, b in region.half_planes():
                    terms = {self._uses[region.first]: a, self._uses[region.second]: b}
                    self._program.at_most(terms, 1)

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
            if variant.alternative.name in held:
                self._program.at_most(
                    {self._switch(variant): 1, held[variant.alternative.name]: -1}, 0
                )

    def _add_exact(self, region: Region) -> None:
        """The uses lie under one of the frontier's pieces."""
        program, picks = self._program, {}
        under: list[Terms] = [{self._uses[region.first]: 1}, {self._uses[region.second]: 1}]
        for piece in pairwise(region.points):
            pick, *weights = program.variable(1, True), program.variable(1), program.variable(1)
            picks[pick] = 1.0
            program.exactly({pick: -1} | dict.fromkeys(weights, 1), 0)
            for weight, point in zip(weights, piece, strict=True):
                under[0][weight], under[1][weight] = -point[0], -point[1]
        program.exactly(picks, 1)
        for terms in under:
            program.at_most(terms, 0)

    def _tighten(self, values: list[float], shares: Shares) -> bool:
        """Adds the integer constraints that this solution breaks. False if there are none."""
        before = len(self._exact)
        rivals: dict[object, list[Variant]] = defaultdict(list)
        for variant in self.rates:
            rivals[variant.request.name if self._is_single else variant.key].append(variant)
        for key, each in rivals.items():
            if key not in self._exact and sum(variant in shares for variant in each) > 1:
                self._exact.add(key)
                self._program.at_most({self._switch(variant): 1 for variant in each}, 1)
        for region in self._model.regions:
            x, y = (
                values[self._uses[r]] if r in self._uses else 0
                for r in (region.first, region.second)
            )
            if region not in self._exact and region.reach(x, y) < 1 - _TOLERANCE:
                self._exact.add(region)
                self._add_exact(region)
        return len(self._exact) > before

    def solve(self, objective: Terms) -> tuple[Shares, float] | None:
        """The shares, and the total rate in units of the scale."""
        while (values := self._program.minimize(objective)) and values[self.total] > 0:
            rates = {v: values[x] / values[self.total] for v, x in self.rates.items()}
            kept = {v: r for v, r in rates.items() if r > _LEAST_SHARE * v.request.weight}
            sums: dict[str, float] = defaultdict(float)
            for variant, rate in kept.items():
                sums[variant.request.name] += rate
            shares = {variant: rate / sums[variant.request.name] for variant, rate in kept.items()}
            if not self._tighten(values, shares):
                return (
                    (shares, values[self.total])
                    if len(sums) == len(self._model.workload.classes)
                    else None
                )
        return None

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


def _slowness(model: Model) -> Mapping[Variant, float]:
    """Latency; or without it, the steps, and among equals no offload."""
    if all(variant.latency_ns for variant in model.variants):
        return {variant: variant.latency_ns or 0 for variant in model.variants}
    return {v: len(v.legs) + v.alternative.is_offload / 2 for v in model.variants}


def _is_complete(model: Model) -> bool:
    return len({v.request.name for v in model.variants}) == len(model.workload.classes)


def fastest(model: Model, is_single: bool = False, break_ties: bool = False) -> Shares | None:
    """The shares with the highest rate. With `is_single`, each class has one alternative."""
    if not _is_complete(model):
        return None
    form = _Formulation(model, None, is_single)
    if (found := form.solve({form.total: -1})) is None:
        return None
    if break_ties:
        form.hold_total(found[1] * (1 - _TIE))
        slowness = _slowness(model)
        least = min(slowness.values())
        found = form.solve({x: slowness[v] / least for v, x in form.rates.items()}) or found
    return found[0]


def best(model: Model, is_single: bool = False, break_ties: bool = False) -> Shares | None:
    """By the workload's objective. None if that cannot be met."""
    if model.workload.objective == "throughput" or not _is_complete(model):
        return fastest(model, is_single, break_ties)
    form, slowness = _Formulation(model, model.workload.load_per_s, is_single), _slowness(model)
    least = min(slowness.values())
    found = form.solve(
        {x: slowness[v] / least for v, x in form.rates.items()} | form.waiting(least)
    )
    return found[0] if found else None
