"""Points of the kinds `compute` and `accel`, which offpath-micro runs on a single node."""

from offpath_bench.micro.point import MicroPoint
from offpath_bench.micro.running import run_micro
from offpath_bench.micro.tables import parse_micro

__all__ = ["MicroPoint", "parse_micro", "run_micro"]
