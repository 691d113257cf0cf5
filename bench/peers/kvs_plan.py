"""The key-value store's planned combination against single alternatives, on the emulated card."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.errors import OffpathError
from offpath.results import Results
from offpath.units import format_rate
from peers.comparison import Comparison
from peers.programs import OFFPATH

#: The model's figures hardly vary.
_ROUNDS = 3
_FLAGS = f"--testbed bluefield2-emulated --plan auto --mode throughput --repeat {_ROUNDS}"


def _rates() -> dict[str, list[float]]:
    """Each alternative's, by repetition. The run interleaves them."""
    with tempfile.TemporaryDirectory() as out:
        command = [OFFPATH, "app", "kvs", *_FLAGS.split(), "--no-report", "--out", out]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise OffpathError(f"offpath app kvs failed: {done.stderr[-1000:]}")
        results = Results(Path(out))
        return {
            str(row["alternative"]): results.repetitions(number, "ops_per_s")
            for number, row in enumerate(results.rows)
            if row["kind"] == "app" and row["status"] == "ok"
        }


def comparisons() -> Iterator[Comparison]:
    rates = _rates()
    best = max(rates.keys() - {PLANNED}, key=lambda name: sum(rates[name]))
    for name, peer in (
        (best, f"The best single alternative, `{best}`"),
        ("host-read", "`host-read`"),
    ):
        yield Comparison(
            "KVS ops/s by the plan, on the emulated card",
            peer,
            iter(rates[PLANNED]).__next__,
            iter(rates[name]).__next__,
            format_rate,
            above=1,
            rounds=_ROUNDS,
        )
