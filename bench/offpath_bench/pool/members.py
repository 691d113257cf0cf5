"""The nodes of a testbed as members of a pool: their programs, cores and transport."""

import secrets
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Annotated, Any

from pydantic import BaseModel, Field, NonNegativeInt

from offpath import provenance
from offpath.errors import InputError, OffpathError
from offpath_bench import reach
from offpath_bench.agent import Agent, Message, Refusal
from offpath_bench.apps.program import Greeting, Program
from offpath_bench.apps.site import address_of
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError
from offpath_bench.micro.running import card_of, device_of
from offpath_bench.placement import place, same_machine
from offpath_bench.pool.records import Member, Profile, Stage
from offpath_bench.testbed import Node, Testbed
from offpath_paths.pool_placement import MOST_REPLICAS, Costs, Demand, Replicas

TRANSPORTS = ("rdma", "shm", "tcp")
#: Compiling many patterns takes a while.
_LONGEST_CALL_S = 600
#: Connections that are closing.
_SPARE_PEERS = 4


class _Opened(BaseModel):
    device: str
    ports: Annotated[list[int], Field(min_length=2)]
    pipelines: list[str]


class _Profiled(BaseModel):
    intake_ns: Annotated[float, Field(gt=0)]
    stages: Annotated[list[Stage], Field(min_length=1)]


class _Tally(BaseModel):
    received: NonNegativeInt
    elapsed_ns: NonNegativeInt
    sent: dict[str, NonNegativeInt]
    dropped: dict[str, NonNegativeInt]


PROGRAM = Program(
    "pool",
    {
        "greeting": Greeting,
        "open": _Opened,
        "profile": _Profiled,
        **dict.fromkeys(("status", "stop", "feed"), _Tally),
    },
)


class Terms(BaseModel):
    """What the user has chosen of a pool."""

    nodes: list[str] = []
    cores: int | None = None
    transport: str | None = None
    patience_ns: int = 150 * 10**6
    program: str | None = None


def chosen_nodes(testbed: Testbed, names: Sequence[str]) -> list[Node]:
    """Unless they are named: the SoCs if there are several, and else all."""
    if testbed.card or testbed.impair:
        raise InputError(f'a pool cannot run on "{testbed.name}", which is emulated or impaired')
    for name in (each for each in names if each not in testbed.nodes):
        raise InputError(f'--nodes: there is no "{name}", only {", ".join(testbed.nodes)}')
    socs = [node for node in testbed.nodes.values() if node.role.startswith("soc")]
    usual = socs if len(socs) > 1 else list(testbed.nodes.values())
    return [testbed.nodes[name] for name in names] or usual


@dataclass(frozen=True)
class Running:
    """A node's program. Any thread may call it, and calls raise `NodeError`."""

    agent: Agent
    member: Member
    lock: threading.Lock = field(default_factory=threading.Lock)
    has_stopped: threading.Event = field(default_factory=threading.Event)

    def call(self, phase: str, verb: str, **fields: Any) -> Message:
        with self.lock:
            if self.has_stopped.is_set():
                raise NodeError(self.agent.node, phase, "it has been lost")
            self.agent.send(verb, **fields)
            try:
                return self.agent.reply(phase, (), _LONGEST_CALL_S)
            except NodeError as error:
                # Its answer may still come, and would pass for the next call's.
                if not isinstance(error, Refusal):
                    self.has_stopped.set()
                raise

    def is_silent_for(self, seconds: float) -> bool:
        return self.agent.owes_replies and time.monotonic() > self.agent.last_heard + seconds

    def stop(self) -> None:
        with self.lock:
            self.has_stopped.set()
            self.agent.stop()


class Members:
    """After it is made, any thread may `start` a node."""

    def __init__(self, fleet: Fleet, terms: Terms) -> None:
        self.fleet, self.nodes = fleet, chosen_nodes(fleet.testbed, terms.nodes)
        for error in fleet.start(node.name for node in self.nodes):
            raise error
        if not terms.program:
            PROGRAM.require_on(fleet, self.nodes)
        self.transport = self._choose_transport(terms.transport)
        ends = [(node, fleet.greetings[node.name]["machine"]) for node in self.nodes]
        counts = [
            terms.cores
            or len(node.cpus or ())
            or max(len(own["cpus"]) // sum(same_machine(own, its) for _, its in ends), 1)
            for node, own in ends
        ]
        self.placement = place(ends, counts)
        shared = {
            "transport": self.transport,
            "secret": secrets.token_hex(16),
            "patience_ns": terms.patience_ns,
            "peers": min(sum(counts), MOST_REPLICAS) + _SPARE_PEERS,
        }
        self.fields: dict[Node, Message] = {
            node: shared
            | {"endpoint": fleet.endpoint(node, self.transport), "address": address_of(node)}
            | {"cores": count, "cpus": cpus, "spin": spin}
            | {"cards": [card["pci_address"]] if (card := card_of(node, machine)) else []}
            for (node, machine), count, cpus, spin in zip(
                ends, counts, self.placement.cpus, self.placement.spin, strict=True
            )
        }
        self._programs = {node: terms.program or PROGRAM.path(fleet, node) for node in self.nodes}

    def _pairs(self, nodes: Sequence[Node]) -> list[reach.Ends]:
        first, *others = ((node, self.fleet.greetings[node.name]) for node in nodes)
        return [pair for other in others for pair in ((first, other), (other, first))]

    def _choose_transport(self, wanted: str | None) -> str:
        reason = None
        for name in [wanted] if wanted else TRANSPORTS:
            # Whatever carries the packets, the cores first meet over TCP.
            reasons = (
                reach.obstacle(self.fleet.testbed, each, ends)
                or reach.detour(self.fleet, each, ends)
                for each in (name, "tcp")
                for ends in self._pairs(self.nodes)
            )
            allowed = wanted or name in (self.fleet.testbed.transports or TRANSPORTS)
            is_of_use = allowed and (len(self.nodes) > 1 or wanted or name == "shm")
            if is_of_use and not (reason := next(filter(None, reasons), None)):
                return name
        raise OffpathError(f"the pool's nodes cannot reach each other: {reason or 'no transport'}")

    def device(self, running: Mapping[Node, Member]) -> str:
        """A SmartNIC only if all these nodes are the SoCs of one."""
        machines = [(node, self.fleet.greetings[node.name]["machine"]) for node in running]
        devices = [
            reach.device(self.transport, ends, [running[node].device for node, _ in ends])
            for ends in self._pairs(list(running))
        ]
        found = min(devices, key=lambda d: provenance.is_smartnic("measured", d), default=None)
        if found and not provenance.is_smartnic("measured", found):
            return found
        return min(
            (device_of(*each, hardware=False) for each in machines),
            key=lambda device: provenance.is_smartnic("measured", device),
        )

    def start(self, node: Node) -> Running:
        """The program ends with the thread that calls this. Raises `NodeError`."""
        words = [self._programs[node], "agent"]
        agent = Agent(node, self.fleet.testbed.timeout_s, words, PROGRAM.shapes)
        try:
            agent.await_greeting()
            opened = agent.call("opening its cores", "open", **self.fields[node])
        except BaseException:
            agent.stop()
            raise
        member = Member(address=address_of(node), pid=agent.pid, **opened)
        return Running(agent, member)


def measure_profile(gateway: Running, node: Running, recipe: Message, source: Message) -> Profile:
    """Of a pipeline on `node`, with packets like those that `gateway` will get."""
    try:
        frames = gateway.call("reading the input", "sample", input=source)["frames"]
        stages = node.call("profiling", "profile", frames=frames, **recipe)
        spare = {"address": node.member.address, "port": node.member.ports[-1]}
        path = gateway.call("measuring a path", "probe", frames=frames, **spare)
    except Refusal as refusal:
        return Profile(problem=refusal.problem)
    return Profile(**stages, **path, frame_bytes=max(fmean(map(len, frames)) / 2, 1))


def demand_of(gateway: str, profiles: Mapping[str, Profile], replicas: Mapping[str, int]) -> Demand:
    """Without a target. Raises `InputError` if `replicas` names no stage."""
    names = [stage.name for stage in profiles[gateway].stages]
    for name in (each for each in replicas if each not in names):
        raise InputError(f'the pipeline has no stage "{name}", only {", ".join(names)}')
    costs = {
        node: Costs([stage.ns for stage in its.stages], its.hop_ns, its.round_trip_ns)
        for node, its in profiles.items()
        if [stage.name for stage in its.stages] == names
    }
    pinned = {names.index(name): count for name, count in replicas.items()}
    return Demand(gateway, profiles[gateway].intake_ns, costs, pinned=pinned)


def addresses_of(replicas: Replicas, members: Mapping[str, Member]) -> list[list[Message]]:
    """As a gateway takes them."""
    return [
        [
            {"address": members[node].address, "port": members[node].ports[core]}
            for node, core in its
            if node in members and core in members[node].cores
        ]
        for its in replicas
    ]
