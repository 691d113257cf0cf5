"""Two QEMU guests joined by Soft-RoCE: real verbs and remote launch, without hardware."""

from offpath_bench.lab.access import GUESTS, Lab
from offpath_bench.lab.lifetime import boot

__all__ = ["GUESTS", "Lab", "boot"]
