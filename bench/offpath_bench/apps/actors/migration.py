"""A load that rises beyond what the SoC can serve and falls again: its timeline, and the moves."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from offpath import store
from offpath.app_columns import PHASES
from offpath.units import format_size
from offpath_bench import terminal
from offpath_bench.agent import Message
from offpath_bench.apps import timeline
from offpath_bench.apps.actors.groups import Groups, Setup, moves_in, obstacle
from offpath_bench.apps.actors.replies import PROGRAM
from offpath_bench.apps.actors.ways import HOST, SOC, Way
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.running import run_on, site_for
from offpath_bench.apps.site import Site
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome
from offpath_bench.request import Parameters
from offpath_bench.testbed import Testbed

_ACTORS_PER_THREAD = 4
_BINS_PER_STAGE = 20


@dataclass(frozen=True)
class Job:
    ways: Sequence[Way]
    #: One for each stage: the share of the SoC's threads' time that the handlers need.
    loads: Sequence[float]
    stage_ns: int
    work_ns: int
    state_bytes: int
    threads: int
    transport: str | None
    label: str | None


class _Surge:
    def __init__(self, site: Site, job: Job, recorder: Recorder) -> None:
        self._site, self._job, self._recorder = site, job, recorder
        self._actors = _ACTORS_PER_THREAD * job.threads

    def _point(self, alternative: str, **more: object) -> AppPoint:
        site, job = self._site, self._job
        loads = ", ".join(f"{each:.0%}" for each in job.loads)
        parameters: Parameters = {
            "app": "migration",
            "alternative": alternative,
            "mode": "load",
            "transport": site.transport,
            "operations": f"{self._actors} actors of {format_size(job.state_bytes)}, at {loads} of "
            "what the SoC can serve",
            "work_ns": job.work_ns,
            "server_threads": job.threads,
            "duration_ns": job.stage_ns,
        }
        return AppPoint(parameters | more, site.clients[:1], site.soc or site.host, job.label)

    def _add(self, groups: Groups, point: AppPoint, outcome: Outcome, repetition: int = 0) -> None:
        outcome.device, outcome.oversubscribed = groups.device, groups.placement.oversubscribed
        self._recorder.add(point, repetition, outcome)

    def _record(self, groups: Groups, bins: Sequence[Message], status: dict[str, Message]) -> None:
        bin_ns = self._job.stage_ns / _BINS_PER_STAGE
        for number, each in enumerate(bins):
            point = self._point(groups.way.name, at_ns=round((number + 0.5) * bin_ns))
            self._add(groups, point, timeline.outcome_of(point.parameters, each, bin_ns))
        made = Counter[str]()
        for source, move in moves_in(status):
            point = self._point(f"move to {HOST if source == SOC else SOC}")
            metrics = dict(zip(PHASES, move["phases_ns"], strict=True))
            metrics |= {"moved_bytes": move["bytes"], "pause_ns": sum(move["phases_ns"])}
            self._add(groups, point, Outcome(point.parameters, metrics=metrics), made[source])
            made[source] += 1

    def run(self, way: Way) -> None:
        site, job, whole = self._site, self._job, self._point(way.name)
        device = site.device(way.needs, {})
        if reason := obstacle(site, way):
            return self._recorder.add(
                whole, 0, Outcome(whole.parameters, "skipped", reason, device)
            )
        settings = {
            "app": "migration",
            "actors": self._actors,
            "memory_bytes": job.state_bytes,
            "work_ns": job.work_ns,
            "rates": [load * job.threads * 1e9 / job.work_ns for load in job.loads],
            "stage_ns": job.stage_ns,
            "bins": _BINS_PER_STAGE * len(job.loads),
        }
        groups = Groups(site, Setup(settings, job.threads), way)
        terminal.tell(f"Measuring {way.name}.")
        try:
            groups.start()
            self._record(groups, groups.ask("measuring", "surge")["bins"], groups.status("ending"))
        except NodeError as error:
            self._recorder.add(whole, 0, site.failure(whole, device, error))
        finally:
            groups.stop()
        return None


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    with site_for(PROGRAM, testbed, "migration", job.transport, wants_soc=True) as site:
        run = run_on(site, "migration")
        with store.create(directory, run) as writer:
            surge = _Surge(site, job, Recorder(testbed, run.id, writer))
            for way in job.ways:
                surge.run(way)
