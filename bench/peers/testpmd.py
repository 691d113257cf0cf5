"""dpdk-eth against dpdk-testpmd: packets echoed between two processes over memif."""

import re
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from offpath.errors import OffpathError
from offpath.units import format_rate
from peers.comparison import Comparison
from peers.programs import INITIATOR_CPU, TARGET_CPU, bench

_BURST, _BURSTS_IN_FLIGHT = 32, 4
_HEADER_BYTES = 50


def _device(role: str, socket: str) -> str:
    return f"net_memif0,role={role},socket={socket}"


@contextmanager
def _testpmd(role: str, socket: str, cpu: str, frame: int) -> Iterator[subprocess.Popen[str]]:
    """Its command line runs beside the forwarding thread, and sleeps."""
    runtime = "--no-huge --no-pci -m 256 --no-shconf --no-telemetry --file-prefix offpath-peer"
    forwarding = f"-i --total-num-mbufs 8192 --burst {_BURST} --txpkts {frame} --no-mlockall"
    command = (
        f"stdbuf -oL dpdk-testpmd --lcores (0,1)@{cpu} {runtime} --vdev {_device(role, socket)}"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen(
        f"{command} -- {forwarding}".split(),
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            _received(process)
            yield process
        finally:
            process.kill()


def _received(process: subprocess.Popen[str], commands: str = "") -> tuple[int, float]:
    """After the commands: how many packets it has received, and the time."""
    assert process.stdin and process.stdout
    print(f"{commands}\nshow port stats 0", file=process.stdin, flush=True)
    for line in process.stdout:
        if found := re.search(r"RX-packets: (\d+)", line):
            return int(found[1]), time.monotonic()
    raise OffpathError("dpdk-testpmd ended early")


def _testpmd_echoes(frame: int) -> float:
    socket = f"offpath-{secrets.token_hex(4)}"
    with (
        _testpmd("server", socket, TARGET_CPU, frame) as server,
        _testpmd("client", socket, INITIATOR_CPU, frame) as client,
    ):
        _received(server, "set fwd macswap\nstart")
        _received(client, f"set fwd io\nstart tx_first {_BURSTS_IN_FLIGHT}")
        time.sleep(0.25)
        before, start = _received(client)
        time.sleep(1)
        after, end = _received(client)
    return (after - before) / (end - start)


def _our_echoes(frame: int) -> float:
    socket = f"offpath-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory() as folder:
        testbed = Path(folder, "memif.toml")
        testbed.write_text(
            f'[nodes.client]\ndpdk_device = "{_device("client", socket)}"\n'
            f'[nodes.host]\ndpdk_device = "{_device("server", socket)}"\n'
        )
        size = frame - _HEADER_BYTES
        flags = (
            f"--testbed {testbed} --transport dpdk-eth --op send --mode throughput --duration 1s"
        )
        flags += (
            f" --size {size} --reply {size} --batch {_BURST} --depth {_BURST * _BURSTS_IN_FLIGHT}"
        )
        return bench("ops_per_s", flags)


def comparisons() -> Iterator[Comparison]:
    for what, frame in (("frames", 64), ("messages", 64 + _HEADER_BYTES)):
        yield Comparison(
            f"`dpdk-eth` echo of 64 B {what}, memif",
            "dpdk-testpmd, same frames",
            partial(_our_echoes, frame),
            partial(_testpmd_echoes, frame),
            format_rate,
            at_least=0.9,
        )
