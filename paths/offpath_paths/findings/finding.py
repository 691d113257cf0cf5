"""A finding, as `offpath findings --format json` gives it."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

from pydantic import BaseModel

from offpath.results import Row
from offpath_paths.row_values import text, whole

Kind = Literal[
    "cliff",
    "interference",
    "switch-latency",
    "core-bound",
    "skew",
    "crossover",
    "batching",
    "synergy",
    "unstable",
]
#: In the order of a report.
KINDS: tuple[Kind, ...] = get_args(Kind)


class Finding(BaseModel):
    kind: Kind
    path: str
    transport: str
    op: str
    size_bytes: int
    #: The second subject: a transport, a path, or the other part of a mix.
    against: str | None = None
    #: Its size, as a change of the figure in question: -0.3 is 30% less.
    effect: float
    evidence: str
    advice: str
    reproduce: str
    mode: str
    source: str
    device: str
    testbed: str | None


def finding_on(row: Row, kind: Kind, effect: float, behind: Sequence[Row], **rest: Any) -> Finding:
    """`row` is its subject, and `behind` are the rows of its evidence."""
    if any(each.get("suspect") for each in behind):
        rest["evidence"] += " Counters showed retransmissions, pauses or drops."
    named = {c: text(row, c) for c in ("path", "transport", "op", "mode", "source", "device")}
    fields: dict[str, Any] = {
        **named,
        "size_bytes": whole(row, "size_bytes"),
        "testbed": text(row, "testbed"),
    }
    return Finding(kind=kind, effect=round(effect, 4), **(fields | rest))
