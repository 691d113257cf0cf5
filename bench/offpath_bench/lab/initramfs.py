"""The guests' first file system: BusyBox, the modules, the ssh keys and `init.sh`."""

import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from pathlib import Path, PurePosixPath

from offpath.errors import OffpathError
from offpath_bench.lab import programs
from offpath_bench.lab.access import Lab
from offpath_bench.lab.kernel import Kernel


def _member(name: str, mode: int, content: bytes = b"") -> bytes:
    """One entry of a "newc" cpio archive, owned by root."""
    fields = (0, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))


def _archive(contents: Mapping[str, bytes]) -> bytes:
    folders = sorted({str(each) for name in contents for each in PurePosixPath(name).parents})
    members = [_member(folder, stat.S_IFDIR | 0o755) for folder in folders]
    members += [_member(name, stat.S_IFREG | 0o700, each) for name, each in contents.items()]
    return b"".join([*members, _member("TRAILER!!!", 0)])


def _busybox() -> dict[str, bytes]:
    """With its libraries, if any: the static package would displace an installed dynamic one."""
    program = Path(programs.find("busybox") or "busybox")
    contents = {"bin/busybox": program.read_bytes()}
    with suppress(OffpathError):
        for library in re.findall(r"\s/(\S+) \(0x", programs.run("ldd", program).decode()):
            contents[library] = Path("/", library).read_bytes()
    return contents


def build(lab: Lab, kernel: Kernel) -> Path:
    """Also makes the key with which the lab's owner logs in."""
    host_key = lab.directory / "host_key"
    programs.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", lab.identity)
    programs.run("dropbearkey", "-t", "ed25519", "-f", host_key)
    contents = {
        **_busybox(),
        **{f"modules/{module.name}": module.read_bytes() for module in kernel.modules},
        "init": files("offpath_bench.lab").joinpath("init.sh").read_bytes(),
        "ssh/authorized_keys": lab.identity.with_suffix(".pub").read_bytes(),
        "ssh/host_key": host_key.read_bytes(),
    }
    file = lab.directory / "initramfs"
    file.write_bytes(_archive(contents))
    return file
