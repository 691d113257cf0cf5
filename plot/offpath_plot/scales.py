"""An axis's scale, limits, ticks and unit. Ticks are plain text, in round numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from matplotlib.ticker import MaxNLocator

from offpath import units
from offpath_plot.chart import Quantity

_MAX_TICKS = 7
#: That fit along an axis, with gaps between the labels.
_LABEL_CHARACTERS = 40
_UNITS = {
    "time": ((1, "ns"), (1e3, "\N{MICRO SIGN}s"), (1e6, "ms"), (1e9, "s")),
    "bandwidth": ((1e3 / 8, "kb/s"), (1e6 / 8, "Mb/s"), (1e9 / 8, "Gb/s")),
    "cpu time": ((1, "ns"), (1e3, "\N{MICRO SIGN}s")),
    "byte rate": ((1e6, "MB/s"), (1e9, "GB/s")),
    "bytes": ((1, "B"),),
    "cores": ((1, ""),),
    "rate": ((1, "ops/s"), (1e3, "kops/s"), (1e6, "Mops/s")),
    "packet rate": ((1, "pps"), (1e3, "kpps"), (1e6, "Mpps")),
}


@dataclass(frozen=True)
class Scale:
    label: str
    logarithmic: bool
    limits: tuple[float, float]
    ticks: list[float]
    tick_labels: list[str]


def _padded(low: float, high: float) -> tuple[float, float]:
    factor = max((high / low) ** 0.05, 1.3 if low == high else 1.02)
    return low / factor, high * factor


def _powers_of_two(quantity: Quantity, values: Sequence[float]) -> Scale:
    low, high = min(values), max(values)
    ticks = sorted(set(values))
    gaps = (math.log(b / a) for a, b in pairwise(ticks))
    longest = max(len(units.format_size(tick)) for tick in ticks)
    apart = min(9.5, _LABEL_CHARACTERS / longest) if quantity.unit == "size" else 16
    if any(gap < math.log(high / low) / apart for gap in gaps):
        first, last = math.ceil(math.log2(low)), math.floor(math.log2(high))
        step = max(math.ceil((last - first) / (_MAX_TICKS - 1)), 1)
        ticks = [2.0**power for power in range(first, last + 1, step)]
        ticks = ticks if len(ticks) > 1 else [low, high]
    show = units.format_size if quantity.unit == "size" else "{:g}".format
    return Scale(quantity.name, True, _padded(low, high), ticks, [show(tick) for tick in ticks])


def _unit(quantity: Quantity, high: float, logarithmic: bool) -> tuple[float, str]:
    choices = _UNITS[quantity.unit]
    # Round trips are read in microseconds, even when a log axis runs from 0.1 to 1000 of them.
    if quantity.unit == "time" and logarithmic and high < 1e8:
        return choices[1]
    if quantity.unit == "cpu time" and logarithmic:
        return choices[0]
    return next((each for each in reversed(choices) if high >= each[0]), choices[0])


def _decades(low: float, high: float) -> list[float]:
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        ticks = [s * 10.0**p for p in powers for s in steps if low <= s * 10.0**p <= high]
        if len(ticks) <= _MAX_TICKS:
            return ticks
    return ticks[:: math.ceil(len(ticks) / _MAX_TICKS)]


def _plain(number: float) -> str:
    if 1e-6 <= number < 1e7:
        return f"{number:.7f}".rstrip("0").rstrip(".")
    return f"{number:g}"


def scale_for(quantity: Quantity, values: Sequence[float]) -> Scale:
    """`values` are positive. A linear axis starts at zero."""
    if quantity.unit == "share":
        quarters: list[float] = [0, 0.25, 0.5, 0.75, 1]
        return Scale(quantity.name, False, (0, 1.03), quarters, [f"{q:.0%}" for q in quarters])
    if quantity.unit == "percent":
        most = max(1, *values) * 1.04
        steps = [t for t in MaxNLocator(5, steps=[1, 2, 2.5, 5]).tick_values(0, most) if t <= most]
        return Scale(quantity.name, False, (0, most), steps, [f"{t:.0%}" for t in steps])
    if quantity.unit in ("size", "count"):
        return _powers_of_two(quantity, values)
    low, high = min(values), max(values)
    logarithmic = low > 0 and high / low > quantity.log_above
    per_unit, unit = _unit(quantity, high, logarithmic)
    if logarithmic:
        limits = _padded(low, high)
        ticks = _decades(limits[0] / per_unit, limits[1] / per_unit)
    else:
        limits = 0, high * 1.08
        top = limits[1] / per_unit
        ticks = [t for t in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, top) if t <= top]
    positions = [tick * per_unit for tick in ticks]
    label = f"{quantity.name} ({unit})" if unit else quantity.name
    return Scale(label, logarithmic, limits, positions, [*map(_plain, ticks)])
