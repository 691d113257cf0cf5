"""The links that a point needs, and the memory that they lock."""

from dataclasses import dataclass

from offpath.words import VERBS_TRANSPORTS
from offpath_bench.request import Parameters

_MIN_QUEUE_DEPTH = 256
_MIN_RECEIVE_BYTES = 64 * 2**10
#: The agent's kBufferSpread.
_BUFFER_SPREAD = 64 * 2**10
#: Of an mlx5 device, which locks its queues too: a send slot with inline data, any other entry,
#: and what a context and the rounding to pages may add.
_SEND_SLOT_BYTES, _ENTRY_BYTES, _SLACK_BYTES = 384, 64, 64 * 2**10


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
    node: str
    receive_bytes: int


@dataclass(frozen=True)
class LinkKey:
    shape: LinkShape
    initiator: LinkEnd
    target: LinkEnd
    #: Points of one mix need a link each, however alike they are.
    copy: int = 0

    @property
    def ends(self) -> tuple[LinkEnd, LinkEnd]:
        return self.initiator, self.target

    @property
    def connections(self) -> int:
        return self.shape.threads * self.shape.queue_pairs

    def involves(self, node: str) -> bool:
        return any(end.node == node for end in self.ends)

    def locked_bytes(self, node: str) -> int:
        """What the open link holds on that node, at most."""
        shape = self.shape
        if shape.transport not in VERBS_TRANSPORTS or not self.involves(node):
            return 0
        (inbox,) = (end.receive_bytes for end in self.ends if end.node == node)
        sends = shape.queue_pairs * shape.queue_depth
        entries = _power_of_two(sends + shape.receive_depth + 1)
        entries += _power_of_two(shape.receive_depth + 1)
        queues = shape.queue_pairs * _power_of_two(shape.queue_depth * _SEND_SLOT_BYTES)
        queues += entries * _ENTRY_BYTES + _SLACK_BYTES
        return shape.threads * (queues + (inbox + _BUFFER_SPREAD if inbox else 0))


def _power_of_two(value: int) -> int:
    return 1 << (value - 1).bit_length()


def link_key(point: Parameters, initiator: str, target: str, tight: bool = False) -> LinkKey:
    """Unless it is `tight`, it rounds needs up, so that most points of a sweep share a link."""
    depth = _power_of_two(max(point["depth"], 2 * point["signal_every"]))
    depth = depth if tight else max(depth, _MIN_QUEUE_DEPTH)
    shape = LinkShape(
        transport=point["transport"],
        threads=point["threads"],
        queue_pairs=point["queue_pairs"],
        queue_depth=depth,
        receive_depth=2 * max(_power_of_two(point["depth"] * point["queue_pairs"]), depth),
        inline_bytes=point.get("inline_bytes"),
    )
    near, far = (
        size if tight else max(_power_of_two(size), _MIN_RECEIVE_BYTES)
        for size in (point.get("reply_bytes", 0), point["size_bytes"] * (point["op"] == "send"))
    )
    return LinkKey(shape, LinkEnd(initiator, near), LinkEnd(target, far))


def buffer_bytes(point: Parameters, key: LinkKey, node: str) -> int:
    """What running the point over that link locks on the node, besides the link itself."""
    if point["transport"] not in (*VERBS_TRANSPORTS, "doca-dma") or not key.involves(node):
        return 0
    size = point["size_bytes"] if node == key.initiator.node else point.get("reply_bytes", 0)
    is_region = node == key.target.node and point["op"] != "send"
    each: int = point["range_bytes"] if is_region else size and max(size, _BUFFER_SPREAD)
    return each * key.shape.threads
