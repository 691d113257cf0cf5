"""Downloads and unpacks the distribution's stock kernel, without installing it or being root."""

import re
from pathlib import Path

from offpath.errors import OffpathError
from offpath_bench.lab import programs

#: Debian's and Ubuntu's.
_METAPACKAGES = ("linux-image-amd64", "linux-image-generic")
_KERNEL_PART = re.compile(r"Depends: (linux-(?:image|binary|modules|modules-extra)-\d\S*)")
_DOWNLOAD_SECONDS = 1800


def _parts_of(packages: list[str], options: list[str]) -> list[str]:
    listing = programs.run("apt-cache", *options, "depends", "--important", *packages)
    return _KERNEL_PART.findall(listing.decode(errors="replace"))


def _resolve(options: list[str]) -> list[str]:
    """Ubuntu splits a kernel in three, and only the image names the basic modules."""
    for metapackage in _METAPACKAGES:
        try:
            parts = _parts_of([metapackage], options)
        except OffpathError:
            continue
        if parts:
            return list(dict.fromkeys(parts + _parts_of(parts, options)))
    raise OffpathError(f"apt knows neither {' nor '.join(_METAPACKAGES)}")


def _download(folder: Path, options: list[str]) -> list[Path]:
    folder.mkdir()
    packages = _resolve(options)
    programs.run(
        "apt-get", *options, "-qq", "download", *packages, cwd=folder, seconds=_DOWNLOAD_SECONDS
    )
    return sorted(folder.glob("*.deb"))


def _fetch_private_lists(folder: Path) -> list[str]:
    """Returns the options with which apt uses them."""
    (folder / "lists" / "partial").mkdir(parents=True)
    options = ["-o", f"Dir::State::Lists={folder / 'lists'}", "-o", f"Dir::Cache={folder}"]
    programs.run("apt-get", *options, "-qq", "--error-on=any", "update", seconds=_DOWNLOAD_SECONDS)
    return options


def unpack(scratch: Path) -> Path:
    """Returns the root of the packages' files, inside `scratch`."""
    if not programs.find("apt-get"):
        raise OffpathError("the lab takes its kernel from apt, so it needs Debian or Ubuntu")
    try:
        archives = _download(scratch / "listed", [])
    except OffpathError:
        # The system's lists are missing, or name a kernel that the archive has since dropped.
        try:
            archives = _download(scratch / "current", _fetch_private_lists(scratch / "apt"))
        except OffpathError as error:
            raise OffpathError(
                f"cannot download the lab's kernel: {error}\n"
                'Check the network, and that "sudo apt-get update" works.'
            ) from None
    root = scratch / "root"
    for archive in archives:
        programs.run("dpkg-deb", "--extract", archive, root, seconds=900)
    return root
