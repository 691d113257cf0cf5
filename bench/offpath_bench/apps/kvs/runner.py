"""Runs one repetition of a trial, keeping its store up for as long as that suits the next."""

import math
from dataclasses import replace

from offpath.records import fingerprint
from offpath_bench import counters
from offpath_bench.agent import Message, Refusal
from offpath_bench.apps.kvs import figures
from offpath_bench.apps.kvs.cluster import Cluster
from offpath_bench.apps.kvs.history import HistoryFile
from offpath_bench.apps.kvs.replies import PROGRAM
from offpath_bench.apps.kvs.trials import Trial
from offpath_bench.apps.kvs.ways import Way
from offpath_bench.apps.program import Processes
from offpath_bench.apps.site import Site
from offpath_bench.figures import LEFT_BEHIND
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome, Skip
from offpath_bench.request import Parameters, threads_of

_BRIEF = {"mode": "throughput", "warmup_ns": 0, "duration_ns": 50_000_000}
#: The cache is warm once a brief run raises the hot Gets' share by less than this.
_SETTLED = 0.005
_MOST_WARMING_RUNS = 40
_HISTORY_OPS = 10_000
#: So few may all meet a Put, and fall back to the host.
_FEW_GETS = 20
#: No thread of a client is faster. A store has room for this long at that pace, or as measured.
_FASTEST_PER_S, _FASTEST_BYTES_PER_S, _FASTEST_FOR_NS = 30e6, 20e9, 150e6
_PEAK_MARGIN = 3
#: Several clients also work while they wait for each other.
_HELD_FOR_NS = 100e6


def _rate(replies: list[Message]) -> float:
    return sum(t["ops"] * 1e9 / t["window_ns"] for reply in replies for t in reply["threads"])


def _peak_name(point: Parameters) -> str:
    return fingerprint(point | dict.fromkeys(("mode", "load_share", "rate_per_s")))


def _warm(cluster: Cluster, way: Way) -> None:
    """The SoC caches the keys that it sees asked for. Clients with a plan learn which those are."""
    before = 0.0
    for _ in range(_MOST_WARMING_RUNS):
        share = figures.hit_share(way, cluster.run(_BRIEF, only_reads=True))
        # With many keys and little skew, a nearly empty cache gains as slowly as a full one.
        if share < before + _SETTLED and not figures.is_cold(share, cluster.traffic.settings):
            return
        before = share


class Runner:
    def __init__(self, site: Site, history: HistoryFile | None) -> None:
        self._site, self._fleet, self._history = site, site.fleet, history
        self._processes = Processes(PROGRAM, site.fleet)
        self._cluster: Cluster | None = None
        self._started_for: tuple[object, ...] = ()
        self._peaks: dict[str, float] = {}

    def stop(self) -> None:
        self._processes.stop()
        self._cluster = None

    def _inserts(self, trial: Trial, point: Parameters) -> int:
        """The most that the point may make."""
        if not (share := trial.traffic.operations.get("insert", 0)):
            return 0
        threads, depth = threads_of(point), int(point["depth"])
        fastest = min(_FASTEST_PER_S, _FASTEST_BYTES_PER_S / trial.traffic.settings.item_bytes)
        span_ns = int(point["warmup_ns"] + point["duration_ns"])
        span_ns += int(_HELD_FOR_NS) if point.get("clients", 1) > 1 else 0
        ops = threads * fastest * min(span_ns, _FASTEST_FOR_NS)
        if span_ns > _FASTEST_FOR_NS:
            rate = point.get("rate_per_s") or self._peak(trial, point | _BRIEF)
            ops += _PEAK_MARGIN * rate * span_ns
        # A window is lengthened until each thread has finished several rounds.
        return math.ceil(share * ops / 1e9 / self._site.slowdown) + 8 * threads * depth

    def _store_for(self, trial: Trial, point: Parameters) -> Cluster:
        """A history begins with the loaded records, and so does each point that inserts more."""
        inserts = self._inserts(trial, point)
        cluster, wanted = self._cluster, (trial.traffic, trial.way.store)
        if not cluster or inserts or trial.is_history or self._started_for != wanted:
            cluster = Cluster(self._site, trial.traffic, trial.way.needs, **trial.deepest)
            cluster.start(self._processes, inserts)
            self._cluster, self._started_for = cluster, wanted
        if cluster.connect(trial.way, point) and trial.way.uses_cache:
            _warm(cluster, trial.way)
        return cluster

    def _peak(self, trial: Trial, point: Parameters) -> float:
        """As first measured, so that a load is the same rate in each repetition."""
        if (name := _peak_name(point)) not in self._peaks:
            probe = point | {"mode": "throughput"}
            self._peaks[name] = _rate(self._store_for(trial, probe).run(probe))
        return self._peaks[name]

    def _require_served(self, trial: Trial, replies: list[Message]) -> None:
        served, client = figures.served_by(replies), self._site.clients[0]
        if not _rate(replies):
            raise Refusal(client, "measuring", "no op finished within the window")
        on_soc = any(name.startswith("soc-") for name in served)
        if trial.way.is_all_on_soc and served.total() > _FEW_GETS and not on_soc:
            raise Refusal(client, "measuring", "the host served every Get in the SoC's place")

    def _time(self, trial: Trial, outcome: Outcome) -> None:
        point = outcome.parameters
        if "load_share" in point:
            peak = outcome.context["peak_per_s"] = self._peak(trial, point)
            point["rate_per_s"] = max(float(f"{point['load_share'] * peak:.3g}"), 1)
        cluster = self._store_for(trial, point)
        counted = [] if outcome.device in ("loopback", "model") else cluster.nodes
        before = {n.name: counters.read(self._fleet, n, self._site.transport) for n in counted}
        replies = cluster.run(point)
        after = {n.name: counters.read(self._fleet, n, self._site.transport) for n in counted}
        self._require_served(trial, replies)
        outcome.device = self._site.device(cluster.needs, cluster.opened)
        outcome.oversubscribed = cluster.placement.oversubscribed
        settings = trial.traffic.settings
        figures.take_figures(outcome, trial.way, settings, replies, self._site.slowdown)
        counters.judge(outcome, before, after)
        if point["mode"] == "throughput":
            self._peaks.setdefault(_peak_name(point), _rate(replies))
        if self._site.is_emulated and self._fleet.card_left_a_thread_behind():
            outcome.oversubscribed = True
            outcome.notes.append(LEFT_BEHIND)

    def _check(self, trial: Trial, outcome: Outcome) -> None:
        point = outcome.parameters
        cluster = self._store_for(trial, point)
        rate = _rate(cluster.run(_BRIEF, only_reads=True))
        enough_ns = _HISTORY_OPS / max(rate, 1) * 1e9 * self._site.slowdown
        shortened = point | {"duration_ns": min(point["duration_ns"], enough_ns)}
        (reply,) = replies = cluster.run(shortened, history=True)
        outcome.device = self._site.device(cluster.needs, cluster.opened)
        if self._history:
            self._history.add(trial.way.name, reply.get("history", []))
        if violation := reply.get("violation"):
            raise Refusal(self._site.clients[0], "checking the history", violation)
        self._require_served(trial, replies)
        outcome.metrics = figures.counts_of(replies) | {"history_ops": len(reply["history"])}

    def run(self, trial: Trial) -> Outcome:
        way, outcome = trial.way, Outcome(dict(trial.point.parameters))
        try:
            outcome.device = self._site.device(way.needs, {})
            ruled_out = map(trial.traffic.settings.obstacle, way.alternatives)
            if reason := self._site.obstacle(way.needs) or next(filter(None, ruled_out), None):
                return replace(outcome, status="skipped", reason=reason)
            (self._check if trial.is_history else self._time)(trial, outcome)
        except Skip as skip:
            return Outcome(trial.point.parameters, "skipped", str(skip), outcome.device)
        except NodeError as error:
            self.stop()
            return self._site.failure(trial.point, outcome.device, error)
        return outcome
