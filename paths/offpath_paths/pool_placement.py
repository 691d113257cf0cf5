"""Which cores of a pool run each stage of a packet pipeline.

The gateway takes packets in, runs the stages that it has time for, and sends each packet to a
replica of every other stage and takes it back.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import NamedTuple

#: Of a core's time. The rest is for bursts, and for what the profile lacks.
USABLE = 0.85
MOST_REPLICAS = 63
#: Nodes whose costs differ by less than this count as equal, and the nearest comes first.
_ALIKE = 1.25
_BISECTIONS = 24

#: A node, and the number of one of its cores.
Core = tuple[str, int]
#: For each stage, its replicas. With none, the gateway runs it.
Replicas = tuple[tuple[Core, ...], ...]


class Costs(NamedTuple):
    """Of a pipeline on one node, for each packet that enters it."""

    stages_ns: Sequence[float]
    #: The gateway's CPU time to send it there and to take it back. The replica's is as much.
    hop_ns: float
    round_trip_ns: float


@dataclass(frozen=True)
class Demand:
    gateway: str
    intake_ns: float
    #: By node. One that is absent cannot run it.
    costs: Mapping[str, Costs]
    target_per_s: float = 0
    #: Stages that get just so many replicas.
    pinned: Mapping[int, int] = field(default_factory=dict)
    most_replicas: int = MOST_REPLICAS

    def replica_ns(self, stage: int, node: str) -> float:
        return self.costs[node].stages_ns[stage] + self.costs[node].hop_ns

    def gateway_ns(self, replicas: Sequence[Sequence[Core]]) -> float:
        return self.intake_ns + sum(
            max((self.costs[node].hop_ns for node, _ in its), default=own)
            for own, its in zip(self.costs[self.gateway].stages_ns, replicas, strict=True)
        )

    def capacity_per_s(self, replicas: Sequence[Sequence[Core]]) -> float:
        """A stage's replicas get equal shares, so the slowest sets their pace."""
        paces = (
            max(self.replica_ns(stage, node) for node, _ in its) / len(its)
            for stage, its in enumerate(replicas)
            if its
        )
        return USABLE * 1e9 / max((self.gateway_ns(replicas), *paces))


def replication(latencies: Sequence[float]) -> list[int]:
    """Meili's Algorithm 1: the stages before the shortest are replicated until they keep up with
    it, and so on with those after it."""
    counts: list[int] = []
    while rest := latencies[len(counts) :]:
        shortest = min(rest)
        last = max(place for place, each in enumerate(rest) if each == shortest)
        counts += [math.ceil(each / shortest) for each in rest[: last + 1]]
    return counts


class Placer:
    """For one application. `free` has no core of `current`, whose replicas stay where they can."""

    def __init__(
        self, demand: Demand, free: Mapping[str, Sequence[int]], current: Replicas = ()
    ) -> None:
        self._demand, self._free = demand, free
        self._stages = range(len(demand.costs[demand.gateway].stages_ns))
        self._current = current or ((),) * len(self._stages)

    @cached_property
    def _candidates(self) -> list[list[Core]]:
        """For each stage: its own cores; the fastest, and of those the nearest; other stages'."""
        demand = self._demand
        nodes = [node for node in demand.costs if self._free.get(node)]
        nodes.sort(key=lambda node: (node != demand.gateway, demand.costs[node].round_trip_ns))

        def best_first(stage: int) -> Iterator[Core]:
            costs = {node: demand.replica_ns(stage, node) for node in nodes}
            least = min(costs.values(), default=1)
            yield from self._current[stage]
            for node in sorted(nodes, key=lambda n: int(math.log(costs[n] / least, _ALIKE))):
                yield from ((node, core) for core in self._free[node])
            for other in (its for place, its in enumerate(self._current) if place != stage):
                yield from reversed(other)

        return [list(islice(best_first(stage), 2 * MOST_REPLICAS)) for stage in self._stages]

    def _given_out(
        self, away: Sequence[int], pace_ns: float, most_hop_ns: float = math.inf
    ) -> Replicas | None:
        """With those stages away from the gateway, each keeping up with `pace_ns`."""
        demand = self._demand
        fastest = [
            min((demand.replica_ns(stage, node) for node, _ in self._candidates[stage]), default=0)
            for stage in away
        ]
        # The target is a last stage, and the shortest, since none need be faster than that.
        least = replication([max(each, pace_ns) for each in (*fastest, 0)])
        replicas: list[list[Core]] = [[] for _ in self._stages]
        taken: set[Core] = set()
        for stage, count in zip(away, least, strict=False):
            own, wanted = replicas[stage], demand.pinned.get(stage, count)
            for core in self._candidates[stage]:
                if core in taken or demand.costs[core[0]].hop_ns > most_hop_ns:
                    continue
                own.append(core)
                if stage not in demand.pinned:
                    wanted = max(wanted, math.ceil(demand.replica_ns(stage, core[0]) / pace_ns))
                if len(own) >= wanted:
                    break
            taken.update(own)
            if len(own) < wanted or len(taken) > demand.most_replicas:
                return None
        return tuple(map(tuple, replicas))

    def place(self, target_per_s: float | None = None) -> Replicas | None:
        """The fewest stages leave the gateway, the slowest first. None if that is not enough."""
        demand = self._demand
        target = demand.target_per_s if target_per_s is None else target_per_s
        own = demand.costs[demand.gateway].stages_ns
        pinned = [stage for stage, count in demand.pinned.items() if count]
        others = sorted(set(self._stages) - set(demand.pinned), key=lambda stage: -own[stage])
        pace_ns = USABLE * 1e9 / max(target, 1e-9)
        for away in ([*pinned, *others[:count]] for count in range(len(others) + 1)):
            replicas = self._given_out(away, pace_ns)
            if replicas is None or demand.capacity_per_s(replicas) >= target:
                return replicas
            # The gateway may still have time for the hops to other nodes than the fastest.
            spare_ns = pace_ns - demand.intake_ns - sum(own) + sum(own[stage] for stage in away)
            if away and spare_ns > 0:
                replicas = self._given_out(away, pace_ns, spare_ns / len(away))
                if replicas and demand.capacity_per_s(replicas) >= target:
                    return replicas
        return None

    def best_per_s(self) -> float:
        """The highest target that can be met, or 0 if the pinned replicas find no cores."""
        low, high = 0.0, 1e9 / max(self._demand.intake_ns, 1)
        for _ in range(_BISECTIONS):
            middle = math.sqrt(max(low, 1) * high)
            low, high = (low, middle) if self.place(middle) is None else (middle, high)
        return low


def whole_pipeline_cores(demand: Demand) -> int:
    """If each stage had a core, and that pipeline were copied until the target is met."""
    stages = demand.costs[demand.gateway].stages_ns
    slowest = max(stages[0] + demand.intake_ns, *stages)
    return len(stages) * math.ceil(demand.target_per_s * slowest / (USABLE * 1e9))


def per_nic_cores(demand: Demand, cores_per_nic: int) -> int:
    """If it were given whole NICs, each of whose cores ran all stages."""
    return cores_per_nic * math.ceil(busy_cores(demand) / USABLE / cores_per_nic)


def busy_cores(demand: Demand) -> float:
    """The work itself, without hops or idle time."""
    return (
        demand.target_per_s * (demand.intake_ns + sum(demand.costs[demand.gateway].stages_ns)) / 1e9
    )
