"""The actor runtime against CAF and the bare channel, and its scheduler against FCFS and DRR."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from offpath.results import Results
from offpath.units import format_duration, format_rate
from peers.comparison import Comparison
from peers.programs import BUILD, output_of, run_offpath

_PROGRAMS = BUILD / "bench/peers/actor_programs"
_SCHEDULER = "app scheduler --service rare-long --load 90% --duration 200ms --repeat 1 --no-report"


def _figure(program: str, *words: str) -> Callable[[], float]:
    return lambda: float(output_of(_PROGRAMS / program, *words))


def _best_of_threads(program: str, pattern: str) -> Callable[[], float]:
    return lambda: max(_figure(program, pattern, threads)() for threads in "12")


def _short_p99(discipline: str, clock: str, cores: int) -> Callable[[], float]:
    def measure() -> float:
        with tempfile.TemporaryDirectory() as out:
            flags = f"{_SCHEDULER} --alternative {discipline} --clock {clock} --cores {cores}"
            run_offpath(*flags.split(), "--out", out)
            return float(Results(Path(out)).rows[0]["short_p99_ns"] or "nan")

    return measure


def _against_the_channel(
    measure: str, ours: str, bare: str, at_most: float
) -> Iterator[Comparison]:
    for transport in ("shm", "tcp"):
        yield Comparison(
            f"{measure}, `{transport}`",
            "the bare channel",
            *(_figure("actor_costs", each, transport) for each in (ours, bare)),
            format_duration,
            at_most=at_most,
        )


def comparisons() -> Iterator[Comparison]:
    output_of("cmake", "--build", BUILD, "--target", "actor_costs", "caf_messages")
    for pattern in ("ping-pong", "fan-in"):
        ours, theirs = (_best_of_threads(each, pattern) for each in ("actor_costs", "caf_messages"))
        yield Comparison(
            f"Actors, {pattern}, messages", "CAF", ours, theirs, format_rate, at_least=3
        )
    yield from _against_the_channel("A request with 2us of work", "serve", "bare-serve", 1.05)
    yield from _against_the_channel("Moving 32MB", "move", "bare-copy", 1.5)
    yield from _against_the_channel("The same into new memory", "first-move", "first-copy", 1.5)
    for clock, cores in (("real", 2), ("virtual", 2), ("virtual", 8)):
        for rival, at_most in (("fcfs", 0.5), ("drr", 1)):
            yield Comparison(
                f"Short actors' p99 under the hybrid, {cores} cores, {clock} clock",
                rival.upper(),
                *(_short_p99(each, clock, cores) for each in ("hybrid", rival)),
                format_duration,
                at_most=at_most,
                rounds=2 if clock == "virtual" else None,
            )
