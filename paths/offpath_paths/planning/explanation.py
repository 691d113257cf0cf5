"""Solves a problem, and says why the answer is what it is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NoReturn

from offpath import units
from offpath.errors import InputError
from offpath_paths.plan_format import Baseline, Explanation, Predicted, Use
from offpath_paths.planning import doubts, solver
from offpath_paths.planning.baselines import baselines
from offpath_paths.planning.model import Key, Model, Shares, name_of
from offpath_paths.planning.problem import MEASURED_LOAD, UNMEASURED, Problem
from offpath_paths.planning.sensitivity import gain_in_words, sensitivities

_FULL = 1.002
_WITHIN_NOISE = 1.03
_MAX_BOTTLENECKS = 4
_MAX_REASONS = 8


def _bottlenecks(model: Model, shares: Shares, rate: float) -> dict[str, tuple[Key, ...]]:
    found: dict[str, tuple[Key, ...]] = {}
    for ceiling, name, keys in sorted(model.ceilings(shares), key=lambda each: each[0]):
        if ceiling <= rate * _FULL:
            members = f" ({', '.join(map(name_of, keys))})" if name == UNMEASURED else ""
            found[name + members] = keys
    return dict(list(found.items())[:_MAX_BOTTLENECKS])


def _refuse(problem: Problem, command: str) -> NoReturn:
    model, workload = problem.model, problem.model.workload
    served = {variant.request.name for variant in model.variants}
    for request in (each for each in workload.classes if each.name not in served):
        own = {a.name: problem.excluded[request.name, a.name] for a in request.alternatives}
        reasons = [f"  {name}: {its.reason}" for name, its in own.items()][:_MAX_REASONS]
        remedy = [f"To measure what is missing: {command}"] * any(e.is_gap for e in own.values())
        raise InputError(
            "\n".join((f'no alternative can serve "{request.name}":', *reasons, *remedy))
        )
    if (most := solver.fastest(model)) is None:
        roomy = replace(workload, limits=replace(workload.limits, soc_memory=float("inf")))
        if solver.fastest(replace(model, workload=roomy)):
            limit = units.format_size(workload.limits.soc_memory)
            raise InputError(f"no choice of alternatives fits all classes into soc_memory, {limit}")
        if workload.limits.p99_ns == float("inf"):
            raise InputError("the workload's rates are too far apart to be planned together")
        limit = units.format_duration(workload.limits.p99_ns)
        raise InputError(f"p99 cannot be kept to {limit} at any load that was measured")
    rate = model.capacity(most)
    full = _bottlenecks(model, most, rate)
    is_unmeasured = any(name.startswith(UNMEASURED) for name in full)
    is_unloaded = any(name.endswith(MEASURED_LOAD) for name in full)
    raise InputError(
        f"the load of {units.format_rate(workload.load_per_s or 0)} cannot be met. The most is "
        f"{units.format_rate(rate)}, limited by {'; '.join(full)}."
        + f"\nThey may do better (unmeasured-mix). To measure it: {command}" * is_unmeasured
        + f"\nTo measure loads up to 90% of the peak: {command}"
        * (is_unloaded and not is_unmeasured)
    )


def solve(problem: Problem, command: str) -> tuple[Shares, float, Predicted]:
    """The shares, how much better the optimum may be, and what they give.

    Raises `InputError`, which names the limit, if the workload cannot be served.
    """
    model, load = problem.model, problem.model.workload.load_per_s
    shares, gap = solver.planned(model) or ({}, 0)
    if not shares or model.capacity(shares) * _FULL < (load or 0):
        _refuse(problem, command)
    if model.workload.objective == "latency":
        return shares, gap, Predicted(ops_per_s=load, latency_ns=model.latency_ns(shares, load))
    return (
        shares,
        gap,
        Predicted(ops_per_s=model.capacity(shares), latency_ns=model.latency_ns(shares)),
    )


def _uses(problem: Problem, shares: Shares, rate: float) -> list[Use]:
    counts: dict[Key, float] = defaultdict(float)
    for variant, share in shares.items():
        for leg in variant.legs:
            counts[leg.resource] += variant.request.weight * share
    uses = []
    for key, cost in problem.model.costs(shares).items():
        count = cost * problem.cores[key] * 1e9 if isinstance(key, str) else counts[key]
        uses.append(
            Use(name=name_of(key), per_request=count, peak_per_s=count / cost, use=cost * rate)
        )
    return sorted(uses, key=lambda each: -each.use)


def _against(model: Model, predicted: Predicted, other: Baseline, what: str) -> str:
    if model.workload.objective == "throughput":
        ratio = (predicted.ops_per_s or 0) / (other.ops_per_s or 1)
        figure = units.format_rate(other.ops_per_s or 0)
    elif other.latency_ns:
        ratio = other.latency_ns / (predicted.latency_ns or 1)
        figure = units.format_duration(other.latency_ns)
    else:
        return f"{what} ({other.name}) carries only {units.format_rate(other.ops_per_s or 0)}."
    noise = ", which is within the noise of measuring" * (ratio < _WITHIN_NOISE)
    return f"{what} ({other.name}) gives {figure}; the plan, {gain_in_words(model, ratio)}{noise}."


def _summary(
    model: Model, shares: Shares, predicted: Predicted, others: list[Baseline], has_gaps: bool
) -> Iterator[str]:
    rate, latency = units.format_rate(predicted.ops_per_s or 0), predicted.latency_ns
    if model.workload.objective == "latency":
        yield f"At {rate} the plan's mean latency is {units.format_duration(latency or 0)}."
    else:
        idle = f", at {units.format_duration(latency)} without load" if latency else ""
        yield f"The plan serves {rate}{idle}."
    by_kind = {each.kind: each for each in others}
    if len(shares) == len(model.workload.classes):
        yield "No combination beats a single alternative for each class."
    elif "best-single" in by_kind:
        yield _against(model, predicted, by_kind["best-single"], "The best single path")
    if any(variant.alternative.is_offload for variant in shares):
        plain = by_kind.get("no-offload")
        yield (
            _against(model, predicted, plain, "No offload")
            if plain
            else "It cannot be served without offload."
        )
    elif any(variant.alternative.is_offload for variant in model.variants):
        yield "No offload is best " + (
            "on what has been measured so far." if has_gaps else "here: leave the SoC out."
        )


def explain(
    problem: Problem, shares: Shares, gap: float, predicted: Predicted, command: str
) -> Explanation:
    model, rate = problem.model, predicted.ops_per_s or 0
    full, others = _bottlenecks(model, shares, rate), list(baselines(model, shares))
    keys = list(dict.fromkeys(key for each in full.values() for key in each))
    warnings = list(doubts.warnings(problem, shares, gap, command))
    return Explanation(
        summary=list(
            _summary(model, shares, predicted, others, any(each.command for each in warnings))
        ),
        uses=_uses(problem, shares, rate),
        bottlenecks=list(full),
        baselines=others,
        sensitivities=list(sensitivities(model, shares, keys)),
        warnings=warnings,
    )
