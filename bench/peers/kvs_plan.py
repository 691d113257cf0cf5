"""The key-value store's planned combination against single alternatives, on the emulated card."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.results import Results
from offpath.units import format_rate
from peers.comparison import Comparison
from peers.programs import run_offpath

#: The model's figures hardly vary.
_ROUNDS = 2
_FLAGS = f"--testbed bluefield2-emulated --mode throughput --repeat {_ROUNDS} --no-report"
_ONLY_GETS = '[kvs]\nwrite_ratio = 0\nserver_threads = 8\ntransport = "emu-rdma"\n'


def _rates(plan: str | Path, out: Path) -> dict[str, list[float]]:
    """Each alternative's, by repetition. The run interleaves them."""
    run_offpath("app", "kvs", *_FLAGS.split(), "--plan", plan, "--out", out)
    results = Results(out)
    return {
        str(row["alternative"]): results.repetitions(number, "ops_per_s")
        for number, row in enumerate(results.rows)
        if row["kind"] == "app" and row["status"] == "ok"
    }


def against_singles(what: str, rates: dict[str, list[float]]) -> Iterator[Comparison]:
    best = max(rates.keys() - {PLANNED}, key=lambda name: sum(rates[name]))
    for name in dict.fromkeys((best, "host-read")):
        yield Comparison(
            f"The plan on the emulated card, {what}",
            f"`{name}`" + ", the best single alternative" * (name == best),
            iter(rates[PLANNED]).__next__,
            iter(rates[name]).__next__,
            format_rate,
            above=1,
            rounds=_ROUNDS,
        )


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        first, workload, plan = (Path(folder, name) for name in ("first", "gets.toml", "plan.json"))
        yield from against_singles("5% Puts", _rates("auto", first))
        workload.write_text(_ONLY_GETS)
        run_offpath("plan", first, "--workload", workload, "--out", plan)
        yield from against_singles("only Gets", _rates(plan, Path(folder, "second")))
