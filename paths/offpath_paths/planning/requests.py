"""Solved shares as a plan's `requests`: what a router needs of each alternative."""

import math
from collections import defaultdict
from collections.abc import Iterable

from offpath import words
from offpath_paths.plan_format import AlternativePlan, RequestPlan, SizePlan, StepPlan
from offpath_paths.planning.formulation import memory_needs
from offpath_paths.planning.model import Model, Shares
from offpath_paths.planning.problem import UNMEASURED, Problem
from offpath_paths.planning.profile import Resource
from offpath_paths.planning.variants import Leg, Variant
from offpath_paths.planning.workload import RequestClass
from offpath_paths.row_values import whole

#: The quickest alternatives "have room" up to this part of what they can carry.
_ROOMY = 0.7
#: A budget that leaves nearly the whole peak is none.
_UNRESTRICTED = 0.95
_DIGITS = 6


def alone(variant: Variant) -> Shares:
    """The shares of a workload that is all this variant."""
    return {variant: 1 / variant.request.weight}


def chosen_variants(model: Model, shares: Shares) -> dict[tuple[str, str], Variant]:
    """For each alternative the plan's variant, or else its best."""

    def worth(variant: Variant) -> tuple[bool, float]:
        by_latency = model.workload.objective == "latency"
        return variant in shares, -(variant.latency_ns or 0) if by_latency else model.capacity(
            alone(variant)
        )

    return {variant.key: variant for variant in sorted(model.variants, key=worth)}


def _budget(model: Model, shares: Shares, rate: float, resource: Resource) -> float | None:
    """For traffic inside the card: the payload rate that leaves the other paths their shares."""
    costs = model.costs(shares)
    if not words.is_inside_card(resource.path) or not costs.get(resource):
        return None
    uses = {key: cost * rate for key, cost in costs.items()}
    most = [1.0]
    for region in model.regions:
        for own, other in ((region.first, region.second), (region.second, region.first)):
            if own == resource and uses.get(other):
                most.append(region.most(own, min(uses[other], 1)))
    for budget in model.budgets:
        if budget.name == UNMEASURED and resource in budget.keys:
            others = (budget.factor(k) * uses.get(k, 0) for k in budget.keys if k != resource)
            most.append((budget.most - sum(others)) / budget.factor(resource))
    if min(most) > _UNRESTRICTED:
        return None
    payload = sum(
        variant.request.weight * share * leg.step.mean_bytes
        for variant, share in shares.items()
        for leg in variant.legs
        if leg.resource == resource
    )
    return round(payload * rate * max(min(most) / uses[resource], 1))


def step_plan(model: Model, leg: Leg, budget: float | None = None) -> StepPlan:
    row = leg.heaviest[2].peak.row
    if leg.resource in model.queueing and model.workload.objective == "latency":
        row = model.queueing[leg.resource].row
    segments = (each.peak.segment_bytes for each in leg.estimates)
    return StepPlan(
        **leg.resource._asdict(),
        size_bytes=leg.step.mean_bytes,
        sizes=[
            SizePlan(
                size_bytes=size, weight=part, peak_per_s=its.peak.per_s, core_ns=its.peak.core_ns
            )
            for size, part, its in leg.by_size()
        ],
        reply_bytes=leg.step.reply_bytes,
        cpu_ns=leg.step.cpu_ns,
        segment_bytes=min(filter(None, segments), default=None),
        budget_bytes_per_s=budget,
        threads=whole(row, "threads"),
        batch=whole(row, "batch"),
        depth=whole(row, "depth"),
        inline_bytes=whole(row, "inline_bytes"),
    )


def _standbys(model: Model, shares: Shares, chosen: Iterable[Variant]) -> set[Variant]:
    """Under a limit, one that needs the SoC's memory counts only if the plan holds that already."""
    held, is_limited = memory_needs(shares), model.workload.limits.soc_memory < math.inf
    return {
        each
        for each in chosen
        if not is_limited or each.alternative.soc_memory <= held.get(each.alternative.name, 0)
    }


def _spill_from(model: Model, shares: Shares, rate: float, standbys: set[Variant]) -> float | None:
    """None if latencies are unknown, or if spilling would lead through a mix that does harm."""
    if not all(each.latency_ns for each in standbys):
        return None
    slowest_first = sorted(
        standbys, key=lambda each: (-(each.latency_ns or 0), each in shares, each.key)
    )
    quickest = dict.fromkeys({each.request.name: each for each in slowest_first}.values(), 1.0)
    light = min(_ROOMY * model.capacity(quickest), _ROOMY * rate)
    for along in (0.25, 0.5, 0.75):
        rates: Shares = defaultdict(float)
        for own, total in ((quickest, (1 - along) * light), (shares, along * _ROOMY * rate)):
            for variant, share in own.items():
                rates[variant] += total * share
        if model.capacity(rates) < 1:
            return None
    return light


def _rounded(alternatives: list[AlternativePlan]) -> None:
    for each in alternatives:
        each.share = round(each.share, _DIGITS)
    first, *others = alternatives
    first.share = round(1 - sum(each.share for each in others), _DIGITS)


def request_plans(problem: Problem, shares: Shares, rate: float) -> list[RequestPlan]:
    model = problem.model
    chosen = chosen_variants(model, shares)
    standbys = _standbys(model, shares, chosen.values())
    light = _spill_from(model, shares, rate, standbys)
    budgets = {resource: _budget(model, shares, rate, resource) for resource in problem.heaviest}

    def planned(request: RequestClass, name: str) -> AlternativePlan:
        if (variant := chosen.get((request.name, name))) is None:
            return AlternativePlan(
                name=name, share=0, excluded=problem.excluded[request.name, name].reason
            )
        peak, limit, _ = min(model.ceilings(alone(variant)), key=lambda each: each[0])
        return AlternativePlan(
            name=name,
            share=min(shares.get(variant, 0), 1),
            standby=variant in standbys,
            latency_ns=variant.latency_ns,
            p99_ns=variant.p99_ns,
            peak_per_s=peak,
            limited_by=limit,
            steps=[step_plan(model, leg, budgets[leg.resource]) for leg in variant.legs],
        )

    def rank(each: AlternativePlan) -> tuple[float, float]:
        by_latency = model.workload.objective == "latency"
        return -each.share, (each.latency_ns or math.inf) if by_latency else -(each.peak_per_s or 0)

    plans = []
    for request in model.workload.classes:
        alternatives = sorted(
            (planned(request, each.name) for each in request.alternatives), key=rank
        )
        _rounded(alternatives)
        plans.append(
            RequestPlan(
                name=request.name,
                weight=request.weight,
                planned_per_s=request.weight * rate,
                spill_from_per_s=light and request.weight * light,
                alternatives=alternatives,
            )
        )
    return plans
