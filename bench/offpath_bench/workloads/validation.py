"""Runs a workload's steps under some shares, and finds the rate and the latency that they give."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement, product
from statistics import median

from offpath.errors import InputError, OffpathError
from offpath.records import Record
from offpath_bench import choices
from offpath_bench.fleet import Fleet
from offpath_bench.mix import Mix
from offpath_bench.request import Parameters, request_for
from offpath_bench.suite import MAX_MIX_POINTS
from offpath_bench.sweep import Sweeper
from offpath_bench.workloads.allotment import Stream, allot
from offpath_bench.workloads.needs import ACK_BYTES
from offpath_paths.plan_format import Baseline, Plan, StepPlan
from offpath_paths.validation_format import Trial

MAX_GRID = 300
_KEPT_UP = 0.97
#: An offer that is missed by less is made again, since it will bound the search.
_MAYBE_UNLUCKY = 0.7
_RESOLUTION = 1.03
_RISE = 1.15
_MAX_TRIES = 10
_CONFIRMATIONS = 2
_MOST_WORKING_THREADS = 64
#: A stream that uses less than this part of what the busiest does is not run.
_NEGLIGIBLE = 0.002

Named = dict[str, dict[str, float]]
Steps = Mapping[str, Mapping[str, list[StepPlan]]]


@dataclass
class _Load:
    """One size of one step, over all the requests that have it."""

    point: Parameters
    peak_per_s: float
    core_ns: float
    most_threads: int
    per_request: float = 0


def _loads_of(step: StepPlan) -> Iterator[tuple[_Load, float]]:
    for each in step.sizes:
        point: Parameters = {"path": step.path, "transport": step.transport, "op": step.op}
        point |= {"mode": "load", "size_bytes": each.size_bytes, "batch": step.batch or 1}
        optional = {
            "depth": step.depth,
            "inline_bytes": step.inline_bytes,
            "work_ns": round(step.cpu_ns),
        }
        point |= {column: value for column, value in optional.items() if value}
        if step.op == "send":
            point["reply_bytes"] = step.reply_bytes or ACK_BYTES
        if step.segment_bytes and step.segment_bytes < each.size_bytes:
            pieces = math.ceil(each.size_bytes / step.segment_bytes)
            piece = each.size_bytes // pieces
            point |= {"segment_bytes": piece, "size_bytes": piece * pieces}
        most = _MOST_WORKING_THREADS if step.cpu_ns else step.threads or 1
        yield _Load(point, each.peak_per_s, (each.core_ns or 0) + step.cpu_ns, most), each.weight


def grid_of(plan: Plan, steps: int) -> list[Named]:
    """Every way to divide each class among its usable alternatives, in that many steps."""
    usable = {r.name: [each.name for each in r.alternatives if each.standby] for r in plan.requests}
    count = math.prod(math.comb(steps + len(names) - 1, steps) for names in usable.values())
    if count > MAX_GRID:
        raise InputError(f"--grid {steps} gives {count:,} splits, and the limit is {MAX_GRID}")

    def divisions(names: list[str]) -> list[dict[str, float]]:
        counts = map(Counter, combinations_with_replacement(names, steps))
        return [{name: n / steps for name, n in each.items()} for each in counts]

    return [
        dict(zip(usable, each, strict=True)) for each in product(*map(divisions, usable.values()))
    ]


class Validator:
    """Each step is a stream at its own rate. A request's steps do not wait for each other."""

    def __init__(
        self,
        fleet: Fleet,
        sweeper: Sweeper,
        plan: Plan,
        limits: Mapping[str, float],
        duration_ns: int,
    ) -> None:
        self._fleet, self._sweeper, self._plan = fleet, sweeper, plan
        self._limits, self._duration_ns = limits, duration_ns
        self._repetitions: Counter[str] = Counter()

    def _loads(self, shares: Named, others: Steps) -> list[_Load]:
        found: dict[str, _Load] = {}
        for request in self._plan.requests:
            for each in (a for a in request.alternatives if shares[request.name].get(a.name)):
                part = (request.weight or 1) * shares[request.name][each.name]
                for step in others.get(request.name, {}).get(each.name, each.steps):
                    for load, weight in _loads_of(step):
                        found.setdefault(str(load.point), load).per_request += part * weight

        def use(load: _Load) -> float:
            return load.per_request * max(1 / load.peak_per_s, load.point.get("work_ns", 0) / 1e9)

        loads = [
            each
            for each in found.values()
            if use(each) > _NEGLIGIBLE * max(map(use, found.values()))
        ]
        if len(loads) > MAX_MIX_POINTS:
            raise InputError(
                f"{len(loads)} different steps would run at once; the limit is {MAX_MIX_POINTS}"
            )
        return loads

    def _offer(self, loads: list[_Load], rate: float, label: str) -> tuple[float, list[Record]]:
        """The rate of whole requests that came through."""
        streams = []
        for each in loads:
            own = float(f"{max(rate * each.per_request, 1):.4g}")
            point = each.point | {"rate_per_s": own, "duration_ns": self._duration_ns}
            point = choices.settle(self._fleet, [point])[0]
            streams.append(Stream(point, own * each.core_ns / 1e9, each.most_threads))
        mix = Mix(
            "validate",
            tuple(request_for(p, label) for p in allot(self._fleet, streams, self._limits)),
        )
        records = self._sweeper.run_once(mix, self._repetitions[mix.id])
        self._repetitions[mix.id] += 1
        if bad := next((each for each in records if each.status != "ok"), None):
            raise OffpathError(f"{label} cannot be run: {bad.reason}")
        through = (
            (r.metrics["ops_per_s"] or 0) / e.per_request
            for r, e in zip(records, loads, strict=True)
        )
        return min(rate, *through), records

    def _peak(self, loads: list[_Load], guess: float, label: str) -> float:
        """Raises the offer until a stream falls behind, then bisects."""
        offer, best, best_offer, too_high = guess, 0.0, guess, math.inf
        kept_up = 0.0
        for _ in range(_MAX_TRIES):
            through = self._offer(loads, offer, label)[0]
            if _MAYBE_UNLUCKY * offer < through < _KEPT_UP * offer:
                through = max(through, self._offer(loads, offer, label)[0])
            best, best_offer = max((best, best_offer), (through, offer))
            if through >= _KEPT_UP * offer:
                kept_up = offer
            else:
                too_high = offer
            if too_high <= max(best, kept_up) * _RESOLUTION**2:
                break
            floor = max(best, kept_up, offer / 8)
            offer = offer * _RISE if too_high == math.inf else math.sqrt(floor * too_high)
        # The best of several tries is partly luck.
        again = (self._offer(loads, best_offer, label)[0] for _ in range(_CONFIRMATIONS))
        return median((best, *again))

    def _at_load(self, loads: list[_Load], rate: float, label: str) -> tuple[float, float | None]:
        def once() -> tuple[float, float]:
            through, records = self._offer(loads, rate, label)
            times = (r.metrics.get("p50_ns") or math.inf for r in records)
            return through, sum(ns * e.per_request for ns, e in zip(times, loads, strict=True))

        through, latency = map(
            median, zip(*(once() for _ in range(1 + _CONFIRMATIONS)), strict=True)
        )
        return through, latency if through >= _KEPT_UP * rate and latency < math.inf else None

    def trial(self, kind: str, name: str, shares: Named, its: Baseline | None = None) -> Trial:
        """Without `its`, the steps are the plan's."""
        predicted = its or (self._plan.predicted if kind == "plan" else None)
        loads, planned = (
            self._loads(shares, its.steps if its else {}),
            self._plan.predicted.ops_per_s or 1,
        )
        found = Trial(kind=kind, name=name, shares=shares)
        if predicted:
            found.predicted_per_s = predicted.ops_per_s
        if self._plan.objective == "latency":
            found.predicted_ns = predicted.latency_ns if predicted else None
            found.measured_per_s, found.measured_ns = self._at_load(loads, planned, name)
        else:
            found.measured_per_s = self._peak(loads, found.predicted_per_s or planned, name)
        heaviest = max(loads, key=lambda each: each.per_request / each.peak_per_s)
        seconds = self._duration_ns / 1e9 / self._fleet.testbed.slowdown
        found.ops = max(round(found.measured_per_s * heaviest.per_request * seconds), 1)
        return found
