"""Runs a suite's points in interleaved repetitions, and stores each as it finishes."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from offpath.records import Record
from offpath.store import Writer
from offpath.words import VERBS_TRANSPORTS
from offpath_bench.fleet import Fleet
from offpath_bench.micro import MicroPoint, run_micro
from offpath_bench.mix import Mix
from offpath_bench.outcome import Outcome
from offpath_bench.path_probe import Blockage, probe_rdma
from offpath_bench.progress import Progress
from offpath_bench.request import Parameters, Request, with_defaults
from offpath_bench.testbed import Testbed
from offpath_bench.transfer import run_together

#: What is run, and stored, as a whole.
Job = Request | Mix | MicroPoint

_log = logging.getLogger(__name__)


def members_of(job: Job) -> Sequence[Request]:
    """Its transfers."""
    if isinstance(job, MicroPoint):
        return []
    return job.members if isinstance(job, Mix) else [job]


def _peak_probe(request: Request) -> Request:
    """The closed loop whose rate a load point's share refers to."""
    point = request.parameters
    dropped = ("load_share", "rate_per_s")
    return Request({k: v for k, v in point.items() if k not in dropped} | {"mode": "throughput"})


def _side_by_side(jobs: Sequence[Job]) -> list[Job]:
    """Points that differ only in path and transport come together, since they will be compared."""
    alike: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        anywhere = job
        if isinstance(job, Request):
            anywhere = replace(job, asked=job.asked | {"path": None, "transport": None})
        alike[anywhere.id].append(job)
    return [job for group in alike.values() for job in group]


def in_order(jobs: Sequence[Job], repetition: int) -> Sequence[Job]:
    """The order changes, or a slow spell that recurs could pass for a property of one path."""
    if repetition == 0:
        return jobs
    return _side_by_side(jobs)[:: 1 if repetition % 2 else -1]


def record_of(
    testbed: Testbed, run_id: str, point: Request | MicroPoint, repetition: int, outcome: Outcome
) -> Record:
    fields: dict[str, Any]
    if isinstance(point, MicroPoint):
        node = next((each.name for each in testbed.with_role(point.role)), None)
        fields = {"kind": point.kind, "initiator": node}
    else:
        near, far = (testbed.with_role(role) for role in point.asked["path"].split("-"))
        outcome = replace(outcome, device="model") if testbed.impair else outcome
        fields = {
            "mix": point.mix,
            "settings": {f"impair.{key}": f"{value:.12g}" for key, value in testbed.impair.items()},
            "initiator": "+".join(n.name for n in near[: point.asked.get("clients")]) or None,
            "target": far[0].name if far else None,
        }
    return Record(
        run=run_id,
        request=point.id,
        repetition=repetition,
        label=point.label,
        source="emulated" if outcome.device == "model" else "measured",
        testbed=testbed.name,
        **fields,
        **vars(outcome),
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
        self._measuring_ns = 0

    def recall(self, jobs: Sequence[Job], records: Iterable[Record]) -> None:
        """Takes up where stored records left off. What had failed is tried again."""
        by_id = {member.id: member for job in jobs for member in members_of(job)}
        for record in records:
            if record.status == "skipped":
                self._settled.add(record.request)
            elif record.status == "ok":
                self._done.add((record.request, record.repetition))
                if "peak_per_s" in record.context and record.request in by_id:
                    probe = _peak_probe(by_id[record.request])
                    self._peaks[probe.id] = record.context["peak_per_s"]

    def run(self, jobs: Sequence[Job], repeat: int) -> None:
        """Every point runs once before any runs again, so that drift shows as spread."""
        work = [
            (job, repetition)
            for repetition in range(repeat)
            for job in in_order(jobs, repetition)
            if self._is_due(job, repetition)
        ]
        if not work:
            return
        with Progress(sum(job.planned_ns for job, _ in work), len(work)) as progress:
            for job, repetition in work:
                if self._is_due(job, repetition):
                    progress.begin(str(job))
                    self.run_once(job, repetition)
                progress.finish(job.planned_ns)

    def run_once(self, job: Job, repetition: int) -> list[Record]:
        """Measures and stores it."""
        began, self._measuring_ns = time.monotonic_ns(), 0
        records = [
            record_of(self._fleet.testbed, self._run_id, point, repetition, outcome)
            for point, outcome in self._outcomes(job)
        ]
        for record in records:
            record.context["harness_ns"] = max(time.monotonic_ns() - began - self._measuring_ns, 0)
            self._writer.append(record)
            if record.status != "ok":
                self._settled.add(record.request)
            if record.status == "failed" and record.reason not in self._warned:
                self._warned.add(record.reason)
                _log.warning("%s failed: %s", job, record.reason)
        return records

    def _outcomes(self, job: Job) -> Iterable[tuple[Request | MicroPoint, Outcome]]:
        if isinstance(job, MicroPoint):
            outcome = run_micro(self._fleet, job)
            self._measuring_ns += int(outcome.metrics.get("window_ns") or 0)
            return [(job, outcome)]
        return zip(members_of(job), self._measure(members_of(job)), strict=True)

    def _is_due(self, job: Job, repetition: int) -> bool:
        names = [member.id for member in members_of(job)] or [job.id]
        return any((n, repetition) not in self._done and n not in self._settled for n in names)

    def _run(self, points: Sequence[Parameters]) -> list[Outcome]:
        if blockage := next(filter(None, map(self._blockage, points)), None):
            return [Outcome(point, "failed", blockage) for point in points]
        outcomes = run_together(self._fleet, points)
        self._measuring_ns += points[0]["warmup_ns"] + (outcomes[0].metrics.get("window_ns") or 0)
        return outcomes

    def _measure(self, members: Sequence[Request]) -> list[Outcome]:
        points = [member.parameters for member in members]
        peaks = {}
        for number, member in enumerate(members):
            if "load_share" not in member.parameters:
                continue
            probe = _peak_probe(member)
            if probe.id not in self._peaks:
                (probed,) = self._run([with_defaults(probe.asked)])
                if probed.status != "ok":
                    return [replace(probed, parameters=each.parameters) for each in members]
                self._peaks[probe.id] = probed.metrics["ops_per_s"] or 0
            peaks[number] = self._peaks[probe.id]
            rate = float(f"{member.parameters['load_share'] * peaks[number]:.3g}")
            points[number] = member.parameters | {"rate_per_s": max(rate, 1)}
        outcomes = self._run(points)
        for number, peak in peaks.items():
            outcomes[number].context["peak_per_s"] = peak
        return outcomes

    def _blockage(self, point: Parameters) -> str | None:
        """Why the point would only time out, if the path's probe has shown that it would."""
        path = point["path"]
        if point["transport"] not in VERBS_TRANSPORTS or self._fleet.testbed.impair:
            return None
        if path not in self._probes:
            self._probes[path] = probe_rdma(self._fleet, path)
        found = self._probes[path]
        largest = max(point["size_bytes"], point.get("reply_bytes", 0))
        if isinstance(found, Blockage) and largest > found.passes_bytes:
            return f"on {path}, {found.cause}. {found.fix}"
        return None
