"""Starts the key-value store, Redis and memcached, each on one core and for this machine only."""

import getpass
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from offpath.errors import OffpathError
from peers.programs import INITIATOR_CPU, OFFPATH, TARGET_CPU, output_of

KVS = str(Path(OFFPATH).with_name("offpath-kvs"))
_ROOT = Path(__file__).parents[2]
SECRET = secrets.token_hex(16)
_PATIENCE_S = 60


@contextmanager
def _running(*command: str | Path) -> Iterator[subprocess.Popen[str]]:
    environment = os.environ | {"OFFPATH_KVS_SECRET": SECRET}
    environment.pop("OFFPATH_KVS_PASSWORD", None)
    with subprocess.Popen(
        ["taskset", "-c", TARGET_CPU, *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@dataclass(frozen=True)
class Server:
    #: Of the program whose protocol it speaks.
    name: str
    pid: int
    #: The path of a Unix socket, or a loopback port.
    address: str

    def drive(self, driver: Path, *numbers: int) -> str:
        """`numbers` are the last arguments of kvs_load.cpp."""
        arguments = (self.name.lower(), self.address, *map(str, numbers))
        return output_of("taskset", "-c", INITIATOR_CPU, driver, *arguments)


@contextmanager
def _peer(name: str, *command: str) -> Iterator[Server]:
    """The path of its socket is added to `command`."""
    with tempfile.TemporaryDirectory() as folder:
        path, deadline = Path(folder, "socket"), time.monotonic() + _PATIENCE_S
        with _running(*command, path) as process, socket.socket(socket.AF_UNIX) as probe:
            while probe.connect_ex(str(path)):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise OffpathError(f"{' '.join(command)} did not start")
                time.sleep(0.02)
            yield Server(name, process.pid, str(path))


def redis(port: int = 0) -> AbstractContextManager[Server]:
    """It listens on a loopback port too, if one is given."""
    flags = f"--bind 127.0.0.1 --port {port} --loglevel warning --unixsocket"
    return _peer("Redis", "redis-server", "--save", "", *flags.split())


def memcached() -> AbstractContextManager[Server]:
    flags = f"--user {getpass.getuser()} --threads 1 --memory-limit 1024 --max-reqs-per-event 1024"
    return _peer("memcached", "memcached", *flags.split(), "--unix-socket")


@contextmanager
def load_driver() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "kvs_load"), Path(__file__).with_name("kvs_load.cpp")
        includes = (f"-I{_ROOT}/{each}" for each in ("lib", "lib/include", "apps/kvs"))
        library = _ROOT / "build/core/lib/liboffpath.a"
        output_of("g++", "-std=c++20", "-O2", *includes, source, library, "-o", program)
        yield program


@contextmanager
def store(flags: str, listener: str) -> Iterator[Server]:
    """Runs `offpath-kvs`. The address is that of `listener`: "host" or "gateway"."""
    with _running(KVS, *flags.split()) as process:
        for line in process.stdout or ():
            if line.startswith(f"{listener}: listening"):
                yield Server("Redis", process.pid, line.split()[-1])
                return
        raise OffpathError(f"{KVS} {flags} did not start")
