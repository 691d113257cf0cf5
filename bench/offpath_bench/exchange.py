"""Takes the agents through one repetition: serve, prepare, start together, collect, verify."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from offpath_bench.agent import Agent, Message, Refusal
from offpath_bench.fleet import Link
from offpath_bench.request import MAX_GAP_NS, Parameters

_CLOCK_READINGS = 3


@dataclass(frozen=True)
class Part:
    """One initiator's share of a point. Each pair is for the initiator, then the target."""

    link: Link
    cpus: tuple[list[int], list[int]]
    spin: tuple[bool, bool]


def _clock_of(agent: Agent) -> tuple[int, int]:
    """The round trip to the agent, and how far its clock is ahead, to within half of that."""
    readings = []
    for _ in range(_CLOCK_READINGS):
        sent = time.monotonic_ns()
        theirs = agent.call("preparing", "clock")["now_ns"]
        round_trip = time.monotonic_ns() - sent
        readings.append((round_trip, theirs - sent - round_trip // 2))
    return min(readings)


def _merged(results: Sequence[Message]) -> Message:
    """What several initiators measured, as if it had been one with all their threads."""
    merged: Message = {"threads": [thread for each in results for thread in each["threads"]]}
    timed = [each["latencies"] for each in results if each.get("latencies")]
    if timed:
        counts: Counter[int] = Counter()
        for each in timed:
            counts.update(dict(zip(each["ns"], each["counts"], strict=True)))
        merged["latencies"] = {
            "ns": sorted(counts),
            "counts": [counts[ns] for ns in sorted(counts)],
            "mean_ns": sum(each["mean_ns"] * sum(each["counts"]) for each in timed)
            / counts.total(),
            "min_ns": min(each["min_ns"] for each in timed),
            "max_ns": max(each["max_ns"] for each in timed),
        }
    return merged


def _blame(stall: Refusal, link: Link) -> NoReturn:
    """An initiator often stalls because its target has failed."""
    try:
        link.target.call("serving", "check", link=link.id)
    except Refusal as cause:
        stall.args = (f"{str(stall).rstrip('.')}. Also {cause}",)
    raise stall


def exchange(parts: Sequence[Part], point: Parameters) -> tuple[Message, Message]:
    """What the initiators measured, several on this machine's clock, and what the target saw."""
    links = [part.link for part in parts]
    target = links[0].target
    everyone = [target, *(link.initiator for link in links)]
    if "rate_per_s" in point:
        point = point | {"rate_per_s": point["rate_per_s"] / len(parts)}

    def fields(number: int, end: int) -> Message:
        part = parts[number]
        # Two seeds to a thread.
        seed = point["seed"] + 2 * number * point["threads"]
        told = point | {"spin": part.spin[end], "seed": seed}
        return {"link": part.link.id, "point": told, "cpus": part.cpus[end]}

    def others(agent: Agent) -> list[Agent]:
        return [each for each in everyone if each is not agent]

    serving = [target.call("preparing", "serve", **fields(n, 1)) for n in range(len(parts))]
    for number, link in enumerate(links):
        link.initiator.send("prepare", regions=serving[number]["regions"], **fields(number, 0))
    prepared = [link.initiator.reply("preparing", others(link.initiator)) for link in links]

    clocks = [_clock_of(link.initiator) for link in links] if len(links) > 1 else [(0, 0)]
    origin = time.monotonic_ns() + 2 * max(round_trip for round_trip, _ in clocks)
    for link, (_, ahead) in zip(links, clocks, strict=True):
        link.initiator.send("start", link=link.id, at_ns=origin + ahead if len(links) > 1 else 0)
        link.initiator.send("collect", link=link.id)
    longest_s = (point["warmup_ns"] + 2 * (point["duration_ns"] + MAX_GAP_NS)) / 1e9
    measured = []
    for link, (_, ahead) in zip(links, clocks, strict=True):
        link.initiator.reply("measuring", others(link.initiator))
        try:
            measured.append(link.initiator.reply("measuring", others(link.initiator), longest_s))
        except Refusal as stall:
            _blame(stall, link)
        # It has no more work, and so sends no heartbeats.
        everyone.remove(link.initiator)
        for thread in measured[-1]["threads"]:
            thread["began_ns"] -= ahead

    served = []
    for link, result in zip(links, measured, strict=True):
        issued = [thread["issued"] for thread in result["threads"]]
        served.append(target.call("verifying", "verify", link=link.id, issued=issued))
        if not any(thread["ops"] for thread in result["threads"]):
            raise Refusal(link.initiator.node, "measuring", "no op finished within the window")
    return (
        _merged(measured) | {"huge_pages": all(each["huge_pages"] for each in prepared)},
        _merged(served) | {"huge_pages": all(each["huge_pages"] for each in serving)},
    )
