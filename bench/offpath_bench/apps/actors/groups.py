"""An application's groups of actors, and their client."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, NamedTuple

from offpath_bench.agent import Agent, Message, Refusal
from offpath_bench.apps.actors.replies import PROGRAM
from offpath_bench.apps.actors.ways import Way
from offpath_bench.apps.program import Processes
from offpath_bench.apps.site import Site, address_of
from offpath_bench.placement import Placement, place
from offpath_bench.testbed import Node

NOT_EMULATED = "actors do not run on the emulated card"
_CLIENT_GROUP = 100
_STARTING = "starting the actors"
#: Each answer is awaited for no longer than the patience, so this only ends what crawls.
_LONGEST_CALL_S = 3600
_HARMLESS = ("moved", "not-moved", "crowded")


@dataclass(frozen=True)
class Setup:
    #: As the program takes them.
    settings: Message
    threads: int
    groups: int = 1
    #: On every host. Each process makes its own directory there, and removes it.
    directory: str | None = None


class _Seat(NamedTuple):
    node: Node
    group: int
    place: str
    threads: int


def obstacle(site: Site, way: Way) -> str | None:
    if site.is_emulated:
        return NOT_EMULATED
    if way.partner_transport and not way.needs.dma:
        return site.obstacle(way.needs) or site.path_obstacle("soc-host", way.partner_transport)
    return site.obstacle(way.needs)


class Groups:
    """Group 1 is on the host and its SoC. The others have no SoC, and run on the clients' nodes.

    Calls raise `NodeError`, after which only `stop` is of use.
    """

    def __init__(self, site: Site, setup: Setup, way: Way) -> None:
        self._site, self._setup, self.way = site, setup, way
        others = zip(range(2, setup.groups + 1), cycle(site.clients[1:] or site.clients))
        self._servers = [
            _Seat(site.host, 1, "host", setup.threads),
            *(_Seat(n, 1, "soc", setup.threads) for n in [site.soc] if n and way.needs.soc),
            *(_Seat(node, group, "host", 1) for group, node in others),
        ]
        self._client = _Seat(site.clients[0], _CLIENT_GROUP, "host", 0)
        self.placement = self._place([*self._servers, self._client])
        self._patience_s = min(3 * site.fleet.testbed.timeout_s, 60)
        self._processes: list[Processes] = []
        self._agents: dict[_Seat, Agent] = {}
        #: What each node said on opening.
        self._opened: dict[_Seat, Message] = {}

    def _place(self, seats: Sequence[_Seat]) -> Placement:
        """If only the client lacks a core, the servers still get their own."""
        ends = [(seat.node, self._site.machine(seat.node)) for seat in seats]
        threads = [max(seat.threads, 1) for seat in seats]
        whole, servers = place(ends, threads), place(ends[:-1], threads[:-1])
        return (
            replace(whole, cpus=(*servers.cpus, whole.cpus[-1])) if whole.oversubscribed else whole
        )

    def stop(self) -> None:
        while self._processes:
            self._processes.pop().stop()

    @property
    def client_node(self) -> Node:
        return self._client.node

    @property
    def device(self) -> str:
        said = {seat.node: its["device"] for seat, its in self._opened.items() if seat.group == 1}
        return self._site.device(self.way.needs, said)

    @property
    def thresholds(self) -> Message:
        return {k: v for k, v in self._opened[self._servers[0]].items() if "threshold" in k}

    def _link(self, node: Node, transport: str) -> Message:
        return {"transport": transport, "endpoint": self._site.fleet.endpoint(node, transport)}

    def _server_fields(self, seat: _Seat) -> Message:
        site, way = self._site, self.way
        fields: Message = {"listen": {"address": address_of(seat.node)}, "moves": way.moves}
        if self._setup.directory:
            fields["directory"] = self._setup.directory
        if seat.group == 1 and way.needs.soc:
            fields["partner"] = {
                "address": address_of(site.host),
                "port": self._opened.get(self._servers[0], {}).get("partner_port", 0),
                **self._link(seat.node, way.partner_transport or site.transport),
            }
            fields |= {"plan": way.plan} if way.plan else {}
        return fields

    def start(self) -> None:
        site, secret = self._site, secrets.token_hex(16)
        for number, seat in enumerate([*self._servers, self._client]):
            self._processes.append(Processes(PROGRAM, site.fleet))
            agent = self._agents[seat] = self._processes[-1].only_on([seat.node])[seat.node]
            self._opened[seat] = agent.call(
                "opening",
                "open",
                group=seat.group,
                place=seat.place,
                threads=seat.threads,
                cpus=self.placement.cpus[number],
                spin=self.placement.spin[number],
                secret=secret,
                patience_ns=round(self._patience_s * 1e9),
                links=2 * self._setup.groups + 2,
                settings=self._setup.settings,
                **self._link(seat.node, site.transport),
                **(self._server_fields(seat) if seat.threads else {}),
            )
        addresses: dict[int, list[Message]] = {}
        for seat in reversed(self._servers):
            its = {"address": address_of(seat.node), "port": self._opened[seat]["port"]}
            addresses.setdefault(seat.group, []).append(its)
        for seat, agent in self._agents.items():
            known = [{"group": g, "addresses": a} for g, a in addresses.items() if g != seat.group]
            agent.call(_STARTING, "start", groups=known)
        # A group's traffic passes through its last seat: the SoC, if it has one.
        for seat in {seat.group: seat for seat in self._servers}.values():
            self._await_links(seat)
        self.ask(_STARTING, "meet")

    def _await_links(self, seat: _Seat) -> None:
        """The others would serve without a missing SoC or replica, and that would be measured."""
        # It reports why within two: one for a call that gets no answer, and one for trying again.
        deadline = time.monotonic() + 3 * self._patience_s
        while not self._status_of(seat, _STARTING)["is_linked"]:
            if time.monotonic() > deadline:
                raise Refusal(seat.node, _STARTING, "it cannot reach the other nodes")
            time.sleep(0.01)

    def ask(self, phase: str, verb: str, **fields: Any) -> Message:
        """Of the client. If that fails because of a server, it raises what the server says."""
        client = self._agents[self._client]
        client.send(verb, **fields)
        try:
            return client.reply(phase, [self._agents[s] for s in self._servers], _LONGEST_CALL_S)
        except Refusal:
            self.status(phase)
            raise

    def _status_of(self, seat: _Seat, phase: str) -> Message:
        status = self._agents[seat].call(phase, "status")
        for report in status["reports"]:
            if report["kind"] not in _HARMLESS:
                raise Refusal(seat.node, phase, report["text"])
        return status

    def status(self, phase: str) -> dict[str, Message]:
        """Of group 1, by place. Its reports are those since the last call."""
        found = {seat: self._status_of(seat, phase) for seat in self._servers}
        return {seat.place: status for seat, status in found.items() if seat.group == 1}


def moves_in(status: dict[str, Message]) -> Sequence[tuple[str, Message]]:
    """Each with the place that the actor left."""
    reports = ((where, report) for where, its in status.items() for report in its["reports"])
    return [(where, report) for where, report in reports if report["kind"] == "moved"]
