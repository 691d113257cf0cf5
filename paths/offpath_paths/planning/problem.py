"""Sets a workload against results: its variants, and every limit on them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from offpath.records import Run
from offpath.results import Results
from offpath_paths.planning import sharing
from offpath_paths.planning.model import Budget, Key, Model, name_of
from offpath_paths.planning.profile import Profile, Resource
from offpath_paths.planning.queueing import Queueing
from offpath_paths.planning.regions import Region
from offpath_paths.planning.sharing import Group, Sharing, Splits
from offpath_paths.planning.variants import Exclusion, Leg, Variant, variants_of
from offpath_paths.planning.workload import Workload

UNMEASURED = "the budget of resources never measured together"
MEASURED_LOAD = "the highest load that it was measured to carry"


@dataclass(frozen=True)
class Problem:
    model: Model
    excluded: dict[tuple[str, str], Exclusion]
    #: By role, where they are a limit.
    cores: dict[str, float]
    #: The step that weighs most on each resource, and so picks its mixes and its load curve.
    heaviest: dict[Resource, Leg]
    splits: dict[Group, Splits]
    #: By role: the measured machine's cores, where the workload allows itself more.
    fewer_cores: dict[str, float]

    @property
    def if_independent(self) -> Model:
        """As if resources that were never measured together did not disturb each other."""
        return replace(self.model, budgets=[b for b in self.model.budgets if b.name != UNMEASURED])


def cores_of(run: Run, role: str) -> float | None:
    for part in run.parts or [run]:
        if card := (part.testbed or {}).get("card_model"):
            return float(card.get(role, card["host"])["cores"])
        for node in part.nodes.values():
            if node.get("role") == role and node.get("cpus"):
                return len(node["cpus"])
    return None


def _cores(workload: Workload, run: Run) -> dict[str, float]:
    """A machine's own count is a limit once a step has work for it."""
    working = {step.worker for step in workload.steps if step.cpu_ns} - {"client"}
    own = {role: count for role in sorted(working) if (count := cores_of(run, role))}
    return own | workload.limits.cores


def _heaviest(variants: list[Variant]) -> dict[Resource, Leg]:
    weights: dict[Resource, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    legs = {}
    for variant in variants:
        for leg in variant.legs:
            legs[id(leg)] = leg
            weights[leg.resource][id(leg)] += variant.request.weight * leg.seconds
    return {each: legs[max(own, key=own.__getitem__)] for each, own in sorted(weights.items())}


def _load_budgets(
    workload: Workload, variants: list[Variant], queueing: Mapping[Resource, Queueing]
) -> Iterator[Budget]:
    if workload.objective == "latency":
        for resource, its in queueing.items():
            yield Budget((resource,), its.most_use, f"{resource}, at {MEASURED_LOAD}")
    for variant in variants if workload.limits.p99_ns < math.inf else ():
        each_ns = (workload.limits.p99_ns - (variant.p99_ns or variant.latency_ns or 0)) / len(
            variant.legs
        )
        for resource in dict.fromkeys(leg.resource for leg in variant.legs):
            if resource in queueing:
                its = queueing[resource]
                most = its.use_within(each_ns)
                yield Budget((resource,), most, f"p99, on {resource}", variant)


def _shared_budgets(resources: list[Resource], regions: Mapping[Group, Region]) -> Iterator[Budget]:
    """Strangers take turns, with each other and with a measured pair as a whole."""
    groups = sharing.strangers(resources, regions)
    yield from (Budget(group, 1, UNMEASURED) for group in groups if group[1:])
    for pair, region in regions.items():
        apart = (
            r
            for r in resources
            if all(r != o and (min(r, o), max(r, o)) not in regions for o in pair)
        )
        for group in filter(None, sharing.strangers(list(apart), regions)):
            for plane in region.half_planes(region.whole):
                yield Budget(
                    (*pair, *group), 1, UNMEASURED, None, dict(zip(pair, plane, strict=True))
                )


def formulate(results: Results, profile: Profile, together: Sharing, workload: Workload) -> Problem:
    cores = _cores(workload, results.run)
    variants, excluded = variants_of(workload, profile, cores)
    heaviest = _heaviest(variants)
    sizes = {resource: leg.heaviest[0] for resource, leg in heaviest.items()}
    splits = together.among(sizes)
    regions = {pair: sharing.region_of(pair, its) for pair, its in splits.items() if not pair[2:]}
    keys: list[Key] = [*heaviest, *cores]
    budgets = [Budget((key,), 1, name_of(key)) for key in keys]
    budgets += _shared_budgets(list(heaviest), regions)
    queueing = {}
    if workload.needs_latency:
        curves = {
            r: profile.queueing(r, sizes[r], leg.step.reply_bytes) for r, leg in heaviest.items()
        }
        queueing = {resource: curve for resource, curve in curves.items() if curve}
    budgets += _load_budgets(workload, variants, queueing)
    hulls = list(sharing.hulls_of(splits))
    model = Model(workload, variants, budgets, list(regions.values()), hulls, queueing)
    fewer = {r: own for r, n in cores.items() if (own := cores_of(results.run, r)) and own < n}
    return Problem(model, excluded, cores, heaviest, splits, fewer)
