"""Runs one repetition of transfer points on a fleet: one alone, or several at the same time."""

import secrets
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TypeVar

from offpath.records import Histogram
from offpath.words import EMULATED_TRANSPORTS
from offpath_bench import admission, counters, figures, reach
from offpath_bench.admission import Member
from offpath_bench.agent import Message
from offpath_bench.ceilings import ceilings
from offpath_bench.exchange import Part, exchange, merged
from offpath_bench.fleet import Fleet, Link
from offpath_bench.launcher import NodeError
from offpath_bench.outcome import Outcome, Skip
from offpath_bench.placement import Placement, place
from offpath_bench.request import Parameters, as_issued

#: An agent outwaits the harness, so that a frozen peer is blamed before the stall that it causes.
_EXTRA_PATIENCE_S = 1

_T = TypeVar("_T")


def _by_member(members: Sequence[Member], per_link: Sequence[_T]) -> list[list[_T]]:
    items = iter(per_link)
    return [list(islice(items, len(member.nodes) - 1)) for member in members]


def _is_emulated(member: Member) -> bool:
    return member.point["transport"] in EMULATED_TRANSPORTS


def _effective(link: Link, point: Parameters) -> Parameters:
    can = link.capabilities[0]
    effective = {k: v for k, v in point.items() if k not in ("inline_bytes", "signal_every")}
    if can["work_requests"]:
        effective["signal_every"] = point["signal_every"]
        if point["op"] in ("write", "send"):
            effective["inline_bytes"] = can["inline_bytes"]
    return effective


def _placed(fleet: Fleet, members: Sequence[Member], polled: Sequence[bool]) -> list[Placement]:
    """`polled` says whose targets poll. The emulated card's threads run on modelled cores."""
    ends = [(n, fleet.greetings[n.name]["machine"]) for member in members for n in member.nodes]
    pollers = []
    for member, target_polls in zip(members, polled, strict=True):
        initiators = [member.point["threads"]] * (len(member.nodes) - 1)
        pollers += [*initiators, sum(initiators) * target_polls]
    whole = place(ends, pollers)
    if _is_emulated(members[0]):
        whole = Placement(tuple([] for _ in ends), (True,) * len(ends))
    cpus, spin = iter(whole.cpus), iter(whole.spin)
    counts = [len(member.nodes) for member in members]
    return [Placement(tuple(islice(cpus, n)), tuple(islice(spin, n))) for n in counts]


def _cpus_by_link(placement: Placement, threads: int) -> list[tuple[list[int], list[int]]]:
    """Each initiator's link has its own share of the target's CPUs, if there are enough."""
    *initiators, target = placement.cpus
    return [(own, target[n * threads :][:threads] or target) for n, own in enumerate(initiators)]


def _is_lossy(links: Sequence[Link]) -> bool:
    return any(can["lossy"] for link in links for can in link.capabilities)


def _parts(
    fleet: Fleet, member: Member, links: Sequence[Link], placement: Placement, slowdown: float
) -> Iterator[Part]:
    told = as_issued(member.point)
    told |= {span: round(told[span] / slowdown) for span in ("duration_ns", "warmup_ns")}
    told["lossy"] = _is_lossy(links)
    told["patience_ns"] = round((fleet.testbed.timeout_s + _EXTRA_PATIENCE_S) * 1e9)
    if "rate_per_s" in told:
        told["rate_per_s"] /= len(links)
    cpus = _cpus_by_link(placement, told["threads"])
    for link, own, spin in zip(links, cpus, placement.spin, strict=False):
        yield Part(link, told | {"seed": secrets.randbits(62)}, own, (spin, placement.spin[-1]))


def _describe_links(fleet: Fleet, member: Member, links: Sequence[Link]) -> None:
    devices = {
        reach.device(member.point["transport"], ends, [can["device"] for can in link.capabilities])
        for ends, link in zip(member.pairs(fleet), links, strict=True)
    }
    member.outcome.device = devices.pop() if len(devices) == 1 else "unknown"
    member.outcome.parameters = _effective(links[0], member.point)
    for link in links:
        admission.require_able(link, member.point)


def _take_figures(
    member: Member,
    parts: Sequence[Part],
    results: Sequence[tuple[Message, Message]],
    placement: Placement,
) -> None:
    outcome, point = member.outcome, member.point
    measured, served = (merged(each) for each in zip(*results, strict=True))
    issued = as_issued(point) | {"duration_ns": parts[0].point["duration_ns"]}
    outcome.metrics = figures.metrics_of(issued, measured, served, parts[0].point["lossy"])
    outcome.notes = figures.notes_on(issued, outcome.metrics)
    if "segment_bytes" in point:
        outcome.metrics = figures.of_whole_ops(point, outcome.metrics)
    elif latencies := measured.get("latencies"):
        outcome.histogram = Histogram(ns=latencies["ns"], counts=latencies["counts"])
    outcome.oversubscribed = placement.oversubscribed
    if not placement.oversubscribed and figures.was_starved(measured, served):
        outcome.oversubscribed = True
        outcome.notes.append(figures.STARVED)
    outcome.context = {
        "initiator_cpus": [cpu for cpus in placement.cpus[:-1] for cpu in cpus],
        "target_cpus": placement.cpus[-1],
        "huge_pages": measured["huge_pages"],
        "target_huge_pages": served["huge_pages"],
    }


def _read_counters(fleet: Fleet, member: Member) -> dict[str, counters.Counters]:
    counted = [] if member.outcome.device in ("loopback", "model") else member.nodes
    return {node.name: counters.read(fleet, node, member.point["transport"]) for node in counted}


def _attempt(fleet: Fleet, members: Sequence[Member]) -> None:
    for member in members:
        admission.require_reachable(fleet, member)
    if len(set(map(_is_emulated, members))) > 1:
        raise Skip("emulated and real transports cannot be mixed: their clocks differ")
    card = fleet.testbed.card if _is_emulated(members[0]) else None
    slowdown = card.slowdown if card else 1

    keys = admission.fitting_links(fleet, members)
    first = zip(members, _placed(fleet, members, [True] * len(members)), strict=True)
    pinned = [cpus for member, its in first for cpus in _cpus_by_link(its, member.point["threads"])]
    links = _by_member(members, fleet.links(keys, pinned))
    polled = []
    for member, its in zip(members, links, strict=True):
        _describe_links(fleet, member, its)
        polled.append(member.point["op"] == "send" or its[0].capabilities[1]["target_must_poll"])
    placements = _placed(fleet, members, polled)
    parts = [
        list(_parts(fleet, member, its, placement, slowdown))
        for member, its, placement in zip(members, links, placements, strict=True)
    ]

    before = [_read_counters(fleet, member) for member in members]
    results = _by_member(members, exchange([part for its in parts for part in its], slowdown))
    lagged = bool(card) and fleet.card_left_a_thread_behind()
    for number, member in enumerate(members):
        outcome = member.outcome
        _take_figures(member, parts[number], results[number], placements[number])
        counters.judge(outcome, before[number], _read_counters(fleet, member))
        outcome.metrics |= ceilings(fleet, member.point["transport"], outcome.device, member.nodes)
        if lagged:
            outcome.oversubscribed = True
            outcome.notes.append(figures.LEFT_BEHIND)
        if outcome.metrics.get("lost_ops"):
            outcome.suspect = True
            # What was given up for lost could still arrive, in the next point.
            for key in _by_member(members, keys)[number]:
                fleet.close_link(key)


def run_together(fleet: Fleet, points: Sequence[Parameters]) -> list[Outcome]:
    """If one is skipped or fails, all are or do."""
    members = [admission.member_for(fleet.testbed, point) for point in points]
    outcomes = [member.outcome for member in members]
    try:
        _attempt(fleet, members)
    except Skip as skip:
        return [Outcome(each.parameters, "skipped", str(skip), each.device) for each in outcomes]
    except NodeError as error:
        if error.phase != "starting":
            fleet.discard({node.name for member in members for node in member.nodes})
        return [
            Outcome(o.parameters, "failed", str(error), o.device, context={"phase": error.phase})
            for o in outcomes
        ]
    return outcomes


def run_transfer(fleet: Fleet, point: Parameters) -> Outcome:
    return run_together(fleet, [point])[0]
