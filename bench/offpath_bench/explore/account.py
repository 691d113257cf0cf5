"""Anomalies as people read them, and as `anomalies.json` keeps them."""

from collections.abc import Mapping

from pydantic import BaseModel

from offpath.columns import PARAMETER_BY_COLUMN
from offpath.results import Row
from offpath_bench.explore.search import Anomaly
from offpath_bench.explore.space import Case
from offpath_paths.findings import phrases
from offpath_paths.findings.reproduction import command_for

FILE = "anomalies.json"


class Bounds(BaseModel):
    """The first and the last value that was slow. None where it was slow to the end."""

    min: int | None
    max: int | None


class Entry(BaseModel):
    path: str
    transport: str
    op: str
    #: By column. A parameter that is not here does not matter.
    bounds: dict[str, Bounds]
    example: Row
    ops_per_s: float
    expected_per_s: float
    effect: float
    summary: str
    evidence: str
    #: The slow point, then what it was judged against.
    reproduce: list[str]


class Account(BaseModel):
    format: int = 1
    notice: str
    seed: int
    cases: int
    anomalies: list[Entry]
    #: The command for a slow point that time ran out on.
    unfinished: str | None


def _condition(column: str, low: int | None, high: int | None) -> str:
    parameter = PARAMETER_BY_COLUMN[column]
    ends = (f"{word} {parameter.show(n)}" for word, n in (("from", low), ("up to", high)) if n)
    return f"{parameter.key} {' '.join(ends)}"


def entry_for(anomaly: Anomaly, rows: Mapping[Case, Row], testbed: str) -> Entry:
    case, ratio = anomaly.case, anomaly.ops_per_s / anomaly.expected_per_s
    row, witnesses = rows[case], [rows[each] for each in dict.fromkeys(anomaly.witnesses)]
    where = " and ".join(_condition(column, *ends) for column, ends in anomaly.bounds.items())
    turned = "".join(f", {PARAMETER_BY_COLUMN[k].key} {phrases.value(row, k)}" for k in case.turned)
    return Entry(
        **case.subject._asdict(),
        bounds={c: Bounds(min=low, max=high) for c, (low, high) in anomaly.bounds.items()},
        example=row,
        ops_per_s=anomaly.ops_per_s,
        expected_per_s=anomaly.expected_per_s,
        effect=round(ratio - 1, 4),
        summary=f"{phrases.subject(row)}: {phrases.change(ratio)} with {where or 'any size'}",
        evidence=f"At {phrases.size(row)}{turned}: {phrases.rate(anomaly.ops_per_s, row)}, where "
        f"plainer points promise {phrases.rate(anomaly.expected_per_s, row)}.",
        reproduce=[command_for([each], testbed) for each in (row, *witnesses)],
    )
