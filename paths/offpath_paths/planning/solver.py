"""Finds the best shares."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from offpath_paths.planning.branching import Found, Search
from offpath_paths.planning.formulation import Formulation, Terms
from offpath_paths.planning.model import Model, Shares
from offpath_paths.planning.variants import Variant

#: In linear programs: for the plan, for what it is set against, and for a change to a solved model.
_THOROUGH, _FAIR, _BRIEF = 100, 80, 6
#: Up to this many frontiers a search is short, so none is cut off early.
_FEW_REGIONS = 10
_EXHAUSTIVE = 2000
_TIE = 1e-8


def _slowness(model: Model, form: Formulation) -> tuple[Terms, float]:
    """And its unit. It is latency; or without that the steps, and among equals no offload."""
    slowness: Mapping[Variant, float] = {v: v.latency_ns or 0 for v in model.variants}
    if not all(slowness.values()):
        slowness = {v: len(v.legs) + v.alternative.is_offload / 2 for v in model.variants}
    least = min(slowness.values())
    return {x: slowness[v] / least for v, x in form.rates.items()}, least


def _rivals(model: Model, is_single: bool) -> Iterable[list[Variant]]:
    found = defaultdict(list)
    for variant in model.variants:
        found[variant.request.name if is_single else variant.key].append(variant)
    return found.values()


def _search(
    model: Model, load: float | None, effort: int, is_single: bool, near: Shares | None
) -> Found | None:
    """For the lowest latency at that load, or without one for the highest rate."""
    if len({v.request.name for v in model.variants}) < len(model.workload.classes):
        return None
    form = Formulation(model, load)
    objective: Terms = {form.total: -1}
    if load:
        objective, unit_ns = _slowness(model, form)
        objective |= form.waiting(unit_ns)
    if len(form.regions) <= _FEW_REGIONS and len(model.workload.classes) <= _FEW_REGIONS:
        effort = _EXHAUSTIVE
    return Search(form, objective, _rivals(model, is_single)).run(effort, model.costs(near or {}))


def fastest(model: Model, is_single: bool = False) -> Shares | None:
    """The shares with the highest rate. With `is_single`, each class has one alternative."""
    found = _search(model, None, _FAIR, is_single, None)
    return found.best.shares if found else None


def best(model: Model, is_single: bool = False, near: Shares | None = None) -> Shares | None:
    """By the workload's objective, or None if that cannot be met. `near` is a like model's."""
    found = _search(model, model.workload.held_load, _BRIEF if near else _FAIR, is_single, near)
    return found.best.shares if found else None


def planned(model: Model) -> tuple[Shares, float] | None:
    """The best, and how much better the optimum may be. Of equal rates, the lowest latency."""
    if (found := _search(model, model.workload.held_load, _THOROUGH, False, None)) is None:
        return None
    if model.workload.held_load:
        return found.best.shares, found.gap
    form = Formulation(model, None)
    form.hold_total(-found.best.value * (1 - _TIE))
    tied = Search(form, _slowness(model, form)[0], _rivals(model, False))
    return (tied.run(_BRIEF, model.costs(found.best.shares), True) or found).best.shares, found.gap
