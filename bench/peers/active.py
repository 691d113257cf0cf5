"""Active messages: what the JIT and many functions cost, the time to shift, and bytes moved."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from offpath.results import Results
from offpath.units import format_duration
from peers.comparison import Comparison
from peers.programs import BUILD, output_of, run_offpath

_PROGRAMS = BUILD / "bench/peers/active_programs"
_LATENCY = "--mode latency --repeat 1 --no-report"


def _read_ns(way: str) -> float:
    return float(output_of(_PROGRAMS / "read_cost", way, _PROGRAMS / "walk.o"))


def _figure(metric: str, flags: str) -> Callable[[], float]:
    def measure() -> float:
        with tempfile.TemporaryDirectory() as out:
            run_offpath("app", *flags.split(), "--out", out)
            figures = (row[metric] for row in Results(Path(out)).rows if row.get(metric))
            return float(next(figures, None) or "inf")

    return measure


def comparisons() -> Iterator[Comparison]:
    output_of("cmake", "--build", BUILD, "--target", "read_cost")
    rivals = {"native": "built natively, in the same runtime", "plain": "a plain loop, without one"}
    for way, rival in rivals.items():
        ours, theirs = partial(_read_ns, "jit"), partial(_read_ns, way)
        yield Comparison(
            "A local read from JIT code", rival, ours, theirs, format_duration, at_most=2
        )
    for place, transport in (("host", "shm"), ("soc", "shm"), ("host", "tcp")):
        flags = (
            f"hash-table {_LATENCY} --write-ratio 0 --alternative {place} --transport {transport}"
        )
        yield Comparison(
            f"A Get's p99 with 128 functions, `{place}`, `{transport}`",
            "with one",
            *(_figure("p99_ns", f"{flags} --functions {count}") for count in (128, 1)),
            format_duration,
            at_most=1.15,
        )
    for cause in ("hog", "load"):
        yield Comparison(
            f"From the onset of trouble to the shift, by {cause}",
            "the target",
            _figure("shift_ns", f"steering --cause {cause} --alternative steered --no-report"),
            lambda: 100e6,
            format_duration,
            at_most=1,
        )
    tree = f"btree {_LATENCY} --keys 10000000 --skew 0 --alternative"
    yield Comparison(
        "Bytes per look-up, 10M keys, nodes of 1KiB",
        "one-sided traversal",
        *(_figure("network_bytes_per_op", f"{tree} {place}") for place in ("soc", "client")),
        "{:,.0f}B".format,
        at_most=1,
        rounds=2,
    )
