"""Whether transfer points can run on a fleet, and over which links. Raises `Skip` if not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from offpath.units import format_size
from offpath_bench import reach
from offpath_bench.fleet import Fleet, Link
from offpath_bench.link_shape import LinkKey, buffer_bytes, link_key
from offpath_bench.outcome import Outcome, Skip
from offpath_bench.request import Parameters, as_issued, contradiction
from offpath_bench.testbed import Node, Testbed, missing_role


@dataclass
class Member:
    """A point on its way to being run, alone or in a mix."""

    point: Parameters
    #: The initiators, then the target.
    nodes: list[Node]
    outcome: Outcome

    def pairs(self, fleet: Fleet) -> list[reach.Ends]:
        return [
            [(node, fleet.greetings[node.name]) for node in (initiator, self.nodes[-1])]
            for initiator in self.nodes[:-1]
        ]


def member_for(testbed: Testbed, point: Parameters) -> Member:
    absent = missing_role(testbed, point["path"])
    nodes = [] if absent else testbed.ends(point["path"], point.get("clients"))
    if len(nodes) > 2:
        point = point | {"clients": point.get("clients", len(nodes) - 1)}
    return Member(point, nodes, Outcome({k: v for k, v in point.items() if k != "signal_every"}))


def require_reachable(fleet: Fleet, member: Member) -> None:
    """Starts the agents, and so may raise `NodeError` too."""
    testbed, point, transport = fleet.testbed, member.point, member.point["transport"]
    if member.nodes and point.get("clients", 1) >= len(member.nodes):
        raise Skip(f'testbed "{testbed.name}" has fewer than {point["clients"]} clients')
    if reason := missing_role(testbed, point["path"]) or contradiction(point):
        raise Skip(reason)
    for error in fleet.start(node.name for node in member.nodes):
        raise error
    pairs = member.pairs(fleet)
    member.outcome.device = reach.device(transport, pairs[0])
    for ends in pairs:
        reason = reach.obstacle(testbed, transport, ends) or reach.detour(fleet, transport, ends)
        if reason:
            raise Skip(reason)


def require_able(link: Link, point: Parameters) -> None:
    op, name = point["op"], point["transport"]
    needed = {"send": "sends", "cas": "atomics", "faa": "atomics"}.get(op, "one_sided")
    # The target of a read or write need not be able to post one.
    if not all(can[needed] for can in link.capabilities[: 1 if needed == "one_sided" else 2]):
        raise Skip(f"{name} cannot do {op}")
    if op != "send" and any(can["lossy"] for can in link.capabilities):
        raise Skip(f"on a link that loses ops, a lost {op} cannot be told from one that was done")
    limit = min(can["max_op_bytes"] for can in link.capabilities)
    if max(as_issued(point)["size_bytes"], point.get("reply_bytes", 0)) > limit:
        raise Skip(f"{name} carries at most {format_size(limit)} in one op")


def fitting_links(fleet: Fleet, members: Sequence[Member]) -> list[LinkKey]:
    """One for each initiator of each member, within every node's locked-memory limit."""
    nodes = dict.fromkeys(node for member in members for node in member.nodes)
    limits = {n: fleet.greetings[n.name]["machine"]["locked_memory_bytes"] for n in nodes}
    for tight in (False, True):
        points: dict[LinkKey, Parameters] = {}
        for member in members:
            for initiator in member.nodes[:-1]:
                issued = as_issued(member.point)
                key = link_key(issued, initiator.name, member.nodes[-1].name, tight)
                while key in points:
                    key = replace(key, copy=key.copy + 1)
                points[key] = issued
        needs = {
            n: sum(k.locked_bytes(n.name) + buffer_bytes(p, k, n.name) for k, p in points.items())
            for n, limit in limits.items()
            if limit != "unlimited"
        }
        short = [node for node, need in needs.items() if need > limits[node]]
        if not short:
            for node, need in needs.items():
                fleet.free_locked_memory(node.name, list(points), limits[node] - need)
            return list(points)
    needed = -(-needs[short[0]] // 1024) * 1024
    raise Skip(
        f"{short[0]} needs {format_size(needed)} of locked memory, and is limited to "
        f'{format_size(limits[short[0]])}. "offpath doctor" says how to raise that.'
    )
