"""The key-value store's classes of request, derived from a workload's `[kvs]` table."""

import math
from dataclasses import dataclass, replace
from typing import Any

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN, parse_share
from offpath.parameter import Parameter
from offpath.tables import Table
from offpath_paths.planning import app_settings

HOST_ALTERNATIVES = ("host-read", "host-send")
PROXY_ALTERNATIVES = ("soc-proxy", "soc-proxy-dma")
INDEX_ALTERNATIVES = ("soc-index-proxy", "soc-index-proxy-dma", "soc-index-read")
CACHE_ALTERNATIVES = ("soc-cache-send", "soc-cache-read")
ALTERNATIVES = (*HOST_ALTERNATIVES, *PROXY_ALTERNATIVES, *INDEX_ALTERNATIVES, *CACHE_ALTERNATIVES)
GET_CLASSES = ("hot-get", "cold-get")

# The store's layout and messages, as apps/kvs has them.
_BUCKET_BYTES = 64
_KEYS_PER_HOME = 3
#: Beyond the last home bucket, for probes to run into.
_SPARE_BUCKETS = 63
#: What the SoC adds to the host's index: for each bucket, and for each thread.
_LOCK_COUNT_BYTES, _LEAST_CACHE_BYTES = 2, 8 * 2**10
_ITEM_HEADER_BYTES = _ITEM_ALIGNMENT = 16
_MESSAGE_HEADER_BYTES = 8
_LOCK_BYTES = _MESSAGE_HEADER_BYTES + 8
_UNLOCK_BYTES = _LOCK_BYTES + _BUCKET_BYTES
#: Beside each cached item: its part of a bucket, and the counts of its reads.
_CACHE_BYTES_PER_KEY = 30

#: Unless `soc_memory` is given, the cache has room for this share of the items, up to that size.
_CACHED_SHARE, _MOST_CACHE_BYTES = 0.1, 2**30
#: By each thread. One that has room for only two caches none.
_FEWEST_CACHED = 3
#: A client needs both Get classes in its plan, even one that it will never meet.
_LEAST_WEIGHT = 1e-5
_TERMS_SUMMED = 1000

VALUE_SIZE = Parameter(
    "value_bytes", "value_size", units.parse_size, "Of each value.", (16, 2**20), units.format_size
)
#: Each is a field of `Settings`, by its column.
SETTINGS = (
    *(PARAMETER_BY_COLUMN[column] for column in ("keys", "key_bytes")),
    VALUE_SIZE,
    PARAMETER_BY_COLUMN["skew"],
    Parameter(
        "write_ratio",
        "write_ratio",
        parse_share,
        "The Puts' part of all requests.",
        (0, 1),
        lambda share: f"{100 * share:.3g}%",
    ),
    *(PARAMETER_BY_COLUMN[column] for column in ("soc_memory_bytes", "server_threads")),
    app_settings.TRANSPORT,
    app_settings.DMA,
)

_Content = dict[str, Any]


def _harmonic(count: int, skew: float) -> float:
    """The sum of rank ** -skew. Its tail is taken as an integral."""
    summed = min(count, _TERMS_SUMMED)
    low, high = summed + 0.5, count + 0.5
    if math.isclose(skew, 1):
        tail = math.log(high / low)
    else:
        tail = (high ** (1 - skew) - low ** (1 - skew)) / (1 - skew)
    return math.fsum((tail, *(rank**-skew for rank in range(1, summed + 1))))


@dataclass(frozen=True)
class Settings:
    keys: int = 100_000
    key_bytes: int = 16
    value_bytes: int = 64
    skew: float = 0.99
    write_ratio: float = 0.05
    #: None leaves it to the keys: see `soc_bytes`.
    soc_memory_bytes: int | None = None
    #: These two are None where they are left to the machines.
    server_threads: int | None = None
    transport: str | None = None
    dma: bool = True

    @property
    def item_bytes(self) -> int:
        unaligned = _ITEM_HEADER_BYTES + self.key_bytes + self.value_bytes
        return -(-unaligned // _ITEM_ALIGNMENT) * _ITEM_ALIGNMENT

    @property
    def key_room(self) -> int:
        """The keys that the index is made for: chance gives some threads more than others."""
        threads = self.server_threads or 1
        each = -(-self.keys // threads)
        return threads * (each + int(6 * math.sqrt(each)) * (threads > 1))

    @property
    def _buckets(self) -> int:
        threads = self.server_threads or 1
        return threads * (self.key_room // threads // _KEYS_PER_HOME + 1 + _SPARE_BUCKETS)

    @property
    def host_index_bytes(self) -> int:
        return self._buckets * _BUCKET_BYTES

    @property
    def soc_index_bytes(self) -> int:
        """What the SoC needs before it can cache anything."""
        fixed = _LEAST_CACHE_BYTES * (self.server_threads or 1)
        return self.host_index_bytes + self._buckets * _LOCK_COUNT_BYTES + fixed

    @property
    def soc_bytes(self) -> int:
        if self.soc_memory_bytes is not None:
            return self.soc_memory_bytes
        items = max(_CACHED_SHARE * self.keys, _FEWEST_CACHED * (self.server_threads or 1))
        cache = min(items * (self.item_bytes + _CACHE_BYTES_PER_KEY), _MOST_CACHE_BYTES)
        return math.ceil((self.soc_index_bytes + cache) / 1024) * 1024

    @property
    def hot_keys(self) -> int:
        rest = max(self.soc_bytes - self.soc_index_bytes, 0)
        return min(rest // (self.item_bytes + _CACHE_BYTES_PER_KEY), self.keys)

    @property
    def hot_share(self) -> float:
        """Of the Gets, once the cache holds the most popular keys."""
        return _harmonic(self.hot_keys, self.skew) / _harmonic(self.keys, self.skew)

    def obstacle(self, alternative: str) -> str | None:
        """Why these settings rule it out, if they do."""
        if alternative in HOST_ALTERNATIVES:
            return None
        if not self.soc_bytes:
            return "soc_memory is 0, which leaves the SoC out"
        if self.soc_bytes < self.soc_index_bytes:
            needed = units.format_size(math.ceil(self.soc_index_bytes / 1024) * 1024)
            return f"the SoC's copy of the index takes {needed}, which is more than soc_memory"
        if alternative in CACHE_ALTERNATIVES and not self.hot_keys:
            return "beside the index, soc_memory has no room for an item"
        return "dma is false" if alternative.endswith("-dma") and not self.dma else None

    def as_table(self) -> _Content:
        return app_settings.as_table(self, SETTINGS)


def help_of(setting: Parameter) -> str:
    """With its default, if it has a fixed one."""
    default = getattr(Settings(), setting.column)
    if default is None:
        return setting.help
    shown = str(default).lower() if isinstance(default, bool) else setting.show(default)
    return f"{setting.help} Default: {shown}."


def read_settings(table: Table, defaults: Settings | None = None) -> Settings:
    return replace(defaults or Settings(), **app_settings.given_in(table, SETTINGS))


def _step(settings: Settings, path: str, size: int, reply: int | None = None) -> _Content:
    """A READ, or with a reply a send."""
    step: _Content = {"path": path, "size": size}
    step |= {"op": "send", "reply_size": reply} if reply else {"op": "read"}
    return step | ({"transport": settings.transport} if settings.transport else {"dma": False})


def _get_steps(settings: Settings) -> dict[str, list[_Content]]:
    def ask(path: str) -> _Content:
        sizes = (settings.key_bytes, settings.value_bytes)
        return _step(settings, path, *(_MESSAGE_HEADER_BYTES + size for size in sizes))

    def look_up(path: str, over: Settings = settings) -> list[_Content]:
        return [_step(over, path, size) for size in (_BUCKET_BYTES, settings.item_bytes)]

    by_dma = look_up("soc-host", replace(settings, transport="doca-dma"))
    return {
        "host-read": look_up("client-host"),
        "host-send": [ask("client-host")],
        "soc-proxy": [ask("client-soc"), *look_up("soc-host")],
        "soc-proxy-dma": [ask("client-soc"), *by_dma],
        "soc-index-proxy": [ask("client-soc"), look_up("soc-host")[1]],
        "soc-index-proxy-dma": [ask("client-soc"), by_dma[1]],
        "soc-index-read": [look_up("client-soc")[0], look_up("client-host")[1]],
        "soc-cache-send": [ask("client-soc")],
        "soc-cache-read": look_up("client-soc"),
    }


def _put_steps(settings: Settings) -> list[_Content]:
    size = _MESSAGE_HEADER_BYTES + settings.key_bytes + settings.value_bytes
    steps = [_step(settings, "client-host", size, _MESSAGE_HEADER_BYTES)]
    if not settings.obstacle("soc-proxy"):
        steps.append(_step(settings, "host-soc", _LOCK_BYTES, _MESSAGE_HEADER_BYTES))
        steps.append(_step(settings, "host-soc", _UNLOCK_BYTES) | {"op": "send"})
    if not settings.obstacle("soc-cache-read"):
        # The refill of a cached key. A step has no share, so it counts for every Put.
        steps.append(_step(settings, "soc-host", settings.item_bytes))
    return steps


def _requests(settings: Settings) -> list[_Content]:
    hot = {name: s for name, s in _get_steps(settings).items() if not settings.obstacle(name)}
    cold = {name: steps for name, steps in hot.items() if name not in CACHE_ALTERNATIVES}
    gets = 1 - settings.write_ratio
    classes = {
        "hot-get": (gets * settings.hot_share, hot),
        "cold-get": (gets * (1 - settings.hot_share), cold),
        "put": (settings.write_ratio, {"host-send": _put_steps(settings)}),
    }
    return [
        {
            "name": name,
            "weight": max(weight, _LEAST_WEIGHT),
            "alternative": [{"name": way, "steps": steps} for way, steps in ways.items()],
        }
        for name, (weight, ways) in classes.items()
    ]


def expanded(table: Table) -> Table:
    """The workload with its `[kvs]` table spelt out as requests and limits."""
    settings, limits = read_settings(table.table("kvs")), table.table("limits")
    for key in limits.content.keys() - {"p99"}:
        limits.refuse(key, "beside [kvs] the only limit is p99. Set server_threads or soc_memory.")
    threads = settings.server_threads
    cores = {"host_cores": threads, "soc_cores": threads} if threads else {}
    return app_settings.spelt_out(table, "kvs", _requests(settings), cores)
