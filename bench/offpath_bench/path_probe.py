"""Tries an RDMA path with a few writes, on both sides of its MTU, before anything relies on it."""

from dataclasses import dataclass

from offpath.units import format_size
from offpath_bench.fleet import Fleet
from offpath_bench.outcome import Outcome
from offpath_bench.request import with_defaults
from offpath_bench.transfer import run_transfer

_SMALL = 64
#: RoCE's MTU on an Ethernet of 1,500 bytes.
_STANDARD_MTU = 1024


@dataclass(frozen=True)
class Blockage:
    #: Ops up to this size still get through.
    passes_bytes: int
    cause: str
    fix: str


def try_op(fleet: Fleet, path: str, transport: str, op: str, size: int) -> Outcome:
    """A point that is just long enough to move and verify some bytes."""
    asked = {"path": path, "transport": transport, "op": op, "mode": "latency", "size_bytes": size}
    return run_transfer(fleet, with_defaults(asked | {"duration_ns": 10**6, "warmup_ns": 0}))


def path_mtu(fleet: Fleet, path: str) -> int:
    return int(min(fleet.rdma_port(node)["mtu_bytes"] for node in fleet.testbed.ends(path)))


def probe_rdma(fleet: Fleet, path: str) -> Blockage | Outcome:
    """What stops packets on their way; otherwise how the last write ended, which may be badly."""

    def write(size: int) -> Outcome:
        return try_op(fleet, path, "rdma", "write", size)

    def is_lost(outcome: Outcome) -> bool:
        return outcome.context.get("phase") == "measuring"

    if (small := write(_SMALL)).status != "ok":
        if not is_lost(small):
            return small
        ports = {node: fleet.rdma_port(node) for node in fleet.testbed.ends(path)}
        taken = ", ".join(f"{n} uses {p['device']} with GID {p['gid']}" for n, p in ports.items())
        cause = f"not even a {_SMALL}B write gets through ({taken}): {small.reason}"
        fix = (
            'Check that the addresses reach each other, and any VLAN. On a BlueField, "ovs-vsctl '
            "show\" on the Arm must have p0, pf0hpf and the SF's representor in one bridge."
        )
        return Blockage(0, cause, fix)
    mtu = path_mtu(fleet, path)
    for size in (mtu, mtu + 1):
        if is_lost(outcome := write(size)):
            standard = size > _STANDARD_MTU + 1 and write(_STANDARD_MTU).status == "ok"
            passes = _STANDARD_MTU if standard else _SMALL if size == mtu else mtu
            cause = (
                f"a {format_size(passes)} write gets through and a {format_size(size)} one does "
                f"not: the network's MTU is below the {format_size(mtu)} that the ports use"
            )
            fix = (
                "Raise the MTU of every switch and bridge on the way (on a BlueField: p0, pf0hpf "
                "and the SF's representor), or lower it at the ends."
            )
            return Blockage(passes, cause, fix)
    return outcome
