"""What the results say of each resource alone."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from offpath import provenance, units
from offpath.results import Row
from offpath_paths import row_values
from offpath_paths.findings.study import merit
from offpath_paths.planning.queueing import Queueing, queueing_of
from offpath_paths.planning.size_curves import Delay, Delays, Peak, Peaks
from offpath_paths.planning.workload import Step
from offpath_paths.ranking import is_lossy

#: Only the first of these that the results have is used: a model must not fill a card's gaps.
_TIERS = (("measured", "imported"), ("emulated",), ("published",))
#: As a reply size: that of the request.
_ECHO = -1
#: Sizes within this ratio stand for each other in mixes and under load.
NEAR = 4
_LIKE_REPLY = 1.25
_SMALL_REPLY = 64


class Resource(NamedTuple):
    path: str
    transport: str
    op: str

    def __str__(self) -> str:
        return " ".join(self)


def resource_of(row: Row) -> Resource:
    return Resource(str(row["path"]), str(row["transport"]), str(row["op"]))


def origin_of(row: Row) -> tuple[object, ...]:
    return row["source"], row.get("testbed"), row["device"]


def distance(size: float, other: float) -> float:
    return abs(math.log(size / other))


@dataclass(frozen=True)
class Estimate:
    """Of one op."""

    peak: Peak
    delay: Delay | None
    #: Sends were measured only with another size of reply.
    is_approximate: bool


def _is_usable(row: Row) -> bool:
    named = all(row.get(column) for column in ("path", "transport", "op", "mode", "size_bytes"))
    plain = not (row.get("bidirectional") or row.get("work_ns"))
    return row["status"] == "ok" and row["kind"] == "transfer" and named and plain


def _replies(row: Row) -> Iterator[int]:
    """The curves that a row belongs to. 0 is for no reply."""
    reply = row_values.whole(row, "reply_bytes") or 0
    if row["op"] == "send" and (
        reply == row["size_bytes"] or not (reply or row["mode"] == "throughput")
    ):
        yield _ECHO
    if reply or row["op"] != "send" or row["mode"] == "throughput":
        yield reply


def _worth(rows: list[Row]) -> tuple[bool, bool, int]:
    return any(r["mode"] == "throughput" for r in rows), rows[0]["source"] == "measured", len(rows)


class Profile:
    def __init__(self, rows: Iterable[Row]) -> None:
        usable = list(filter(_is_usable, rows))
        sources = {row["source"] for row in usable}
        tier = next((each for each in _TIERS if sources & set(each)), tuple(sources))
        usable = [row for row in usable if row["source"] in tier]
        if any(provenance.is_smartnic(str(r["source"]), str(r["device"])) for r in usable):
            usable = [row for row in usable if not provenance.is_stand_in(str(row["device"]))]
        self.mixed = [row for row in usable if row.get("mix")]
        origins: dict[Resource, dict[object, list[Row]]] = defaultdict(lambda: defaultdict(list))
        for row in usable:
            if not row.get("mix") and merit(row):
                origins[resource_of(row)][origin_of(row)].append(row)
        #: Each resource's rows come from one origin.
        self.alone = {
            resource: max(each.values(), key=_worth) for resource, each in origins.items()
        }
        self._peaks = cache(self._make_peaks)
        self._delays = cache(self._make_delays)
        self.estimate = cache(self._estimate)

    def transports(self, step: Step) -> list[str]:
        """Those that have been measured, and that the step may take."""
        found = (
            each.transport for each in self.alone if (each.path, each.op) == (step.path, step.op)
        )
        return sorted(t for t in found if step.accepts(t) and (step.transport or not is_lossy(t)))

    def _by_reply(self, resource: Resource, mode: str) -> dict[int, list[Row]]:
        found = defaultdict(list)
        for row in self.alone.get(resource, ()):
            for reply in _replies(row) if row["mode"] == mode else ():
                found[reply].append(row)
        return found

    def _make_peaks(self, resource: Resource) -> dict[int, Peaks]:
        return {r: Peaks(rows) for r, rows in self._by_reply(resource, "throughput").items()}

    def _make_delays(self, resource: Resource) -> dict[int, Delays]:
        return {r: Delays(rows) for r, rows in self._by_reply(resource, "latency").items()}

    @staticmethod
    def _likest(measured: Iterable[int], size: int, reply: int) -> Iterator[tuple[int, int, bool]]:
        """Curves to try in turn: each with the size to read it at, and whether it is another's."""

        def its_reply(key: int) -> int:
            return max(size, reply) if key == _ECHO else key

        def unlikeness(key: int) -> tuple[bool, float]:
            return key == 0 < reply, distance(its_reply(key) or 1, reply or 1)

        for key in sorted(measured, key=unlikeness):
            # The longer message sets the pace, whichever way it goes.
            at = max(size, reply) if key == _ECHO or reply > _LIKE_REPLY * key else size
            is_acknowledged = reply == 0 < key <= max(size, _SMALL_REPLY)
            yield (
                key,
                at,
                not (key == reply or (key == _ECHO and size == reply) or is_acknowledged),
            )

    def _estimate(self, resource: Resource, size: int, reply: int | None) -> Estimate | None:
        peaks, delays = self._peaks(resource), self._delays(resource)
        tried = ((peaks[k].at(at), other) for k, at, other in self._likest(peaks, size, reply or 0))
        peak, is_approximate = next((each for each in tried if each[0]), (None, False))
        if peak is None:
            return None
        first = min(size, peak.segment_bytes or size)
        timed = (delays[key].at(at) for key, at, _ in self._likest(delays, first, reply or 0))
        if delay := next(filter(None, timed), None):
            rest_ns = 1e9 / peak.per_s * (1 - first / size)
            p99_ns = delay.p99_ns and delay.p99_ns + rest_ns
            delay = replace(delay, typical_ns=delay.typical_ns + rest_ns, p99_ns=p99_ns)
        return Estimate(peak, delay, is_approximate)

    def measured_sizes(self, resource: Resource) -> str:
        sizes = sorted(size for each in self._peaks(resource).values() for size in each.sizes)
        return " to ".join(map(units.format_size, dict.fromkeys(sizes[:1] + sizes[-1:])))

    def queueing(self, resource: Resource, size: int, reply: int | None) -> Queueing | None:
        loaded = [row for row in self.alone[resource] if row["mode"] == "load"]
        sizes = {
            (row_values.whole(r, "size_bytes") or 1, row_values.whole(r, "reply_bytes"))
            for r in loaded
        }

        def unlikeness(its: tuple[int, int | None]) -> float:
            return distance(max(its[0], its[1] or 0), max(size, reply or 0))

        nearest = min(sorted(sizes, key=str), key=unlikeness, default=None)
        if nearest is None or unlikeness(nearest) > math.log(NEAR):
            return None
        idle = self.estimate(resource, *nearest)
        if idle is None or idle.delay is None:
            return None
        rows = (r for r in loaded if (r["size_bytes"], r.get("reply_bytes")) == nearest)
        delay = idle.delay
        return queueing_of(
            rows, idle.peak.per_s, delay.typical_ns, delay.p99_ns or delay.typical_ns
        )
