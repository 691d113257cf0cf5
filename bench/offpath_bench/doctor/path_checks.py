"""Whether the ends of a path fit together, and whether bytes cross it."""

import re
from collections.abc import Iterator

from offpath.units import format_size
from offpath.words import VERBS_TRANSPORTS
from offpath_bench import reach
from offpath_bench.agent import Refusal
from offpath_bench.doctor.check import Check
from offpath_bench.fleet import Fleet
from offpath_bench.path_probe import Blockage, path_mtu, probe_rdma, try_op
from offpath_bench.placement import data_path_nic
from offpath_bench.testbed import Node

#: Each with whether it needs an administrator.
_FIXES = {
    "tcp": ("Give both nodes their data-path addresses, and open the firewall between them.", True),
    "doca-dma": (
        "Put the card in DPU mode. Give each end's dma_device (the Arm's is 03:00.0).",
        True,
    ),
    "dpdk-eth": (
        'Check both dpdk_device settings, and end each launcher with "sudo -n". The ends must be '
        "on one Ethernet segment.",
        True,
    ),
    **dict.fromkeys(VERBS_TRANSPORTS, ("See the two nodes' RDMA ports, above.", False)),
}
#: A cause that the reason names comes before the transport's usual ones.
_FIXES_BY_CAUSE = {
    "locked memory": ("Raise the limit, as that node's row on locked memory says.", True),
    "management link": ("Give both nodes their data-path addresses in the testbed file.", False),
    "Cannot assign requested address": ("Correct that node's address in the testbed file.", False),
    "Network is unreachable|No route to host|link is down": (
        'Check the cable, "ip link set ... up", and that the addresses are in one subnet.',
        True,
    ),
}
_OTHER_FIX = ("Correct what is named.", False)


def _compare_card_ports(fleet: Fleet, soc: Node, host: Node) -> Iterator[Check]:
    nics = [data_path_nic(n, fleet.greetings[n.name]["machine"]) or {} for n in (soc, host)]
    ports = [
        (nic.get("pci_address") or "")[-1:] for nic in nics if nic.get("function") != "virtual"
    ]
    if len(ports) == 2 and all(ports) and ports[0] != ports[1]:
        found = (
            f"{soc} is on the card's port {ports[0]} and {host} on port {ports[1]}, so RDMA "
            "between them leaves the card"
        )
        yield Check("ports", "warning", found, "Give both the addresses of one port.")


def _compare_interfaces(fleet: Fleet, near: Node, far: Node) -> Iterator[Check]:
    mtus = [
        interface["mtu_bytes"]
        for node in (near, far)
        for interface in fleet.greetings[node.name]["machine"]["interfaces"]
        if node.endpoint.get("address") in interface["addresses"]
    ]
    if len(mtus) == 2 and mtus[0] != mtus[1]:
        found = (
            f"the MTU is {mtus[0]} on {near} and {mtus[1]} on {far}, so large frames may be lost"
        )
        yield Check("MTU", "warning", found, 'Give both one MTU with "ip link set".', True)


def compare_ends(fleet: Fleet, near: Node, far: Node) -> Iterator[Check]:
    releases = [
        fleet.greetings[n.name]["machine"]["libraries"].get("doca-dma") for n in (near, far)
    ]
    on_one_card = near.role.replace("soc", "host") == far.role != near.role
    if on_one_card:
        yield from _compare_card_ports(fleet, near, far)
    if on_one_card and all(releases) and len(set(releases)) > 1:
        found = f"{near} has DOCA {releases[0]} and {far} has {releases[1]}"
        yield Check("versions", "warning", found, "Install one release on both.", True)
    try:
        ports = [fleet.rdma_port(node) for node in (near, far)]
    except Refusal:
        yield from _compare_interfaces(fleet, near, far)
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
        op = "read" if transport in ("doca-dma", "emu-dma") else "send"
        outcome = try_op(fleet, path, transport, op, 64)
    if outcome.status != "ok":
        reason = str(outcome.reason)
        named = (fix for cause, fix in _FIXES_BY_CAUSE.items() if re.search(cause, reason))
        return Check(transport, "failure", reason, *next(named, _FIXES.get(transport, _OTHER_FIX)))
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
    transports = testbed.transports or reach.default_transports(testbed, ends)
    obstacles = {transport: reach.obstacle(testbed, transport, ends) for transport in transports}
    for transport, reason in obstacles.items():
        yield (
            Check(transport, "note", f"skipped: {reason}")
            if reason
            else _try(fleet, path, transport)
        )
    if all(obstacles.values()) and "doca-dma" not in (testbed.transports or ()):
        fix = "Give both nodes their data-path addresses in the testbed file."
        yield Check("transports", "failure", "none can be used on this path", fix)
