"""Runs offpath, and the two ends of a peer, as a user would."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from offpath.errors import OffpathError
from offpath.results import Results

BUILD = Path(__file__).parents[2] / "build/core"
OFFPATH = str(Path(sys.executable).with_name("offpath"))
#: Where offpath puts its two ends by default.
TARGET_CPU, INITIATOR_CPU = (str(cpu) for cpu in (sorted(os.sched_getaffinity(0)) * 2)[-2:])
_PATIENCE_S = 300


def output_of(*command: str | Path, timeout_s: float | None = _PATIENCE_S) -> str:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout_s
    )
    if done.returncode:
        raise OffpathError(f"{command[0]} failed: {(done.stdout + done.stderr)[-1000:]}")
    return done.stdout


def run_offpath(*words: str | Path) -> None:
    """For as long as it takes: it has deadlines of its own."""
    output_of(OFFPATH, *words, timeout_s=None)


def bench(metric: str, flags: str) -> float:
    """One figure of one repetition on client-host."""
    with tempfile.TemporaryDirectory() as out:
        output_of(
            OFFPATH, "bench", "--path=client-host", "--repeat=1", "--out", out, *flags.split()
        )
        return float(Results(Path(out)).rows[0][metric] or "nan")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def client_output(
    server: Sequence[str], client: Sequence[str], port: int, launcher: Sequence[str] = ()
) -> str:
    """Starts `server`, and runs `client` once it listens on `port` where `launcher` leads."""
    listening = f":{port:04X} 00000000:0000 0A"
    quiet = subprocess.DEVNULL
    with subprocess.Popen([*launcher, *server], stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            while listening not in output_of(*launcher, "cat", "/proc/net/tcp"):
                if process.poll() is not None:
                    raise OffpathError(f"{' '.join(server)} ended before it listened")
                time.sleep(0.02)
            return output_of(*client)
        finally:
            process.kill()
