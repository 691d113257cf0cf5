"""Troubles the host for a while, by a hog or by load, and follows where the calls run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from offpath import store
from offpath_bench import terminal
from offpath_bench.apps import running, timeline
from offpath_bench.apps.active.nodes import Setup, obstacle
from offpath_bench.apps.active.replies import PROGRAM
from offpath_bench.apps.active.runner import Runner, metrics_of
from offpath_bench.apps.active.runner import measure as measure_point
from offpath_bench.apps.active.running import MOST_DEPTH
from offpath_bench.apps.active.ways import HOST, Way
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.site import Site
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome
from offpath_bench.testbed import Testbed

#: The three stages' shares of the host's peak.
CAUSES = {"hog": (0.2, 0.2, 0.2), "load": (0.2, 1.3, 0.2)}
_DESCRIPTIONS = {
    "hog": "20% of the host's peak, and for a time a hog on its core",
    "load": "20%, 130% and 20% of the host's peak",
}
_BINS_PER_STAGE = 40
_PROBE = {
    "mode": "throughput",
    "threads": 1,
    "depth": MOST_DEPTH,
    "warmup_ns": 10**7,
    "duration_ns": 10**8,
}


@dataclass(frozen=True)
class Job:
    ways: Sequence[Way]
    causes: Sequence[str]
    stage_ns: int
    threshold_ns: int
    transport: str | None
    label: str | None


class _Experiment:
    def __init__(self, site: Site, job: Job, recorder: Recorder) -> None:
        self._site, self._job, self._recorder = site, job, recorder
        self._setup = Setup({"app": "steering"}, 1, 1, job.threshold_ns)
        self._runner = Runner(site)
        self._peak_per_s = 0.0

    def _point(self, cause: str, way: Way, **more: object) -> AppPoint:
        parameters = {
            **{"app": "steering", "alternative": way.name, "mode": "load", "cause": cause},
            **{"transport": self._site.transport, "operations": _DESCRIPTIONS[cause]},
            **{"duration_ns": self._job.stage_ns, "delay_threshold_ns": self._job.threshold_ns},
        }
        return AppPoint(parameters | more, self._site.clients[:1], self._site.host, self._job.label)

    def _measure(self, cause: str, way: Way) -> None:
        if not self._peak_per_s:
            reply = measure_point(self._runner.nodes_for(self._setup, Way(HOST)), _PROBE)
            self._peak_per_s = metrics_of(_PROBE, reply)["ops_per_s"] or 1
        nodes, bin_ns = (
            self._runner.nodes_for(self._setup, way),
            self._job.stage_ns / _BINS_PER_STAGE,
        )
        reply = nodes.ask(
            "trouble",
            rates_per_s=[share * self._peak_per_s for share in CAUSES[cause]],
            has_hog=cause == "hog",
            stage_ns=self._job.stage_ns,
            bins=3 * _BINS_PER_STAGE,
        )
        outcomes = [
            timeline.outcome_of(
                self._point(cause, way, at_ns=round((n + 0.5) * bin_ns)).parameters, each, bin_ns
            )
            for n, each in enumerate(reply["bins"])
        ]
        if shifts := {name: figure for name, figure in reply.items() if name != "bins"}:
            outcomes.append(Outcome(self._point(cause, way).parameters, metrics=shifts))
        for each in outcomes:
            each.device, each.oversubscribed = nodes.device, nodes.placement.oversubscribed
            self._recorder.add(
                replace(self._point(cause, way), parameters=each.parameters), 0, each
            )

    def run(self, cause: str, way: Way) -> None:
        whole, device = self._point(cause, way), self._site.device(way.needs, {})
        if reason := obstacle(self._site, way):
            self._recorder.add(whole, 0, Outcome(whole.parameters, "skipped", reason, device))
            return
        terminal.tell(f"Measuring {way.name}, with {_DESCRIPTIONS[cause]}.")
        try:
            self._measure(cause, way)
        except NodeError as error:
            self._recorder.add(whole, 0, self._site.failure(whole, device, error))
        finally:
            self._runner.stop()


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    with running.site_for(PROGRAM, testbed, "steering", job.transport, wants_soc=True) as site:
        run = running.run_on(site, "steering")
        with store.create(directory, run) as writer:
            experiment = _Experiment(site, job, Recorder(testbed, run.id, writer))
            for cause, way in product(job.causes, job.ways):
                experiment.run(cause, way)
