"""The gateway against Redis, under the same redis-benchmark line. Each side has one core."""

import csv
import itertools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from offpath.units import format_rate
from peers import kvs_servers
from peers.comparison import Comparison
from peers.programs import INITIATOR_CPU, free_port, output_of

_MANY_KEYS = "-r 100000 -d 64"
#: Flags, and how many requests take about half a second. Without -r there is one key.
_LINES = {_MANY_KEYS: 60_000, f"{_MANY_KEYS} -P 16": 600_000, "-P 16": 800_000}
_HOST = "host --port 0 --memory 64MiB"


@contextmanager
def _embedded() -> Iterator[int]:
    with kvs_servers.store(f"{_HOST} --gateway-port 0", "gateway") as gateway:
        yield int(gateway.address)


@contextmanager
def _separate() -> Iterator[int]:
    with (
        kvs_servers.store(_HOST, "host") as host,
        kvs_servers.store(f"gateway --port {host.address} --gateway-port 0", "gateway") as gateway,
    ):
        yield int(gateway.address)


@contextmanager
def _redis() -> Iterator[int]:
    with kvs_servers.redis(port := free_port()):
        yield port


def _requests_per_s(port: int, flags: str) -> float:
    line = f"taskset -c {INITIATOR_CPU} redis-benchmark -h 127.0.0.1 -p {port} --csv {flags}"
    (row,) = csv.DictReader(output_of(*line.split()).splitlines())
    return float(row["rps"])


def _on_fresh(server: Callable[[], AbstractContextManager[int]], command: str, line: str) -> float:
    with server() as port:
        # This writes 99% of the keys.
        _requests_per_s(port, f"-t set {line} -P 64 -n 500000")
        return _requests_per_s(port, f"-t {command} {line} -n {_LINES[line]}")


def comparisons() -> Iterator[Comparison]:
    places = {"in the host": _embedded, "a process of its own": _separate}
    for place, line, command in itertools.product(places, _LINES, ("get", "set")):
        yield Comparison(
            f"Gateway, {place}: `redis-benchmark -t {command} {line}`",
            "Redis",
            partial(_on_fresh, places[place], command, line),
            partial(_on_fresh, _redis, command, line),
            format_rate,
            at_least=1,
        )
