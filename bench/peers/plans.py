"""What following a plan costs, and making one."""

import itertools
import random
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from offpath import store, words
from offpath.records import Record, Run
from offpath.results import Results
from offpath.units import format_duration
from offpath_paths.plan import make_plan
from offpath_paths.planning.workload import Workload, read_workload
from peers.comparison import Comparison
from peers.programs import output_of

_ROOT = Path(__file__).parents[2]
_OPS = words.OPS[:3]
_RESOURCES = [(path, "rdma", op) for path in words.CARD_PATHS for op in _OPS]
_RESOURCES += [("soc-host", "doca-dma", op) for op in _OPS[:2]]
_POINTS = 10_000


def _points(rng: random.Random) -> Iterator[tuple[dict[str, Any], str | None, dict[str, float]]]:
    """Every pair of resources in mixes, with noise, and then sweeps without end."""
    peaks = {each: rng.uniform(1e7, 1e8) for each in _RESOURCES}

    def point(resource: tuple[str, ...], size: int, mode: str = "throughput") -> dict[str, Any]:
        named = dict(zip(("path", "transport", "op"), resource, strict=True))
        return named | {"mode": mode, "size_bytes": size}

    for pair in itertools.combinations(_RESOURCES, 2):
        total = rng.uniform(0.8, 1.6)
        for share in (0.2, 0.4, 0.5, 0.6, 0.8):
            for each, part in zip(pair, (share, 1 - share), strict=True):
                rate = min(part * total, 1) * peaks[each] * rng.gauss(1, 0.01)
                yield point(each, 64), f"{pair} {share}", {"ops_per_s": rate}
    for depth, each, power in itertools.product(range(1, 99), _RESOURCES, range(3, 21)):
        rate = min(peaks[each], 2e10 / 2**power) * rng.gauss(1, 0.01)
        yield point(each, 2**power) | {"depth": depth}, None, {"ops_per_s": rate}
        latency = (1e11 / peaks[each] + 2**power / 20) * rng.gauss(1, 0.01)
        yield point(each, 2**power, "latency") | {"threads": depth}, None, {"p50_ns": latency}


def _results(folder: Path) -> Results:
    run = Run(origin="run")
    with store.create(folder, run) as writer:
        for number, (point, mix, metrics) in zip(
            range(_POINTS), _points(random.Random(1)), strict=False
        ):
            made_up = {"source": "emulated", "device": "model", "status": "ok"}
            writer.append(
                Record(
                    run=run.id,
                    request=str(number),
                    parameters=point,
                    mix=mix,
                    metrics=metrics,
                    **made_up,
                )
            )
    return Results(folder)


def _workload(seed: int) -> Workload:
    """Five classes of ten alternatives, each of one to three steps."""
    rng = random.Random(seed)

    def step() -> dict[str, Any]:
        return {
            "path": rng.choice(words.CARD_PATHS),
            "op": rng.choice(_OPS),
            "size": rng.randrange(16, 1024),
        }

    def ways() -> list[dict[str, Any]]:
        return [
            {"name": f"way {n}", "steps": [step() for _ in range(rng.randint(1, 3))]}
            for n in range(10)
        ]

    return read_workload(
        {
            "request": [
                {"name": f"class {n}", "weight": 1 + n, "alternative": ways()} for n in range(5)
            ]
        }
    )


def _planning_ns(results: Results, seeds: Iterator[int]) -> float:
    workload, start = _workload(next(seeds)), time.monotonic_ns()
    make_plan(results, workload)
    return time.monotonic_ns() - start


def _printed(program: Path, argument: str) -> float:
    return float(output_of(program, argument))


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        program, library = Path(name, "routing"), _ROOT / "build/core/paths/router"
        flags = (f"-I{_ROOT}/paths/router/include", f"-L{library}", f"-Wl,-rpath,{library}")
        source = Path(__file__).with_name("routing.cpp")
        output_of("g++", "-std=c++20", "-O2", source, *flags, "-loffpath-router", "-o", program)
        for peer, keys in (("map", "by number"), ("names", "by name")):
            yield Comparison(
                "A routing decision, 3 classes of 3 alternatives",
                f"`std::unordered_map` of 3, {keys}",
                partial(_printed, program, "route"),
                partial(_printed, program, peer),
                format_duration,
                at_most=1,
            )
        yield Comparison(
            "Planning 50 alternatives over 10,000 points, with the explanation",
            "Budget",
            partial(_planning_ns, _results(Path(name, "results")), itertools.count()),
            lambda: 2e9,
            format_duration,
            at_most=1,
        )
