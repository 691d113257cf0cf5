"""Finds and runs the programs that the lab is made with."""

import os
import shutil
import subprocess
from pathlib import Path

from offpath.errors import OffpathError

_PACKAGE_OF = {
    "qemu-system-x86_64": "qemu-system-x86",
    "busybox": "busybox-static",
    "dropbear": "dropbear-bin",
    "dropbearkey": "dropbear-bin",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "rdma": "iproute2",
    "setpriv": "util-linux",
}


def find(program: str) -> str | None:
    # Debian leaves the sbin folders out of an ordinary user's PATH.
    return shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))


def require_installed() -> None:
    missing = {program: package for program, package in _PACKAGE_OF.items() if not find(program)}
    if missing:
        raise OffpathError(
            f"the lab needs {', '.join(missing)}. On Debian or Ubuntu: "
            f"sudo apt-get install {' '.join(dict.fromkeys(missing.values()))}"
        )


def tied_to_caller(signal: str = "KILL") -> list[str]:
    """A command prefix: the kernel sends `signal` when the thread that started it ends."""
    return [find("setpriv") or "setpriv", "--pdeathsig", signal]


def run(*command: str | Path, cwd: Path | None = None, seconds: float = 120) -> bytes:
    """The command's output. Raises `OffpathError` with its last words if it fails."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            [*tied_to_caller(), *command],
            cwd=cwd,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise OffpathError(f"{name} did not finish within {seconds:g} s") from None
    if done.returncode:
        said = tail(done.stderr) or f"exit status {done.returncode}"
        raise OffpathError(f"{name} failed: {said}")
    return done.stdout


def tail(output: bytes) -> str:
    return "\n".join(output.decode(errors="replace").strip().splitlines()[-20:])
