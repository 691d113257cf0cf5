"""A pool's folder: what it was started with, its processes, their logs, and its own etcd's data."""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from offpath.errors import InputError, OffpathError
from offpath_bench.pool.etcd import Etcd
from offpath_bench.pool.members import Terms
from offpath_bench.pool.records import FORMAT

CONTROLLERS = ("controller-1", "controller-2")
#: In the order in which they are ended.
PROCESSES = (*CONTROLLERS, "keeper", "etcd")
#: etcd takes a socket's name only as a host and a port.
_CLIENTS, _PEERS = "clients:0", "peers:0"
_GRACE_S = 10


class Charter(BaseModel):
    """`pool.json`."""

    format: int = FORMAT
    id: str
    #: As in `run.json`.
    testbed: dict[str, Any]
    terms: Terms
    #: None for one of the pool's own.
    etcd: str | None
    quotas: dict[str, int]


def usual_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "offpath/pool")


class Home:
    """A process holds a lock on `NAME.pid` while it lives, so an old number is never signalled."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._file = self.folder / "pool.json"

    @property
    def exists(self) -> bool:
        return self._file.exists()

    @property
    def charter(self) -> Charter:
        if not self.exists:
            raise InputError(
                f'there is no pool in {self.folder}. Start one with "offpath pool up".'
            )
        try:
            charter = Charter.model_validate_json(self._file.read_bytes())
        except ValidationError:
            raise InputError(f"{self._file} is damaged, or is not a pool's") from None
        if charter.format > FORMAT:
            raise InputError(f"{self._file} is from a later offpath")
        return charter

    def found(self, charter: Charter) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.folder.iterdir()):
            raise InputError(f"{self.folder} is not empty. Give another --pool.")
        # Whoever can reach etcd can read the keys, and run pipelines as this user.
        self.folder.chmod(0o700)
        self._file.write_text(charter.model_dump_json(indent=1))

    @property
    def etcd(self) -> Etcd:
        charter = self.charter
        where = charter.etcd or str(self.folder / _CLIENTS)
        return Etcd(where, f"offpath/{charter.format}/{charter.id}/")

    def pid_of(self, name: str) -> int | None:
        """None unless it runs."""
        with suppress(FileNotFoundError), (self.folder / f"{name}.pid").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return int(file.read() or 0) or None
        return None

    def last_words_of(self, name: str) -> str:
        lines = (self.folder / f"{name}.log").read_text(errors="replace").splitlines()
        return lines[-1] if lines else "it said nothing"

    def _command(self, name: str) -> Sequence[str]:
        if name != "etcd":
            role = name.partition("-")[0]
            return [sys.executable, "-m", "offpath_bench.pool.daemon", role, str(self.folder)]
        if not shutil.which("etcd"):
            raise OffpathError('etcd is not installed. Run "make pool", or give --etcd URL.')
        clients, peers = f"unix://{_CLIENTS}", f"unix://{_PEERS}"
        return [
            *("etcd", "--name=pool", "--data-dir=etcd", f"--initial-cluster=pool={peers}"),
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
            *("--heartbeat-interval=20", "--election-timeout=200", "--max-request-bytes=16777216"),
            *("--auto-compaction-mode=revision", "--auto-compaction-retention=1000"),
        ]

    def start(self, name: str) -> None:
        """Unless it runs."""
        if self.pid_of(name):
            return
        command = self._command(name)
        # An etcd that was killed has left its sockets.
        for each in (_CLIENTS, _PEERS) if name == "etcd" else ():
            (self.folder / each).unlink(missing_ok=True)
        own = {k: v for k, v in os.environ.items() if not k.startswith("ETCD_")}
        with (
            (self.folder / f"{name}.pid").open("w") as held,
            (self.folder / f"{name}.log").open("a") as log,
        ):
            fcntl.flock(held, fcntl.LOCK_EX)
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder if name == "etcd" else None,
                env=own | {"ETCD_UNSUPPORTED_ARCH": "arm64"} if name == "etcd" else None,
                pass_fds=[held.fileno()],
                start_new_session=True,
            )
            held.write(str(process.pid))

    def stop(self, name: str) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid_of(name):
                os.kill(pid, number)
            deadline = time.monotonic() + _GRACE_S
            while self.pid_of(name) and time.monotonic() < deadline:
                time.sleep(0.01)

    def clear(self) -> None:
        """Ends its processes, and removes its own files."""
        for name in PROCESSES:
            self.stop(name)
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)
        own = [f"{name}.{kind}" for name in PROCESSES for kind in ("pid", "log")]
        for name in (*own, _CLIENTS, _PEERS, self._file.name):
            (self.folder / name).unlink(missing_ok=True)
