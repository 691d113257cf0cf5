"""shm against ucx_perftest over POSIX shared memory."""

from collections.abc import Iterator
from functools import partial

from offpath.units import format_bandwidth, format_duration, format_rate
from peers.comparison import Comparison
from peers.programs import INITIATOR_CPU, TARGET_CPU, bench, client_output, free_port

#: A column of the last line, and its scale. Latency is half a round trip in us; MB is MiB.
_ROUND_TRIP, _BANDWIDTH, _RATE = (1, 2000), (5, 2**20), (7, 1)


def _ucx(figure: tuple[int, int], flags: str) -> float:
    port = free_port()
    program = ["env", "UCX_TLS=posix,self", "ucx_perftest", "-p", str(port)]
    client = [*program, "127.0.0.1", "-c", INITIATOR_CPU, "-f", "-v", *flags.split()]
    last_line = client_output([*program, "-c", TARGET_CPU], client, port).split()[-1]
    column, scale = figure
    return float(last_line.split(",")[column]) * scale


def comparisons() -> Iterator[Comparison]:
    send = "--transport shm --op send --duration 300ms"
    yield Comparison(
        "`shm` 8 B send, median round trip",
        "UCX am_lat, doubled",
        partial(bench, "p50_ns", f"{send} --mode latency --size 8"),
        partial(_ucx, _ROUND_TRIP, "-t am_lat -x posix -d memory -s 8 -n 500000"),
        format_duration,
        at_most=0.8,
    )
    for batch, factor in ((1, 2), (16, 6)):
        yield Comparison(
            f"`shm` 8 B send, messages, batch {batch}",
            "UCX am_bw",
            partial(bench, "ops_per_s", f"{send} --mode throughput --size 8 --batch {batch}"),
            partial(_ucx, _RATE, "-t am_bw -x posix -d memory -s 8 -n 3000000"),
            format_rate,
            at_least=factor,
        )
    yield Comparison(
        "`shm` 64 KiB send, bandwidth",
        "UCX tag_bw",
        partial(bench, "bytes_per_s", f"{send} --mode throughput --size 64KiB"),
        partial(_ucx, _BANDWIDTH, "-t tag_bw -s 65536 -n 30000 -w 1000"),
        format_bandwidth,
        at_least=1.3,
    )
