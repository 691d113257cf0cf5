"""Whether a plan still fits a testbed: its machines' facts, and its figures measured again."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.errors import InputError
from offpath_bench import choices, measuring
from offpath_bench.fleet import Fleet
from offpath_bench.request import Parameters, request_for
from offpath_bench.transfer import run_transfer
from offpath_paths.machine_facts import facts_by_role
from offpath_paths.plan_format import Basis, Plan

TOLERANCE = 0.2
_REPETITIONS = 3
_DURATION_NS = 100_000_000
_MAX_POINTS = 64


class Line(NamedTuple):
    #: None if it could not be measured.
    fits: bool | None
    what: str
    planned: str
    found: str


def compare_facts(plan: Plan, fleet: Fleet) -> Iterator[Line]:
    now = facts_by_role(measuring.machines_of(fleet))
    for role, facts in plan.machines.items():
        for key in facts | now[role] if role in now else ():
            before, after = facts.get(key, "-"), now[role].get(key, "-")
            if before != after:
                yield Line(False, f"{role}: {key}", before, after)


def point_of(basis: Basis) -> Parameters:
    """A plan is input like any other, so each value is parsed again."""
    try:
        point = {c: PARAMETER_BY_COLUMN[c].parse(str(v)) for c, v in basis.parameters.items()}
        return request_for(point | {"duration_ns": _DURATION_NS}, None).parameters | {
            "path": point["path"],
            "transport": point["transport"],
        }
    except (KeyError, ValueError) as error:
        raise InputError(f"the plan's basis has a wrong or missing parameter: {error}") from None


def measure_again(plan: Plan, fleet: Fleet) -> Iterator[Line]:
    for basis in plan.basis[:_MAX_POINTS]:
        point = choices.settle(fleet, [point_of(basis)])[0]
        show = units.format_rate if basis.metric == "ops_per_s" else units.format_duration
        what, planned = str(request_for(point, None)), show(basis.value)
        outcomes = [run_transfer(fleet, point) for _ in range(_REPETITIONS)]
        if bad := next((each for each in outcomes if each.status != "ok"), None):
            yield Line(None, what, planned, f"{bad.status}: {bad.reason}")
            continue
        found = median(each.metrics.get(basis.metric) or 0 for each in outcomes)
        fits = abs(found / basis.value - 1) <= max(TOLERANCE, basis.spread or 0)
        yield Line(fits, what, planned, f"{show(found)} ({found / basis.value - 1:+.0%})")
