"""The pool: what its runtime and a hop cost, and the times to fail over, rescale and place."""

import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from offpath.errors import OffpathError
from offpath.results import Results
from offpath.units import format_duration, format_rate
from offpath_bench.apps.packets.firewall_rules import built_in_rules
from offpath_paths.pool_placement import Costs, Demand, Placer
from peers.comparison import Comparison
from peers.programs import BUILD, INITIATOR_CPU, TARGET_CPU, output_of, run_offpath

_PROGRAMS = BUILD / "bench/peers/pool_programs"


def _loop_per_s(way: str, pipeline: str, size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rules").write_text(built_in_rules())
        words = (_PROGRAMS / "port_loop", way, pipeline, str(size), folder)
        return float(output_of("taskset", "-c", TARGET_CPU, *words))


def _hop_ns(way: str, transport: str, size: int) -> float:
    words = (way, transport, str(size), INITIATOR_CPU, TARGET_CPU)
    return float(output_of(_PROGRAMS / "hop_cost", *words))


def _disturbance_ns(cause: str) -> float:
    with tempfile.TemporaryDirectory() as out:
        run_offpath("app", "elasticity", "--cause", cause, "--no-report", "--out", out)
        figures = (row.get(f"{cause}_ns") for row in Results(Path(out)).rows)
        return float(next(filter(None, figures), "inf"))


def _placing_ns() -> float:
    draw = random.Random(1)
    free = {str(nic): list(range(8)) for nic in range(1000)}
    demands = []
    for gateway in draw.sample(list(free), 100):
        stages = [10 ** draw.uniform(1.5, 3.7) for _ in range(4)]
        costs = {
            nic: Costs(
                [each * draw.uniform(1, 1.5) for each in stages],
                *(draw.uniform(60, 90), draw.uniform(3000, 9000)),
            )
            for nic in free
        }
        demands.append(Demand(gateway, 40, costs, target_per_s=1e6))
        free[gateway].pop()
    began = time.monotonic_ns()
    for demand in demands:
        if (replicas := Placer(demand, free).place()) is None:
            raise OffpathError("an application has found no cores")
        for nic, core in (each for its in replicas for each in its):
            free[nic].remove(core)
    return time.monotonic_ns() - began


def comparisons() -> Iterator[Comparison]:
    output_of("cmake", "--build", BUILD, "--target", "port_loop", "hop_cost")
    for pipeline, size in (("firewall", 64), ("flow-monitor", 64), ("flow-monitor", 1500)):
        yield Comparison(
            f"`{pipeline}` on one core, frames of {size} B",
            "a hand-written loop",
            *(partial(_loop_per_s, way, pipeline, size) for way in ("pool", "hand")),
            format_rate,
            at_least=0.9,
        )
    for transport, size in (("shm", 64), ("shm", 1500), ("tcp", 64), ("tcp", 1500)):
        yield Comparison(
            f"Latency added by a hop, `{transport}`, {size} B",
            "the bare channel",
            *(partial(_hop_ns, way, transport, size) for way in ("pool", "bare")),
            format_duration,
            at_most=1.5,
        )
    for measure, ours, target_ns in (
        ("Failover from a frozen node", partial(_disturbance_ns, "failover"), 250e6),
        ("Rescale", partial(_disturbance_ns, "rescale"), 200e6),
        ("Placing 100 applications on 1,000 NICs, without etcd", _placing_ns, 1e9),
    ):
        yield Comparison(
            measure, "the target", ours, partial(float, target_ns), format_duration, at_most=1
        )
