"""What the results say of resources that ran at the same time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice

from offpath import words
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.planning.profile import Profile, Resource, distance, origin_of, resource_of
from offpath_paths.planning.regions import Hull, Region

_KEPT_UP = 0.95
#: As for the finding `interference`.
_HARMED, _UNHARMED = 0.8, 0.9
_MAX_GROUPS = 500

Group = tuple[Resource, ...]


@dataclass(frozen=True)
class Splits:
    """One group's mixes at one set of sizes. Each list is in the order of the group."""

    sizes: tuple[int, ...]
    uses: list[tuple[float, ...]]
    rows: list[Row]


def _had_room(row: Row) -> bool:
    offered = row_values.positive(row, "rate_per_s") or math.inf
    return row["mode"] == "load" and (row_values.ops_per_s(row) or 0) >= _KEPT_UP * offered


class Sharing:
    def __init__(self, profile: Profile) -> None:
        mixes: dict[object, list[Row]] = defaultdict(list)
        for row in profile.mixed:
            mixes[row["mix"], row["source"], row.get("testbed")].append(row)
        self._profile = profile
        self._mixes: dict[Group, dict[tuple[int, ...], list[list[Row]]]] = defaultdict(dict)
        for rows in mixes.values():
            largest = sorted(rows, key=lambda row: row["size_bytes"] or 1)
            by_resource = {resource_of(row): row_values.whole(row, "size_bytes") for row in largest}
            group = tuple(sorted(by_resource))
            is_probed = any(row["mode"] == "latency" for row in rows)
            if group[1:] and not is_probed and not all(map(_had_room, rows)):
                sizes = tuple(by_resource[each] or 1 for each in group)
                self._mixes[group].setdefault(sizes, []).append(rows)

    def _use(self, row: Row) -> float | None:
        resource, size = resource_of(row), row_values.whole(row, "size_bytes") or 1
        alone = self._profile.estimate(resource, size, row_values.whole(row, "reply_bytes"))
        if alone is None or origin_of(alone.peak.row) != origin_of(row):
            return None
        return (row_values.ops_per_s(row) or 0) / alone.peak.per_s

    def _uses(self, group: Group, rows: list[Row]) -> tuple[float, ...] | None:
        total = dict.fromkeys(group, 0.0)
        for row in rows:
            if (use := self._use(row)) is None:
                return None
            total[resource_of(row)] += use
        return tuple(total.values())

    def splits(self, group: Group, sizes: Mapping[Resource, int]) -> Splits | None:
        """At the sizes nearest to these. `group` is sorted."""
        measured, wanted = self._mixes.get(group, {}), [sizes[each] for each in group]
        for its in sorted(measured, key=lambda each: sum(map(distance, each, wanted))):
            known = [(uses, rows) for rows in measured[its] if (uses := self._uses(group, rows))]
            if known:
                return Splits(its, [u for u, _ in known], [r for _, rows in known for r in rows])
        return None

    def among(self, sizes: Mapping[Resource, int]) -> dict[Group, Splits]:
        groups = (group for group in list(self._mixes) if all(each in sizes for each in group))
        found = {group: its for group in groups if (its := self.splits(group, sizes))}
        # A pair that ran only beside others can do at least as much without them.
        for group, its in list(found.items()):
            for a, b in combinations(range(len(group)), 2):
                gainful = [(uses[a], uses[b]) for uses in its.uses if uses[a] + uses[b] > 1]
                part = Splits((its.sizes[a], its.sizes[b]), [*gainful], its.rows)
                found.setdefault((group[a], group[b]), part)
        return found

    def budget(self, resource: Resource) -> tuple[float, Resource] | None:
        """For traffic inside the card: the payload rate that spares a network path, and which."""
        budgets = []
        for group, measured in self._mixes.items() if words.is_inside_card(resource.path) else ():
            others = [each for each in group if not words.is_inside_card(each.path)]
            if len(group) != 2 or resource not in group or not others:
                continue
            sizes = dict(zip(group, max(measured), strict=True))
            found, alone = (
                self.splits(group, sizes),
                self._profile.estimate(resource, sizes[resource], None),
            )
            if not found or not alone or any(row.get("oversubscribed") for row in found.rows):
                continue
            region = region_of(group, found)
            if region.reach(1, 1) < _HARMED:
                use = region.most(resource, _UNHARMED)
                budgets.append((use * alone.peak.per_s * sizes[resource], others[0]))
        return min(budgets, default=None)


def region_of(pair: Group, splits: Splits) -> Region:
    return Region.through(pair[0], pair[1], ((each[0], each[1]) for each in splits.uses))


def hulls_of(splits: Mapping[Group, Splits]) -> Iterator[Hull]:
    """For each group of three or more that is not part of a larger one."""
    for group in splits:
        if len(group) < 3 or any(set(group) < set(other) for other in splits):
            continue
        measured: list[dict[Resource, float]] = [{each: 1} for each in group]
        for part in (each for each in splits if set(each) <= set(group)):
            measured += (dict(zip(part, uses, strict=True)) for uses in splits[part].uses)
        yield Hull(group, tuple(tuple(min(m.get(r, 0), 1) for r in group) for m in measured))


def strangers(resources: list[Resource], regions: Mapping[Group, Region]) -> list[Group]:
    """The largest groups of which no two were measured together, by Bron and Kerbosch's method."""
    apart = {
        each: {o for o in resources if o != each and (min(each, o), max(each, o)) not in regions}
        for each in resources
    }

    def extend(group: Group, open_to: set[Resource], done: set[Resource]) -> Iterator[Group]:
        if not open_to | done:
            yield tuple(sorted(group))
            return
        pivot = max(sorted(open_to | done), key=lambda each: len(open_to & apart[each]))
        for each in sorted(open_to - apart[pivot]):
            yield from extend((*group, each), open_to & apart[each], done & apart[each])
            open_to, done = open_to - {each}, done | {each}

    groups = list(islice(extend((), set(resources), set()), _MAX_GROUPS + 1))
    return [tuple(resources)] if len(groups) > _MAX_GROUPS else groups
