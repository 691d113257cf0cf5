"""One volume: its primary, its SoC and its replicas."""

import secrets
from dataclasses import dataclass
from itertools import cycle, islice

from offpath_bench.agent import Agent, Message, Refusal
from offpath_bench.apps.program import Processes
from offpath_bench.apps.replication.replies import PROGRAM
from offpath_bench.apps.replication.ways import Way
from offpath_bench.apps.site import Needs, Site, address_of
from offpath_bench.request import Parameters
from offpath_bench.testbed import Node

#: A window lasts until several logs' worth is acknowledged, which a slow disk makes long.
_LONGEST_RUN_S = 300
_FILES_PER_LOG = 2


@dataclass(frozen=True)
class Setup:
    replicas: int
    soc_threads: int
    log_bytes: int
    #: On every node. Each process makes its own directory there, and removes it.
    directory: str
    #: What a core of an emulated SoC deflates.
    modelled_bytes_per_s: float | None


class Chain:
    """It starts each server when it is first needed. After a `NodeError`, call `stop`."""

    def __init__(self, site: Site, setup: Setup) -> None:
        self._site, self._setup = site, setup
        #: Where there are fewer clients, they hold several.
        self.replicas = list(islice(cycle(site.clients), setup.replicas))
        self._secret = secrets.token_hex(16)
        self._processes: dict[object, Processes] = {}
        self._listening: dict[object, Message] = {}
        self._soc_needs: Needs | None = None
        #: The model that each node's endpoint reported.
        self.opened: dict[Node, str] = {}
        self.engine: str | None = None

    def stop(self) -> None:
        while self._processes:
            self._stop(next(iter(self._processes)))

    def _stop(self, part: object) -> None:
        self._listening.pop(part, None)
        if processes := self._processes.pop(part, None):
            processes.stop()

    def _agent(self, part: object, node: Node) -> Agent:
        processes = self._processes.setdefault(part, Processes(PROGRAM, self._site.fleet))
        return processes.only_on([node])[node]

    def _fields(self, node: Node, dma: bool) -> Message:
        def link(transport: str) -> Message:
            return {"transport": transport, "endpoint": self._site.fleet.endpoint(node, transport)}

        return {
            **link(self._site.transport),
            **({"dma": link(self._site.dma_transport)} if dma else {}),
            "secret": self._secret,
            "directory": self._setup.directory,
            "log_bytes": self._setup.log_bytes,
        }

    def _server(self, part: object, node: Node, verb: str, dma: bool, **fields: object) -> Message:
        if part not in self._listening:
            agent = self._agent(part, node)
            agent.send(verb, listen=address_of(node), **self._fields(node, dma), **fields)
            reply = agent.reply(f"starting the {verb}")
            self.opened[node], self.engine = reply["device"], reply.get("engine", self.engine)
            self._listening[part] = {"address": address_of(node), "port": reply["port"]}
        return self._listening[part]

    def _soc_for(self, way: Way) -> Message:
        """An idle one would still take some of a machine that it shares."""
        if self._soc_needs != way.needs:
            self._stop("soc")
        self._soc_needs = way.needs
        if not way.needs.soc or not self._site.soc:
            return {}
        fields = {
            "threads": self._setup.soc_threads,
            "modelled_bytes_per_s": self._setup.modelled_bytes_per_s or 0,
        }
        return {"soc": self._server("soc", self._site.soc, "soc", way.needs.dma, **fields)}

    def run(self, way: Way, point: Parameters) -> Message:
        site = self._site
        replicas = [self._server(n, node, "replica", False) for n, node in enumerate(self.replicas)]
        choice = {"plan": way.plan} if way.plan else {"alternative": way.name}
        primary = self._agent("primary", site.host)
        primary.send(
            "run",
            replicas=replicas,
            patience_ns=round(min(site.fleet.testbed.timeout_s, 60) * 1e9),
            file_bytes=_FILES_PER_LOG * self._setup.log_bytes,
            seed=secrets.randbits(62),
            compression_ratio=point["data_ratio"],
            **{column: point[column] for column in ("mode", "size_bytes", "chunk_bytes")},
            **{span: round(point[span] / site.slowdown) for span in ("warmup_ns", "duration_ns")},
            **self._fields(site.host, way.needs.dma),
            **self._soc_for(way),
            **choice,
        )
        spans_s = (point["warmup_ns"] + point["duration_ns"]) / 1e9
        reply = primary.reply("measuring", (), _LONGEST_RUN_S + spans_s)
        self.opened[site.host] = reply["device"]
        return reply

    def require_identical(self) -> None:
        copies = [("primary", self._site.host), *enumerate(self.replicas)]
        agents = [self._agent(part, node) for part, node in copies]
        for agent in agents:
            agent.send("digest")
        digests = [agent.reply("comparing", (), _LONGEST_RUN_S)["digest"] for agent in agents]
        for (_, node), digest in zip(copies, digests, strict=True):
            if digest != digests[0]:
                raise Refusal(node, "comparing", "its files differ from the primary's")
