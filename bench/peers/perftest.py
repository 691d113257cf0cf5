"""rdma against perftest, between the lab's guests, with the same settings."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from offpath.errors import OffpathError
from offpath.results import Results
from offpath.units import format_bandwidth, format_duration
from offpath_bench.lab import Lab, boot
from peers.comparison import Comparison
from peers.programs import OFFPATH, bench, client_output, output_of

_ports = itertools.count(18515)


def _perftest_once(lab: Lab, metric: str, command: str) -> float:
    port = next(_ports)
    server = [*command.split(), "-F", "-d", "rxe0", "-x", "1", "-p", str(port)]
    client = [*lab.launcher("client"), *server, lab.address("server")]
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder, "log.txt"), Path(folder, "results")
        log.write_text(client_output(server, client, port, lab.launcher("server")))
        output_of(OFFPATH, "import", "perftest", log, "--out", out)
        return float(Results(out).rows[0][metric] or "nan")


def _perftest(lab: Lab, metric: str, command: str) -> float:
    """In an emulated guest perftest now and then prints a row without figures."""
    for _ in range(3):
        with suppress(OffpathError):
            return _perftest_once(lab, metric, command)
    return _perftest_once(lab, metric, command)


def comparisons() -> Iterator[Comparison]:
    rdma = "--testbed lab --transport rdma"
    with boot() as lab:
        os.environ.update(lab.environment)
        for op, ours, theirs in (("read", "", ""), ("send", "--inline 220", "-I 220")):
            flags = f"{rdma} --op {op} --mode latency --size 64 --duration 1s {ours}"
            yield Comparison(
                f"`rdma` 64 B {op}, median round trip, Soft-RoCE",
                f"ib_{op}_lat" + (", doubled" if op == "send" else ""),
                partial(bench, "p50_ns", flags),
                partial(_perftest, lab, "p50_ns", f"ib_{op}_lat -s 64 -n 1000 {theirs}"),
                format_duration,
                at_most=1.1,
            )
        for op in ("read", "write"):
            flags = f"{rdma} --op {op} --mode throughput --size 64KiB --depth 16 --duration 2s"
            yield Comparison(
                f"`rdma` 64 KiB {op}, depth 16, bandwidth, Soft-RoCE",
                f"ib_{op}_bw",
                partial(bench, "bytes_per_s", flags),
                partial(_perftest, lab, "bytes_per_s", f"ib_{op}_bw -s 65536 -t 16 -Q 1 -n 500"),
                format_bandwidth,
                at_least=0.9,
            )
