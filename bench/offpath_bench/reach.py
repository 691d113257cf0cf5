"""Which transports can join two nodes, and what would carry them."""

import re
from collections.abc import Sequence

from offpath.words import EMULATED_TRANSPORTS, VERBS_TRANSPORTS
from offpath_bench.agent import Message
from offpath_bench.fleet import Fleet
from offpath_bench.placement import data_path_nic, same_machine
from offpath_bench.testbed import Node, Testbed

#: A node and its agent's greeting; the initiator comes first.
Ends = Sequence[tuple[Node, Message]]

#: A BlueField's link to its host over PCIe, and its 1 GbE port.
MANAGEMENT_INTERFACE = re.compile(r"(tmfifo|oob)_net\d+")


def _is_local(ends: Ends) -> bool:
    return same_machine(ends[0][1]["machine"], ends[1][1]["machine"])


def _no_rdma_port(node: Node, greeting: Message) -> str | None:
    ports = greeting["machine"]["rdma_devices"]
    if not ports:
        return f"{node} has no RDMA device"
    active = sum(port["state"] == "active" for port in ports)
    # With either setting, a port was meant, and failing to find it is an error.
    if active == 1 or node.endpoint.keys() & {"address", "device"}:
        return None
    hint = ": give its address or device in a testbed file" if active else ""
    return f"{node} has {active} active RDMA ports{hint}"


def obstacle(testbed: Testbed, transport: str, ends: Ends) -> str | None:
    """Why the transport cannot be tried between these ends, if it cannot."""
    if transport in EMULATED_TRANSPORTS and not testbed.card:
        return f"{transport} needs a testbed with a card_model, such as bluefield2-emulated"
    for node, greeting in ends:
        if transport not in greeting["transports"]:
            return f"the agent on {node} was built without {transport}"
        if transport in VERBS_TRANSPORTS and (reason := _no_rdma_port(node, greeting)):
            return reason
        if transport == "dpdk-eth" and not node.dpdk_device:
            return f"{node} has no dpdk_device in the testbed file"
    initiator, target = (node for node, _ in ends)
    if transport == "shm" and not _is_local(ends):
        return "shm needs both ends on one machine"
    if transport == "tcp" and not _is_local(ends) and "address" not in target.endpoint:
        return f"{target} listens on loopback only: give its address in the testbed file"
    if transport.endswith("-dma") and initiator.role.replace("soc", "host") != target.role:
        return f"{transport} goes only from a card's SoC to its host"
    if transport == "doca-dma" and _is_local(ends) and not initiator.dma_device:
        return "doca-dma needs one end on the card's SoC, and both are on one machine"
    return None


def detour(fleet: Fleet, transport: str, ends: Ends) -> str | None:
    """Why the traffic must not be sent: it would take a management link, which nobody asked for."""
    if transport in ("shm", "doca-dma", *EMULATED_TRANSPORTS) or any(
        node.allow_management_link for node, _ in ends
    ):
        return None
    for (node, greeting), (peer, _) in zip(ends, reversed(ends), strict=True):
        interfaces = greeting["machine"]["interfaces"]
        used = [i["name"] for i in interfaces if node.endpoint.get("address") in i["addresses"]]
        if transport == "tcp" and "address" in peer.endpoint:
            used.append(fleet.route(node, str(peer.endpoint["address"])) or "")
        for name in filter(MANAGEMENT_INTERFACE.fullmatch, used):
            return (
                f"{node} would send over {name}, a management link. Give the data-path addresses, "
                "or set allow_management_link = true."
            )
    return None


def default_transports(testbed: Testbed, ends: Ends) -> list[str]:
    """Those that are usable; if none is, all, so that each is skipped with its reason."""
    built = [
        n for n in ends[0][1]["transports"] if (n in EMULATED_TRANSPORTS) == bool(testbed.card)
    ]
    return [name for name in built if obstacle(testbed, name, ends) is None] or built


def device(transport: str, ends: Ends, opened: Sequence[str] = ("", "")) -> str:
    """The `device` word. `opened` has the model that each end's endpoint reported, if any."""
    if transport in EMULATED_TRANSPORTS:
        return "model"
    verbs = transport in VERBS_TRANSPORTS
    if not verbs and all(node.guest for node, _ in ends):
        return "virtual"
    if transport in ("shm", "tcp") and _is_local(ends):
        return "loopback"
    models = {}
    for (node, greeting), model in zip(ends, opened, strict=True):
        nic = (
            data_path_nic(node, greeting["machine"], by_address=transport in ("tcp", "dpdk-eth"))
            or {}
        )
        models[node.role] = model or nic.get("model", "unknown")
    if "virtual" in models.values():
        return "virtual"
    if "rxe" in models.values():
        # Soft-RoCE at either end sets the pace, and it does not carry tcp at all.
        return "rxe" if verbs else "unknown"
    if _is_local(ends) and transport != "doca-dma":
        # Whatever the NIC is, neither end can be on its SoC while the other is on its host.
        return "nic-loopback"
    # The card under test is a host's or a SoC's; between two such, the target's.
    initiator, target = models
    off_card = target == "client" or (target == "baseline" and initiator != "client")
    return str(models[initiator if off_card else target])
