"""How one repetition of a point ended."""

from dataclasses import dataclass, field
from typing import Any

from offpath.records import Histogram, Status
from offpath_bench.figures import Metrics
from offpath_bench.request import Parameters


@dataclass
class Outcome:
    """The fields of a record that running decides."""

    parameters: Parameters
    status: Status = "ok"
    reason: str | None = None
    device: str = "unknown"
    metrics: Metrics = field(default_factory=dict)
    histogram: Histogram | None = None
    oversubscribed: bool | None = None
    suspect: bool | None = None
    notes: list[str] = field(default_factory=list)
    context: dict[str, Any] = field(default_factory=dict)


class Skip(Exception):
    """The point cannot be run here, for this reason."""
