"""One store: its host, its SoC and its clients."""

import math
import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from offpath_bench.agent import Agent, Message
from offpath_bench.apps.kvs.traffic import OPERATIONS, Traffic
from offpath_bench.apps.kvs.ways import Way
from offpath_bench.apps.program import Processes
from offpath_bench.apps.site import Needs, Site, address_of
from offpath_bench.outcome import Skip
from offpath_bench.request import MAX_GAP_NS, Parameters, threads_of
from offpath_bench.testbed import Node

_HEAP_MARGIN = 1.1
#: Loading is given this long for each record and each byte, beyond the testbed's timeout.
_LOAD_S_PER_KEY, _LOAD_S_PER_BYTE = 20e-6, 50e-9
#: A client outwaits the harness, so that a frozen server is blamed before the stall that it causes.
_EXTRA_PATIENCE_S = 1
#: A SoC that a busy machine delays keeps its lease, and one that hangs delays no Put for too long.
_LEASES_PER_TIMEOUT = 4
#: The host grants none longer.
_LONGEST_LEASE_S = 60


class Cluster:
    """Its methods raise `NodeError`, after which its processes are of no use."""

    def __init__(
        self, site: Site, traffic: Traffic, needs: Needs, threads: int, depth: int
    ) -> None:
        """`threads` and `depth` are the most that a client will have."""
        self.traffic, self.needs, self._depth = traffic, needs, depth
        self._site, self._fleet = site, site.fleet
        self.nodes = site.nodes(needs)
        self.placement = site.placement(needs, threads, traffic.settings.server_threads or 1)
        self._in_flight = len(site.clients) * threads * depth
        self._secret = secrets.token_hex(16)
        self._agents: dict[Node, Agent] = {}
        self._host: Message = {}
        self._clients: Sequence[Node] = ()
        self._connected: tuple[object, ...] = ()
        self._writers = count(1)
        #: The model that each node's endpoint reported.
        self.opened: dict[Node, str] = {}

    def _fields(self, node: Node) -> Message:
        transport, place = self._site.transport, self.nodes.index(node)
        return {
            "transport": transport,
            "endpoint": self._fleet.endpoint(node, transport),
            "secret": self._secret,
            "cpus": self.placement.cpus[place],
            # A thread that waits for the model must leave it a real core.
            "spin": self.placement.spin[place] and not self._site.is_emulated,
        }

    def _serve(self, node: Node, verb: str, expected_s: float, **fields: object) -> Message:
        if self.needs.dma:
            transport = self._site.dma_transport
            endpoint = self._fleet.endpoint(node, transport)
            fields["dma"] = {"transport": transport, "endpoint": endpoint}
        self._agents[node].send(verb, listen=address_of(node), **self._fields(node), **fields)
        reply = self._agents[node].reply("starting the store", (), expected_s)
        self.opened[node] = reply["device"]
        return reply

    def start(self, processes: Processes, inserts: int) -> None:
        """In place of any earlier store. It has the records, and room for that many more.

        Raises `Skip`, and leaves the earlier one alone, if a machine has too little memory.
        """
        site, settings = self._site, self.traffic.settings
        grown = replace(settings, keys=settings.keys + inserts)
        # A Put's item is made before the old one is freed, and all Puts may go to one thread.
        staged = self._in_flight * (settings.server_threads or 1)
        heap_bytes = math.ceil((_HEAP_MARGIN * grown.key_room + staged) * settings.item_bytes)
        memory = {site.host: grown.host_index_bytes + heap_bytes}
        if self.needs.soc and site.soc:
            # The room for inserts is not to come out of the cache.
            memory[site.soc] = settings.soc_bytes + grown.soc_index_bytes - settings.soc_index_bytes
        if lack := site.lack_of_memory("the store", memory):
            remedy = "fewer keys or smaller values"
            raise Skip(f"{lack}. Use {remedy}{', or a shorter --duration' if inserts else ''}.")
        self._agents = processes.only_on(self.nodes)
        loading_s = grown.keys * _LOAD_S_PER_KEY + heap_bytes * _LOAD_S_PER_BYTE
        lease_s = min(self._fleet.testbed.timeout_s / _LEASES_PER_TIMEOUT, _LONGEST_LEASE_S)
        listening = self._serve(
            site.host,
            "host",
            loading_s,
            threads=settings.server_threads,
            memory_bytes=memory[site.host],
            keys=grown.keys,
            lease_ns=round(lease_s * 1e9),
            **self._records(),
        )
        self._host = {"host_address": address_of(site.host), "host_port": listening["port"]}
        if self.needs.soc and site.soc:
            self._serve(site.soc, "soc", loading_s, **self._host, memory_bytes=memory[site.soc])

    def _records(self) -> Message:
        settings = self.traffic.settings
        sizes = {"key_bytes": settings.key_bytes, "value_bytes": settings.value_bytes}
        return {"records": settings.keys} | sizes

    def _replies(self, phase: str, expected_s: float = 0) -> list[Message]:
        try:
            return [self._agents[node].reply(phase, (), expected_s) for node in self._clients]
        finally:
            # Clients outlive a SoC, and know of the host only that it is gone.
            for node in self.nodes[len(self._site.clients) :]:
                self._agents[node].require_running(phase)

    def connect(self, way: Way, point: Parameters) -> bool:
        """Readies the clients for that point. Says whether they are new, and know no hot keys."""
        clients, threads = self._site.clients[: point.get("clients", 1)], point["threads"]
        if self._connected == (clients, way, threads):
            return False
        self._clients, self._connected = clients, (clients, way, threads)
        choice: Message = {"alternative": way.name}
        if way.plan:
            choice = {"plan": way.plan, "traffic_share": 1 / threads_of(point)}
        for node in clients:
            self._agents[node].send(
                "prepare",
                threads=threads,
                depth=self._depth,
                patience_ns=round((self._fleet.testbed.timeout_s + _EXTRA_PATIENCE_S) * 1e9),
                needs_soc=self.needs.soc,
                **self._fields(node),
                **self._host,
                **choice,
            )
        for node, reply in zip(clients, self._replies("connecting"), strict=True):
            self.opened[node] = reply["device"]
        return True

    def run(
        self, point: Parameters, only_reads: bool = False, history: bool = False
    ) -> list[Message]:
        """The reply of each client that is connected.

        Several are held together: none measures until all have warmed up, and none stops until all
        have measured.
        """
        clients, traffic = self._clients, self.traffic
        spans = {s: round(point[s] / self._site.slowdown) for s in ("warmup_ns", "duration_ns")}
        shares = dict.fromkeys(OPERATIONS, 0) | ({"read": 1} if only_reads else traffic.operations)
        held = len(clients) > 1
        for node in clients:
            self._agents[node].send(
                "start" if held else "run",
                mode=point["mode"],
                rate_per_s=point.get("rate_per_s", 0) / len(clients),
                seed=secrets.randbits(62),
                writer=next(self._writers),
                distribution=traffic.distribution,
                skew=traffic.settings.skew,
                history=history,
                times_only_reads=traffic.times_only_reads,
                **spans,
                **self._records(),
                **shares,
            )
        longest_ns = (point["warmup_ns"] + 2 * point["duration_ns"]) * self._site.slowdown
        longest_s = (longest_ns + 2 * MAX_GAP_NS) / 1e9
        for verb in ("warm", "go", "measured", "collect") if held else ():
            self._replies("measuring", longest_s)
            for node in clients:
                self._agents[node].send(verb)
        return self._replies("measuring", longest_s)
