"""One span of time in an experiment that moves work between the host and the SoC."""

from pydantic import BaseModel, NonNegativeInt

from offpath.app_columns import served_by
from offpath.records import Histogram
from offpath_bench import figures
from offpath_bench.agent import Message
from offpath_bench.outcome import Outcome
from offpath_bench.replies import Latencies
from offpath_bench.request import Parameters


class Bin(BaseModel):
    """Of the requests that were due in it."""

    latencies: Latencies | None
    on_host: NonNegativeInt


def outcome_of(parameters: Parameters, span: Message, span_ns: float) -> Outcome:
    outcome = Outcome(parameters, metrics=figures.latency_metrics(span["latencies"]))
    if count := outcome.metrics["samples"]:
        outcome.histogram = Histogram(**{key: span["latencies"][key] for key in ("ns", "counts")})
        outcome.metrics["ops_per_s"] = round(count * 1e9 / span_ns, 3)
        outcome.metrics[served_by("host")] = round(span["on_host"] / count, 6)
    return outcome
