"""Looks at machines that have no agent yet, and drafts their testbed file."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv4Interface, IPv6Interface, ip_interface

from offpath.text import printable
from offpath_bench.launcher import survey
from offpath_bench.reach import MANAGEMENT_INTERFACE
from offpath_bench.testbed import Node

_BLUEFIELD_PARTS = {"0xa2d2": "1", "0xa2d3": "1", "0xa2d6": "2", "0xa2dc": "3"}

Address = IPv4Interface | IPv6Interface


@dataclass(frozen=True)
class _Port:
    device: str
    number: str
    state: str
    link_layer: str
    part: str
    interfaces: tuple[str, ...]


@dataclass
class Found:
    launcher: tuple[str, ...]
    role: str | None
    hostname: str = ""
    is_soc: bool = False
    #: With their interfaces.
    addresses: dict[Address, str] = field(default_factory=dict)
    ports: list[_Port] = field(default_factory=list)

    @property
    def card(self) -> str | None:
        models = (_BLUEFIELD_PARTS.get(port.part) for port in self.ports)
        return next((f"BlueField-{model}" for model in models if model), None)

    @property
    def active(self) -> list[_Port]:
        return [port for port in self.ports if port.state == "ACTIVE"]

    def port_of(self, address: Address) -> _Port | None:
        return next((p for p in self.active if self.addresses[address] in p.interfaces), None)

    @property
    def candidates(self) -> list[Address]:
        """Never a management link; only those of RDMA ports, and only IPv4, if there are any."""
        usable = [
            a for a, name in self.addresses.items() if not MANAGEMENT_INTERFACE.fullmatch(name)
        ]
        usable = [address for address in usable if self.port_of(address)] or usable
        return [address for address in usable if address.version == 4] or usable


def look_at(launcher: tuple[str, ...], role: str | None, timeout_s: float) -> Found:
    found = Found(launcher, role)
    name = " ".join(launcher) or "this machine"
    for line in survey(Node(name, role or name, launcher), "network.sh", timeout_s):
        match line:
            case ["name", hostname]:
                found.hostname = hostname
            case ["soc"]:
                found.is_soc = True
            case ["address", interface, address]:
                with suppress(ValueError):
                    found.addresses[ip_interface(address)] = interface
            case ["port", device, number, state, layer, part, *interfaces] if number.isdigit():
                found.ports.append(_Port(device, number, state, layer, part, tuple(interfaces)))
    return found


def assign_roles(machines: Sequence[Found]) -> None:
    """A card's Arm is the soc, and the only other machine with a card is its host."""
    for found in machines:
        found.role = found.role or ("soc" if found.is_soc else None)
    open_ones = [found for found in machines if found.role is None]
    if open_ones and not any(found.role == "host" for found in machines):
        with_card = [found for found in open_ones if found.card]
        if len(with_card) != 1:
            raise ValueError("cannot tell which machine is the host. Say so, as in host=NAME")
        with_card[0].role = "host"
    for found in open_ones:
        found.role = found.role or "client"


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _comment(text: str) -> str:
    return f"# {printable(' '.join(text.split()))}"


def _is_roce(port: _Port | None) -> bool:
    return port is not None and port.link_layer == "Ethernet"


def _data_path(found: Found, machines: Sequence[Found]) -> Iterator[str]:
    """It decides only where there is no choice."""
    sharers = Counter(net for each in machines for net in {a.network for a in each.candidates})
    most = max((sharers[address.network] for address in found.candidates), default=0)
    best = [address for address in found.candidates if sharers[address.network] == most]
    # An address that no RDMA port carries may well be that of a management network.
    best = [address for address in best if found.port_of(address)]
    infiniband = [port for port in found.active if port.link_layer == "InfiniBand"]
    if len(best) != 1:
        bare = ", ".join(name for port in found.active for name in port.interfaces)
        lack = (
            f", once {bare} has one"
            if bare and not any(map(found.port_of, found.candidates))
            else ""
        )
        yield _comment(f"CHOOSE: the address on the data path{lack}")
    for address in found.candidates:
        port = found.port_of(address)
        carrier = f"{found.addresses[address]}, {port.device if port else 'no RDMA'}"
        off = "" if [address] == best else "# "
        yield f'{off}address = "{address.ip}"  {_comment(carrier)}'
    if infiniband and not any(map(_is_roce, map(found.port_of, best))):
        off = "" if len(infiniband) == 1 else "# "
        yield from [_comment("CHOOSE: the InfiniBand port")] if off else []
        for port in infiniband:
            yield f"{off}device = {_quoted(port.device)}\n{off}port = {port.number}"
    for port in found.ports:
        if port not in found.active:
            yield _comment(f"{port.device} port {port.number} is {port.state}")


def draft_testbed(machines: Sequence[Found]) -> str:
    lines = [
        "# Next: offpath deploy, offpath doctor and offpath run, each with --testbed THIS_FILE."
    ]
    counts = Counter(found.role for found in machines)
    for found in machines:
        lines += [
            "",
            f"[[nodes.{found.role}]]" if counts[found.role] > 1 else f"[nodes.{found.role}]",
        ]
        card = found.card and f"{'the Arm of' if found.is_soc else 'with'} a {found.card}"
        kind = card or ("with RDMA" if found.ports else "without RDMA")
        lines.append(_comment(f"{found.hostname}, {kind}"))
        if found.launcher:
            lines.append(f"launcher = {_quoted(shlex.join(found.launcher))}")
        lines += _data_path(found, machines)
    lines += [
        "",
        "# A node may also have:",
        '#   cpus = "2-5"              where its threads run; by default, near the NIC',
        '#   dma_device = "03:00.0"    for doca-dma; by default, the card that has its address',
        '#   dpdk_device = "03:00.0"   turns on dpdk-eth',
    ]
    return "\n".join(lines) + "\n"
