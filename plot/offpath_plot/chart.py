"""What a figure shows, apart from how it is drawn."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from offpath import provenance
from offpath.results import Row
from offpath_paths import row_values

Unit = Literal[
    "size",
    "time",
    "cpu time",
    "bandwidth",
    "byte rate",
    "rate",
    "packet rate",
    "count",
    "share",
    "percent",
    "cores",
    "bytes",
]


@dataclass(frozen=True)
class Quantity:
    """What an axis measures."""

    name: str
    #: Its heading in the CSV, where values are in the units of the results.
    column: str
    unit: Unit
    #: Logarithmic if the largest value is more than this many times the smallest.
    log_above: float = float("inf")
    #: Whether a row's `spread` is of this quantity.
    has_spread: bool = False
    #: With `has_spread`: it is a rate, and the spread is of the time per op.
    inverse: bool = False


class Sample(NamedTuple):
    row: Row
    x: float
    #: One for each panel.
    ys: tuple[float | None, ...]


@dataclass(frozen=True)
class Series:
    name: str
    samples: list[Sample]

    @property
    def first(self) -> Row:
        return self.samples[0].row


@dataclass(frozen=True)
class Chart:
    #: Safe as a file name, and unique in its report.
    stem: str
    section: str
    title: str
    #: What all its points have in common.
    conditions: str
    x: Quantity
    panels: tuple[Quantity, ...]
    series: list[Series]
    #: What did not fit, as sentences.
    left_out: list[str]
    #: Makes it a bar chart with one panel. A sample's x is then a place in these.
    categories: tuple[str, ...] = ()
    #: Both axes are shares, and a diagonal marks where they add up to one.
    takes_turns: bool = False
    #: The series come in twos: one run's, then the other's.
    paired: bool = False

    @property
    def is_distribution(self) -> bool:
        return self.panels[0].unit == "share"

    def any_row(self, test: Callable[[Row], object]) -> bool:
        return any(test(sample.row) for series in self.series for sample in series.samples)

    @property
    def notice(self) -> str:
        return provenance.notice_for_rows(s.row for series in self.series for s in series.samples)

    @property
    def footnotes(self) -> list[str]:
        """What a reader must know who sees only the image."""
        bars = any(panel.has_spread for panel in self.panels) and self.any_row(row_values.spread)
        crowded = self.any_row(lambda row: row.get("oversubscribed"))
        ranges = "Whiskers" if self.categories else "Bars"
        remarks = {
            provenance.SHM_ONE_SIDED: self.any_row(row_values.is_local_copy),
            f"{ranges}: smallest to largest repetition.": bars,
            "Grey diagonal: what taking turns would give.": self.takes_turns,
            "Hollow: oversubscribed (a poller lacked a whole core).": crowded,
            "Some points saw retransmissions, pauses or drops.": self.any_row(
                lambda row: row.get("suspect")
            ),
        }
        return [*(remark for remark, applies in remarks.items() if applies), *self.left_out]
