"""Measures one packet application. The command is its controller, so it needs no etcd."""

import logging
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from offpath import store
from offpath.errors import InputError
from offpath.records import Histogram, Run
from offpath.text import printable
from offpath_bench import figures, measuring, terminal
from offpath_bench.agent import Message, Refusal
from offpath_bench.apps.packets import web
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.outcome import Outcome, Skip
from offpath_bench.pool import status
from offpath_bench.pool.members import (
    Members,
    Running,
    Terms,
    addresses_of,
    demand_of,
    measure_profile,
)
from offpath_bench.pool.records import Profile
from offpath_bench.testbed import Node, Testbed
from offpath_paths.pool_placement import Placer, Replicas

_log = logging.getLogger(__name__)

POOL_WAYS = ("one-core", "pool")
ACTOR_WAYS = ("actor-host", "actor-soc")
AS_ACTORS = ("firewall", "ipsec")


@dataclass(frozen=True)
class Job:
    pipeline: str
    settings: Mapping[str, str]
    input: Message
    output: Message
    ways: Sequence[str]
    replicas: Mapping[str, int]
    duration_ns: int
    repeat: int
    label: str | None

    @property
    def recipe(self) -> Message:
        return {"pipeline": self.pipeline, "settings": self.settings}


@dataclass(frozen=True)
class Started:
    members: Members
    #: The first is the gateway.
    running: Mapping[Node, Running]

    def profiles(self, recipe: Message, source: Message) -> dict[str, Profile]:
        """Raises `InputError` if the gateway cannot run it."""
        gateway = next(iter(self.running.values()))
        found = {
            n.name: measure_profile(gateway, its, recipe, source) for n, its in self.running.items()
        }
        if problem := next(iter(found.values())).problem:
            raise InputError(problem)
        return found

    def device(self, nodes: Sequence[Node]) -> str:
        return self.members.device({node: self.running[node].member for node in nodes})


@contextmanager
def started(testbed: Testbed, terms: Terms) -> Iterator[Started]:
    with measuring.fleet_on(testbed, []) as fleet, ExitStack() as stack:
        members, running = Members(fleet, terms), {}
        for node in members.nodes:
            running[node] = members.start(node)
            stack.callback(running[node].agent.stop)
        yield Started(members, running)


@contextmanager
def recording(members: Members, name: str, directory: Path) -> Iterator[Recorder]:
    testbed = members.fleet.testbed
    run = Run(
        origin=f"app {name}", testbed=testbed.content, nodes=measuring.machines_of(members.fleet)
    )
    with store.create(directory, run) as writer:
        yield Recorder(testbed, run.id, writer)


class _Bench:
    def __init__(self, pool: Started, job: Job) -> None:
        self._pool, self._job, self._nodes = pool, job, list(pool.running)
        self._profiles = pool.profiles(job.recipe, job.input)
        for warning in self._profiles[self._nodes[0].name].warnings:
            _log.warning("%s", warning)
        self._demand = demand_of(self._nodes[0].name, self._profiles, job.replicas)
        is_timed = job.input["kind"] in ("generated", "port")
        self._traffic = {
            "input": job.input | ({"duration_ns": job.duration_ns} if is_timed else {}),
            "output": job.output,
        }

    @cached_property
    def _widest(self) -> Replicas:
        free = {node.name: list(its.member.cores) for node, its in self._pool.running.items()}
        del free[self._demand.gateway][0]
        placer = Placer(self._demand, free)
        if (replicas := placer.place(placer.best_per_s())) is None:
            raise Skip("there are not enough cores for those replicas")
        return replicas

    def _in_pool(self, way: str) -> tuple[Message, list[Node], int]:
        stages = len(self._profiles[self._demand.gateway].stages)
        replicas = self._widest if way == "pool" else ((),) * stages
        gateway, job = self._pool.running[self._nodes[0]], self._job
        if job.input["kind"] == "socket" and self._nodes[0].launcher:
            raise Skip("its clients and servers run on this machine, and its gateway does not")
        members = {node.name: its.member for node, its in self._pool.running.items()}
        fields = {"core": 0, "replicas": addresses_of(replicas, members), **self._traffic}
        port = gateway.call("starting", "run", **fields, **job.recipe)["port"]
        try:
            rate = web.load(port, job.duration_ns / 1e9) if port else None
            while not port and not gateway.call("measuring", "status", core=0)["has_ended"]:
                time.sleep(0.1)
        finally:
            said = gateway.call("stopping", "stop", core=0, in_full=True, with_figures=True)
        used = {node for its in replicas for node, _ in its} | {self._demand.gateway}
        nodes = [node for node in self._nodes if node.name in used]
        pairs = zip(replicas, said["stages"], strict=True)
        said["fell_short"] = any(stage["fewest_replicas"] < len(its) for its, stage in pairs)
        return said | {"connections_per_s": rate}, nodes, 1 + sum(map(len, replicas))

    def _as_actor(self, way: str) -> tuple[Message, list[Node], int]:
        roles = ("host", "soc")[: 1 + (way == "actor-soc")]
        nodes = [node for role in roles for node in self._nodes if node.role == role]
        if len(nodes) < len(roles):
            raise Skip(f"the pool's nodes lack a {' or a '.join(roles)}")
        host, port, salt = self._pool.running[nodes[0]], 0, secrets.randbits(64)
        for node in nodes:
            own = self._pool.members.fields[node]
            fields = own | self._job.recipe | {"salt": salt}
            fields |= {"is_soc": node.role == "soc", "on_soc": way == "actor-soc", "port": port}
            fields |= {"address": host.member.address, "cpus": own["cpus"][-1:]}
            port = self._pool.running[node].call("starting", "spawn", **fields)["port"]
        try:
            return host.call("measuring", "feed", **self._traffic), nodes, 2
        finally:
            self._pool.running[nodes[-1]].call("stopping", "retire")

    def point(self, way: str) -> AppPoint:
        source = self._job.input
        parameters = {
            "app": self._job.pipeline,
            "alternative": way,
            "transport": self._pool.members.transport,
            "mode": "load" if "packets_per_s" in source else "throughput",
            "rate_per_s": source.get("packets_per_s"),
            "operations": "connections"
            if source["kind"] == "socket"
            else source.get("name", "generated"),
            "size_bytes": source.get("size_bytes"),
        }
        given = {name: value for name, value in parameters.items() if value is not None}
        return AppPoint(given, self._nodes[:1], self._nodes[0], self._job.label)

    def run(self, way: str) -> tuple[Outcome, Message]:
        parameters = self.point(way).parameters
        try:
            said, nodes, cores = (self._as_actor if way in ACTOR_WAYS else self._in_pool)(way)
        except Skip as skip:
            return Outcome(parameters, "skipped", str(skip)), {}
        except (Refusal, OSError) as error:
            return Outcome(parameters, "failed", str(error)), {}
        if failure := said.get("failure") or ("" if said["received"] else "no packet came"):
            return Outcome(parameters, "failed", failure), said
        outcome = Outcome(parameters, device=self._pool.device(nodes))
        seconds, lost = max(said["elapsed_ns"], 1) / 1e9, said["dropped"].get("lost", 0)
        outcome.metrics = figures.latency_metrics(said["latencies"]) | {"pool_cores": cores}
        outcome.histogram = Histogram(**{key: said["latencies"][key] for key in ("ns", "counts")})
        outcome.metrics["ops_per_s"] = (
            said.get("connections_per_s") or (said["received"] - lost) / seconds
        )
        if said.get("connections_per_s"):
            outcome.notes.append("Its clients and servers, in Python, set the rate.")
        else:
            outcome.metrics |= {"bytes_per_s": said["bytes"] / seconds, "lost_packets": lost}
        if lost or said.get("fell_short"):
            outcome.notes.append("A replica was lost or never joined, so fewer cores worked.")
        outcome.oversubscribed = cores > 1 and self._pool.members.placement.oversubscribed
        outcome.context = {key: said.get(key) for key in ("sent", "dropped", "missed", "figures")}
        return outcome, said


def measure(testbed: Testbed, terms: Terms, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    with started(testbed, terms) as pool:
        terminal.tell(f"Measuring {job.pipeline}.")
        bench, shown = _Bench(pool, job), False
        with recording(pool.members, job.pipeline, directory) as recorder:
            for repetition, way in ((n, way) for n in range(job.repeat) for way in job.ways):
                if recorder.is_settled(point := bench.point(way)):
                    continue
                outcome, said = bench.run(way)
                recorder.add(point, repetition, outcome)
                if said and not shown:
                    print(printable("\n".join((f"{way}:", *status.counts_as_lines(said), ""))))
                    shown = True
