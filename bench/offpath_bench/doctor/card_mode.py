"""A BlueField's mode, which decides what paths it has. It is only ever read."""

import re
import shlex

from offpath_bench.doctor.check import Check
from offpath_bench.launcher import run_script
from offpath_bench.placement import Machine, data_path_nic
from offpath_bench.testbed import Node, Testbed

_PATHS = {
    "DPU": "every path, and doca-dma",
    "separated-host": "RDMA on every path, but no doca-dma",
    "NIC": "client-host only, since the Arm is off",
}


def _current(query: str, setting: str) -> int | None:
    """The columns are default, current and next boot."""
    line = re.search(rf"\b{setting}\s.*", query)
    values = re.findall(r"\((\d+)\)", line[0]) if line else []
    return int(values[1]) if len(values) == 3 else None


def mode_in(query: str) -> str | None:
    """From the output of `mlxconfig -e query`."""
    model = _current(query, "INTERNAL_CPU_MODEL")
    engine = _current(query, "INTERNAL_CPU_OFFLOAD_ENGINE")
    if model is None and engine is None:
        return None
    return "separated-host" if model == 0 else "NIC" if engine == 1 else "DPU"


def check_mode(testbed: Testbed, node: Node, machine: Machine) -> Check | None:
    nic = data_path_nic(node, machine) or {}
    if not nic.get("model", "").startswith("bluefield") or not nic["pci_address"]:
        return None
    device = shlex.quote(nic["pci_address"])
    script = f"""
        mlxconfig -d {device} -e query || mstconfig -d {device} -e query
        ls /sys/class/net; true"""
    printed = run_script(node, "reading the card's mode", script, 6 * testbed.timeout_s)
    # Only in DPU mode does the Arm have a representor of the host.
    mode = mode_in(printed) or ("DPU" if re.search(r"^pf\dhpf$", printed, re.MULTILINE) else None)
    if mode is None:
        fix = f'Run "mlxconfig -d {device} -e query" there, and look for INTERNAL_CPU.'
        return Check("mode", "note", "it cannot be read without root and mlxconfig", fix, True)
    found = f"the card is in {mode} mode, which permits {_PATHS[mode]}"
    its_soc = node.role.replace("host", "soc")
    if mode == "DPU" or not its_soc.startswith("soc") or its_soc not in testbed.roles:
        return Check("mode", "ok", found)
    more = ("PAGE_SUPPLIER", "ESWITCH_MANAGER", "IB_VPORT0") * (nic["model"] == "bluefield-2")
    settings = ["MODEL=1", "OFFLOAD_ENGINE=0", *(f"{name}=0" for name in more)]
    command = f"mlxconfig -d {device} set {' '.join(f'INTERNAL_CPU_{s}' for s in settings)}"
    fix = f'Run "{command}", then power-cycle the server.'
    return Check("mode", "failure" if mode == "NIC" else "warning", found, fix, True)
