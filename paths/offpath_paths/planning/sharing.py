"""What the results say of resources that ran at the same time."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from offpath import words
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.planning.profile import Profile, Resource, distance, origin_of, resource_of
from offpath_paths.planning.regions import Hull, Region

_KEPT_UP = 0.95
#: As for the finding `interference`.
_HARMED, _UNHARMED = 0.8, 0.9
_MAX_GROUPS = 5000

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
            rows.sort(key=resource_of)
            group = tuple(map(resource_of, rows))
            is_probed = any(row["mode"] == "latency" for row in rows)
            if len(set(group)) == len(rows) > 1 and not is_probed and not all(map(_had_room, rows)):
                sizes = tuple(row_values.whole(row, "size_bytes") or 1 for row in rows)
                self._mixes[group].setdefault(sizes, []).append(rows)

    def _use(self, row: Row) -> float | None:
        resource, size = resource_of(row), row_values.whole(row, "size_bytes") or 1
        alone = self._profile.estimate(resource, size, row_values.whole(row, "reply_bytes"))
        if alone is None or origin_of(alone.peak.row) != origin_of(row):
            return None
        return (row_values.ops_per_s(row) or 0) / alone.peak.per_s

    def splits(self, group: Group, sizes: Mapping[Resource, int]) -> Splits | None:
        """At the sizes nearest to these. `group` is sorted."""
        measured, wanted = self._mixes.get(group, {}), [sizes[each] for each in group]
        for its in sorted(measured, key=lambda each: sum(map(distance, each, wanted))):
            shares = ((tuple(map(self._use, rows)), rows) for rows in measured[its])
            known = [(uses, rows) for uses, rows in shares if None not in uses]
            if known:
                uses = [tuple(use or 0 for use in each) for each, _ in known]
                return Splits(its, uses, [row for _, rows in known for row in rows])
        return None

    def among(self, sizes: Mapping[Resource, int]) -> dict[Group, Splits]:
        groups = (group for group in list(self._mixes) if all(each in sizes for each in group))
        return {group: found for group in groups if (found := self.splits(group, sizes))}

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
    return [tuple(resources)] if len(groups) > _MAX_GROUPS else [g for g in groups if g[1:]]
