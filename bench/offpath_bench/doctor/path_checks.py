"""Whether the ends of a path fit together, and whether bytes cross it."""

from collections.abc import Iterator

from offpath.units import format_size
from offpath.words import VERBS_TRANSPORTS
from offpath_bench import reach
from offpath_bench.agent import Refusal
from offpath_bench.doctor.check import Check
from offpath_bench.fleet import Fleet
from offpath_bench.path_probe import Blockage, path_mtu, probe_rdma, try_op
from offpath_bench.testbed import Node

_FIXES = {
    "tcp": "Give both nodes their data-path addresses, and open the firewall between them.",
    "doca-dma": "Put the card in DPU mode, and give each end's dma_device (the Arm's is 03:00.0).",
    "dpdk-eth": "Check both dpdk_device settings. The ends must be on one Ethernet segment.",
}
_PORT_FIX = "See the two nodes' RDMA ports, above."


def compare_ends(fleet: Fleet, near: Node, far: Node) -> Iterator[Check]:
    releases = [
        fleet.greetings[n.name]["machine"]["libraries"].get("doca-dma") for n in (near, far)
    ]
    if near.role.replace("soc", "host") == far.role and all(releases) and len(set(releases)) > 1:
        found = f"{near} has DOCA {releases[0]} and {far} has {releases[1]}"
        yield Check("versions", "warning", found, "Install one release on both.", True)
    try:
        ports = [fleet.rdma_port(node) for node in (near, far)]
    except Refusal:
        return
    if len({(port["ethernet"], port["roce_v2"], ":" in port["gid"]) for port in ports}) > 1:
        taken = (
            f"{n} has GID {p['gid_index']} ({p['gid']})"
            for n, p in zip((near, far), ports, strict=True)
        )
        found = f"the GIDs differ in RoCE version, address family or link: {' and '.join(taken)}"
        yield Check(
            "GIDs", "failure", found, "Give both their data-path addresses, and no gid_index."
        )
    mtus = [port["mtu_bytes"] for port in ports]
    if mtus[0] != mtus[1]:
        yield Check(
            "MTU",
            "warning",
            f"the RDMA MTU is {mtus[0]} on {near} and {mtus[1]} on {far}, so the smaller is used",
            'Give both interfaces one MTU with "ip link set"; RoCE needs 4200 for its largest.',
            needs_administrator=True,
        )


def _try(fleet: Fleet, path: str, transport: str) -> Check:
    if transport == "rdma":
        outcome = probe_rdma(fleet, path)
        if isinstance(outcome, Blockage):
            return Check(transport, "failure", outcome.cause, outcome.fix, True)
    else:
        outcome = try_op(fleet, path, transport, "read" if transport == "doca-dma" else "send", 64)
    if outcome.status != "ok":
        fix = _PORT_FIX if transport in VERBS_TRANSPORTS else _FIXES.get(transport)
        return Check(transport, "failure", str(outcome.reason), fix, transport == "doca-dma")
    if transport != "rdma":
        return Check(transport, "ok", "64B arrived intact")
    mtu = path_mtu(fleet, path)
    return Check(
        transport, "ok", f"64B, the MTU of {format_size(mtu)} and {mtu + 1}B arrived intact"
    )


def try_transports(fleet: Fleet, path: str) -> Iterator[Check]:
    """Those that a run would use."""
    testbed = fleet.testbed
    ends = [(node, fleet.greetings[node.name]) for node in testbed.ends(path)[-2:]]
    for transport in testbed.transports or reach.default_transports(ends):
        if reason := reach.obstacle(transport, ends):
            yield Check(transport, "note", f"skipped: {reason}")
        else:
            yield _try(fleet, path, transport)
