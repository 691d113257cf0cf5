"""tcp against sockperf and iperf3, on loopback."""

import json
import re
from collections.abc import Iterator
from functools import partial

from offpath.errors import OffpathError
from offpath.units import format_bandwidth, format_duration
from peers.comparison import Comparison
from peers.programs import INITIATOR_CPU, TARGET_CPU, bench, client_output, free_port


def _pinned_pair(server: str, client: str, port: int) -> str:
    return client_output(
        ["taskset", "-c", TARGET_CPU, *server.split()],
        ["taskset", "-c", INITIATOR_CPU, *client.split()],
        port,
    )


def _sockperf_round_trip() -> float:
    port = free_port()
    spinning = f"--tcp -i 127.0.0.1 -p {port} --nonblocked"
    report = _pinned_pair(
        f"sockperf server {spinning}", f"sockperf ping-pong {spinning} -m 64 -t 1 --full-rtt", port
    )
    if not (found := re.search(r"percentile 50\.000 =\s*([\d.]+)", report)):
        raise OffpathError(f"sockperf printed no median: {report}")
    return float(found[1]) * 1000


def _iperf3_bandwidth() -> float:
    port = free_port()
    report = _pinned_pair(
        f"iperf3 -s -1 -B 127.0.0.1 -p {port}", f"iperf3 -c 127.0.0.1 -p {port} -t 1 -J", port
    )
    return float(json.loads(report)["end"]["sum_received"]["bits_per_second"]) / 8


def comparisons() -> Iterator[Comparison]:
    send = "--transport tcp --op send"
    yield Comparison(
        "`tcp` 64 B send, median round trip",
        "sockperf, busy-polling",
        partial(bench, "p50_ns", f"{send} --mode latency --size 64 --duration 550ms"),
        _sockperf_round_trip,
        format_duration,
        at_most=1.05,
    )
    yield Comparison(
        "`tcp` 128 KiB send, bandwidth",
        "iperf3",
        partial(bench, "bytes_per_s", f"{send} --mode throughput --size 128KiB --duration 1s"),
        _iperf3_bandwidth,
        format_bandwidth,
        at_least=0.95,
    )
