"""Reads a suite's `[[compute]]` and `[[accel]]` tables."""

import itertools
import math
from dataclasses import replace
from functools import partial
from typing import Any

from offpath import words
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.compute_columns import BENCHMARKS, KERNELS
from offpath.tables import Table
from offpath.units import format_size
from offpath_bench.micro.point import MicroPoint

MAX_POINTS = 10_000
MAX_BATCH_BYTES = 64 * 2**20
_MIN_SHARE_BYTES = 128

_SIZE, _BATCH = PARAMETER_BY_COLUMN["size_bytes"], PARAMETER_BY_COLUMN["batch"]
_SHARED = (
    PARAMETER_BY_COLUMN["role"],
    PARAMETER_BY_COLUMN["threads"],
    PARAMETER_BY_COLUMN["duration_ns"],
)
_PARAMETERS = {
    "compute": (
        *_SHARED,
        replace(_SIZE, limits=(64, 9216)),
        PARAMETER_BY_COLUMN["working_set_bytes"],
        PARAMETER_BY_COLUMN["line_bytes_per_s"],
    ),
    "accel": (
        *_SHARED,
        replace(_SIZE, limits=(1, 4 * 2**20)),
        replace(_BATCH, limits=(1, 128)),
        PARAMETER_BY_COLUMN["prefer"],
    ),
}
#: Stands for several benchmarks.
_GROUPS: dict[str, dict[str, tuple[str, ...]]] = {
    "compute": {"kernels": KERNELS},
    "accel": {"all": BENCHMARKS["accel"]},
}


def _defaults(kind: str, benchmark: str) -> dict[str, list[Any]]:
    """Of just the parameters that apply to the benchmark."""
    own: dict[str, list[Any]] = {"size_bytes": [1024]}
    if benchmark.startswith("memory-"):
        own = {"working_set_bytes": [256 * 2**20]}
    elif benchmark == "headroom":
        own["line_bytes_per_s"] = [100e9 / 8]
    elif kind == "accel":
        own["batch"] = [1]
        if benchmark != "regex":
            own["prefer"] = ["hardware"]
    shared: dict[str, list[Any]] = {"threads": [1], "duration_ns": [50_000_000]}
    return {"benchmark": [benchmark], **own, **shared, "role": ["host", "soc"]}


def _benchmarks(kind: str, table: Table) -> list[str]:
    groups = _GROUPS[kind]
    valid = (*groups, *BENCHMARKS[kind])
    names = table.values("benchmark", partial(words.parse_word, valid=valid))
    if names is None:
        table.refuse("benchmark", f"missing. Give any of {', '.join(valid)}.")
    return list(dict.fromkeys(each for name in names for each in groups.get(name, (name,))))


def _require_fit(table: Table, values: dict[str, Any]) -> None:
    if values.get("size_bytes", 0) * values.get("batch", 1) > MAX_BATCH_BYTES:
        table.refuse("batch", f"a batch may hold {format_size(MAX_BATCH_BYTES)} in all")
    if values.get("working_set_bytes", math.inf) < values["threads"] * _MIN_SHARE_BYTES:
        table.refuse("working_set", f"each thread needs at least {_MIN_SHARE_BYTES}B of it")


def parse_micro(kind: str, table: Table) -> list[MicroPoint]:
    """The cross product of the table's lists. A key counts only where it applies."""
    parameters = {str(each.key): each for each in _PARAMETERS[kind]}
    table.allow(("benchmark", "label", *parameters))
    sweeps = [_defaults(kind, benchmark) for benchmark in _benchmarks(kind, table)]
    for key, parameter in parameters.items():
        if given := table.values(key, parameter.parse):
            applying = [axes for axes in sweeps if parameter.column in axes]
            if not applying:
                table.refuse(key, f"does not apply to {sweeps[0]['benchmark'][0]}")
            for axes in applying:
                axes[parameter.column] = list(dict.fromkeys(given))
    count = sum(math.prod(map(len, axes.values())) for axes in sweeps)
    if count > MAX_POINTS:
        table.refuse("benchmark", f"{count:,} points, and a table's limit is {MAX_POINTS:,}")
    label = table.value("label", str)
    points = []
    for axes in sweeps:
        for combination in itertools.product(*axes.values()):
            values = dict(zip(axes, combination, strict=True))
            _require_fit(table, values)
            points.append(MicroPoint(kind, values, label))
    return points
