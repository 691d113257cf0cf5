"""A speed target, as a ratio between two things that are measured in turn."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median, quantiles


@dataclass(frozen=True)
class Comparison:
    measure: str
    peer: str
    ours: Callable[[], float]
    theirs: Callable[[], float]
    show: Callable[[float], str]
    #: Bounds on ours / theirs. One of them is given.
    at_most: float | None = None
    at_least: float | None = None
    above: float | None = None
    #: For a ratio that does not depend on the machine's speed of the moment.
    rounds: int | None = None

    def run(self, rounds: int) -> list[str]:
        """A row of the table. Who goes first alternates, and each round gives one ratio."""
        ours: list[float] = []
        theirs: list[float] = []
        for number in range(self.rounds or rounds):
            turns = [(ours, self.ours), (theirs, self.theirs)]
            for figures, take in reversed(turns) if number % 2 else turns:
                figures.append(take())
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        low, ratio, high = quantiles(ratios, method="inclusive")
        if self.at_most is not None:
            target, met = f"at most {self.at_most:g}", ratio <= self.at_most
        elif self.above is not None:
            target, met = f"above {self.above:g}", ratio > self.above
        else:
            target, met = f"at least {self.at_least:g}", ratio >= (self.at_least or 0)
        return [
            self.measure,
            self.show(median(ours)),
            f"{self.peer}: {self.show(median(theirs))}",
            f"{ratio:.2f} ({low:.2f} to {high:.2f})",
            target if met else f"{target}: **missed**",
        ]


HEADER = ["Measure", "offpath", "Against", "Ratio (quartiles)", "Target"]
