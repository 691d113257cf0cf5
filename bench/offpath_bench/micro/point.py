"""A compute or accel point, with every parameter that applies to it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from offpath import units
from offpath.records import fingerprint

_SHOWN: dict[str, Any] = {
    "working_set_bytes": units.format_size,
    "size_bytes": units.format_size,
    "line_bytes_per_s": units.format_bandwidth,
    "threads": lambda count: f"{count} threads" if count > 1 else "",
    "batch": lambda count: f"batch {count}" if count > 1 else "",
    "prefer": "prefer {}".format,
}

# What `planned_ns` allows, from runs on an x86-64 server. A launcher's login comes on top.
_START_NS = 20e6
#: Google Benchmark lengthens its runs until one lasts the duration.
_RUNS_PER_DURATION = 2
_DPDK_START_NS = 180e6
_PATTERN_COMPILING_NS = 150e6
_FILLING_NS_PER_BYTE = 0.3
_SHUFFLING_NS_PER_BYTE = 1.5
_TEXT_NS_PER_BYTE = 15


@dataclass(frozen=True)
class MicroPoint:
    kind: str
    #: By column.
    values: Mapping[str, Any] = field(hash=False)
    label: str | None = None

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.values)

    @property
    def role(self) -> str:
        return str(self.values["role"])

    @property
    def benchmark(self) -> str:
        return str(self.values["benchmark"])

    @cached_property
    def id(self) -> str:
        return fingerprint({**self.values, "kind": self.kind, "label": self.label})

    @property
    def planned_ns(self) -> int:
        """An estimate of one repetition's wall time, set-up included."""
        values = self.values
        chases = self.benchmark == "memory-latency"
        per_byte = _SHUFFLING_NS_PER_BYTE if chases else _FILLING_NS_PER_BYTE
        set_up = _START_NS + per_byte * values.get("working_set_bytes", 0)
        if self.kind == "accel":
            each = _TEXT_NS_PER_BYTE * values["size_bytes"] * values["batch"]
            if self.benchmark == "regex":
                each += _PATTERN_COMPILING_NS
            elif values["prefer"] == "dpdk":
                set_up += _DPDK_START_NS
            set_up += each * values["threads"]
        return int(set_up + _RUNS_PER_DURATION * values["duration_ns"])

    def __str__(self) -> str:
        shown = (show(self.values[c]) for c, show in _SHOWN.items() if c in self.values)
        return " ".join(filter(None, (self.role, self.benchmark, *shown)))
