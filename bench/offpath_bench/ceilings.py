"""The most that a path's network link and PCIe link could carry, in one direction."""

import re
from collections.abc import Callable, Sequence

from offpath.provenance import is_stand_in
from offpath.words import EMULATED_TRANSPORTS, is_inside_card
from offpath_bench.agent import Message
from offpath_bench.figures import Metrics
from offpath_bench.fleet import Fleet
from offpath_bench.placement import data_path_nic
from offpath_bench.testbed import Node


def _link(nic: Message) -> float | None:
    return (nic.get("link_bits_per_s") or 0) / 8 or None


def _pcie(nic: Message) -> float | None:
    transfers = re.match(r"\d+(\.\d+)?(?= GT/s)", nic.get("pcie_speed") or "")
    if not transfers or not nic.get("pcie_width"):
        return None
    per_lane = float(transfers[0]) * 1e9 / 8
    return float(per_lane * nic["pcie_width"] * (128 / 130 if per_lane >= 1e9 else 8 / 10))


def ceilings(fleet: Fleet, transport: str, device: str, nodes: Sequence[Node]) -> Metrics:
    """`nodes` are the initiators, then the target. What does not apply or is unknown is absent."""

    def narrowest(capacity: Callable[[Message], float | None], of_soc: bool) -> float | None:
        each = [
            capacity(data_path_nic(node, fleet.greetings[node.name]["machine"]) or {})
            if of_soc or not node.role.startswith("soc")
            else None
            for node in nodes
        ]
        together = sum(filter(None, each[:-1])) if all(each[:-1]) else None
        return min(filter(None, (together, each[-1])), default=None)

    if (card := fleet.testbed.card) and transport in EMULATED_TRANSPORTS:
        link, pcie = card.spec["link"]["rate"], card.spec["pcie"]["rate"]
    elif is_stand_in(device):
        return {}
    else:
        # What a SoC reports of its PCIe is the inside of the card.
        link, pcie = narrowest(_link, of_soc=True), narrowest(_pcie, of_soc=False)
    inside = is_inside_card(f"{nodes[0].role}-{nodes[-1].role}")
    found = {"link_bytes_per_s": None if inside else link, "pcie_bytes_per_s": pcie}
    return {name: round(value) for name, value in found.items() if value}
