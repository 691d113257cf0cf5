"""What resources can carry together: all that lies under their measured splits."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from offpath_paths.planning.profile import Resource
from offpath_paths.planning.queueing import Point, upper_hull

_STRAIGHT = 1e-12
#: Stands for a use of 0, which would put a split on the axis, where it limits nothing.
_STARVED = 1e-5

#: A stretch of a frontier, by its first and last point.
Span = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Region:
    first: Resource
    second: Resource
    #: Uses of both, from (0, 1) to (1, 0).
    points: tuple[Point, ...]
    _half_planes: dict[Span, list[Point]] = field(default_factory=dict)

    @classmethod
    def through(cls, first: Resource, second: Resource, splits: Iterable[Point]) -> "Region":
        clipped = {
            (min(max(x, _STARVED), 1), min(max(y, _STARVED), 1)) for x, y in splits if x or y
        }
        ordered = sorted(clipped, key=lambda point: math.atan2(*point))
        return cls(first, second, ((0, 1), *ordered, (1, 0)))

    def __str__(self) -> str:
        return f"{self.first} with {self.second}"

    def reach(self, x: float, y: float) -> float:
        """How many times these uses fit."""
        if not (x > 0 and y > 0):
            return 1 / max(x, y) if max(x, y) > 0 else math.inf
        best = max(min(px / x, py / y) for px, py in self.points)
        for (x0, y0), (x1, y1) in pairwise(self.points):
            before, after = x0 * y - y0 * x, x1 * y - y1 * x
            if before < 0 < after:
                best = max(best, (x0 + (x1 - x0) * before / (before - after)) / x)
        return best

    def most(self, resource: Resource, other_use: float) -> float:
        """The highest use of one of the two, beside that of the other."""
        points = self.points if resource == self.first else [(y, x) for x, y in self.points]
        best = max((x for x, y in points if y >= other_use), default=0)
        for (x0, y0), (x1, y1) in pairwise(points):
            if min(y0, y1) < other_use < max(y0, y1):
                best = max(best, x0 + (x1 - x0) * (other_use - y0) / (y1 - y0))
        return best

    @property
    def whole(self) -> Span:
        return 0, len(self.points) - 1

    def half_planes(self, span: Span) -> list[Point]:
        """Of the convex hull of what lies under that stretch: each (a, b) is a x + b y <= 1."""
        if span not in self._half_planes:
            points = self.points[span[0] : span[1] + 1]
            wide, high = map(max, zip(*points, strict=True))
            self._half_planes[span] = [(1 / wide, 0)] * (wide < 1) + [(0, 1 / high)] * (high < 1)
            self._half_planes[span] += [
                ((y0 - y1) / (area := x1 * y0 - x0 * y1), (x1 - x0) / area)
                for (x0, y0), (x1, y1) in pairwise(upper_hull(points))
                if x1 > x0 and y1 < y0
            ]
        return self._half_planes[span]

    def _excess(self, span: Span, x: float, y: float) -> float:
        return max(x, y, *(a * x + b * y for a, b in self.half_planes(span)))

    def halves(self, span: Span, x: float, y: float) -> tuple[Span, Span]:
        """Two stretches whose hulls leave these uses out as far as may be."""
        cuts = (((span[0], at), (at, span[1])) for at in range(span[0] + 1, span[1]))
        return max(cuts, key=lambda both: min(self._excess(each, x, y) for each in both))

    @cached_property
    def _convex_stretches(self) -> list[Span]:
        corners = zip(self.points, self.points[1:], self.points[2:], strict=False)
        dents = [
            place
            for place, ((x0, y0), (x1, y1), (x2, y2)) in enumerate(corners, 1)
            if (x1 - x0) * (y2 - y1) - (y1 - y0) * (x2 - x1) > _STRAIGHT
        ]
        return list(pairwise((0, *dents, self.whole[1])))

    def convex_at(self, x: float, y: float) -> Span:
        """The stretch without a dent that has the most room for uses in this ratio."""
        return min(self._convex_stretches, key=lambda span: self._excess(span, x, y))


@dataclass(frozen=True)
class Hull:
    """Three or more may take any blend of the splits that were measured among them.

    Their pairs alone would promise too much: each two may fit where all three do not.
    """

    group: tuple[Resource, ...]
    points: tuple[tuple[float, ...], ...]

    def reach(self, uses: Sequence[float]) -> float:
        """How many times these uses fit."""
        from scipy import optimize

        covering = optimize.LinearConstraint(np.transpose(self.points), np.divide(uses, max(uses)))
        blend = optimize.milp(np.ones(len(self.points)), constraints=covering)
        return 1 / float(blend.fun or math.inf) / max(uses)
