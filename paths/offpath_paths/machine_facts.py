"""What a plan keeps of the machines that it was measured on: the facts that speed depends on."""

from collections.abc import Mapping
from typing import Any

_OF_A_PORT = ("model", "firmware", "link_bits_per_s", "mtu_bytes", "pcie_width", "pcie_speed")


def _facts(machine: Mapping[str, Any]) -> dict[str, str]:
    found = {key: machine.get(key) for key in ("architecture", "cpu_model")}
    found["cpus"] = len(machine.get("cpus") or ()) or None
    ports = [port for port in machine.get("rdma_devices") or () if port.get("state") == "active"]
    for key in _OF_A_PORT:
        values = sorted({str(port[key]) for port in ports if port.get(key)})
        found[f"nic_{key}"] = ", ".join(values) or None
    return {key: str(value) for key, value in found.items() if value is not None}


def facts_by_role(nodes: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, str]]:
    """Of each role's first node."""
    found: dict[str, dict[str, str]] = {}
    for name, machine in nodes.items():
        found.setdefault(str(machine.get("role", name)), _facts(machine))
    return found
