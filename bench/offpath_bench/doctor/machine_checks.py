"""What follows from a node's settings and its agent's greeting alone."""

import re
from collections.abc import Iterator

from offpath.units import format_bandwidth, format_size
from offpath_bench.agent import Message
from offpath_bench.doctor.check import Check
from offpath_bench.placement import Machine, data_path_nic
from offpath_bench.reach import MANAGEMENT_INTERFACE
from offpath_bench.testbed import Node, Testbed, parse_cpu_list

#: Enough for the largest op on a few threads.
_AMPLE_LOCKED_BYTES = 2**29
#: The bridges and representors on a BlueField's Arm.
_SWITCH_SIDE = re.compile(r"ovsbr\d+|p\d|pf\d(hpf|vf\d+)|en\w+pf\dsf\d+")
#: What each optional back end is built from.
_SDKS = {
    "rdma": "libibverbs",
    "doca-dma": "the DOCA SDK, 2.5 or later",
    "dpdk-eth": "DPDK's development files, 22.11 or later",
}


def _versions(greeting: Message) -> Check:
    machine = greeting["machine"]
    libraries = (f"{name} {release}" for name, release in machine["libraries"].items())
    system = f"{machine['os'] or 'Linux'}, kernel {machine['kernel']}, {machine['architecture']}"
    found = f"agent {greeting['offpath_agent']} at {greeting['program']}; {system}"
    pages = f"{format_size(machine['page_bytes'])} pages"
    return Check("versions", "ok", f"{found}, {pages}; {', '.join(libraries)}")


def _back_ends(testbed: Testbed, node: Node, greeting: Message) -> Iterator[Check]:
    yield Check("back ends", "ok", ", ".join(greeting["transports"]))
    named = {"doca-dma": node.dma_device, "dpdk-eth": node.dpdk_device}
    for name, sdk in _SDKS.items():
        if name not in greeting["transports"] and not (
            name == "doca-dma" and node.role == "client"
        ):
            wanted = named.get(name) or name in (testbed.transports or ())
            yield Check(
                "back ends",
                "failure" if wanted else "note",
                f"{name} is left out: the agent was built without {sdk}",
                'Install that, then run "offpath deploy" or, for this machine, "make build".',
                needs_administrator=True,
            )


def _card(node: Node, machine: Machine) -> Iterator[Check]:
    nic = data_path_nic(node, machine) or {}
    if "model" in nic:
        facts = [nic["model"], nic["function"] and f"{nic['function']} function"]
        facts += [nic["pci_address"], nic["firmware"] and f"firmware {nic['firmware']}"]
        facts += [nic["link_bits_per_s"] and format_bandwidth(nic["link_bits_per_s"] / 8)]
        facts += [nic["pcie_width"] and f"PCIe x{nic['pcie_width']}", nic["pcie_speed"]]
        yield Check("card", "ok", ", ".join(filter(None, facts)))
    for now, most in (("pcie_width", "pcie_max_width"), ("pcie_speed", "pcie_max_speed")):
        # A speed reads "16.0 GT/s PCIe".
        figures = [re.match(r"\d+(\.\d+)?", str(nic.get(key))) for key in (now, most)]
        if figures[0] and figures[1] and 0 < float(figures[0][0]) < float(figures[1][0]):
            times = "x" * (now == "pcie_width")
            found = f"its PCIe link runs at {times}{nic[now]}, of {times}{nic[most]}"
            yield Check("card", "warning", found, "Move the card to a wider or faster slot.", True)
    is_soc = node.role.startswith("soc")
    if is_soc != machine["bluefield_soc"] and nic.get("model", "").startswith("bluefield"):
        found = f"its role is {node.role}, but it is {'not ' * is_soc}a BlueField's Arm"
        yield Check("card", "warning", found, "Correct its launcher or role in the testbed file.")


def _address(node: Node, machine: Machine) -> Iterator[Check]:
    address = node.endpoint.get("address")
    if address is None:
        return
    nic = data_path_nic(node, machine | {"rdma_devices": []}, by_address=True)
    if nic is None and not data_path_nic(node, machine, by_address=True):
        has = (f"{a} ({i['name']})" for i in machine["interfaces"] for a in i["addresses"][:1])
        found = f"it does not have {address}, but {', '.join(has)}"
        yield Check("address", "failure", found, "Correct its address in the testbed file.")
    elif nic and MANAGEMENT_INTERFACE.fullmatch(nic["name"]):
        yield Check(
            "address",
            "note" if node.allow_management_link else "failure",
            f"{address} is on {nic['name']}, a management link",
            "Give the data path's address; on a BlueField's Arm, that of enp3s0f0s0.",
        )
    elif nic and node.role.startswith("soc") and _SWITCH_SIDE.fullmatch(nic["name"]):
        found = f"{address} is on {nic['name']}, which is part of the card's switch and has no RDMA"
        fix = "Move it to the scalable function: enp3s0f0s0, or for port 1 enp3s0f1s0."
        yield Check("address", "failure", found, fix, True)
    elif nic:
        yield Check("address", "ok", f"{address} on {nic['name']}, MTU {nic['mtu_bytes']}")


def _locked_memory(machine: Machine) -> Check:
    limit = machine["locked_memory_bytes"]
    if limit == "unlimited":
        return Check("locked memory", "ok", "unlimited")
    found = f"the agent may lock {format_size(limit)}"
    if limit >= _AMPLE_LOCKED_BYTES or not machine["rdma_devices"]:
        return Check("locked memory", "ok", found)
    return Check(
        "locked memory",
        "warning",
        f"{found}, so points that need more are skipped",
        'Put "* - memlock unlimited" in /etc/security/limits.conf and log in again. Slurm needs '
        "LimitMEMLOCK=infinity for slurmd, and a container the IPC_LOCK capability.",
        needs_administrator=True,
    )


def _huge_pages(machine: Machine) -> Check:
    if machine["huge_pages_free"]:
        return Check("huge pages", "ok", f"{machine['huge_pages_free']} free")
    found = "none are reserved, so large ranges may be slower than they could be"
    return Check("huge pages", "note", found, "sysctl vm.nr_hugepages=512", True)


def _numa(node: Node, machine: Machine) -> Check:
    home = (data_path_nic(node, machine) or {}).get("numa_node")
    numa = sorted(machine["numa_nodes"], key=lambda each: each["node"])
    own = next((each for each in numa if each["node"] == home), None)
    if own is None or len(numa) < 2:
        return Check("NUMA", "ok", "all CPUs are equally near, as far as is known")
    usable = set(node.cpus or machine["cpus"])
    distances = [
        int(distance)
        for each, distance in zip(numa, (own["distances"] or "").split(), strict=False)
        if distance.isdigit() and each["cpus"] and usable & set(parse_cpu_list(each["cpus"]))
    ]
    # Unless they are named, the nearest CPUs are taken first.
    distance = (max if node.cpus else min)(distances, default=10)
    found = f"the NIC is on node {home}, at distance {distance} from the CPUs to be used"
    if distance <= 10 or not own["cpus"]:
        return Check("NUMA", "ok", found)
    return Check("NUMA", "warning", found, f"Run it on CPUs among {own['cpus']}.")


def _governor(machine: Machine) -> Check:
    governor = machine["governor"]
    if governor in (None, "performance"):
        return Check("CPU governor", "ok", governor or "none")
    found = f"the CPU governor is {governor}, so latencies and small-op rates may vary"
    return Check("CPU governor", "warning", found, "cpupower frequency-set -g performance", True)


def check_machine(testbed: Testbed, node: Node, greeting: Message) -> list[Check]:
    machine = greeting["machine"]
    return [
        _versions(greeting),
        *_back_ends(testbed, node, greeting),
        *_card(node, machine),
        *_address(node, machine),
        _locked_memory(machine),
        _huge_pages(machine),
        _numa(node, machine),
        _governor(machine),
    ]
