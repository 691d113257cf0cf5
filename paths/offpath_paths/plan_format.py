"""What `plan.json` holds. Fields may be added; none is removed or changes its meaning."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

FORMAT = 1
#: The `source` or `device` of figures that have more than one.
MIXED = "mixed"

Objective = Literal["latency", "throughput"]
Verdict = Literal["best", "tie", "only"]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class Measurement(_Stored):
    """A transport's figure at one size, and the parameters at which it was reached."""

    transport: str
    device: str
    #: The result column that `value` is: `p50_ns`, `mean_ns` or `bytes_per_s`.
    metric: str
    value: float
    spread: float | None
    threads: int | None
    queue_pairs: int | None
    depth: int | None
    batch: int | None
    inline_bytes: int | None
    signal_every: int | None
    oversubscribed: bool | None
    suspect: bool | None = None


class Evidence(_Stored):
    """The comparison at one measured size."""

    size_bytes: int
    verdict: Verdict
    #: How many times better `chosen` is than `runner_up`. In a tie it may be below 1.
    margin: float | None
    chosen: Measurement
    runner_up: Measurement | None
    #: A transport that beat `chosen` and was passed over because it may lose messages.
    faster_lossy: Measurement | None


class Advice(_Stored):
    """The transport for one path, op and objective, from one measured size to another."""

    path: str
    op: str
    objective: Objective
    #: Whether each send gets a reply. False for the other ops.
    answered: bool
    #: None when there is no reply, or when it is as large as the request.
    reply_bytes: int | None
    min_size_bytes: int
    max_size_bytes: int
    transport: str
    #: The verdict first, then what to know before trusting it.
    reasons: list[str]
    source: str
    device: str
    testbed: str | None
    initiator: str | None
    target: str | None
    evidence: list[Evidence]


class Predicted(_Stored):
    """For a workload; null in a plan made without one."""

    ops_per_s: float | None = None
    latency_ns: float | None = None


class Plan(_Stored):
    format: int = FORMAT
    source: str
    device: str
    #: True only if a SmartNIC carried every figure behind the plan.
    smartnic: bool
    notice: str
    predicted: Predicted = Predicted()
    #: A workload's classes of request; empty in a plan made without one.
    requests: list[dict[str, Any]] = []
    #: What holds for the whole plan, such as the points that it could not use.
    notes: list[str] = []
    advice: list[Advice] = []
