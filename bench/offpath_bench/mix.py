"""Mixes: points that run at the same time, and the points that they are judged against."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from offpath.columns import PARAMETER_BY_KEY
from offpath.records import fingerprint
from offpath_bench.request import Request, request_for

_MOST_THREADS = int((PARAMETER_BY_KEY["threads"].limits or (1, 1))[1])


@dataclass(frozen=True)
class Mix:
    name: str
    points: tuple[Request, ...]

    @cached_property
    def id(self) -> str:
        """Also its rows' `mix`."""
        return f"{self.name}/{fingerprint({'points': [each.id for each in self.points]})[:8]}"

    @cached_property
    def members(self) -> list[Request]:
        return [replace(each, mix=self.id) for each in self.points]

    @property
    def planned_ns(self) -> int:
        return max(each.planned_ns for each in self.points)

    def __str__(self) -> str:
        return " with ".join(map(str, self.points))


def references(mix: Mix) -> Iterator[Request]:
    """Each point alone. More and fewer threads show whether its initiators were the limit."""
    for point in mix.points:
        yield point
        if point.asked["mode"] == "throughput":
            threads = point.parameters["threads"]
            for other in {max(threads // 2, 1), min(2 * threads, _MOST_THREADS)} - {threads}:
                yield replace(point, asked=point.asked | {"threads": other})


def splits(mix: Mix, shares: Sequence[float]) -> Iterator[Mix]:
    """Each flat-out point in turn, held at each share of its peak while the others run on."""
    for number, point in enumerate(mix.points):
        for share in shares if point.asked["mode"] == "throughput" else ():
            held = request_for(point.asked | {"mode": "load", "load_share": share}, point.label)
            yield Mix(mix.name, (*mix.points[:number], held, *mix.points[number + 1 :]))
