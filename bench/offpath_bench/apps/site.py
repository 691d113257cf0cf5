"""Where an application runs on a testbed: nodes, transports and threads, and what they rule out."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from offpath import provenance
from offpath.errors import InputError
from offpath.words import STAND_INS
from offpath_bench import choices, reach
from offpath_bench.agent_location import app_program
from offpath_bench.apps.program import Program
from offpath_bench.apps.recording import AppPoint
from offpath_bench.fleet import Fleet
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome
from offpath_bench.placement import Machine, Placement, place, same_machine
from offpath_bench.testbed import Node, Testbed, missing_role
from offpath_paths.planning.app_settings import TRANSPORTS

_SOC_PATHS = ("client-soc", "soc-host")
#: It takes this many to keep the built-in card busy.
_EMULATED_CLIENT_THREADS = 16
#: Of a machine's memory. The rest is for its system, and for buffers.
_USABLE_MEMORY = 0.9


class Needs(NamedTuple):
    soc: bool
    dma: bool


def address_of(node: Node) -> str:
    return str(node.endpoint.get("address", "127.0.0.1"))


def require_suitable(testbed: Testbed, who: str) -> None:
    if problem := missing_role(testbed, "client-host"):
        raise InputError(f"{who} needs a client and a host, and {problem}")
    if testbed.impair:
        raise InputError(f'testbed "{testbed.name}" has [impair], which applications do not heed')


def _pairs(fleet: Fleet, path: str) -> Iterator[reach.Ends]:
    *initiators, target = ((n, fleet.agent(n).greeting) for n in fleet.testbed.ends(path))
    return ((each, target) for each in initiators)


@dataclass(frozen=True)
class Site:
    program: Program
    fleet: Fleet
    transport: str
    #: Whether any point of the run uses one.
    has_soc: bool
    #: The transports of each node's program.
    built: Mapping[Node, Sequence[str]]

    @property
    def clients(self) -> list[Node]:
        return self.fleet.testbed.with_role("client")

    @property
    def host(self) -> Node:
        return self.fleet.testbed.with_role("host")[0]

    @property
    def soc(self) -> Node | None:
        return next(iter(self.fleet.testbed.with_role("soc")), None)

    def nodes(self, needs: Needs) -> list[Node]:
        return [*self.clients, self.host, *filter(None, [self.soc] * needs.soc)]

    @property
    def is_emulated(self) -> bool:
        return self.transport == STAND_INS["rdma"]

    @property
    def slowdown(self) -> float:
        return self.fleet.testbed.slowdown if self.is_emulated else 1

    @property
    def dma_transport(self) -> str:
        return STAND_INS["doca-dma"] if self.is_emulated else "doca-dma"

    def path_obstacle(self, path: str, transport: str) -> str | None:
        testbed = self.fleet.testbed
        if problem := missing_role(testbed, path):
            return problem
        for pair in _pairs(self.fleet, path):
            # Whatever carries the data, the two ends first meet over TCP.
            used = [transport, "tcp"]
            # It is not the agents that must have been built with them.
            ends = [(node, said | {"transports": used}) for node, said in pair]
            reason = next(filter(None, (reach.obstacle(testbed, t, ends) for t in used)), None)
            if reason := reason or reach.detour(self.fleet, transport, ends):
                return reason
            for node in (node for node, _ in pair if transport not in self.built[node]):
                return f"{app_program(self.program.app)} on {node} was built without {transport}"
        return None

    def unjoined(self) -> list[bool]:
        """For each path, whether the transport cannot carry it."""
        paths = ("client-host", *_SOC_PATHS * self.has_soc)
        return [bool(self.path_obstacle(path, self.transport)) for path in paths]

    def obstacle(self, needs: Needs) -> str | None:
        links = [(path, self.transport) for path in ("client-host", *_SOC_PATHS * needs.soc)]
        links += [("soc-host", self.dma_transport)] * needs.dma
        return next(filter(None, (self.path_obstacle(*link) for link in links)), None)

    def device(self, needs: Needs, opened: Mapping[Node, str]) -> str:
        """A SmartNIC only if one carries every path. `opened` has what the endpoints reported."""
        paths = ("client-host", *_SOC_PATHS * (needs.soc and self.has_soc))
        devices = [
            reach.device(self.transport, ends, [opened.get(node, "") for node, _ in ends])
            for path in paths
            for ends in _pairs(self.fleet, path)
        ]
        return min(devices, key=lambda device: provenance.is_smartnic("measured", device))

    def failure(self, point: AppPoint, device: str, error: NodeError) -> Outcome:
        """That node's agent is started anew for the next point."""
        self.fleet.discard([error.node.name])
        return Outcome(
            point.parameters, "failed", str(error), device, context={"phase": error.phase}
        )

    def machine(self, node: Node) -> Machine:
        machine: Machine = self.fleet.agent(node).greeting["machine"]
        return machine

    def lack_of_memory(self, who: str, wanted: Mapping[Node, int]) -> str | None:
        """Why those nodes cannot have that many bytes each, if they cannot."""
        for node in wanted:
            machine = self.machine(node)
            needed = sum(n for its, n in wanted.items() if same_machine(machine, self.machine(its)))
            if (has := machine.get("memory_bytes")) and needed > _USABLE_MEMORY * has:
                return (
                    f"{who} needs {needed / 2**30:,.1f}GiB on the machine of {node}, and may "
                    f"take {_USABLE_MEMORY:.0%} of its {has / 2**30:,.1f}GiB"
                )
        return None

    def placement(self, needs: Needs, threads: int, server_threads: int) -> Placement:
        """Of `nodes`. The emulated card's threads run on modelled cores."""
        nodes = self.nodes(needs)
        if self.is_emulated:
            return Placement(tuple([] for _ in nodes), (True,) * len(nodes))
        pollers = [threads if node.role == "client" else server_threads for node in nodes]
        return place([(node, self.machine(node)) for node in nodes], pollers)

    def _cores(self, node: Node) -> int:
        """Its even share of its machine's."""
        if self.is_emulated and (card := self.fleet.testbed.card):
            return card.cores(node.role)
        own, others = self.machine(node), self.nodes(Needs(self.has_soc, dma=False))
        sharing = sum(same_machine(own, self.machine(each)) for each in others)
        return len(node.cpus or ()) or max(len(own["cpus"]) // sharing, 1)

    def server_threads(self) -> int:
        servers = self.nodes(Needs(self.has_soc, dma=False))[len(self.clients) :]
        return min(choices.MOST_AUTO_THREADS, *map(self._cores, servers))

    def client_threads(self) -> int:
        most = _EMULATED_CLIENT_THREADS if self.is_emulated else choices.MOST_AUTO_THREADS
        return min(most, *map(self._cores, self.clients))


def site_on(
    program: Program, fleet: Fleet, transport: str | None, has_soc: bool, preferred: str | None
) -> Site:
    """Without a `transport`, it has one that joins most of the roles: if it can, `preferred`."""
    if transport and fleet.testbed.card:
        transport = STAND_INS.get(transport, transport)
    unasked = Site(program, fleet, "tcp", has_soc, {})
    built = program.transports_on(fleet, unasked.nodes(Needs(has_soc, dma=False)))
    offered = [name for name in TRANSPORTS if name in choices.transports_of(fleet, "client-host")]
    names = [transport] if transport else sorted(offered or ["tcp"], key=lambda n: n != preferred)
    return min((Site(program, fleet, name, has_soc, built) for name in names), key=Site.unjoined)
