"""Which CPU each polling thread gets, and whether it may spin there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from offpath_bench.testbed import Node, parse_cpu_list

Machine = dict[str, Any]


@dataclass(frozen=True)
class Placement:
    #: One list per end; empty where the threads are left to the scheduler.
    cpus: tuple[list[int], ...]
    spin: tuple[bool, ...]

    @property
    def oversubscribed(self) -> bool:
        return not all(self.spin)


def machine_identity(machine: Machine) -> str:
    """Containers and network namespaces share their kernel's boot id."""
    return str(machine["boot_id"] or machine["hostname"])


def same_machine(a: Machine, b: Machine) -> bool:
    return machine_identity(a) == machine_identity(b)


def data_path_nic(node: Node, machine: Machine, by_address: bool = False) -> Machine | None:
    """The RDMA port, or else the interface, that the node's settings point to."""
    ports: list[Machine] = machine["rdma_devices"]
    address = node.endpoint.get("address")
    name = None if by_address else node.endpoint.get("device")
    active = [port for port in ports if port["state"] == "active"]
    matches = (
        [port for port in ports if port["name"] == name],
        [port for port in ports if address in port["addresses"]],
        [interface for interface in machine["interfaces"] if address in interface["addresses"]],
        active if len(active) == 1 and not by_address else [],
    )
    return next((found[0] for found in matches if found), None)


def _by_preference(node: Node, machine: Machine) -> list[int]:
    """Near the NIC first, then one thread per core, from the top: CPU 0 takes most interrupts."""
    if node.cpus:
        return list(node.cpus)
    listed = (data_path_nic(node, machine) or {}).get("local_cpus")
    near = set(parse_cpu_list(listed) if listed else ())
    first_of_core: dict[int, int] = {}
    for cpu, core in zip(machine["cpus"], machine["cores"], strict=True):
        first_of_core.setdefault(core, cpu)
    firsts = set(first_of_core.values())
    return sorted(machine["cpus"], key=lambda cpu: (cpu not in firsts, cpu not in near, -cpu))


def place(ends: Sequence[tuple[Node, Machine]], pollers: Sequence[int]) -> Placement:
    """For ends with that many polling threads each."""
    numbers = range(len(ends))
    neighbours = [[n for n in numbers if same_machine(ends[n][1], own)] for _, own in ends]
    cpus: list[list[int]] = [[] for _ in ends]
    # An end that names its CPUs chooses first.
    for end in sorted(numbers, key=lambda end: ends[end][0].cpus is None):
        taken = {cpu for other in neighbours[end] for cpu in cpus[other]}
        cpus[end] = [cpu for cpu in _by_preference(*ends[end]) if cpu not in taken][: pollers[end]]
    spin = [all(len(cpus[n]) == pollers[n] for n in neighbours[end]) for end in numbers]
    for end, (node, machine) in enumerate(ends):
        if not spin[end]:
            cpus[end] = list(node.cpus or ())
        elif not pollers[end]:
            # It still allocates the region, which should be near the NIC.
            cpus[end] = _by_preference(node, machine)[:1]
    return Placement(tuple(cpus), tuple(spin))
