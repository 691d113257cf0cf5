"""The points of a run of the store, and their order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from offpath_bench.apps.kvs.traffic import Traffic, for_history
from offpath_bench.apps.kvs.ways import Way
from offpath_bench.apps.recording import AppPoint
from offpath_bench.apps.schedule import Schedule
from offpath_bench.apps.site import Site
from offpath_bench.request import Parameters

DEPTH = 64
#: Bounds each thread's buffers when values are large.
_BYTES_IN_FLIGHT = 4 * 2**20
#: Enough for ops on one key to overlap, within a thread and between threads.
_HISTORY_SHAPE = {"threads": 2, "depth": 4}


@dataclass(frozen=True)
class Trial:
    traffic: Traffic
    way: Way
    point: AppPoint
    #: The most `threads` and `depth` that its way has, in any mode.
    deepest: Parameters
    #: Whether its ops are recorded and checked, instead of being timed.
    is_history: bool = False


def _trial(site: Site, traffic: Traffic, way: Way, own: Parameters, label: str | None) -> Trial:
    settings = traffic.settings
    parameters: Parameters = {
        "app": "kvs",
        "alternative": way.name,
        "transport": site.transport,
        "operations": traffic.mix,
        "latency_of": "Gets" if traffic.times_only_reads else "all ops",
        "keys": settings.keys,
        "key_bytes": settings.key_bytes,
        "size_bytes": settings.value_bytes,
        "distribution": traffic.distribution,
        "skew": settings.skew,
        "server_threads": settings.server_threads,
        "soc_memory_bytes": settings.soc_bytes if way.needs.soc else None,
        "clients": len(site.clients) if site.clients[1:] else None,
    }
    given: Parameters = {
        name: value for name, value in (parameters | own).items() if value is not None
    }
    point = AppPoint(given, site.clients[: given.get("clients", 1)], site.host, label, way.shares)
    return Trial(traffic, way, point, _HISTORY_SHAPE)


def _by_store(ways: Sequence[Way]) -> list[Way]:
    """Those that can share a store come together."""
    return sorted(ways, key=lambda way: way.store)


def timed(
    site: Site, traffic: Traffic, ways: Sequence[Way], schedule: Schedule
) -> list[list[Trial]]:
    """A list for each way."""
    depth = min(DEPTH, max(_BYTES_IN_FLIGHT // traffic.settings.item_bytes, 2))
    deepest = {
        "threads": schedule.threads or site.client_threads(),
        "depth": schedule.depth or depth,
    }
    points, label = list(schedule.points(**deepest)), schedule.label or traffic.name
    deepest["threads"] = max(point["threads"] for point in points)
    return [
        [replace(_trial(site, traffic, way, point, label), deepest=deepest) for point in points]
        for way in _by_store(ways)
    ]


def checked(
    site: Site, traffic: Traffic, ways: Sequence[Way], schedule: Schedule
) -> Iterator[Trial]:
    """From one client: the ops of a history need one clock."""
    own = {"mode": "throughput", "clients": None, "warmup_ns": 0, **_HISTORY_SHAPE}
    own["latency_of"] = None
    own["duration_ns"], contended = schedule.duration_ns, for_history(traffic)
    for way in _by_store(ways):
        yield replace(_trial(site, contended, way, own, contended.name), is_history=True)
