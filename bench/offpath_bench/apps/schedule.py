"""How any application is measured: its modes, loads and repetitions."""

from collections.abc import Iterator
from dataclasses import dataclass

from offpath_bench.request import Parameters


@dataclass(frozen=True)
class Schedule:
    modes: tuple[str, ...] = ("latency", "throughput", "load")
    #: Shares of each alternative's own peak.
    loads: tuple[float, ...] = (0.3, 0.6, 0.9)
    #: Takes the place of `loads`.
    rates: tuple[float, ...] = ()
    duration_ns: int = 100_000_000
    warmup_ns: int | None = None
    repeat: int = 3
    #: At each client. None leaves them to the application and the machines.
    threads: int | None = None
    depth: int | None = None
    label: str | None = None

    def points(self, threads: int, depth: int) -> Iterator[Parameters]:
        """Those of one alternative. A peak comes before the loads that are shares of it."""
        warmup_ns = min(self.duration_ns // 4, 10**9) if self.warmup_ns is None else self.warmup_ns
        spans = {"duration_ns": self.duration_ns, "warmup_ns": warmup_ns}
        if "latency" in self.modes:
            yield {"mode": "latency", "threads": 1, "depth": 1} | spans
        deep = {"threads": threads, "depth": depth} | spans
        if "throughput" in self.modes:
            yield {"mode": "throughput"} | deep
        if "load" in self.modes:
            column = "rate_per_s" if self.rates else "load_share"
            yield from ({"mode": "load", column: each} | deep for each in self.rates or self.loads)
