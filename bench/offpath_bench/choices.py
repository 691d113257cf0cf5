"""Settles what a suite leaves to the testbed: which transports, and how many threads."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from offpath.words import STAND_INS
from offpath_bench import reach
from offpath_bench.fleet import Fleet
from offpath_bench.placement import machine_identity
from offpath_bench.request import AUTO, Parameters

MOST_AUTO_THREADS = 8
#: What a path is tried on when a node is down and the testbed does not say.
_ASSUMED_TRANSPORTS = ("tcp",)


def _ends(fleet: Fleet, path: str) -> reach.Ends | None:
    """None if a node is down or missing."""
    nodes = [node for node in fleet.testbed.ends(path)[-2:] if node.name in fleet.greetings]
    if len({node.role for node in nodes}) < 2:
        return None
    return [(node, fleet.greetings[node.name]) for node in nodes]


def transports_of(fleet: Fleet, path: str) -> Sequence[str]:
    testbed, ends = fleet.testbed, _ends(fleet, path)
    if testbed.transports or ends is None:
        return testbed.transports or _ASSUMED_TRANSPORTS
    return reach.default_transports(testbed, ends)


def _transport(fleet: Fleet, point: Parameters) -> str:
    """The first of its alternatives that the path has; else the first, to be skipped."""
    testbed, ends = fleet.testbed, _ends(fleet, point["path"])
    names: list[str] = point["transport"].split("|")
    if testbed.card:
        names = [STAND_INS.get(name, name) for name in names]
    offered = transports_of(fleet, point["path"])
    usable = (n for n in names if n in offered and ends and not reach.obstacle(testbed, n, ends))
    return next(usable, names[0])


class Poller(NamedTuple):
    machine: str
    cores: int
    role: str


def pollers_of(fleet: Fleet, point: Parameters) -> list[Poller]:
    """Where each of the point's threads needs a core."""
    testbed, found = fleet.testbed, []
    if _ends(fleet, point["path"]) is None:
        return []
    *initiators, target = testbed.ends(point["path"], point.get("clients"))
    answers = point["op"] == "send" or point["transport"] == "tcp"
    for node in (*initiators, *[target] * len(initiators) * answers):
        if testbed.card:
            where, cores = node.role, testbed.card.cores(node.role)
        elif node.cpus or node.name not in fleet.greetings:
            where, cores = node.name, len(node.cpus or (0,))
        else:
            machine = fleet.greetings[node.name]["machine"]
            where, cores = machine_identity(machine), len(machine["cpus"])
        found.append(Poller(where, cores, node.role))
    return found


def _threads(fleet: Fleet, points: Sequence[Parameters]) -> int:
    """The most that leaves every poller of these points a core of its own."""
    free: dict[str, int] = {}
    wanted: Counter[str] = Counter()
    for point in points:
        threads = point.get("threads", 1)
        for where, cores, _ in pollers_of(fleet, point):
            free[where] = free.get(where, cores) - (0 if threads == AUTO else threads)
            wanted[where] += threads == AUTO
    fitting = [free[where] // count for where, count in wanted.items() if count]
    return max(min(MOST_AUTO_THREADS, *fitting), 1) if fitting else 1


def settle(fleet: Fleet, points: Sequence[Parameters]) -> list[Parameters]:
    """For points that run at the same time."""
    points = [point | {"transport": _transport(fleet, point)} for point in points]
    if not any(point.get("threads") == AUTO for point in points):
        return points
    threads = {"threads": _threads(fleet, points)}
    return [point | threads if point.get("threads") == AUTO else point for point in points]
