"""Resident memory per item, of the whole process, against Redis. Both are loaded by SET."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from peers import kvs_servers
from peers.comparison import Comparison

#: The store's memory is fixed at its start. By default it takes this much for a key.
_MEMORY_BYTES_PER_KEY = 128

Start = Callable[[], AbstractContextManager[kvs_servers.Server]]


def _bytes_per_item(start: Start, driver: Path, keys: int) -> float:
    with start() as server:
        server.drive(driver, keys)
        # The gateway maps the store a second time, which VmRSS would count again.
        totals = Path(f"/proc/{server.pid}/smaps_rollup").read_text()
    return int(totals.split("\nPss:")[1].split()[0]) * 1024 / keys


def comparisons() -> Iterator[Comparison]:
    with kvs_servers.load_driver() as driver:
        for millions in (1, 10):
            keys = millions * 10**6
            flags = f"host --port 0 --gateway-port 0 --memory {keys * _MEMORY_BYTES_PER_KEY}"
            yield Comparison(
                f"Resident memory per item, {millions}M keys of 16 B, 64 B values",
                "Redis",
                partial(
                    _bytes_per_item, partial(kvs_servers.store, flags, "gateway"), driver, keys
                ),
                partial(_bytes_per_item, kvs_servers.redis, driver, keys),
                lambda size: f"{size:.0f}B",
                at_most=1,
                rounds=2,
            )
