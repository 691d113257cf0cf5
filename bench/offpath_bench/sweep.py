"""Runs a suite's points in interleaved repetitions, and stores each as it finishes."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from offpath.records import Record
from offpath.store import Writer
from offpath.words import VERBS_TRANSPORTS
from offpath_bench.fleet import Fleet
from offpath_bench.path_probe import Blockage, probe_rdma
from offpath_bench.progress import Progress
from offpath_bench.request import Parameters, Request, with_defaults
from offpath_bench.testbed import Testbed
from offpath_bench.transfer import Outcome, run_transfer

_log = logging.getLogger(__name__)


def _planned_ns(request: Request) -> int:
    return int(request.parameters["warmup_ns"] + request.parameters["duration_ns"])


def _peak_probe(request: Request) -> Request:
    """The closed loop whose rate a load point's share refers to."""
    point = request.parameters
    dropped = ("load_share", "rate_per_s")
    return Request({k: v for k, v in point.items() if k not in dropped} | {"mode": "throughput"})


def _side_by_side(requests: Sequence[Request]) -> list[Request]:
    """Points that differ only in path and transport come together, since they will be compared."""
    alike: dict[str, list[Request]] = defaultdict(list)
    for request in requests:
        anywhere = replace(request, asked=request.asked | {"path": None, "transport": None})
        alike[anywhere.id].append(request)
    return [request for group in alike.values() for request in group]


def in_order(requests: Sequence[Request], repetition: int) -> Sequence[Request]:
    """The order changes, or a slow spell that recurs could pass for a property of one path."""
    if repetition == 0:
        return requests
    return _side_by_side(requests)[:: 1 if repetition % 2 else -1]


def record_of(
    testbed: Testbed, run_id: str, request: Request, repetition: int, outcome: Outcome
) -> Record:
    near, far = (testbed.with_role(role) for role in request.asked["path"].split("-"))
    return Record(
        run=run_id,
        request=request.id,
        repetition=repetition,
        label=request.label,
        settings={f"impair.{key}": f"{value:.12g}" for key, value in testbed.impair.items()},
        source="emulated" if testbed.impair else "measured",
        testbed=testbed.name,
        initiator="+".join(node.name for node in near[: request.asked.get("clients")]) or None,
        target=far[0].name if far else None,
        **vars(replace(outcome, device="model") if testbed.impair else outcome),
    )


class Sweeper:
    def __init__(self, fleet: Fleet, run_id: str, writer: Writer) -> None:
        self._fleet, self._run_id, self._writer = fleet, run_id, writer
        self._done: set[tuple[str, int]] = set()
        #: Points that were skipped, or that have failed since this sweep began.
        self._settled: set[str] = set()
        self._peaks: dict[str, float] = {}
        self._probes: dict[str, Blockage | Outcome] = {}
        self._warned: set[str | None] = set()

    def recall(self, requests: Sequence[Request], records: Iterable[Record]) -> None:
        """Takes up where stored records left off. What had failed is tried again."""
        by_id = {request.id: request for request in requests}
        for record in records:
            if record.status == "skipped":
                self._settled.add(record.request)
            elif record.status == "ok":
                self._done.add((record.request, record.repetition))
                if "peak_per_s" in record.context and record.request in by_id:
                    probe = _peak_probe(by_id[record.request])
                    self._peaks[probe.id] = record.context["peak_per_s"]

    def run(self, requests: Sequence[Request], repeat: int) -> None:
        """Every point runs once before any runs again, so that drift shows as spread."""
        work = [
            (request, repetition)
            for repetition in range(repeat)
            for request in in_order(requests, repetition)
            if (request.id, repetition) not in self._done and request.id not in self._settled
        ]
        with Progress(sum(_planned_ns(request) for request, _ in work), len(work)) as progress:
            began = time.monotonic_ns()
            for request, repetition in work:
                if request.id not in self._settled:
                    progress.begin(str(request))
                    outcome, measuring_ns = self._measure(request)
                    ended = time.monotonic_ns()
                    outcome.context["harness_ns"] = max(ended - began - measuring_ns, 0)
                    self._store(request, repetition, outcome)
                    began = ended
                progress.finish(_planned_ns(request))

    def _measure(self, request: Request) -> tuple[Outcome, int]:
        """The outcome, and the time spent warming up and measuring."""
        point, spent_ns, peak = request.parameters, 0, None

        def run(parameters: Parameters) -> Outcome:
            nonlocal spent_ns
            outcome = self._blocked(parameters) or run_transfer(self._fleet, parameters)
            if outcome.status == "ok":
                spent_ns += point["warmup_ns"] + outcome.metrics["window_ns"]
            return outcome

        if "load_share" in point:
            probe = _peak_probe(request)
            if probe.id not in self._peaks:
                probed = run(with_defaults(probe.asked))
                if probed.status != "ok":
                    return replace(probed, parameters=point), spent_ns
                self._peaks[probe.id] = probed.metrics["ops_per_s"] or 0
            peak = self._peaks[probe.id]
            point = point | {"rate_per_s": max(float(f"{point['load_share'] * peak:.3g}"), 1)}
        outcome = run(point)
        if peak is not None:
            outcome.context["peak_per_s"] = peak
        return outcome, spent_ns

    def _blocked(self, point: Parameters) -> Outcome | None:
        """A failure, at once, if the path's probe has shown that the point would only time out."""
        path = point["path"]
        if point["transport"] not in VERBS_TRANSPORTS or self._fleet.testbed.impair:
            return None
        if path not in self._probes:
            self._probes[path] = probe_rdma(self._fleet, path)
        found = self._probes[path]
        largest = max(point["size_bytes"], point.get("reply_bytes", 0))
        if isinstance(found, Blockage) and largest > found.passes_bytes:
            return Outcome(point, "failed", f"on {path}, {found.cause}. {found.fix}")
        return None

    def _store(self, request: Request, repetition: int, outcome: Outcome) -> None:
        testbed = self._fleet.testbed
        self._writer.append(record_of(testbed, self._run_id, request, repetition, outcome))
        if outcome.status != "ok":
            self._settled.add(request.id)
        if outcome.status == "failed" and outcome.reason not in self._warned:
            self._warned.add(outcome.reason)
            _log.warning("%s failed: %s", request, outcome.reason)
