"""Runs one repetition of a point, and turns what the primary counted into figures."""

from dataclasses import dataclass, replace

from offpath.app_columns import served_by
from offpath.records import Histogram
from offpath_bench import counters, figures
from offpath_bench.agent import Message, Refusal
from offpath_bench.apps.recording import AppPoint
from offpath_bench.apps.replication.chain import Chain, Setup
from offpath_bench.apps.replication.ways import Way
from offpath_bench.apps.site import Site
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome
from offpath_bench.request import Parameters
from offpath_paths.planning.replication_workload import DIRECT

_FEWEST_OPS = 10
_FEW_OPS = "Too few ops finished to trust the figures: raise the duration."
_SHARED = "Replicas share a machine and its disk, so a hop between them crosses no network."
_NO_DISKS = "On the model, the disks and the work of the host and the replica take no time."


@dataclass(frozen=True)
class Trial:
    way: Way
    point: AppPoint


def _metrics(point: AppPoint, reply: Message, is_emulated: bool) -> figures.Metrics:
    parameters: Parameters = point.parameters | {"op": None}
    metrics = figures.metrics_of(parameters, reply, {"threads": []}, lossy=False)
    del metrics["target_cpu_ns"]
    cpu_ns, carried = metrics.pop("initiator_cpu_ns"), reply["carried"]
    if cpu_ns and (ops := metrics["ops"]) and not is_emulated:
        mebibytes = ops * parameters["size_bytes"] / 2**20
        metrics["host_cpu_ns_per_mib"] = round(cpu_ns / mebibytes)
    total = sum(carried.values())
    metrics |= {served_by(name): round(n / total, 6) for name, n in carried.items() if n}
    if reply["soc_bytes_sent"]:
        metrics["compression_ratio"] = round((total - carried[DIRECT]) / reply["soc_bytes_sent"], 3)
    return metrics


class Runner:
    def __init__(self, site: Site, setup: Setup) -> None:
        self._site, self._setup, self._chain = site, setup, Chain(site, setup)

    def stop(self) -> None:
        self._chain.stop()

    def _obstacle(self, way: Way) -> str | None:
        site = self._site
        if site.is_emulated and self._setup.replicas > 1:
            return "the emulated card has no path between replicas"
        if site.is_emulated and way.needs.soc and not self._setup.modelled_bytes_per_s:
            return "the card's file has no soc.deflate_rate"
        return site.obstacle(way.needs)

    def _time(self, trial: Trial, outcome: Outcome) -> None:
        site, way = self._site, trial.way
        counted = [] if outcome.device in ("loopback", "model") else site.nodes(way.needs)
        before = {n.name: counters.read(site.fleet, n, site.transport) for n in counted}
        reply = self._chain.run(way, outcome.parameters)
        after = {n.name: counters.read(site.fleet, n, site.transport) for n in counted}
        if not way.plan and not reply["carried"].get(way.name):
            raise Refusal(site.host, "measuring", f"nothing went by {way.name}")
        self._chain.require_identical()
        outcome.device = site.device(way.needs, self._chain.opened)
        outcome.metrics = _metrics(trial.point, reply, site.is_emulated)
        sharing = -(-self._setup.replicas // len(site.clients))
        outcome.notes += [_SHARED] * (sharing > 1)
        outcome.oversubscribed = site.placement(
            way.needs, sharing, self._setup.soc_threads
        ).oversubscribed
        if latencies := reply.get("latencies"):
            outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
        if way.needs.soc:
            outcome.context["engine"] = self._chain.engine
        outcome.notes += [_FEW_OPS] * ((outcome.metrics["ops"] or 0) < _FEWEST_OPS)
        outcome.notes += [_NO_DISKS] * site.is_emulated
        counters.judge(outcome, before, after)
        if site.is_emulated and site.fleet.card_left_a_thread_behind():
            outcome.oversubscribed = True
            outcome.notes.append(figures.LEFT_BEHIND)

    def run(self, trial: Trial) -> Outcome:
        outcome = Outcome(dict(trial.point.parameters))
        try:
            outcome.device = self._site.device(trial.way.needs, {})
            if reason := self._obstacle(trial.way):
                return replace(outcome, status="skipped", reason=reason)
            self._time(trial, outcome)
        except NodeError as error:
            self.stop()
            return self._site.failure(trial.point, outcome.device, error)
        return outcome
