"""Replication's planned combination against single alternatives, on the emulated card."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.results import Results
from offpath.units import format_bandwidth
from peers.comparison import Comparison
from peers.programs import run_offpath

#: The model's figures hardly vary.
_ROUNDS = 2
_RATIOS = (1, 2, 4)
_FLAGS = (
    "--testbed bluefield2-emulated --plan auto --mode throughput --size 256KiB --duration 2s "
    f"--compression-ratio {','.join(map(str, _RATIOS))} --repeat {_ROUNDS} --no-report"
)


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        run_offpath("app", "replication", *_FLAGS.split(), "--out", folder)
        results = Results(Path(folder))
        for ratio in _RATIOS:
            rates = {
                str(row["alternative"]): results.repetitions(number, "bytes_per_s")
                for number, row in enumerate(results.rows)
                if row.get("data_ratio") == ratio
            }
            best = max(rates.keys() - {PLANNED}, key=lambda name: sum(rates[name]))
            # Data that does not shrink meets the same bottleneck either way: the link.
            target = {"above": 1} if ratio > 1 else {"at_least": 1}
            yield Comparison(
                f"Replication's plan on the emulated card, {ratio}:1",
                f"`{best}`, the best single alternative",
                iter(rates[PLANNED]).__next__,
                iter(rates[best]).__next__,
                format_bandwidth,
                rounds=_ROUNDS,
                **target,
            )
