"""The RDMA port that a node's settings lead to."""

from offpath.units import format_size
from offpath.words import VERBS_TRANSPORTS
from offpath_bench.agent import Refusal
from offpath_bench.doctor.check import Check
from offpath_bench.fleet import MAX_IDLE_CONNECTIONS, Fleet
from offpath_bench.testbed import Node

_QUEUE_PAIRS_TRIED = 256
_FROM_ADDRESS = "Give the node's data-path address in the testbed file, and no gid_index."


def _no_port(fleet: Fleet, node: Node, refusal: Refusal) -> Check:
    ports = fleet.greetings[node.name]["machine"]["rdma_devices"]
    wanted = node.endpoint.keys() - {"address"} or (ports and (node.endpoint or node.launcher))
    listed = fleet.testbed.transports
    named = [
        port
        for port in ports
        if port["name"] == node.endpoint.get("device")
        or node.endpoint.get("address") in port["addresses"]
    ]
    if not ports:
        fix, administrator = "Install rdma-core and load the NIC's driver (mlx5_ib).", True
    elif all(port["state"] != "active" for port in named or ports):
        fix = 'Check the cable and "ip link set ... up". InfiniBand also needs a subnet manager.'
        administrator = True
    else:
        fix, administrator = f"{_FROM_ADDRESS} On InfiniBand, give its device.", False
    needed = set(VERBS_TRANSPORTS) & set(listed) if listed else wanted
    return Check("RDMA port", "failure" if needed else "note", refusal.problem, fix, administrator)


def check_port(fleet: Fleet, node: Node) -> Check:
    try:
        port = fleet.rdma_port(node)
    except Refusal as refusal:
        return _no_port(fleet, node, refusal)
    kind = "RoCE v2" if port["roce_v2"] else "RoCE v1" if port["ethernet"] else "InfiniBand"
    found = (
        f"{port['device']} port {port['port']}, active, MTU {format_size(port['mtu_bytes'])}, "
        f"GID {port['gid_index']} ({port['gid']}, {kind})"
    )
    address = node.endpoint.get("address")
    if port["ethernet"] and address not in (None, port["gid"]):
        return Check("RDMA port", "warning", f"{found}, which is not {address}", _FROM_ADDRESS)
    if port["ethernet"] and (not port["roce_v2"] or port["gid"].startswith("fe80:")):
        return Check("RDMA port", "warning", f"{found}, which no router passes on", _FROM_ADDRESS)
    return Check("RDMA port", "ok", found)


def check_queue_pairs(fleet: Fleet, node: Node) -> Check:
    counted = fleet.agent(node).call(
        "counting queue pairs", "count", most=_QUEUE_PAIRS_TRIED, **node.endpoint
    )
    if counted["refusal"] is None:
        return Check("queue pairs", "ok", f"{counted['usable']} or more")
    return Check(
        "queue pairs",
        "warning" if counted["usable"] >= MAX_IDLE_CONNECTIONS else "failure",
        f"only {counted['usable']} can be made: {counted['refusal']}",
        "Keep clients x threads x queue_pairs within that. It limits an application's peers too.",
    )
