"""What `plan.json` holds. Fields may be added; none is removed or changes its meaning."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    field_validator,
    model_validator,
)

from offpath.columns import Value

FORMAT = 1
#: The `source` or `device` of figures that have more than one.
MIXED = "mixed"

Objective = Literal["latency", "throughput"]
Verdict = Literal["best", "tie", "only"]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


def _require_unique(names: Iterable[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f'the name "{name}" comes twice')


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


class Tuning(_Stored):
    """How to issue an op. Null where there is no advice."""

    #: Cut a larger read or write into pieces of this size.
    segment_bytes: NonNegativeInt | None = None
    batch: NonNegativeInt | None = None
    depth: NonNegativeInt | None = None
    inline_bytes: NonNegativeInt | None = None
    #: Keep this path, op and transport under this much payload.
    budget_bytes_per_s: NonNegativeFloat | None = None


class Advice(Tuning):
    """The transport for one path, op and objective, from one measured size to another."""

    path: str
    op: str
    objective: Objective
    #: Whether each send gets a reply. False for the other ops.
    answered: bool
    #: None when there is no reply, or when it is as large as the request.
    reply_bytes: NonNegativeInt | None
    min_size_bytes: NonNegativeInt
    max_size_bytes: NonNegativeInt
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

    ops_per_s: NonNegativeFloat | None = None
    latency_ns: NonNegativeFloat | None = None


class StepPlan(Tuning):
    path: str
    op: str
    transport: str
    #: The mean of `sizes`.
    size_bytes: NonNegativeInt
    sizes: list["SizePlan"]
    reply_bytes: NonNegativeInt | None
    cpu_ns: NonNegativeFloat
    #: At each initiator, when the peak was measured.
    threads: NonNegativeInt | None


class SizePlan(_Stored):
    size_bytes: NonNegativeInt
    weight: NonNegativeFloat
    peak_per_s: float = Field(gt=0)
    #: The most CPU time that an op can have taken to post or to answer.
    core_ns: NonNegativeFloat | None


class AlternativePlan(_Stored):
    name: str
    #: Of its class.
    share: float = Field(ge=0, le=1)
    #: Whether a router may give it more than its share.
    standby: bool = False
    #: Without load.
    latency_ns: NonNegativeFloat | None = None
    p99_ns: NonNegativeFloat | None = None
    #: Requests a second, if nothing else ran, and what limits that.
    peak_per_s: NonNegativeFloat | None = None
    limited_by: str | None = None
    #: Why it could not be chosen.
    excluded: str | None = None
    steps: list[StepPlan] = []


class RequestPlan(_Stored):
    name: str
    weight: NonNegativeFloat | None = None
    #: The class's rate that the shares are for.
    planned_per_s: NonNegativeFloat | None = None
    #: Up to this rate, the alternative with the lowest latency has room for the whole class.
    spill_from_per_s: NonNegativeFloat | None = None
    #: The best first.
    alternatives: list[AlternativePlan]

    @model_validator(mode="after")
    def _shares_add_up(self) -> "RequestPlan":
        if abs((total := sum(each.share for each in self.alternatives)) - 1) > 1e-3:
            raise ValueError(f"the shares add up to {total:g}, not 1")
        _require_unique(each.name for each in self.alternatives)
        return self


class Use(_Stored):
    """A resource, or a machine's cores, at the predicted rate."""

    name: str
    #: Ops, or for cores nanoseconds, for each request of the workload; and the most in a second.
    per_request: float
    peak_per_s: float
    use: float


class Baseline(Predicted):
    """Another way to serve the workload. `latency_ns` is null if it cannot carry the load."""

    kind: Literal["best-single", "no-offload", "only"]
    name: str
    #: By class, then by alternative.
    shares: dict[str, dict[str, float]]
    #: By class and alternative, where they are not those of the plan: its steps.
    steps: dict[str, dict[str, list[StepPlan]]] = {}


class PlanWarning(_Stored):
    #: `unmeasured-mix`, `unmeasured-step`, `unmeasured-load`, `approximate` or `doubtful`.
    kind: str
    text: str
    #: What measuring could gain: 0.5 is half as much again.
    gain: float | None = None
    command: str | None = None


class Explanation(_Stored):
    summary: list[str]
    uses: list[Use]
    bottlenecks: list[str]
    baselines: list[Baseline]
    #: What would change the answer.
    sensitivities: list[str]
    warnings: list[PlanWarning]


class Basis(_Stored):
    """A measurement that the plan rests on, which `plan --check` takes again."""

    parameters: dict[str, Value]
    metric: str
    value: float = Field(gt=0)
    spread: float | None


class Plan(_Stored):
    format: int = FORMAT
    source: str
    device: str
    #: True only if a SmartNIC carried every figure behind the plan.
    smartnic: bool = False
    notice: str = ""
    objective: Objective | None = None
    predicted: Predicted = Predicted()
    #: A workload's classes of request; empty in a plan made without one.
    requests: list[RequestPlan]
    explanation: Explanation | None = None
    #: What holds for the whole plan, such as the points that it could not use.
    notes: list[str] = []
    advice: list[Advice] = []
    #: The workload file's contents.
    workload: dict[str, Any] | None = None
    #: The name of the testbed that was measured, and by role the facts that its speed depends on.
    testbed: str | None = None
    machines: dict[str, dict[str, str]] = {}
    basis: list[Basis] = []

    @field_validator("requests")
    @classmethod
    def _classes_differ(cls, requests: list[RequestPlan]) -> list[RequestPlan]:
        _require_unique(each.name for each in requests)
        return requests
