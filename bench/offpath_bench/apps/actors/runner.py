"""Runs one repetition of a point, keeping the groups up for as long as they suit the next."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from offpath.app_columns import served_by
from offpath.records import Histogram
from offpath_bench import counters, figures
from offpath_bench.agent import Message
from offpath_bench.apps.actors.applications import Application
from offpath_bench.apps.actors.groups import Groups, Setup, moves_in, obstacle
from offpath_bench.apps.actors.ways import Way
from offpath_bench.apps.recording import AppPoint
from offpath_bench.apps.site import Site
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome
from offpath_bench.request import Parameters

_AUDIT_DEPTH = 64
_LED_ELSEWHERE = "Another replica led for a time, so the measured host had less to do."
_SHARED = "Some replicas or participants share a machine with each other or with the client."

Status = dict[str, Message]


@dataclass(frozen=True)
class Trial:
    way: Way
    point: AppPoint
    #: Whether the application's data is checked after it.
    is_last: bool


class Probe(NamedTuple):
    """A short run at full load."""

    ops_per_s: float
    #: By actor: its handlers' calls for each op, and the time of one.
    calls_per_op: dict[str, float]
    handler_ns: dict[str, float]


def _gain(before: Status, after: Status, figure: str) -> Counter[tuple[str, str]]:
    """By place and actor."""

    def totals(status: Status) -> Counter[tuple[str, str]]:
        return Counter(
            {(at, each["name"]): each[figure] for at in status for each in status[at]["actors"]}
        )

    return totals(after) - totals(before)


def _metrics(point: Parameters, reply: Message, before: Status, after: Status) -> figures.Metrics:
    metrics = figures.metrics_of(point | {"op": None}, reply, {"threads": []}, lossy=False)
    del metrics["bytes_per_s"], metrics["target_cpu_ns"]
    issued, rate = reply["threads"][0]["issued"] or 1, metrics["ops_per_s"] or 0
    for place in after:
        work_ns = max(after[place]["work_ns"] - before[place]["work_ns"], 0)
        metrics[f"{place}_cores"] = round(work_ns / issued * rate / 1e9, 4)
    handled = Counter[str]()
    for (place, _), count in _gain(before, after, "messages").items():
        handled[place] += count
    metrics |= {served_by(place): round(n / handled.total(), 6) for place, n in handled.items()}
    return metrics | {"retries": reply["tally"].get("retries", 0), "moves": len(moves_in(after))}


class Runner:
    def __init__(self, site: Site, application: Application, setup: Setup) -> None:
        self._site, self._application, self._setup = site, application, setup
        self._groups: Groups | None = None
        #: The loads are shares of this, so that every way gets the same rates.
        self.peak_per_s: float | None = None

    def stop(self) -> None:
        if self._groups:
            self._groups.stop()
        self._groups = None

    def _groups_for(self, way: Way) -> Groups:
        if not self._groups or self._groups.way != way:
            self.stop()
            self._groups = Groups(self._site, self._setup, way)
            self._groups.start()
            self._application.load(self._groups)
        return self._groups

    def _measure(self, groups: Groups, point: Parameters) -> tuple[Message, Status, Status]:
        timing = ("mode", "warmup_ns", "duration_ns", "rate_per_s", "depth")
        before = groups.status("measuring")
        reply = groups.ask(
            "measuring", "run", seed=1, **{c: point[c] for c in timing if c in point}
        )
        return reply, before, groups.status("measuring")

    def probe(self, way: Way, point: Parameters) -> Probe:
        """Raises `NodeError`."""
        try:
            reply, before, after = self._measure(self._groups_for(way), point)
        finally:
            self.stop()
        (thread,), calls = reply["threads"], _gain(before, after, "messages")
        busy_ns = _gain(before, after, "busy_ns")
        return Probe(
            thread["ops"] * 1e9 / thread["window_ns"],
            {name: count / thread["issued"] for (_, name), count in calls.items()},
            {name: busy_ns[at, name] / count for (at, name), count in calls.items()},
        )

    def _time(self, trial: Trial, outcome: Outcome) -> None:
        site, point, groups = self._site, outcome.parameters, self._groups_for(trial.way)
        if "load_share" in point and self.peak_per_s is not None:
            outcome.context["peak_per_s"] = self.peak_per_s
            point["rate_per_s"] = max(float(f"{point['load_share'] * self.peak_per_s:.3g}"), 1)
        outcome.device = groups.device
        counted = [] if outcome.device == "loopback" else site.nodes(trial.way.needs)
        earlier = {n.name: counters.read(site.fleet, n, site.transport) for n in counted}
        reply, before, after = self._measure(groups, point)
        later = {n.name: counters.read(site.fleet, n, site.transport) for n in counted}
        outcome.metrics = _metrics(point, reply, before, after)
        if latencies := reply.get("latencies"):
            outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
        outcome.oversubscribed = groups.placement.oversubscribed
        outcome.notes += figures.doubts_on(point | {"queue_pairs": 1, "batch": 1}, outcome.metrics)
        outcome.notes += [_LED_ELSEWHERE] * ("led_elsewhere" in reply["tally"])
        outcome.notes += [_SHARED] * (self._setup.groups > len(site.clients))
        places = {each["name"]: each["place"] for each in after["host"]["actors"]}
        outcome.context |= {"places": places, "directory": self._setup.directory}
        outcome.context |= self._setup.settings | groups.thresholds
        counters.judge(outcome, earlier, later)
        if trial.is_last:
            groups.ask("checking the data", "audit", depth=_AUDIT_DEPTH)
            self.stop()

    def run(self, trial: Trial) -> Outcome:
        outcome = Outcome(dict(trial.point.parameters))
        try:
            outcome.device = self._site.device(trial.way.needs, {})
            if reason := obstacle(self._site, trial.way):
                return replace(outcome, status="skipped", reason=reason)
            if "load_share" in outcome.parameters and self.peak_per_s is None:
                return replace(outcome, status="failed", reason="no peak could be measured")
            self._time(trial, outcome)
        except NodeError as error:
            self.stop()
            return self._site.failure(trial.point, outcome.device, error)
        return outcome
