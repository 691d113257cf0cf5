"""Replicating a file durably to one replica over loopback TCP, against rsync and its daemon."""

import filecmp
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from offpath.errors import OffpathError
from offpath.units import format_bandwidth
from peers.comparison import Comparison
from peers.programs import BUILD, OFFPATH, free_port, output_of

_PROGRAM = str(Path(OFFPATH).with_name("offpath-replication"))
_REPLICATE = BUILD / "apps/replication/replicate"
_BYTES, _RUN_BYTES = 2**30, 1024
_DISK = "/var/tmp"
_PLAIN = ("--whole-file", "--inplace")
_RSYNC_SETTINGS = (
    ("--whole-file",),
    _PLAIN,
    (*_PLAIN, "--preallocate"),
    (*_PLAIN, "--checksum-choice=none"),
    (*_PLAIN, "--checksum-choice=none", "--preallocate"),
    (*_PLAIN, "--checksum-choice=none", "--compress-choice=lz4"),
    (*_PLAIN, "--checksum-choice=none", "--compress-choice=zstd", "--compress-level=1"),
)


def _make_source(file: Path, size: int, ratio: int) -> Path:
    """The data of `offpath app replication`: runs of random bytes between runs of zeros."""
    with file.open("wb") as stream:
        for _ in range(size // _RUN_BYTES):
            stream.write(os.urandom(_RUN_BYTES // ratio).ljust(_RUN_BYTES, b"\0"))
    return file


@contextmanager
def _serving(command: Sequence[str | Path], is_ready: Callable[[], bool]) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            while not is_ready():
                if process.poll() is not None:
                    raise OffpathError(f"{command[0]} {command[1]} ended before it was ready")
                time.sleep(0.02)
            yield process.pid
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _rate(source: Path, *command: str | Path) -> float:
    """The source is in the page cache, and nothing else waits to be written."""
    with source.open("rb") as stream, open(os.devnull, "wb") as nowhere:  # noqa: PTH123
        shutil.copyfileobj(stream, nowhere)
    os.sync()
    start = time.monotonic()
    output_of(*command)
    return source.stat().st_size / (time.monotonic() - start)


def _require_copy(source: Path, copy: Path) -> None:
    if not filecmp.cmp(source, copy, shallow=False):
        raise OffpathError(f"{copy} differs from what was sent")


def _by_rsync(source: Path, setting: Sequence[str]) -> float:
    with tempfile.TemporaryDirectory(dir=_DISK) as name:
        port, config = free_port(), Path(name, "rsyncd.conf")
        config.write_text(
            f"use chroot = no\nreverse lookup = no\n[copy]\npath = {name}\nread only = no\n"
            + ("uid = 0\ngid = 0\n" if os.getuid() == 0 else "")
        )
        daemon = f"rsync --daemon --no-detach --address=127.0.0.1 --port={port}".split()
        with _serving([*daemon, f"--config={config}"], partial(_listens, port)):
            target = f"rsync://127.0.0.1:{port}/copy/"
            rate = _rate(source, "rsync", "--fsync", *setting, source, target)
        _require_copy(source, Path(name, source.name))
        return rate


@contextmanager
def _volume(source: Path) -> Iterator[tuple[str, int, int]]:
    """A directory for the primary, and a running replica's port and process."""
    with (
        tempfile.TemporaryDirectory(dir=_DISK) as primary,
        tempfile.TemporaryDirectory(dir=_DISK) as replica,
    ):
        command = [_PROGRAM, "replica", replica, f"--port={(port := free_port())}"]
        with _serving(command, partial(_listens, port)) as pid:
            yield primary, port, pid
        _require_copy(source, Path(replica, "files", source.name))


def _by_library(source: Path) -> float:
    with _volume(source) as (primary, port, _):
        return _rate(source, _REPLICATE, source, primary, str(port))


@contextmanager
def _mounted(source: Path) -> Iterator[tuple[Path, list[int]]]:
    with _volume(source) as (primary, port, pid), tempfile.TemporaryDirectory() as at:
        command = [_PROGRAM, "mount", primary, at, f"--replica=127.0.0.1:{port}"]
        with _serving(command, Path(at).is_mount) as own:
            yield Path(at), [pid, own]


def _copy_in(source: Path, point: Path) -> float:
    return _rate(source, "dd", f"if={source}", f"of={point / source.name}", "bs=1M", "conv=fsync")


def _by_mount(source: Path) -> float:
    with _mounted(source) as (point, _):
        return _copy_in(source, point)


def _peak_bytes(source: Path) -> float:
    with _mounted(source) as (point, pids):
        _copy_in(source, point)
        reports = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return sum(1024 * int(report.split("VmHWM:")[1].split()[0]) for report in reports)


def comparisons() -> Iterator[Comparison]:
    os.environ["OFFPATH_REPLICATION_SECRET"] = secrets.token_hex(16)
    output_of("cmake", "--build", BUILD, "--target", "replicate")
    with tempfile.TemporaryDirectory(dir=_DISK) as name:
        for ratio, data in ((1, "incompressible"), (4, "4:1")):
            source = _make_source(Path(name, "source"), _BYTES, ratio)
            best = max(_RSYNC_SETTINGS, key=lambda each: max(_by_rsync(source, each) for _ in "12"))
            ways = {"by the library": _by_library, "by `dd` through the mount": _by_mount}
            for way, ours in ways.items():
                yield Comparison(
                    f"1GiB to a replica, {data}, {way}",
                    f"`rsync --fsync {' '.join(best)}`",
                    partial(ours, source),
                    partial(_by_rsync, source, best),
                    format_bandwidth,
                    at_least=1.5,
                )
        yield Comparison(
            "Peak memory of primary and replica, 1GiB file",
            "128MiB file",
            partial(_peak_bytes, source),
            partial(_peak_bytes, _make_source(Path(name, "small"), _BYTES // 8, 1)),
            lambda size: f"{size / 2**20:.0f}MiB",
            at_most=1.05,
            rounds=2,
        )
