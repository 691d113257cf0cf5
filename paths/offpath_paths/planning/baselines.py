"""The other ways to serve a workload, which a plan is set against."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from offpath_paths.plan_format import Baseline, StepPlan
from offpath_paths.planning import solver
from offpath_paths.planning.model import Model, Shares
from offpath_paths.planning.requests import chosen_variants, step_plan
from offpath_paths.planning.variants import Variant


def _baseline(
    kind: Literal["best-single", "no-offload", "only"],
    name: str,
    model: Model,
    shares: Shares,
    planned: set[Variant],
) -> Baseline:
    named: dict[str, dict[str, float]] = defaultdict(dict)
    steps: dict[str, dict[str, list[StepPlan]]] = defaultdict(dict)
    for variant, share in shares.items():
        request, alternative = variant.key
        named[request][alternative] = round(share, 6)
        if variant not in planned:
            steps[request][alternative] = [step_plan(model, leg) for leg in variant.legs]
    load = model.workload.held_load
    return Baseline(
        kind=kind,
        name=name,
        shares=named,
        steps=steps,
        ops_per_s=min(model.capacity(shares), load or float("inf")),
        latency_ns=model.latency_ns(shares, load),
    )


def _names(shares: Shares) -> str:
    return ", ".join(dict.fromkeys(variant.alternative.name for variant in shares))


def baselines(model: Model, shares: Shares) -> Iterator[Baseline]:
    chosen = chosen_variants(model, shares)
    planned = set(chosen.values())
    is_single = len(shares) == len(model.workload.classes)
    single = shares if is_single else solver.best(model, True) or solver.fastest(model, True)
    if single:
        yield _baseline("best-single", _names(single), model, single, planned)
    plain = replace(model, variants=[v for v in model.variants if not v.alternative.is_offload])
    is_plain = not any(variant.alternative.is_offload for variant in shares)
    if without := shares if is_plain else solver.best(plain) or solver.fastest(plain):
        yield _baseline("no-offload", _names(without), model, without, planned)
    for name in dict.fromkeys(variant.alternative.name for variant in model.variants):
        own = {variant: 1.0 for variant in chosen.values() if variant.alternative.name == name}
        taken = {variant.request.name for variant in own}
        rest = {v: share for v, share in shares.items() if v.request.name not in taken}
        yield _baseline("only", name, model, own | rest, planned)
