"""Gets through the client library on shm, against memcached and Redis on a Unix socket."""

import itertools
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from offpath.errors import OffpathError
from offpath.units import format_rate
from offpath_bench.agent import Agent, Message
from offpath_bench.apps.kvs.replies import PROGRAM
from offpath_bench.testbed import Node
from peers import kvs_servers
from peers.comparison import Comparison
from peers.programs import INITIATOR_CPU, TARGET_CPU

_KEYS = 10**6
#: The sizes and the skew are those of kvs_load.cpp.
_RECORDS: Message = {"records": _KEYS, "key_bytes": 16, "value_bytes": 64}
_ONLY_GETS: Message = {
    **{"distribution": "zipfian", "skew": 0.99, "writer": 1, "history": False},
    **{"read": 1, "update": 0, "insert": 0, "read_modify_write": 0, "remove": 0},
}
_DURATION_NS = 500 * 10**6
_DEPTH = 128
_TARGETS = {"host-read": 10, "host-send": 5}
#: A command for many keys saves the peers much of their work.
_STYLES = {"pipelined": 1, "pipelined, 64 keys a command": 64}


@contextmanager
def _agent(role: str) -> Iterator[Agent]:
    agent = Agent(Node(role, role), 60, [kvs_servers.KVS, "agent"], PROGRAM.shapes)
    try:
        agent.await_greeting()
        yield agent
    finally:
        agent.stop()


def _on_shm(cpu: str) -> Message:
    place = {"cpus": [int(cpu)], "spin": TARGET_CPU != INITIATOR_CPU}
    return {"transport": "shm", "endpoint": {}, "secret": kvs_servers.SECRET} | place


def _load(host: Agent) -> Message:
    """Returns what a client needs to find it."""
    sizes = {"threads": 1, "memory_bytes": 128 * _KEYS, "keys": _KEYS, "lease_ns": 10**9}
    fields = _on_shm(TARGET_CPU) | _RECORDS | sizes
    port = host.call("loading", "host", listen="127.0.0.1", **fields)["port"]
    return {"host_address": "127.0.0.1", "host_port": port}


def _ours(alternative: str) -> float:
    """The store polls, so it is there only for its own turn."""
    way = {"alternative": alternative, "needs_soc": False, "threads": 1, "depth": _DEPTH}
    timing = {"mode": "throughput", "warmup_ns": _DURATION_NS, "duration_ns": _DURATION_NS}
    with _agent("host") as host, _agent("client") as client:
        fields = _on_shm(INITIATOR_CPU) | _load(host) | way
        client.call("connecting", "prepare", patience_ns=10**10, **fields)
        fields = timing | _RECORDS | _ONLY_GETS
        ran = client.call("measuring", "run", seed=secrets.randbits(62), **fields)
    if ran["not_found"] or ran["served_by"].get(alternative) != ran["gets"]:
        raise OffpathError(f"{alternative} did not find every key by itself: {ran['served_by']}")
    (thread,) = ran["threads"]
    return float(thread["ops"] / thread["window_ns"] * 1e9)


def _theirs(peer: kvs_servers.Server, driver: Path, keys_per_command: int) -> float:
    warm_up_or_run = partial(peer.drive, driver, _KEYS, keys_per_command, _DURATION_NS)
    warm_up_or_run()
    return float(warm_up_or_run())


def comparisons() -> Iterator[Comparison]:
    with kvs_servers.load_driver() as driver:
        for start in (kvs_servers.memcached, kvs_servers.redis):
            with start() as peer:
                peer.drive(driver, _KEYS)
                for style, alternative in itertools.product(_STYLES, _TARGETS):
                    yield Comparison(
                        f"Gets by `{alternative}` on `shm`, 1M keys, zipf 0.99, 64 B",
                        f"{peer.name}, {style}",
                        partial(_ours, alternative),
                        partial(_theirs, peer, driver, _STYLES[style]),
                        format_rate,
                        at_least=_TARGETS[alternative],
                    )
