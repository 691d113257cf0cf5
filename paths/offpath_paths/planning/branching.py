"""Branch and bound, over the dents in frontiers and over variants that exclude each other.

A general mixed-integer solver, with a binary for each piece of each frontier, takes minutes where
a dozen resources were all measured in pairs: noise alone dents every frontier.
"""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import NamedTuple

from offpath_paths.planning.formulation import Formulation, Relaxed, Terms
from offpath_paths.planning.model import Key
from offpath_paths.planning.regions import Region, Span
from offpath_paths.planning.variants import Variant

_TOLERANCE = 1e-6
_ROUND_EVERY = 8
#: Even without any answer so far.
_MOST_PROGRAMS = 2000


class _Node(NamedTuple):
    spans: Mapping[Region, Span]
    barred: frozenset[Variant]


class Found(NamedTuple):
    best: Relaxed
    #: How much better the optimum may be, as a part of this answer.
    gap: float


class Search:
    def __init__(
        self, form: Formulation, objective: Terms, rivals: Iterable[Sequence[Variant]]
    ) -> None:
        """Of each set of `rivals`, at most one may be used."""
        self._form, self._objective = form, objective
        self._rivals = [each for each in rivals if each[1:]]
        self._best: Relaxed | None = None
        self._programs = 0

    def _relax(self, node: _Node) -> Relaxed | None:
        self._programs += 1
        found = self._form.relax(self._objective, *node)
        return found if found and self._could_win(found.value) else None

    def _could_win(self, value: float) -> bool:
        return not self._best or value < self._best.value - _TOLERANCE * abs(self._best.value)

    def _children(self, node: _Node, found: Relaxed) -> list[_Node]:
        """None if it breaks no rule."""

        def divided(rivals: Sequence[Variant]) -> float:
            parts = [found.shares.get(each, 0) for each in rivals]
            return rivals[0].request.weight * (sum(parts) - max(parts))

        if self._rivals and divided(rivals := max(self._rivals, key=divided)):
            first = max(rivals, key=lambda each: found.shares.get(each, 0))
            others = set(rivals) - {first}
            return [_Node(node.spans, node.barred | each) for each in (others, {first})]
        spans = {r: node.spans.get(r, r.whole) for r in found.uses}
        reach = {r: r.reach(*found.uses[r]) for r, (low, high) in spans.items() if high - low > 1}
        region = min(reach, key=reach.__getitem__, default=None)
        if region is None or reach[region] > 1 - _TOLERANCE:
            return []
        halves = region.halves(spans[region], *found.uses[region])
        return [_Node({**node.spans, region: each}, node.barred) for each in halves]

    def _round(self, found: Relaxed | None) -> None:
        """Keeps each largest rival, and the convex stretch of each frontier that it points at."""
        while found:
            barred: set[Variant] = set()
            for rivals in self._rivals:
                parts = {each: found.shares.get(each, 0) for each in rivals}
                barred |= parts.keys() - {max(parts, key=parts.__getitem__)}
            spans = {region: region.convex_at(*uses) for region, uses in found.uses.items()}
            self._best = (found := self._relax(_Node(spans, frozenset(barred)))) or self._best

    def run(self, effort: int, near: Mapping[Key, float], may_fail: bool = False) -> Found | None:
        """Stops after about `effort` programs. `near` are the costs of a likely answer."""
        if near and self._form.regions:
            uses = {r: (near.get(r.first, 0), near.get(r.second, 0)) for r in self._form.regions}
            node = _Node({r: r.convex_at(*each) for r, each in uses.items()}, frozenset())
            if (found := self._relax(node)) and self._children(node, found):
                self._round(found)
            else:
                self._best = found
        order = count()
        waiting = [(-math.inf, next(order), _Node({}, frozenset()))]
        for turn in count():
            is_spent = self._programs >= (effort if self._best or may_fail else _MOST_PROGRAMS)
            if not waiting or not self._could_win(waiting[0][0]) or (turn and is_spent):
                break
            if not (found := self._relax(node := heapq.heappop(waiting)[2])):
                continue
            if not (children := self._children(node, found)):
                self._best = found
            elif turn % _ROUND_EVERY == 0:
                self._round(found)
            for child in children:
                heapq.heappush(waiting, (found.value, next(order), child))
        if self._best is None:
            return None
        bound = min(self._best.value, *(each[0] for each in waiting[:1]), math.inf)
        return Found(self._best, abs(bound / self._best.value - 1))
