"""The planner's rule: what any shares can carry, and how long their requests then take."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from offpath_paths.planning.profile import Resource
from offpath_paths.planning.queueing import Queueing
from offpath_paths.planning.regions import Hull, Region
from offpath_paths.planning.variants import Variant
from offpath_paths.planning.workload import Workload

#: Each variant's part of its class.
Shares = dict[Variant, float]
#: A resource, or a role for its cores.
Key = Resource | str
#: The rate at which a limit would be reached, with its name and what it is of.
Ceiling = tuple[float, str, tuple[Key, ...]]
#: A limit that only repeats a simpler one is not named.
_DISTINCT = 1 + 1e-6


def name_of(key: Key) -> str:
    return f"{key} cores" if isinstance(key, str) else str(key)


@dataclass(frozen=True)
class Budget:
    """The uses of these may add up to `most`."""

    keys: tuple[Key, ...]
    most: float
    name: str
    #: It holds only while this variant is in use.
    while_using: Variant | None = None
    #: Of those whose use does not count once.
    factors: Mapping[Key, float] = field(default_factory=dict)

    def factor(self, key: Key) -> float:
        return self.factors.get(key, 1)


@dataclass(frozen=True)
class Model:
    workload: Workload
    variants: Sequence[Variant]
    budgets: Sequence[Budget]
    regions: Sequence[Region]
    hulls: Sequence[Hull] = ()
    queueing: Mapping[Resource, Queueing] = field(default_factory=dict)

    @staticmethod
    def costs(shares: Shares) -> dict[Key, float]:
        """Each use, at one request of the workload a second."""
        total: dict[Key, float] = defaultdict(float)
        for variant, share in shares.items():
            for key, cost in variant.costs.items():
                total[key] += variant.request.weight * share * cost
        return total

    def ceilings(self, shares: Shares) -> Iterator[Ceiling]:
        costs = self.costs(shares)
        found = list(self._ceilings_of_few(shares, costs))
        yield from found
        for hull in self.hulls:
            if len(used := tuple(each for each in hull.group if costs.get(each))) > 2:
                rate = hull.reach([costs.get(each, 0) for each in hull.group])
                if rate * _DISTINCT < min(each[0] for each in found):
                    yield rate, " with ".join(map(str, used)), used

    def _ceilings_of_few(self, shares: Shares, costs: Mapping[Key, float]) -> Iterator[Ceiling]:
        for budget in self.budgets:
            holds = budget.while_using is None or shares.get(budget.while_using)
            used = tuple(key for key in budget.keys if costs.get(key))
            # With fewer in use it only repeats a simpler limit.
            is_whole = budget.factors.keys() < set(used) and (used[1:] or used == budget.keys)
            if holds and is_whole:
                yield (
                    budget.most / sum(budget.factor(k) * costs[k] for k in used),
                    budget.name,
                    used,
                )
        for region in self.regions:
            x, y = costs.get(region.first, 0), costs.get(region.second, 0)
            # Where one of them is at its own peak, that is the limit and not the pair.
            if x and y and (rate := region.reach(x, y)) * max(x, y) < 1 - 1e-9:
                yield rate, str(region), (region.first, region.second)

    def capacity(self, shares: Shares) -> float:
        return min(rate for rate, *_ in self.ceilings(shares))

    def latency_ns(self, shares: Shares, load_per_s: float | None = None) -> float | None:
        """The mean over all requests. None if a step's is not known, or the load is too high."""
        if not all(variant.latency_ns for variant in shares):
            return None
        idle = sum(v.request.weight * share * (v.latency_ns or 0) for v, share in shares.items())
        if load_per_s is None:
            return idle
        if load_per_s > self.capacity(shares) * (1 + 1e-4):
            return None
        costs = self.costs(shares)
        waited = (
            max(0, *(slope * costs.get(resource, 0) * load_per_s + at for slope, at in its.lines()))
            for resource, its in self.queueing.items()
        )
        return idle + sum(waited) / load_per_s

    def merit(self, shares: Shares | None) -> float:
        """By the workload's objective, where higher is better. 0 if it cannot be met."""
        if shares is None:
            return 0
        if self.workload.objective == "throughput":
            return self.capacity(shares)
        return 1 / (self.latency_ns(shares, self.workload.load_per_s) or math.inf)
