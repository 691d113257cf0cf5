"""The guests' kernel and the few modules that they load, cached per user."""

import fcntl
import gzip
import hashlib
import lzma
import os
import re
import shutil
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from offpath.errors import OffpathError
from offpath_bench import terminal
from offpath_bench.lab import kernel_packages, programs

#: Older rxe drivers ask the crypto layer for it by name; newer kernels have no such module.
_OPTIONAL_MODULE = "crc32_generic"
_MODULES = (
    "virtio_pci",
    "virtio_net",
    "virtio_rng",
    "9pnet_virtio",
    "9p",
    _OPTIONAL_MODULE,
    "ib_uverbs",
    "rdma_ucm",
    "rdma_rxe",
    "sch_netem",
)
_LOCK_SECONDS = 3600


@dataclass(frozen=True)
class Kernel:
    directory: Path

    @property
    def image(self) -> Path:
        return self.directory / "image"

    @property
    def modules(self) -> list[Path]:
        """Uncompressed, each after those that it depends on."""
        return sorted(self.directory.glob("*.ko"))


def _module_name(path: str) -> str:
    return Path(path).name.partition(".")[0].replace("-", "_")


def _read_module(file: Path) -> bytes:
    if file.suffix == ".zst":
        if not programs.find("zstd"):
            raise OffpathError("the lab needs zstd for this kernel: sudo apt-get install zstd")
        return programs.run("zstd", "--decompress", "--stdout", file)
    if file.suffix == ".xz":
        return lzma.decompress(file.read_bytes())
    return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()


def _needed_modules(root: Path) -> dict[str, bytes]:
    files = {_module_name(file.name): file for file in root.rglob("*.ko*")}
    built_in = {
        _module_name(path)
        for listing in root.rglob("modules.builtin")
        for path in listing.read_text().split()
    }
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in files and name not in ordered:
            code = _read_module(files[name])
            for dependencies in re.findall(rb"(?<!\w)depends=([\w,-]+)\0", code):
                for dependency in dependencies.decode().split(","):
                    add(_module_name(dependency))
            ordered[name] = code
        elif name not in (*ordered, *built_in, _OPTIONAL_MODULE):
            raise OffpathError(f"the lab needs the module {name}, which the stock kernel lacks")

    for name in _MODULES:
        add(name)
    return ordered


def _bootable_image(root: Path) -> bytes:
    """Undoing xz takes an emulated CPU four seconds, so where QEMU can boot the ELF, it gets it."""
    file = next(root.rglob("vmlinuz*"), None)
    if file is None:
        raise OffpathError("the lab's kernel packages hold no vmlinuz")
    image = file.read_bytes()
    if any("\nCONFIG_PVH=y" in config.read_text() for config in root.glob("boot/config-*")):
        # setup_sects and payload_offset, from the x86 boot protocol.
        start = (image[0x1F1] + 1) * 512 + struct.unpack_from("<I", image, 0x248)[0]
        if image.startswith(b"\xfd7zXZ\0", start):
            return lzma.LZMADecompressor().decompress(image[start:])
    return image


def _build(scratch: Path) -> Path:
    root = kernel_packages.unpack(scratch)
    files = {
        f"{n:02}-{name}.ko": code for n, (name, code) in enumerate(_needed_modules(root).items())
    }
    built = Kernel(scratch / "kernel")
    built.directory.mkdir()
    for name, content in {**files, built.image.name: _bootable_image(root)}.items():
        with (built.directory / name).open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
    return built.directory


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    deadline = time.monotonic() + _LOCK_SECONDS
    with file.open("w") as stream:
        while True:
            try:
                fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise OffpathError(f"another process has held {file} for an hour") from None
                time.sleep(0.2)
        yield


def cached_kernel() -> Kernel:
    """Downloads it the first time. An entry appears by one rename, so it is whole or absent."""
    chosen = Path(os.environ.get("XDG_CACHE_HOME", ""))
    cache = (chosen if chosen.is_absolute() else Path.home() / ".cache") / "offpath"
    entry = cache / f"lab-kernel-{hashlib.sha256(repr(_MODULES).encode()).hexdigest()[:8]}"
    if entry.is_dir():
        return Kernel(entry)
    terminal.tell(f"Fetching the lab's kernel, once, into {cache}")
    scratch = cache / "lab-kernel.partial"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with _locked(cache / "lab-kernel.lock"):
            if not entry.is_dir():
                shutil.rmtree(scratch, ignore_errors=True)
                try:
                    scratch.mkdir()
                    _build(scratch).rename(entry)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise OffpathError(
            f"cannot keep the lab's kernel in {cache}: {error.strerror}. "
            "Set XDG_CACHE_HOME to a writable folder with 1 GiB free."
        ) from None
    return Kernel(entry)
