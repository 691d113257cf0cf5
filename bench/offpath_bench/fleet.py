"""The agents of a run, and the links between them. Both stay up from point to point."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace

from offpath.words import EMULATED_TRANSPORTS
from offpath_bench.agent import Agent, Message
from offpath_bench.launcher import NodeError
from offpath_bench.link_shape import LinkEnd, LinkKey
from offpath_bench.placement import data_path_nic
from offpath_bench.testbed import Node, Testbed

#: A node that fails to start this often in a row is given up, to spare each point the wait.
MAX_FAILED_STARTS = 2
#: Bounds the queue pairs and pinned memory that idle links hold on a node.
MAX_IDLE_CONNECTIONS = 24
MAX_IDLE_RECEIVE_BYTES = 2**20


@dataclass(frozen=True)
class Link:
    id: int
    initiator: Agent
    target: Agent
    #: Of the initiator's end, then the target's.
    capabilities: tuple[Message, Message]


class Fleet:
    """Nodes are known by their names."""

    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed
        #: From each node's latest agent.
        self.greetings: dict[str, Message] = {}
        self._agents: dict[str, Agent] = {}
        self._failed_starts: Counter[str] = Counter()
        self._start_errors: dict[str, NodeError] = {}
        self._answers: dict[tuple[str, str, str], Message] = {}
        #: The least recently used first.
        self._links: dict[LinkKey, Link] = {}
        self._link_ids = itertools.count()
        #: The process that keeps the emulated card, and what it last said.
        self._card: tuple[Agent, Message] | None = None

    def start(self, names: Iterable[str]) -> list[NodeError]:
        """Starts, side by side, those that are not running. Returns why any is still not."""
        absent = [name for name in names if name not in self._agents]
        hopeful = [name for name in absent if self._failed_starts[name] < MAX_FAILED_STARTS]
        for name in hopeful:
            self._failed_starts[name] += 1
            try:
                self._agents[name] = Agent(self.testbed.nodes[name], self.testbed.timeout_s)
            except NodeError as error:
                self._start_errors[name] = error
        for name in filter(self._agents.__contains__, hopeful):
            try:
                self._agents[name].await_greeting()
            except NodeError as error:
                self._start_errors[name] = error
                self._agents.pop(name).stop()
            else:
                self.greetings[name] = self._agents[name].greeting
                self._failed_starts[name] = 0
        return [self._start_errors[name] for name in absent if name not in self._agents]

    def agent(self, node: Node) -> Agent:
        for error in self.start([node.name]):
            raise error
        return self._agents[node.name]

    def rdma_port(self, node: Node) -> Message:
        """The port and GID that the node's settings lead to. Raises `Refusal` if there are none."""
        return self._ask_once(node, "choosing its RDMA port", "locate", **node.endpoint)

    def route(self, node: Node, address: str) -> str | None:
        """The interface through which the node would reach that address."""
        source = self._ask_once(node, "looking for a route", "route", to=address)["source"]
        interfaces = self.greetings[node.name]["machine"]["interfaces"]
        return next((each["name"] for each in interfaces if source in each["addresses"]), None)

    def _ask_once(self, node: Node, phase: str, verb: str, **fields: object) -> Message:
        question = node.name, verb, repr(fields)
        if question not in self._answers:
            self._answers[question] = self.agent(node).call(phase, verb, **fields)
        return self._answers[question]

    def _kept_card(self) -> tuple[Agent, Message]:
        if self._card is None:
            keeper = Agent(Node("card", "card"), self.testbed.timeout_s)
            self._card = keeper, {}
            keeper.await_greeting()
            spec = self.testbed.card and self.testbed.card.spec
            self._card = keeper, keeper.call("starting the model", "card", card=spec)
        return self._card

    def card_left_a_thread_behind(self) -> bool:
        """Since the last call."""
        keeper, before = self._kept_card()
        self._card = keeper, keeper.call("reporting", "card")
        return bool(self._card[1]["left_behind"] > before["left_behind"])

    def links(
        self, keys: Sequence[LinkKey], cpus: Sequence[tuple[list[int], list[int]]]
    ) -> list[Link]:
        """Open links of these shapes. New ones allocate their queues on `cpus`."""
        if not all(key in self._links for key in keys):
            self._make_room(keys)
        for key, pinned in zip(keys, cpus, strict=True):
            link = self._links.pop(key) if key in self._links else self._open(key, pinned)
            self._links[key] = link
        return [self._links[key] for key in keys]

    def free_locked_memory(self, node: str, keep: Sequence[LinkKey], room: int) -> None:
        """Closes the node's other links until they lock no more than `room`."""
        idle = [key for key in self._links if key.locked_bytes(node) and key not in keep]
        while idle and sum(key.locked_bytes(node) for key in idle) > room:
            self.close_link(idle.pop(0))

    def close_link(self, key: LinkKey) -> None:
        link = self._links.pop(key, None)
        if link is None:
            return
        for agent in (link.initiator, link.target):
            try:
                if self._agents.get(agent.node.name) is agent:
                    agent.call("closing a link", "close", link=link.id)
            except NodeError:
                # No fault of the point in hand: the node gets a fresh agent when next needed.
                self.discard([agent.node.name])

    def close_links(self) -> None:
        for key in list(self._links):
            self.close_link(key)

    def discard(self, names: Iterable[str]) -> None:
        """Ends these agents, whatever state they are in, and every link that they had."""
        gone = [name for name in names if name in self._agents]
        for name in gone:
            self._agents.pop(name).stop()
        # The emulated card may have been the cause, and every link is on it.
        if card := self._card:
            self._card = None
            card[0].stop()
        for key in [key for key in self._links if card or any(map(key.involves, gone))]:
            self.close_link(key)

    def stop(self) -> None:
        self._links.clear()
        self.discard(list(self._agents))

    def _make_room(self, wanted: Sequence[LinkKey]) -> None:
        for key in [key for key in self._links if key not in wanted]:
            if max(end.receive_bytes for end in key.ends) > MAX_IDLE_RECEIVE_BYTES:
                self.close_link(key)
        for node in {end.node for key in wanted for end in key.ends}:
            needed = sum(key.connections for key in wanted if key.involves(node))
            idle = [key for key in self._links if key.involves(node) and key not in wanted]
            while idle and needed + sum(key.connections for key in idle) > MAX_IDLE_CONNECTIONS:
                self.close_link(idle.pop(0))

    def endpoint(self, node: Node, transport: str) -> Message:
        """The options with which the node opens that transport."""
        if transport in EMULATED_TRANSPORTS:
            return {"device": f"{node.role}@{self._kept_card()[1]['locator']}"}
        if transport == "dpdk-eth":
            return node.endpoint | {"device": node.dpdk_device or ""}
        if transport != "doca-dma":
            return dict(node.endpoint)
        machine = self.greetings[node.name]["machine"]
        nic = data_path_nic(node, machine)
        on_data_path = nic["name"] if nic in machine["rdma_devices"] and nic else ""
        return {"device": node.dma_device or on_data_path}

    def _open(self, key: LinkKey, cpus: tuple[list[int], list[int]]) -> Link:
        initiator, target = (self.agent(self.testbed.nodes[end.node]) for end in key.ends)
        link = next(self._link_ids)

        def open_at(agent: Agent, end: LinkEnd, pinned: list[int], **more: object) -> Message:
            fields = {k: v for k, v in asdict(key.shape).items() if v is not None}
            fields |= self.endpoint(agent.node, key.shape.transport)
            fields |= {"receive_bytes": end.receive_bytes, "cpus": pinned}
            return agent.call("connecting", "open", link=link, **fields, **more)

        offer = open_at(target, key.target, cpus[1])
        impair = {"impair": self.testbed.impair} if self.testbed.impair else {}
        answer = open_at(initiator, key.initiator, cpus[0], offers=offer["blobs"], **impair)
        target.call("connecting", "complete", link=link, answers=answer["blobs"])
        return Link(link, initiator, target, (answer["capabilities"], offer["capabilities"]))


@contextmanager
def reachable(testbed: Testbed) -> Iterator[Testbed]:
    """The testbed with a launcher and an address for each lab guest, which it boots if need be."""
    with ExitStack() as stack:
        nodes = dict(testbed.nodes)
        if any(node.guest for node in nodes.values()):
            from offpath_bench.lab import boot

            lab = stack.enter_context(boot())
            for name, node in nodes.items():
                if node.guest:
                    endpoint = node.endpoint | {"address": lab.address(node.guest)}
                    launcher = tuple(lab.launcher(node.guest))
                    nodes[name] = replace(node, launcher=launcher, endpoint=endpoint)
        yield replace(testbed, nodes=nodes)


@contextmanager
def open_fleet(testbed: Testbed) -> Iterator[Fleet]:
    with reachable(testbed) as booted:
        fleet = Fleet(booted)
        try:
            yield fleet
        finally:
            fleet.stop()
