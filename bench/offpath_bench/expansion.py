"""Turns a suite's cross products into the points and mixes to run."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from offpath import words
from offpath_bench.mix import Mix, references, splits
from offpath_bench.request import Parameters, Request, request_for
from offpath_bench.suite import MixSweep, Suite, Sweep

#: Completes points that run at the same time with what was left to the testbed.
Settle = Callable[[Sequence[Parameters]], Sequence[Parameters]]

_USUAL_MIX_TRANSPORT = "rdma|shm|tcp"


def default_paths(roles: Sequence[str]) -> list[str]:
    """The card's paths that a testbed has; else all between its nodes."""
    on_card = [path for path in words.CARD_PATHS if set(path.split("-")) <= set(roles)]
    return on_card or list(map("-".join, itertools.permutations(roles, 2)))


def _paths_of(sweep: Sweep, roles: Sequence[str]) -> list[str]:
    return sweep.axes.get("path") or default_paths(roles)


def paths_in(suite: Suite, roles: Sequence[str]) -> set[str]:
    found = {path for sweep in suite.sweeps for path in _paths_of(sweep, roles)}
    for mix in suite.mixes:
        for point in mix.points:
            found |= {point["path"]} if "path" in point else set(mix.axes["path"])
    return found


def _combinations(axes: dict[str, list[Any]]) -> Iterator[Parameters]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _flat_out(sweep: MixSweep, settle: Settle) -> Iterator[Mix]:
    for shared in _combinations({"transport": [_USUAL_MIX_TRANSPORT]} | sweep.axes):
        points = settle([shared | own for own in sweep.points])
        yield Mix(sweep.name, tuple(request_for(each, sweep.label) for each in points))


def mixes_of(suite: Suite, settle: Settle) -> list[Mix]:
    found = (
        each
        for sweep in suite.mixes
        for mix in _flat_out(sweep, settle)
        for each in (mix, *splits(mix, sweep.split))
    )
    return list({mix.id: mix for mix in found}.values())


def expand(
    suite: Suite,
    roles: Sequence[str],
    transports_of: Callable[[str], Sequence[str]],
    settle: Settle = list,
) -> list[Request]:
    """Each point that runs alone, once. Those of a path and transport share links, so adjoin."""
    requests = [
        request_for(settle([asked])[0], sweep.label)
        for sweep in suite.sweeps
        for path in _paths_of(sweep, roles)
        for transport in sweep.axes.get("transport") or transports_of(path)
        for asked in _combinations(sweep.axes | {"path": [path], "transport": [transport]})
    ]
    requests += [r for s in suite.mixes for mix in _flat_out(s, settle) for r in references(mix)]
    grouped: dict[tuple[str, str], dict[str, Request]] = {}
    for each in requests:
        group = grouped.setdefault((each.asked["path"], each.asked["transport"]), {})
        group.setdefault(each.effect, each)
    return [request for group in grouped.values() for request in group.values()]
