"""Runs one repetition of a transfer point on a fleet."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from offpath.records import Histogram, Status
from offpath.units import format_size
from offpath_bench import counters, figures, reach
from offpath_bench.exchange import Part, exchange
from offpath_bench.fleet import Fleet, Link
from offpath_bench.launcher import NodeError
from offpath_bench.link_shape import LinkKey, buffer_bytes, link_key
from offpath_bench.placement import Placement, place
from offpath_bench.request import Parameters, contradiction
from offpath_bench.testbed import Node, missing_role

#: An agent outwaits the harness, so that a frozen peer is blamed before the stall that it causes.
_EXTRA_PATIENCE_S = 1


@dataclass
class Outcome:
    """The fields of a record that running decides."""

    parameters: Parameters
    status: Status = "ok"
    reason: str | None = None
    device: str = "unknown"
    metrics: figures.Metrics = field(default_factory=dict)
    histogram: Histogram | None = None
    oversubscribed: bool | None = None
    suspect: bool | None = None
    notes: list[str] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)


class _Skip(Exception):
    """The point cannot be run here, for this reason."""


def _require_able(link: Link, point: Parameters) -> None:
    op, name = point["op"], point["transport"]
    needed = {"send": "sends", "cas": "atomics", "faa": "atomics"}.get(op, "one_sided")
    # The target of a read or write need not be able to post one.
    if not all(can[needed] for can in link.capabilities[: 1 if needed == "one_sided" else 2]):
        raise _Skip(f"{name} cannot do {op}")
    if op != "send" and any(can["lossy"] for can in link.capabilities):
        raise _Skip(f"on a link that loses ops, a lost {op} cannot be told from one that was done")
    limit = min(can["max_op_bytes"] for can in link.capabilities)
    if max(point["size_bytes"], point.get("reply_bytes", 0)) > limit:
        raise _Skip(f"{name} carries at most {format_size(limit)} in one op")


def _effective(link: Link, point: Parameters) -> Parameters:
    can = link.capabilities[0]
    effective = {k: v for k, v in point.items() if k not in ("inline_bytes", "signal_every")}
    if can["work_requests"]:
        effective["signal_every"] = point["signal_every"]
        if point["op"] in ("write", "send"):
            effective["inline_bytes"] = can["inline_bytes"]
    return effective


def _fitting_links(fleet: Fleet, point: Parameters, nodes: Sequence[Node]) -> list[LinkKey]:
    """Links with which the point stays within every node's locked-memory limit."""
    machines = {node: fleet.greetings[node.name]["machine"] for node in nodes}
    limits = {n: m["locked_memory_bytes"] for n, m in machines.items()}
    for tight in (False, True):
        keys = [link_key(point, node.name, nodes[-1].name, tight) for node in nodes[:-1]]
        needs = {
            node: sum(k.locked_bytes(node.name) + buffer_bytes(point, k, node.name) for k in keys)
            for node, limit in limits.items()
            if limit != "unlimited"
        }
        short = [node for node, need in needs.items() if need > limits[node]]
        if not short:
            for node, need in needs.items():
                fleet.free_locked_memory(node.name, keys, limits[node] - need)
            return keys
    needed = -(-needs[short[0]] // 1024) * 1024
    raise _Skip(
        f"{short[0]} needs {format_size(needed)} of locked memory, and is limited to "
        f'{format_size(limits[short[0]])}. "offpath doctor" says how to raise that.'
    )


def _placed(fleet: Fleet, nodes: Sequence[Node], threads: int, target_polls: bool) -> Placement:
    machines = [(node, fleet.greetings[node.name]["machine"]) for node in nodes]
    initiators = [threads] * (len(nodes) - 1)
    return place(machines, [*initiators, sum(initiators) if target_polls else 0])


def _cpus_by_link(placement: Placement, threads: int) -> list[tuple[list[int], list[int]]]:
    """Each initiator's link has its own share of the target's CPUs, if there are enough."""
    *initiators, target = placement.cpus
    return [(own, target[n * threads :][:threads] or target) for n, own in enumerate(initiators)]


def _attempt(fleet: Fleet, point: Parameters, nodes: Sequence[Node], outcome: Outcome) -> None:
    """`nodes` are the initiators, then the target."""
    transport, threads = point["transport"], point["threads"]
    for error in fleet.start(node.name for node in nodes):
        raise error
    pairs = [[(n, fleet.greetings[n.name]) for n in (each, nodes[-1])] for each in nodes[:-1]]
    outcome.device = reach.device(transport, pairs[0])
    for ends in pairs:
        if reason := reach.obstacle(transport, ends) or reach.detour(fleet, transport, ends):
            raise _Skip(reason)

    keys = _fitting_links(fleet, point, nodes)
    links = fleet.links(keys, _cpus_by_link(_placed(fleet, nodes, threads, True), threads))
    devices = [
        reach.device(transport, ends, [can["device"] for can in link.capabilities])
        for ends, link in zip(pairs, links, strict=True)
    ]
    outcome.device = devices[0] if len(set(devices)) == 1 else "unknown"
    outcome.parameters = _effective(links[0], point)
    for link in links:
        _require_able(link, point)

    target_polls = point["op"] == "send" or links[0].capabilities[1]["target_must_poll"]
    placement = _placed(fleet, nodes, threads, target_polls)
    parts = [
        Part(link, cpus, (spin, placement.spin[-1]))
        for link, cpus, spin in zip(
            links, _cpus_by_link(placement, threads), placement.spin, strict=False
        )
    ]
    counted = [] if outcome.device == "loopback" else nodes
    before = [counters.read(fleet, node, transport) for node in counted]
    _measure(parts, point, fleet.testbed.timeout_s, placement, outcome)
    changes = {
        node.name: counters.changes(earlier, counters.read(fleet, node, transport))
        for node, earlier in zip(counted, before, strict=True)
    }
    if (doubts := counters.doubts(changes)) is not None:
        outcome.suspect = bool(doubts)
        outcome.notes += doubts
    if any(changes.values()):
        outcome.context["counters"] = changes
    if outcome.metrics.get("lost_ops"):
        outcome.suspect = True
        # What was given up for lost could still arrive, in the next point.
        for key in keys:
            fleet.close_link(key)


def _measure(
    parts: Sequence[Part],
    point: Parameters,
    timeout_s: float,
    placement: Placement,
    outcome: Outcome,
) -> None:
    lossy = any(can["lossy"] for part in parts for can in part.link.capabilities)
    patience_ns = round((timeout_s + _EXTRA_PATIENCE_S) * 1e9)
    told = point | {"lossy": lossy, "patience_ns": patience_ns, "seed": secrets.randbits(62)}
    measured, served = exchange(parts, told)

    outcome.metrics = figures.metrics_of(point, measured, served, lossy)
    if latencies := measured.get("latencies"):
        outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
    outcome.oversubscribed = placement.oversubscribed
    outcome.notes = figures.notes_on(point, outcome.metrics)
    if not placement.oversubscribed and figures.was_starved(measured, served):
        outcome.oversubscribed = True
        outcome.notes.append("Other work took much of a polling thread's CPU.")
    outcome.context = {
        "initiator_cpus": [cpu for cpus in placement.cpus[:-1] for cpu in cpus],
        "target_cpus": placement.cpus[-1],
        "huge_pages": measured["huge_pages"],
        "target_huge_pages": served["huge_pages"],
    }


def run_transfer(fleet: Fleet, point: Parameters) -> Outcome:
    testbed = fleet.testbed
    reason = missing_role(testbed, point["path"])
    nodes = [] if reason else testbed.ends(point["path"], point.get("clients"))
    if len(nodes) > 2:
        point = point | {"clients": point.get("clients", len(nodes) - 1)}
    if nodes and point.get("clients", 1) >= len(nodes):
        reason = f'testbed "{testbed.name}" has fewer than {point["clients"]} clients'
    outcome = Outcome({k: v for k, v in point.items() if k != "signal_every"})
    try:
        if reason := reason or contradiction(point):
            raise _Skip(reason)
        _attempt(fleet, point, nodes, outcome)
    except _Skip as skip:
        outcome.status, outcome.reason = "skipped", str(skip)
    except NodeError as error:
        outcome = Outcome(outcome.parameters, "failed", str(error), outcome.device)
        outcome.context["phase"] = error.phase
        if error.phase != "starting":
            fleet.discard(node.name for node in nodes)
    return outcome
