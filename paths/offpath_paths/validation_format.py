"""What `validation.json` holds, and its text."""

import math
from collections.abc import Iterator

from pydantic import BaseModel

from offpath import units
from offpath_paths.plan_format import Objective

FILE = "validation.json"
_ENOUGH_OPS = 100
HEADER = ("predicted", "measured", "error", "under")


class Trial(BaseModel):
    #: `plan`, `grid`, or a baseline's kind.
    kind: str
    name: str
    shares: dict[str, dict[str, float]]
    predicted_per_s: float | None = None
    measured_per_s: float = 0
    #: For the objective `latency`. Null if the load is not carried.
    predicted_ns: float | None = None
    measured_ns: float | None = None
    #: Of the stream that weighs most, in one measurement.
    ops: float | None = None


class Validation(BaseModel):
    format: int = 1
    objective: Objective
    #: What carried these measurements, and those behind the plan.
    notice: str
    plan_notice: str
    #: The plan's is the first.
    trials: list[Trial]

    def figures(self, trial: Trial) -> tuple[float | None, float | None]:
        """Predicted and measured, of the objective."""
        if self.objective == "latency":
            return trial.predicted_ns, trial.measured_ns
        return trial.predicted_per_s, trial.measured_per_s

    def error(self, trial: Trial) -> float | None:
        predicted, measured = self.figures(trial)
        return predicted / measured - 1 if predicted and measured else None

    def _merit(self, trial: Trial) -> float:
        if self.objective == "latency":
            return 1 / trial.measured_ns if trial.measured_ns else 0
        return trial.measured_per_s

    @property
    def best(self) -> Trial:
        return max(self.trials, key=self._merit)

    @property
    def share_of_best(self) -> float:
        """How near the plan came to the best that was measured."""
        return self._merit(self.trials[0]) / (max(map(self._merit, self.trials)) or 1)

    def cells(self) -> list[list[str]]:
        """Under `HEADER`."""
        show = units.format_duration if self.objective == "latency" else units.format_rate

        def row(trial: Trial) -> list[str]:
            predicted, measured = (show(n) if n else "overloaded" for n in self.figures(trial))
            error = "-" if (its := self.error(trial)) is None else f"{its:+.1%}"
            return ["-" if trial.kind == "grid" else predicted, measured, error, trial.name]

        return list(map(row, self.trials))

    def verdicts(self) -> Iterator[str]:
        best = self.best
        if not self._merit(self.trials[0]):
            yield "The plan did not carry its load."
        elif best is self.trials[0]:
            yield "Nothing that was measured beats the plan."
        else:
            yield f"The plan reaches {self.share_of_best:.0%} of the best measured: {best.name}."
        if errors := [abs(each) for each in map(self.error, self.trials) if each is not None]:
            yield f"The predictions are off by at most {max(errors):.1%}."
        if (fewest := min(each.ops or _ENOUGH_OPS for each in self.trials)) < _ENOUGH_OPS:
            yield (
                f"These figures are rough: a measurement had only {fewest:.0f} ops. "
                f"Make --duration {math.ceil(_ENOUGH_OPS / fewest)} times as long."
            )
