"""Boots a lab or attaches to one, and leaves nothing behind however its owner ends."""

import os
import platform
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from offpath.errors import OffpathError
from offpath_bench.lab import initramfs, programs, qemu
from offpath_bench.lab.access import GUESTS, VARIABLE, Lab, write_ssh_config
from offpath_bench.lab.kernel import cached_kernel

_BOOT_SECONDS = 300


@contextmanager
def _self_removing_directory() -> Iterator[Path]:
    """A shell removes it when our end of a pipe closes, which kill -9 does too."""
    directory = Path(tempfile.mkdtemp(prefix="offpath-lab-")).resolve()
    remover = subprocess.Popen(
        ["sh", "-c", 'trap "" HUP INT TERM; read -r _; rm -rf -- "$1"', "sh", directory],
        stdin=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        yield directory
    finally:
        remover.communicate(b"\n", timeout=60)


def _attach(directory: Path) -> Lab:
    if not Lab(directory).ssh_config.is_file():
        raise OffpathError(
            f"{VARIABLE} is {directory}, where no lab is running. Unset it to boot a new one."
        )
    return Lab(directory)


def _start(stack: ExitStack) -> Lab:
    if platform.machine() != "x86_64":
        raise OffpathError(f"the lab needs an x86-64 machine, and this is {platform.machine()}")
    programs.require_installed()
    kernel = cached_kernel()
    accelerator = qemu.choose_accelerator(kernel)
    lab = Lab(stack.enter_context(_self_removing_directory()))
    files = initramfs.build(lab, kernel)
    wire = [stack.enter_context(end) for end in socket.socketpair(type=socket.SOCK_DGRAM)]
    guests = [
        stack.enter_context(qemu.start(lab, name, kernel, files, accelerator, end))
        for name, end in zip(GUESTS, wire, strict=True)
    ]
    write_ssh_config(lab, {guest.name: guest.ssh_port for guest in guests})
    for guest in guests:
        guest.await_ready(_BOOT_SECONDS)
        try:
            programs.run(*lab.launcher(guest.name), "true")
        except OffpathError as error:
            raise guest.failure(f"cannot be reached: {error}") from None
    return lab


@contextmanager
def boot() -> Iterator[Lab]:
    """Two running guests, which stop when the block or the calling thread ends.

    When `OFFPATH_LAB` names a running lab, gives that one and leaves it running.
    Raises `OffpathError` with what to install, or with the end of a guest's console.
    """
    running = os.environ.get(VARIABLE)
    with ExitStack() as stack:
        yield _attach(Path(running).absolute()) if running else _start(stack)
