"""Takes the agents through one repetition: serve, prepare, measure together, collect, verify."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from offpath_bench.agent import Agent, Message, Refusal
from offpath_bench.fleet import Link
from offpath_bench.request import MAX_GAP_NS, Parameters


@dataclass(frozen=True)
class Part:
    """One initiator's share of a point. Each pair is for the initiator, then the target."""

    link: Link
    #: As the agents are told it.
    point: Parameters
    cpus: tuple[list[int], list[int]]
    spin: tuple[bool, bool]

    def fields(self, end: int) -> Message:
        told = self.point | {"spin": self.spin[end]}
        return {"link": self.link.id, "point": told, "cpus": self.cpus[end]}


def merged(results: Sequence[Message]) -> Message:
    """What several initiators measured, as if it had been one with all their threads."""
    whole: Message = {
        "threads": [thread for each in results for thread in each["threads"]],
        "huge_pages": all(each.get("huge_pages") for each in results),
    }
    timed = [each["latencies"] for each in results if each.get("latencies")]
    if timed:
        counts: Counter[int] = Counter()
        for each in timed:
            counts.update(dict(zip(each["ns"], each["counts"], strict=True)))
        whole["latencies"] = {
            "ns": sorted(counts),
            "counts": [counts[ns] for ns in sorted(counts)],
            "mean_ns": sum(each["mean_ns"] * sum(each["counts"]) for each in timed)
            / counts.total(),
            "min_ns": min(each["min_ns"] for each in timed),
            "max_ns": max(each["max_ns"] for each in timed),
        }
    return whole


def _blame(stall: Refusal, link: Link) -> NoReturn:
    """An initiator often stalls because its target has failed."""
    try:
        if not link.target.owes_replies:
            link.target.call("serving", "check", link=link.id)
    except Refusal as cause:
        stall.args = (f"{str(stall).rstrip('.')}. Also {cause}",)
    raise stall


def exchange(parts: Sequence[Part], slowdown: float) -> list[tuple[Message, Message]]:
    """What each part's initiator measured, and what its target saw.

    Several parts are held together: none measures until all have warmed up, and none stops until
    all have measured. That needs no common clock.
    """
    links = [part.link for part in parts]
    #: Once for each thing that it has under way. Only those with work send heartbeats.
    working: list[Agent] = []
    longest_ns = max(p.point["warmup_ns"] + 2 * p.point["duration_ns"] for p in parts) * slowdown
    longest_s = (longest_ns + 2 * MAX_GAP_NS) / 1e9

    def reply(link: Link, phase: str, expected_s: float = 0) -> Message:
        others = [each for each in dict.fromkeys(working) if each is not link.initiator]
        return link.initiator.reply(phase, others, expected_s)

    def tell_all(verb: str, **fields: object) -> None:
        for link in links:
            link.initiator.send(verb, link=link.id, **fields)

    serving = [part.link.target.call("preparing", "serve", **part.fields(1)) for part in parts]
    for part, offered in zip(parts, serving, strict=True):
        part.link.initiator.send("prepare", regions=offered["regions"], **part.fields(0))
        working += [part.link.target, part.link.initiator]
    prepared = [reply(link, "preparing") for link in links]

    held = len(links) > 1
    for step in (("start", "warm"), ("go", "measured")) if held else (("start",),):
        for verb in step:
            tell_all(verb, held=held)
        if not held:
            tell_all("collect")
        for link in links * len(step):
            reply(link, "measuring", longest_s)
    if held:
        tell_all("collect")
    measured = []
    for link in links:
        try:
            measured.append(reply(link, "measuring", longest_s))
        except Refusal as stall:
            _blame(stall, link)
        working.remove(link.initiator)

    served = []
    for link, result in zip(links, measured, strict=True):
        issued = [thread["issued"] for thread in result["threads"]]
        served.append(link.target.call("verifying", "verify", link=link.id, issued=issued))
        if not any(thread["ops"] for thread in result["threads"]):
            raise Refusal(link.initiator.node, "measuring", "no op finished within the window")
    return [
        (ready | result, offered | service)
        for ready, result, offered, service in zip(prepared, measured, serving, served, strict=True)
    ]
