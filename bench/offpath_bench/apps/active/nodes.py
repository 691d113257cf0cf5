"""A host, perhaps its SoC, and a client, set up for one way."""

import secrets
from dataclasses import dataclass, replace
from typing import Any

from offpath_bench.agent import Agent, Message
from offpath_bench.apps.active import functions
from offpath_bench.apps.active.replies import PROGRAM
from offpath_bench.apps.active.ways import Way
from offpath_bench.apps.program import Processes
from offpath_bench.apps.site import Site, address_of
from offpath_bench.placement import Placement, place, same_machine
from offpath_bench.testbed import Node

_OBJECTS = {
    "hash-table": ("hash_get", "hash_put"),
    "btree": ("btree_lookup",),
    "steering": ("churn", "poke"),
}
#: Loading many keys takes a while.
_LONGEST_CALL_S = 3600


@dataclass(frozen=True)
class Setup:
    #: As the program takes them.
    settings: Message
    server_threads: int
    client_threads: int
    threshold_ns: int | None = None

    @property
    def application(self) -> Message:
        return {
            "settings": self.settings,
            "objects": functions.built_in(_OBJECTS[self.settings["app"]]),
        }


def obstacle(site: Site, way: Way) -> str | None:
    return (
        "active messages do not run on the emulated card"
        if site.is_emulated
        else site.obstacle(way.needs)
    )


class Nodes:
    """Calls raise `NodeError`, after which only `stop` is of use."""

    def __init__(self, site: Site, setup: Setup, way: Way) -> None:
        self._site, self.setup, self.way = site, setup, way
        self._servers = [site.host, *filter(None, [site.soc] * way.needs.soc)]
        self._all = [*self._servers, site.clients[0]]
        self.placement = self._place()
        self._processes = Processes(PROGRAM, site.fleet)
        self._agents: dict[Node, Agent] = {}
        self._opened: dict[Node, Message] = {}

    def _place(self) -> Placement:
        """Short of cores, the client shares those of the server that has least to do."""
        ends = [(node, self._site.machine(node)) for node in self._all]
        threads = [*[self.setup.server_threads] * len(self._servers), self.setup.client_threads]
        whole, servers = place(ends, threads), place(ends[:-1], threads[:-1])
        idlest = 0 if self.way.place == "soc" else -1
        if not whole.oversubscribed or not same_machine(ends[-1][1], ends[:-1][idlest][1]):
            return whole
        return replace(whole, cpus=(*servers.cpus, servers.cpus[idlest]))

    @property
    def device(self) -> str:
        return self._site.device(
            self.way.needs, {n: its["device"] for n, its in self._opened.items()}
        )

    def _own_fields(self, node: Node, soc_secret: str) -> Message:
        site, setup, way = self._site, self.setup, self.way
        if node.role == "client":
            chosen = {"runs_on": way.place, "plan": way.plan, "threshold_ns": setup.threshold_ns}
            return {"threads": setup.client_threads} | {k: v for k, v in chosen.items() if v}
        fields: Message = {
            "threads": setup.server_threads,
            "clients": -(-setup.client_threads // setup.server_threads),
            "listen": {"address": address_of(node)},
            "soc_secret": soc_secret * way.needs.soc,
        }
        if way.needs.dma:
            endpoint = site.fleet.endpoint(node, site.dma_transport)
            fields["dma"] = {"transport": site.dma_transport, "endpoint": endpoint}
        return fields | (setup.application if node.role == "host" else {})

    def start(self) -> None:
        site, secret, soc_secret = self._site, secrets.token_hex(16), secrets.token_hex(16)
        self._agents = self._processes.only_on(self._all)
        for node, cpus, spin in zip(
            self._all, self.placement.cpus, self.placement.spin, strict=True
        ):
            fields = {
                "place": node.role,
                "transport": site.transport,
                "endpoint": site.fleet.endpoint(node, site.transport),
                "patience_ns": round(min(3 * site.fleet.testbed.timeout_s, 60) * 1e9),
                "settings": self.setup.settings,
                **{
                    n.role: {"address": address_of(n), "ports": its["ports"]}
                    for n, its in self._opened.items()
                },
                **self._own_fields(node, soc_secret),
            }
            self._agents[node].send("open", secret=secret, cpus=cpus, spin=spin, **fields)
            self._opened[node] = self._agents[node].reply("starting", (), _LONGEST_CALL_S)

    def ask(self, verb: str, **fields: Any) -> Message:
        """Of the client."""
        *servers, client = (self._agents[node] for node in self._all)
        client.send(verb, **fields)
        return client.reply("measuring", servers, _LONGEST_CALL_S)

    def stop(self) -> None:
        self._processes.stop()
