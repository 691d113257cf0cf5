"""Runs one repetition of a transfer point on a fleet."""

import secrets
from dataclasses import dataclass, field
from typing import Any

from offpath.records import Histogram, Status
from offpath.units import format_size
from offpath_bench import figures, reach
from offpath_bench.agent import Message, NodeError, Refusal
from offpath_bench.fleet import Fleet, Link, LinkEnd, LinkKey, LinkShape
from offpath_bench.placement import Placement, place
from offpath_bench.request import MAX_GAP_NS, Parameters, contradiction
from offpath_bench.testbed import missing_role

_MIN_QUEUE_DEPTH = 256
_MIN_RECEIVE_BYTES = 64 * 2**10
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
    notes: list[str] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)


def _power_of_two(value: int) -> int:
    return 1 << (value - 1).bit_length()


def _link_key(point: Parameters) -> LinkKey:
    """Rounds needs up, so that most points of a sweep share a link."""
    depth = max(_power_of_two(max(point["depth"], 2 * point["signal_every"])), _MIN_QUEUE_DEPTH)
    shape = LinkShape(
        transport=point["transport"],
        threads=point["threads"],
        queue_pairs=point["queue_pairs"],
        queue_depth=depth,
        receive_depth=2 * max(_power_of_two(point["depth"] * point["queue_pairs"]), depth),
        inline_bytes=point.get("inline_bytes"),
    )
    request = point["size_bytes"] if point["op"] == "send" else 0
    near, far = (
        LinkEnd(role, max(_power_of_two(size), _MIN_RECEIVE_BYTES))
        for role, size in zip(
            point["path"].split("-"), (point.get("reply_bytes", 0), request), strict=True
        )
    )
    return shape, near, far


def _beyond(link: Link, point: Parameters) -> str | None:
    """What the point needs and the link's transport lacks, if anything."""
    op, name = point["op"], point["transport"]
    needed = {"send": None, "cas": "atomics", "faa": "atomics"}.get(op, "one_sided")
    if needed and not all(can[needed] for can in link.capabilities):
        return f"{name} cannot do {op}"
    if needed and any(can["lossy"] for can in link.capabilities):
        return f"on a link that loses ops, a lost {op} cannot be told from one that was done"
    limit = min(can["max_op_bytes"] for can in link.capabilities)
    if max(point["size_bytes"], point.get("reply_bytes", 0)) > limit:
        return f"{name} carries at most {format_size(limit)} in one op"
    return None


def _effective(link: Link, point: Parameters) -> Parameters:
    can = link.capabilities[0]
    effective = {k: v for k, v in point.items() if k not in ("inline_bytes", "signal_every")}
    if can["work_requests"]:
        effective["signal_every"] = point["signal_every"]
        if point["op"] in ("write", "send"):
            effective["inline_bytes"] = can["inline_bytes"]
    return effective


def _exchange(link: Link, point: Parameters, placement: Placement) -> tuple[Message, Message]:
    """What the initiator measured, and what the target saw."""
    initiator, target = link.initiator, link.target

    def fields(end: int) -> Message:
        told = point | {"spin": placement.spin[end]}
        return {"link": link.id, "point": told, "cpus": placement.cpus[end]}

    serving = target.call("preparing", "serve", **fields(1))
    initiator.send("prepare", regions=serving["regions"], **fields(0))
    initiator.send("start", link=link.id)
    initiator.send("collect", link=link.id)
    prepared = initiator.reply("preparing", [target])
    initiator.reply("measuring", [target])
    longest_s = (point["warmup_ns"] + 2 * (point["duration_ns"] + MAX_GAP_NS)) / 1e9
    try:
        measured = initiator.reply("measuring", [target], longest_s)
    except Refusal as stall:
        try:
            target.call("serving", "check", link=link.id)
        except Refusal as cause:
            stall.args = (f"{stall}; {cause}",)
        raise
    issued = [thread["issued"] for thread in measured["threads"]]
    served = target.call("verifying", "verify", link=link.id, issued=issued)
    if not any(thread["ops"] for thread in measured["threads"]):
        raise Refusal(initiator.node, "measuring", "no op finished within the window")
    return measured | prepared, served | serving


def _attempt(fleet: Fleet, point: Parameters, outcome: Outcome) -> str | None:
    """Fills in `outcome`, or returns the reason to skip the point."""
    roles = point["path"].split("-")
    for error in fleet.start(roles):
        raise error
    ends = [(fleet.testbed.nodes[role], fleet.greetings[role]) for role in roles]
    outcome.device = reach.device(point["transport"], ends)
    if reason := reach.obstacle(point["transport"], ends):
        return reason

    machines = [(node, greeting["machine"]) for node, greeting in ends]
    key, threads = _link_key(point), point["threads"]
    link = fleet.link(key, place(machines, (threads, threads)).cpus)
    opened = [can["device"] for can in link.capabilities]
    outcome.device = reach.device(point["transport"], ends, opened)
    outcome.parameters = _effective(link, point)
    if reason := _beyond(link, point):
        return reason

    target_polls = point["op"] == "send" or link.capabilities[1]["target_must_poll"]
    placement = place(machines, (threads, threads if target_polls else 0))
    lossy = any(can["lossy"] for can in link.capabilities)
    patience_ns = round((fleet.testbed.timeout_s + _EXTRA_PATIENCE_S) * 1e9)
    told = point | {"lossy": lossy, "patience_ns": patience_ns, "seed": secrets.randbits(62)}
    measured, served = _exchange(link, told, placement)

    outcome.metrics = figures.metrics_of(point, measured, served, lossy)
    if latencies := measured.get("latencies"):
        outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
    outcome.oversubscribed = placement.oversubscribed
    outcome.notes = figures.notes_on(point, outcome.metrics)
    if not placement.oversubscribed and figures.was_starved(measured, served):
        outcome.oversubscribed = True
        outcome.notes.append("Other work took much of a polling thread's CPU.")
    outcome.context = {
        "initiator_cpus": placement.cpus[0],
        "target_cpus": placement.cpus[1],
        "huge_pages": measured["huge_pages"],
        "target_huge_pages": served["huge_pages"],
    }
    if outcome.metrics.get("lost_ops"):
        # What was given up for lost could still arrive, in the next point.
        fleet.close_link(key)
    return None


def run_transfer(fleet: Fleet, point: Parameters) -> Outcome:
    outcome = Outcome({k: v for k, v in point.items() if k != "signal_every"})
    try:
        reason = missing_role(fleet.testbed, point["path"]) or contradiction(point)
        outcome.reason = reason or _attempt(fleet, point, outcome)
        outcome.status = "skipped" if outcome.reason else "ok"
    except NodeError as error:
        outcome.status, outcome.reason = "failed", str(error)
        if error.in_a_point:
            fleet.discard(point["path"].split("-"))
    return outcome
