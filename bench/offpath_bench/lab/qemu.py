"""One guest's QEMU process."""

import os
import re
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from offpath.errors import OffpathError
from offpath_bench.lab import programs
from offpath_bench.lab.access import Lab, guest_number
from offpath_bench.lab.kernel import Kernel

_KVM = ("-accel", "kvm", "-cpu", "host")
_TCG = ("-accel", "tcg", "-cpu", "max,la57=off")
# A guest that is kept off the CPU would take its timers for broken: it would panic at boot, or
# move to a slower clock in the middle of a measurement.
_KERNEL_OPTIONS = "console=ttyS0 panic=-1 no_timer_check tsc=reliable mitigations=off"
_READY = b"lab: ready"


def _command(kernel: Kernel, accelerator: tuple[str, ...], kernel_options: str) -> list[str]:
    return [
        *("qemu-system-x86_64", *accelerator, "-smp", "1", "-m", "1536"),
        *("-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio"),
        *("-kernel", str(kernel.image), "-append", f"{_KERNEL_OPTIONS} {kernel_options}"),
    ]


def _offers_kvm() -> bool:
    """Without VT-x or AMD-V, /dev/kvm is a paravirtual kind in which a stock kernel hangs."""
    flags = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return bool(flags) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def choose_accelerator(kernel: Kernel) -> tuple[str, ...]:
    """KVM if the kernel, given no files, runs under it as far as looking for them."""
    if _offers_kvm():
        with suppress(OffpathError):
            if b"mount root" in programs.run(*_command(kernel, _KVM, "quiet"), seconds=10):
                return _KVM
    return _TCG


@dataclass(frozen=True)
class Guest:
    name: str
    ssh_port: int
    process: subprocess.Popen[bytes]
    console: Path

    def failure(self, what: str) -> OffpathError:
        last = programs.tail(self.console.read_bytes())
        console = f"Its console ends:\n{last}" if last else "Its console is empty."
        return OffpathError(f"the lab's {self.name} guest {what}. {console}")

    def await_ready(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while _READY not in self.console.read_bytes():
            if self.process.poll() is not None:
                raise self.failure("stopped while booting")
            if time.monotonic() > deadline:
                raise self.failure(f"did not boot within {seconds:g} s")
            time.sleep(0.1)


def _devices(name: str, ssh_port: int, wire: socket.socket) -> list[str]:
    return [
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
        *("-device", "virtio-rng-pci"),
        *("-netdev", f"user,id=ssh,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{ssh_port}-:22"),
        *("-device", "virtio-net-pci,netdev=ssh,romfile="),
        *("-netdev", f"socket,id=wire,fd={wire.fileno()}"),
        *(
            "-device",
            f"virtio-net-pci,netdev=wire,romfile=,mac=52:54:00:00:00:0{guest_number(name)}",
        ),
    ]


@contextmanager
def start(
    lab: Lab,
    name: str,
    kernel: Kernel,
    initramfs: Path,
    accelerator: tuple[str, ...],
    wire: socket.socket,
) -> Iterator[Guest]:
    """`wire` is this guest's end of the data path: one datagram is one Ethernet frame."""
    console = lab.directory / f"{name}.log"
    command = _command(kernel, accelerator, f"quiet guest={name} address={lab.address(name)}")
    with socket.socket() as reservation, console.open("wb") as log:
        # Bound but not listening, it keeps the port from being handed out and lets QEMU bind it.
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
        command += ["-initrd", str(initramfs), *_devices(name, port, wire)]
        # In a session of its own, the guest outlives Ctrl-C until its users have cleaned up.
        process = subprocess.Popen(
            [*programs.tied_to_caller(), *command],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[wire.fileno()],
            start_new_session=True,
        )
        try:
            yield Guest(name, port, process, console)
        finally:
            process.kill()
            process.wait(timeout=60)
