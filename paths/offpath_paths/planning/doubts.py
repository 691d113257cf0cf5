"""What a plan lacks or should not be trusted on, and how to measure it."""

import math
from collections.abc import Iterator
from itertools import combinations

from offpath import units
from offpath.results import Row
from offpath_paths.plan_format import PlanWarning
from offpath_paths.planning import solver
from offpath_paths.planning.model import Shares
from offpath_paths.planning.problem import Problem
from offpath_paths.planning.profile import NEAR, Resource, distance
from offpath_paths.planning.sensitivity import gain_in_words
from offpath_paths.planning.sharing import Group
from offpath_paths.planning.variants import Leg, describe
from offpath_paths.reasons import listed

_AT_STAKE = 1.005
_MAX_LISTED = 6


def _legs(shares: Shares) -> list[Leg]:
    return [leg for variant in shares for leg in variant.legs]


def _resources(shares: Shares) -> list[Resource]:
    return sorted({leg.resource for leg in _legs(shares)})


def unmeasured_pairs(problem: Problem, shares: Shares) -> list[Group]:
    return [pair for pair in combinations(_resources(shares), 2) if pair not in problem.splits]


def pairs_in_words(pairs: list[Group]) -> str:
    more = f"; and {len(pairs) - _MAX_LISTED} more pairs" if pairs[_MAX_LISTED:] else ""
    return "; ".join(" with ".join(map(str, pair)) for pair in pairs[:_MAX_LISTED]) + more


def rows_behind(problem: Problem, shares: Shares) -> list[Row]:
    estimates = [each for leg in _legs(shares) for each in leg.estimates]
    used = set(_resources(shares))
    mixed = (its.rows for group, its in problem.splits.items() if set(group) <= used)
    return [
        *(each.peak.row for each in estimates),
        *(each.delay.row for each in estimates if each.delay),
        *(row for rows in mixed for row in rows),
    ]


def at_stake(problem: Problem, shares: Shares) -> tuple[float, list[Group]]:
    """How many times better the plan could be for measuring more pairs, and which."""
    hopeful, merit = problem.if_independent, problem.model.merit(shares)
    if len(hopeful.budgets) == len(problem.model.budgets) or not (best := solver.best(hopeful)):
        return 1, []
    ratio = hopeful.merit(best) / merit if merit else math.inf
    return ratio, unmeasured_pairs(problem, best if ratio >= _AT_STAKE else shares)


def never_all_at_once(problem: Problem, shares: Shares) -> Group:
    """The plan's resources, if they are three or more and ran together only in pairs."""
    used = _resources(shares)
    is_known = any(set(used) <= set(hull.group) for hull in problem.model.hulls)
    return () if is_known or len(used) < 3 or unmeasured_pairs(problem, shares) else tuple(used)


def _unmeasured_mix(problem: Problem, shares: Shares, command: str) -> Iterator[PlanWarning]:
    ratio, pairs = at_stake(problem, shares)
    if pairs:
        text = f"Never measured together, so taken to share one budget: {pairs_in_words(pairs)}. "
        if ratio >= _AT_STAKE:
            text += f"At stake is up to {gain_in_words(problem.model, ratio)}."
        else:
            text += "Nothing is to be gained, but they may do worse."
        gain = round(max(ratio - 1, 0), 4)
        yield PlanWarning(kind="unmeasured-mix", text=text, gain=gain, command=command)


def _approximations(problem: Problem, shares: Shares) -> Iterator[str]:
    for leg in _legs(shares):
        if any(each.is_approximate for each in leg.estimates):
            yield f"{describe(leg.step)} was measured only with another reply."
    used = set(_resources(shares))
    if never_all_at_once(problem, shares):
        yield f"The plan's {len(used)} resources never all ran at once, so they may do worse."
    for group, its in problem.splits.items():
        wanted = (problem.heaviest[each].heaviest[0] for each in group)
        if set(group) <= used and max(map(distance, its.sizes, wanted)) > math.log(NEAR):
            sizes = " and ".join(map(units.format_size, its.sizes))
            yield f"{pairs_in_words([group])} was measured at {sizes}, far from the steps' sizes."


def warnings(problem: Problem, shares: Shares, gap: float, command: str) -> Iterator[PlanWarning]:
    model, workload = problem.model, problem.model.workload
    for (request, name), its in problem.excluded.items():
        if its.is_gap:
            text = f'"{name}" of "{request}" was left out: {its.reason}.'
            yield PlanWarning(kind="unmeasured-step", text=text, command=command)
    yield from _unmeasured_mix(problem, shares, command)
    unloaded = [str(each) for each in _resources(shares) if each not in model.queueing]
    if unloaded and workload.needs_latency:
        names = listed(unloaded, _MAX_LISTED)
        text = f"Queueing is not counted on {names}: no latency under load was measured."
        yield PlanWarning(kind="unmeasured-load", text=text, command=command)
    if workload.limits.p99_ns < math.inf and not all(variant.p99_ns for variant in shares):
        text = "Some steps have no measured p99, so their median was held to the limit."
        yield PlanWarning(kind="approximate", text=text, command=command)
    for text in dict.fromkeys(_approximations(problem, shares)):
        yield PlanWarning(kind="approximate", text=text, command=command)
    unlimited = {leg.step.worker for leg in _legs(shares) if leg.step.cpu_ns} - problem.cores.keys()
    for role in sorted(unlimited):
        text = f"The {role}'s cores are taken to suffice."
        text += f" Set {role}_cores under [limits]." * (role in ("host", "soc"))
        yield PlanWarning(kind="approximate", text=text)
    for role, cores in problem.fewer_cores.items():
        text = f"{role}_cores is {problem.cores[role]:g}, but the one measured has {cores:g}."
        yield PlanWarning(kind="doubtful", text=text)
    if 1 + gap >= _AT_STAKE:
        text = f"The search was cut short. Other shares may be up to {gap:.1%} better."
        yield PlanWarning(kind="approximate", text=text, gain=round(gap, 4))
    rows = rows_behind(problem, shares)
    for flag in ("oversubscribed", "suspect"):
        if any(row.get(flag) for row in rows):
            yield PlanWarning(kind="doubtful", text=f"Some figures behind the plan are {flag}.")
