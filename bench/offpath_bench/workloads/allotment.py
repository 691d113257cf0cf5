"""Divides the machines' cores among streams of ops that run at the same time."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from offpath import words
from offpath_bench import choices
from offpath_bench.fleet import Fleet
from offpath_bench.request import Parameters

#: A held stream is served first, until its threads are no busier than this.
_BUSY = 0.9


@dataclass(frozen=True)
class Stream:
    point: Parameters
    #: The cores that it keeps busy, and the most threads that it has any use for.
    cores: float
    most_threads: int


def allot(fleet: Fleet, streams: Sequence[Stream], limits: Mapping[str, float]) -> list[Parameters]:
    """The points with their threads. `limits` are cores by role. Each gets one thread at least."""
    pollers = [choices.pollers_of(fleet, each.point) for each in streams]
    needs = [Counter(key for p in own for key in (p.machine, f"role {p.role}")) for own in pollers]
    free = {p.machine: float(p.cores) for own in pollers for p in own}
    free |= {f"role {role}": math.ceil(cores) for role, cores in limits.items()}
    threads = [0] * len(streams)

    def give(number: int) -> None:
        threads[number] += 1
        for key, count in needs[number].items():
            free[key] = free.get(key, math.inf) - count

    def fits(number: int) -> bool:
        has_room = all(free[key] >= count for key, count in needs[number].items())
        return has_room and threads[number] < streams[number].most_threads

    def urgency(number: int) -> tuple[bool, float]:
        busy = streams[number].cores / threads[number]
        return streams[number].point["mode"] == "load" and busy > _BUSY, busy

    for number in range(len(streams)):
        give(number)
    while open_to := list(filter(fits, range(len(streams)))):
        give(max(open_to, key=urgency))
    points = [each.point | {"threads": n} for each, n in zip(streams, threads, strict=True)]
    for role in {_worker(each) for each in points if each.get("work_ns")}:
        _level_work(
            [(p, s.cores) for p, s in zip(points, streams, strict=True) if _worker(p) == role]
        )
    return points


def _worker(point: Parameters) -> str:
    return words.worker(point["path"], point["op"])


def _level_work(streams: Sequence[tuple[Parameters, float]]) -> None:
    """Moves CPU work from overloaded threads to others of their role. The total stays.

    A stream has whole threads to itself, where an application's threads would do every step.
    """
    if all(cores <= _BUSY * point["threads"] for point, cores in streams):
        return
    threads = np.array([point["threads"] for point, _ in streams])
    work = np.array([point.get("work_ns", 0) * point["rate_per_s"] / 1e9 for point, _ in streams])
    polling = np.array([cores for _, cores in streams]) - work
    levels = np.sort([*(polling / threads), max(polling / threads) + work.sum()])
    held = [np.maximum(level * threads - polling, 0).sum() for level in levels]
    moved = np.maximum(np.interp(work.sum(), held, levels) * threads - polling, 0)
    for (point, _), cores in zip(streams, moved, strict=True):
        point.pop("work_ns", None)
        if ns := round(1e9 * cores / point["rate_per_s"]):
            point["work_ns"] = ns
