"""Pools larger than the testbed: the controller's placement, on the profiles measured there."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from offpath import store
from offpath_bench import terminal
from offpath_bench.agent import Message
from offpath_bench.apps.packets.running import recording, started
from offpath_bench.apps.recording import AppPoint
from offpath_bench.figures import Metrics
from offpath_bench.outcome import Outcome
from offpath_bench.pool.members import Terms, demand_of
from offpath_bench.testbed import Testbed
from offpath_paths import pool_placement
from offpath_paths.pool_placement import Demand, Placer

CORES_PER_NIC = 8
_POOL_SIZES = (1, 2, 3, 4, 6, 8)
_LOADS = (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)


def _placer(measured: Demand, nics: int) -> Placer:
    free = {str(nic): range(nic == 0, CORES_PER_NIC) for nic in range(nics)}
    return Placer(measured, free)


def _alike(measured: Demand) -> Demand:
    """Every NIC runs the stages as the last node does. The first has the gateway."""
    other = list(measured.costs.values())[-1]
    own = measured.costs[measured.gateway]._replace(stages_ns=other.stages_ns)
    costs = {str(nic): other if nic else own for nic in range(_POOL_SIZES[-1])}
    return replace(measured, gateway="0", costs=costs)


def modelled(measured: Demand) -> Iterator[tuple[Message, Metrics]]:
    measured = _alike(measured)
    for nics in _POOL_SIZES:
        placer = _placer(measured, nics)
        best = placer.best_per_s()
        cores = 1 + sum(map(len, placer.place(best) or ()))
        yield (
            {"alternative": "pool", "pool_nics": nics},
            {"ops_per_s": best, "pool_cores": cores},
        )
    for load in _LOADS:
        demand = replace(measured, target_per_s=load * best)
        ways = {
            "pool": 1 + sum(map(len, placer.place(demand.target_per_s) or ())),
            "whole-pipeline": pool_placement.whole_pipeline_cores(demand),
            "per-nic": pool_placement.per_nic_cores(demand, CORES_PER_NIC),
        }
        for way, cores in ways.items():
            metrics: Metrics = {"ops_per_s": demand.target_per_s, "pool_cores": cores}
            metrics["efficiency_share"] = pool_placement.busy_cores(demand) / cores
            yield {"alternative": way, "load_share": load}, metrics


def measure(
    testbed: Testbed, terms: Terms, recipes: Mapping[str, Message], source: Message, directory: Path
) -> None:
    store.require_unused(directory)
    with started(testbed, terms) as pool, recording(pool.members, "scaling", directory) as recorder:
        nodes = list(pool.running)
        for pipeline, recipe in recipes.items():
            terminal.tell(f"Profiling {pipeline}.")
            profiles = pool.profiles(recipe, source)
            shared = {"app": "scaling", "operations": pipeline, "size_bytes": source["size_bytes"]}
            shared |= {"mode": "throughput", "transport": pool.members.transport}
            context = {
                "profiled_on": pool.device(nodes),
                "profiles": {node: its.model_dump() for node, its in profiles.items()},
            }
            for parameters, metrics in modelled(demand_of(nodes[0].name, profiles, {})):
                point = AppPoint(shared | parameters, nodes[:1], nodes[0])
                outcome = Outcome(point.parameters, device="model", metrics=metrics)
                outcome.context = context if parameters.get("pool_nics") == 1 else {}
                recorder.add(point, 0, outcome)
