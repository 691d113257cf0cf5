"""What `run.json` and the lines of `points.jsonl` hold. Unknown fields are kept."""

import hashlib
import json
import uuid
from collections.abc import Mapping
from datetime import datetime, timezone
from importlib.metadata import version
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from offpath.columns import Value

FORMAT = 1

Figure = NonNegativeInt | Annotated[float, Field(ge=0)]
Status = Literal["ok", "skipped", "failed"]


class _Stored(BaseModel):
    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class Histogram(_Stored):
    """Latencies: `counts[i]` samples fell in the bucket whose middle is `ns[i]`, ascending."""

    ns: list[int]
    counts: list[int]

    @model_validator(mode="after")
    def _same_length(self) -> "Histogram":
        if len(self.ns) != len(self.counts):
            raise ValueError("ns and counts differ in length")
        return self


class Record(_Stored):
    """One repetition of one point. A later line with the same `identity` replaces it."""

    #: The `Run.id` that produced it; merging keeps it.
    run: str
    #: Names the point as it was asked for, within its run: see `fingerprint`.
    request: str
    repetition: NonNegativeInt = 0
    kind: str = "transfer"
    #: The effective parameters by column name. Absent means not applicable or not known.
    parameters: dict[str, Value]
    settings: dict[str, str] = {}
    mix: str | None = None
    label: str | None = None
    source: str
    device: str
    testbed: str | None = None
    initiator: str | None = None
    target: str | None = None
    status: Status
    reason: str | None = None
    metrics: dict[str, Figure | None] = {}
    histogram: Histogram | None = None
    oversubscribed: bool | None = None
    suspect: bool | None = None
    notes: list[str] = []
    #: Circumstances that do not tell points apart: pinned CPUs, the line of an imported file.
    context: dict[str, Any] = {}

    @model_validator(mode="after")
    def _figures_only_when_ok(self) -> "Record":
        if self.status != "ok" and (self.metrics or self.histogram or not self.reason):
            raise ValueError(f"a {self.status} point carries a reason and no figures")
        return self

    @property
    def identity(self) -> tuple[str, str, int]:
        return self.run, self.request, self.repetition


class Run(_Stored):
    """The contents of `run.json`."""

    format: int = FORMAT
    id: str = Field(default_factory=lambda: uuid.uuid4().hex[:12])
    offpath: str = Field(default_factory=lambda: version("offpath"))
    created: str = Field(
        default_factory=lambda: datetime.now(timezone.utc).isoformat(timespec="seconds")
    )
    #: The subcommand that made it: `run`, `bench`, `import perftest`, `import csv`, `merge`.
    origin: str
    testbed: dict[str, Any] | None = None
    suite: dict[str, Any] | None = None
    #: The workload that it was last measured for.
    workload: dict[str, Any] | None = None
    #: Each node's machine context, by node name.
    nodes: dict[str, dict[str, Any]] = {}
    #: Names of the imported files.
    inputs: list[str] = []
    #: For a merge, the runs that went into it (never themselves merges).
    parts: list["Run"] = []


def fingerprint(description: Mapping[str, Any]) -> str:
    """A short name for a point. Unset entries do not count, so new parameters leave it alone."""
    text = json.dumps({k: v for k, v in description.items() if v is not None}, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
