"""What the harness itself costs, and how that grows."""

import itertools
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import mean

from offpath import store
from offpath.records import Run
from offpath.units import format_duration
from peers.comparison import Comparison
from peers.programs import OFFPATH, output_of


def _harness_time(folder: Path) -> float:
    out = Path(tempfile.mkdtemp(dir=folder))
    output_of(OFFPATH, "run", "quick", "--no-report", "--out", out)
    return mean(float(record.context["harness_ns"]) for _, record in store.read_records(out))


def _agent_peak_bytes(folder: Path, duration: str) -> float:
    flags = "--path client-host --transport shm --op send --mode latency --size 64 --repeat 1"
    command = [OFFPATH, "bench", *flags.split(), "--duration", duration, "--out"]
    peak_kib, quiet = 0, subprocess.DEVNULL
    out = tempfile.mkdtemp(dir=folder)
    with subprocess.Popen([*command, out], stdout=quiet, stderr=quiet) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):
                children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
                for agent in children.read_text().split():
                    status = Path(f"/proc/{agent}/status").read_text()
                    peak_kib = max(peak_kib, int(status.split("VmHWM:")[1].split()[0]))
            time.sleep(0.05)
    return peak_kib * 1024


def _inflate(measured: Path, points: int) -> Path:
    """A run of that many points, made by relabelling the points of a real one."""
    records = [record for _, record in store.read_records(measured) if record.repetition == 0]
    out = measured.with_name(str(points))
    with store.create(out, Run(origin="run")) as writer:
        for number, record in zip(range(points), itertools.cycle(records)):
            changes = {"request": str(number), "label": f"copy {number // len(records)}"}
            writer.append(record.model_copy(update=changes))
    return out


def _elapsed(*arguments: str | Path) -> float:
    start = time.monotonic_ns()
    output_of(OFFPATH, *arguments)
    return time.monotonic_ns() - start


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield Comparison(
            "Harness time per point of `quick` on `local`, mean",
            "Budget",
            partial(_harness_time, folder),
            lambda: 20e6,
            format_duration,
            at_most=1,
            rounds=2,
        )
        measured = next(folder.iterdir())
        yield Comparison(
            "Agent's peak memory, 10 s point",
            "1 s point",
            partial(_agent_peak_bytes, folder, "10s"),
            partial(_agent_peak_bytes, folder, "1s"),
            lambda size: f"{size / 2**20:.1f}MiB",
            at_most=1.05,
            rounds=2,
        )
        small, large = _inflate(measured, 10_000), _inflate(measured, 100_000)
        for command in ("show", "plot"):
            yield Comparison(
                f"`{command}` of 100,000 points",
                "10,000 points",
                partial(_elapsed, command, large),
                partial(_elapsed, command, small),
                format_duration,
                at_most=11,
                rounds=2,
            )
