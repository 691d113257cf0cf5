"""What would change the answer, by solving again with one thing changed."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from offpath_paths.planning import solver
from offpath_paths.planning.formulation import memory_needs
from offpath_paths.planning.model import Key, Model, Shares, name_of
from offpath_paths.planning.requests import alone
from offpath_paths.planning.variants import Variant

_MORE = 1.2
_NOTICEABLE = 1.01
_SPEED_UPS = (1.1, 1.25, 1.5, 2, 4)
_MAX_RELIEVED = 3
_MAX_CONTENDERS = 2


def gain_in_words(model: Model, ratio: float) -> str:
    if model.workload.objective == "throughput":
        return f"{ratio - 1:+.0%} in throughput"
    return f"{1 / ratio - 1:+.0%} in latency"


def _gain(model: Model, changed: Model, shares: Shares) -> float:
    return changed.merit(solver.best(changed, near=shares)) / model.merit(shares)


def _with_variants(model: Model, changed: dict[Variant, Variant]) -> Model:
    budgets = [
        replace(b, while_using=changed.get(b.while_using, b.while_using)) if b.while_using else b
        for b in model.budgets
    ]
    return replace(model, variants=[changed.get(v, v) for v in model.variants], budgets=budgets)


def _relieved(model: Model, key: Key) -> Model:
    users = (variant for variant in model.variants if key in variant.costs)
    return _with_variants(
        model, {v: replace(v, costs={**v.costs, key: v.costs[key] / _MORE}) for v in users}
    )


def _sped_up(model: Model, contender: Variant, factor: float) -> Model:
    costs = {key: cost / factor for key, cost in contender.costs.items()}
    quicker = replace(contender, costs=costs, speed_up=factor)
    return _with_variants(model, {contender: quicker})


def _contenders(model: Model, shares: Shares) -> list[Variant]:
    """The best of the alternatives that are not used."""
    used = {variant.key for variant in shares}
    by_latency = model.workload.objective == "latency"
    idle = sorted(
        (variant for variant in model.variants if variant.key not in used),
        key=lambda v: -(v.latency_ns or 0) if by_latency else model.capacity(alone(v)),
    )
    return list({variant.key: variant for variant in idle}.values())[::-1][:_MAX_CONTENDERS]


def _entry(model: Model, contender: Variant, shares: Shares) -> str:
    def wins(factor: float) -> bool:
        changed = _sped_up(model, contender, factor)
        better = solver.best(changed, near=shares) or {}
        is_used = contender.key in {variant.key for variant in better}
        return is_used and changed.merit(better) > model.merit(shares) * (1 + 1e-4)

    subject = f'"{contender.alternative.name}" of "{contender.request.name}"'
    if not wins(_SPEED_UPS[-1]):
        return f"{subject} would not be used even if it were {_SPEED_UPS[-1]} times as fast."
    place = bisect_left(_SPEED_UPS[:-1], True, key=wins)
    low, high = (1, *_SPEED_UPS)[place : place + 2]
    return f"{subject} would come into use between {low:g} and {high:g} times its speed."


def sensitivities(model: Model, shares: Shares, full: Sequence[Key]) -> Iterator[str]:
    """`full` is what the bottlenecks are made of."""
    for key in full[:_MAX_RELIEVED]:
        if (gain := _gain(model, _relieved(model, key), shares)) >= _NOTICEABLE:
            more = f"{_MORE - 1:.0%} more {name_of(key)}"
            what = more if isinstance(key, str) else f"A {_MORE - 1:.0%} higher peak on {key}"
            yield f"{what} would give {gain_in_words(model, gain)}."
    limits = model.workload.limits
    if sum(memory_needs(model.variants).values()) > limits.soc_memory:
        roomy = replace(model.workload, limits=replace(limits, soc_memory=math.inf))
        if (gain := _gain(model, replace(model, workload=roomy), shares)) >= _NOTICEABLE:
            yield f"More soc_memory would give up to {gain_in_words(model, gain)}."
    yield from (_entry(model, contender, shares) for contender in _contenders(model, shares))
