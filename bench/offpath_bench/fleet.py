"""The agents of a run, and the links between them. Both stay up from point to point."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from offpath_bench.agent import Agent, Message, NodeError
from offpath_bench.testbed import Testbed

#: A node that fails to start this often in a row is given up, to spare each point the wait.
MAX_FAILED_STARTS = 2
#: Bounds the queue pairs and pinned memory that idle links hold on a node.
MAX_IDLE_CONNECTIONS = 24
MAX_IDLE_RECEIVE_BYTES = 2**20


@dataclass(frozen=True)
class LinkShape:
    """What is fixed when a link is opened. Points of the same shape share one."""

    transport: str
    threads: int
    queue_pairs: int
    queue_depth: int
    receive_depth: int
    inline_bytes: int | None


@dataclass(frozen=True)
class LinkEnd:
    role: str
    receive_bytes: int


LinkKey = tuple[LinkShape, LinkEnd, LinkEnd]


@dataclass(frozen=True)
class Link:
    id: int
    initiator: Agent
    target: Agent
    #: Of the initiator's end, then the target's.
    capabilities: tuple[Message, Message]


def _involves(key: LinkKey, role: str) -> bool:
    return role in (key[1].role, key[2].role)


def _connections(keys: Iterable[LinkKey]) -> int:
    return sum(shape.threads * shape.queue_pairs for shape, _, _ in keys)


class Fleet:
    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed
        #: By role, from each node's latest agent.
        self.greetings: dict[str, Message] = {}
        self._agents: dict[str, Agent] = {}
        self._failed_starts: Counter[str] = Counter()
        self._start_errors: dict[str, NodeError] = {}
        #: The least recently used first.
        self._links: dict[LinkKey, Link] = {}
        self._link_ids = itertools.count()

    def start(self, roles: Iterable[str]) -> list[NodeError]:
        """Starts, side by side, those that are not running. Returns why any is still not."""
        absent = [role for role in roles if role not in self._agents]
        hopeful = [role for role in absent if self._failed_starts[role] < MAX_FAILED_STARTS]
        for role in hopeful:
            self._failed_starts[role] += 1
            try:
                self._agents[role] = Agent(self.testbed.nodes[role], self.testbed.timeout_s)
            except NodeError as error:
                self._start_errors[role] = error
        for role in filter(self._agents.__contains__, hopeful):
            try:
                self._agents[role].await_greeting()
            except NodeError as error:
                self._start_errors[role] = error
                self._agents.pop(role).stop()
            else:
                self.greetings[role] = self._agents[role].greeting
                self._failed_starts[role] = 0
        return [self._start_errors[role] for role in absent if role not in self._agents]

    def link(self, key: LinkKey, cpus: tuple[list[int], list[int]]) -> Link:
        """An open link of this shape between two running agents."""
        link = self._links.pop(key, None)
        if link is None:
            self._make_room(key)
            link = self._open(key, cpus)
        self._links[key] = link
        return link

    def close_link(self, key: LinkKey) -> None:
        link = self._links.pop(key, None)
        if link is None:
            return
        for agent in (link.initiator, link.target):
            try:
                if self._agents.get(agent.node.role) is agent:
                    agent.call("closing a link", "close", link=link.id)
            except NodeError:
                # No fault of the point in hand: the node gets a fresh agent when next needed.
                self.discard([agent.node.role])

    def discard(self, roles: Iterable[str]) -> None:
        """Ends these agents, whatever state they are in, and every link that they had."""
        gone = [role for role in roles if role in self._agents]
        for role in gone:
            self._agents.pop(role).stop()
        for key in [key for key in self._links if any(_involves(key, role) for role in gone)]:
            self.close_link(key)

    def stop(self) -> None:
        self._links.clear()
        self.discard(list(self._agents))

    def _make_room(self, wanted: LinkKey) -> None:
        for key in list(self._links):
            if max(key[1].receive_bytes, key[2].receive_bytes) > MAX_IDLE_RECEIVE_BYTES:
                self.close_link(key)
        for end in wanted[1:]:
            held = [key for key in self._links if _involves(key, end.role)]
            while held and _connections([*held, wanted]) > MAX_IDLE_CONNECTIONS:
                self.close_link(held.pop(0))

    def _open(self, key: LinkKey, cpus: tuple[list[int], list[int]]) -> Link:
        shape, near, far = key
        for error in self.start([near.role, far.role]):
            raise error
        initiator, target = self._agents[near.role], self._agents[far.role]
        link = next(self._link_ids)

        def open_at(agent: Agent, end: LinkEnd, pinned: list[int], **more: object) -> Message:
            fields = {k: v for k, v in asdict(shape).items() if v is not None}
            fields |= agent.node.endpoint | {"receive_bytes": end.receive_bytes, "cpus": pinned}
            return agent.call("connecting", "open", link=link, **fields, **more)

        offer = open_at(target, far, cpus[1])
        impair = {"impair": self.testbed.impair} if self.testbed.impair else {}
        answer = open_at(initiator, near, cpus[0], offers=offer["blobs"], **impair)
        target.call("connecting", "complete", link=link, answers=answer["blobs"])
        return Link(link, initiator, target, (answer["capabilities"], offer["capabilities"]))
