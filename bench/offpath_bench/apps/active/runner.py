"""Runs one repetition of a point, keeping the nodes up for as long as they suit the next."""

from dataclasses import dataclass, replace

from offpath import provenance
from offpath.app_columns import served_by
from offpath.records import Histogram, fingerprint
from offpath_bench import counters, figures
from offpath_bench.agent import Message
from offpath_bench.apps.active.nodes import Nodes, Setup, obstacle
from offpath_bench.apps.active.ways import HOST, Way
from offpath_bench.apps.recording import AppPoint
from offpath_bench.apps.site import Site
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome
from offpath_bench.request import Parameters

_TIMING = ("mode", "warmup_ns", "duration_ns", "rate_per_s", "depth", "threads")


@dataclass(frozen=True)
class Trial:
    way: Way
    setup: Setup
    point: AppPoint


def measure(nodes: Nodes, point: Parameters) -> Message:
    return nodes.ask("run", **{column: point[column] for column in _TIMING if column in point})


def metrics_of(point: Parameters, reply: Message) -> figures.Metrics:
    plain = point | {"op": None, "size_bytes": 0}
    metrics, tally = figures.metrics_of(plain, reply, {"threads": []}, lossy=False), reply["tally"]
    del metrics["bytes_per_s"], metrics["target_cpu_ns"]
    ended = {place: tally[place] for place in ("host", "soc", "client") if tally[place]}
    calls = sum(ended.values()) or 1
    return metrics | {
        **{served_by(place): round(count / calls, 6) for place, count in ended.items()},
        "not_found_share": round(tally["not_found"] / (tally["gets"] or 1), 6),
        "network_bytes_per_op": round(tally["bytes"] / calls, 1),
        "round_trips_per_op": round(tally["round_trips"] / calls, 3),
    }


class Runner:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._nodes: Nodes | None = None
        self._peaks: dict[str, float] = {}

    def stop(self) -> None:
        if self._nodes:
            self._nodes.stop()
        self._nodes = None

    def nodes_for(self, setup: Setup, way: Way) -> Nodes:
        if not self._nodes or (self._nodes.setup, self._nodes.way) != (setup, way):
            self.stop()
            self._nodes = Nodes(self._site, setup, way)
            self._nodes.start()
        return self._nodes

    def _peak(self, nodes: Nodes, point: Parameters) -> float:
        """As first measured, so that a load is the same rate in each repetition."""
        probe = point | {"mode": "throughput", "load_share": None}
        if (name := fingerprint(probe)) not in self._peaks:
            self._peaks[name] = metrics_of(probe, measure(nodes, probe))["ops_per_s"] or 0
        return self._peaks[name]

    def _time(self, trial: Trial, outcome: Outcome) -> None:
        site, point, nodes = self._site, outcome.parameters, self.nodes_for(trial.setup, trial.way)
        if "load_share" in point:
            peak = outcome.context["peak_per_s"] = self._peak(nodes, point)
            point["rate_per_s"] = max(float(f"{point['load_share'] * peak:.3g}"), 1)
        outcome.device, outcome.oversubscribed = nodes.device, nodes.placement.oversubscribed
        counted = [] if outcome.device == "loopback" else site.nodes(trial.way.needs)
        before = {n.name: counters.read(site.fleet, n, site.transport) for n in counted}
        reply = measure(nodes, point)
        after = {n.name: counters.read(site.fleet, n, site.transport) for n in counted}
        outcome.metrics = metrics_of(point, reply)
        if latencies := reply.get("latencies"):
            outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
        outcome.notes += figures.doubts_on(point | {"queue_pairs": 1, "batch": 1}, outcome.metrics)
        outcome.notes += [provenance.SHM_ONE_SIDED] * (
            site.transport == "shm" and trial.way.name != HOST
        )
        counters.judge(outcome, before, after)

    def run(self, trial: Trial) -> Outcome:
        outcome = Outcome(dict(trial.point.parameters))
        try:
            outcome.device = self._site.device(trial.way.needs, {})
            if reason := obstacle(self._site, trial.way):
                return replace(outcome, status="skipped", reason=reason)
            self._time(trial, outcome)
        except NodeError as error:
            self.stop()
            return self._site.failure(trial.point, outcome.device, error)
        return outcome
