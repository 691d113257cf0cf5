"""An alternative with a transport chosen for each step, and what a request of it costs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from offpath import units, words
from offpath.errors import suggest
from offpath_paths.planning.profile import Estimate, Profile, Resource
from offpath_paths.planning.workload import Alternative, RequestClass, Step, Workload

MAX_VARIANTS = 16
#: A size that fewer ops have does not show in p99.
_TAIL = 0.01


@dataclass(frozen=True)
class Leg:
    """A step on one transport."""

    step: Step
    resource: Resource
    #: For each of the step's sizes.
    estimates: tuple[Estimate, ...]

    def by_size(self) -> Iterator[tuple[int, float, Estimate]]:
        return ((*each, its) for each, its in zip(self.step.sizes, self.estimates, strict=True))

    @cached_property
    def seconds(self) -> float:
        """Its use of the resource, at one a second."""
        return sum(part / its.peak.per_s for _, part, its in self.by_size())

    @property
    def heaviest(self) -> tuple[int, float, Estimate]:
        return max(self.by_size(), key=lambda each: each[1] / each[2].peak.per_s)

    @cached_property
    def latency_ns(self) -> float | None:
        if not all(each.delay for each in self.estimates):
            return None
        own = sum(part * its.delay.typical_ns for _, part, its in self.by_size() if its.delay)
        return own + self.step.cpu_ns

    @property
    def p99_ns(self) -> float | None:
        above = 0.0
        for _, part, its in reversed(list(self.by_size())):
            if (above := above + part) >= _TAIL:
                own = its.delay.p99_ns if its.delay else None
                return own and own + self.step.cpu_ns
        return None

    @property
    def pollers(self) -> list[str]:
        """The roles that need a core for it."""
        is_served = self.step.op == "send" or self.resource.transport == "tcp"
        return self.step.path.split("-")[: 1 + is_served]

    @cached_property
    def core_ns(self) -> dict[str, float]:
        """By role."""
        each = sum(part * (its.peak.core_ns or 0) for _, part, its in self.by_size())
        return {r: each + self.step.cpu_ns * (r == self.step.worker) for r in self.pollers}


@dataclass(frozen=True, eq=False)
class Variant:
    request: RequestClass
    alternative: Alternative
    legs: tuple[Leg, ...]
    #: By resource, and by role for its cores: the use of it at one request a second.
    costs: Mapping[Resource | str, float]
    #: Supposed, to see what would change the answer.
    speed_up: float = 1

    @property
    def key(self) -> tuple[str, str]:
        return self.request.name, self.alternative.name

    @cached_property
    def latency_ns(self) -> float | None:
        each = [leg.latency_ns for leg in self.legs]
        return sum(filter(None, each)) / self.speed_up if all(each) else None

    @cached_property
    def p99_ns(self) -> float | None:
        """The sum of the steps', which errs on the high side."""
        each = [leg.p99_ns for leg in self.legs]
        return sum(filter(None, each)) if all(each) else None


@dataclass(frozen=True)
class Exclusion:
    reason: str
    #: Measuring would lift it.
    is_gap: bool


def describe(step: Step) -> str:
    sizes = " and ".join(
        units.format_size(size) for size, _ in step.sizes[:: max(len(step.sizes) - 1, 1)]
    )
    reply = step.reply_bytes and f"with a reply of {units.format_size(step.reply_bytes)}"
    return " ".join(filter(None, (step.path, step.transport, step.op, sizes, reply or "")))


def legs_of(step: Step, profile: Profile) -> list[Leg]:
    """The highest peak first."""
    found = []
    for transport in profile.transports(step):
        resource = Resource(step.path, transport, step.op)
        each = [profile.estimate(resource, size, step.reply_bytes) for size, _ in step.sizes]
        if all(each):
            found.append(Leg(step, resource, tuple(filter(None, each))))
    return sorted(found, key=lambda leg: leg.seconds)


def _gap(step: Step, profile: Profile) -> str:
    if legs_of(step, profile):
        return f"{describe(step)} has no measured latency"
    ranges = (
        profile.measured_sizes(Resource(step.path, t, step.op)) for t in profile.transports(step)
    )
    if measured := next(filter(None, ranges), None):
        return f"{describe(step)} is too far from what was measured, {measured}"
    if step.transport and step.transport not in words.TRANSPORTS:
        hint = suggest(step.transport, words.TRANSPORTS).rstrip(".")
        return f'the transport "{step.transport}" is unknown. {hint}'
    return f"{describe(step)} has no measured peak"


def _breach(variant: Variant, workload: Workload) -> str | None:
    limits, memory = workload.limits, variant.alternative.soc_memory
    for role, cores in limits.cores.items():
        if cores == 0 and any(role in leg.pollers for leg in variant.legs):
            return f"it needs a core of the {role}, and {role}_cores is 0"
    if memory > limits.soc_memory:
        most = units.format_size(limits.soc_memory)
        return f"it needs {units.format_size(memory)}, and soc_memory is {most}"
    if (least := variant.p99_ns or variant.latency_ns or 0) > limits.p99_ns:
        most = units.format_duration(limits.p99_ns)
        return (
            f"its p99 without load is {units.format_duration(least)}, and p99 is limited to {most}"
        )
    return None


def _variant(
    request: RequestClass,
    alternative: Alternative,
    legs: Mapping[Step, Leg],
    cores: Mapping[str, float],
) -> Variant:
    costs: dict[Resource | str, float] = {}
    for leg in (legs[step] for step in alternative.steps):
        costs[leg.resource] = costs.get(leg.resource, 0) + leg.seconds
        for role, ns in leg.core_ns.items():
            if ns and cores.get(role):
                costs[role] = costs.get(role, 0) + ns / 1e9 / cores[role]
    return Variant(request, alternative, tuple(legs[step] for step in alternative.steps), costs)


def variants_of(
    workload: Workload, profile: Profile, cores: Mapping[str, float]
) -> tuple[list[Variant], dict[tuple[str, str], Exclusion]]:
    """And why each alternative that has none does not. `cores` are by role."""
    choices = {
        step: [
            leg for leg in legs_of(step, profile) if leg.latency_ns or not workload.needs_latency
        ]
        for step in workload.steps
    }
    found: list[Variant] = []
    excluded = {}
    for request in workload.classes:
        for alternative in request.alternatives:
            key, steps = (request.name, alternative.name), list(dict.fromkeys(alternative.steps))
            if lacking := [step for step in steps if not choices[step]]:
                excluded[key] = Exclusion(_gap(lacking[0], profile), is_gap=True)
                continue
            own = [
                _variant(request, alternative, dict(zip(steps, legs, strict=True)), cores)
                for legs in _combinations([choices[step] for step in steps])
            ]
            found += (allowed := [each for each in own if not _breach(each, workload)])
            if not allowed:
                quickest = min(own, key=lambda each: each.p99_ns or each.latency_ns or 0)
                excluded[key] = Exclusion(_breach(quickest, workload) or "", is_gap=False)
    return found, excluded


def _combinations(choices: list[list[Leg]]) -> list[tuple[Leg, ...]]:
    """All, if they are few. Else the quickest, each transport throughout, and the highest peaks."""
    if math.prod(map(len, choices)) <= MAX_VARIANTS:
        return list(product(*choices))
    quickest = tuple(min(legs, key=lambda leg: leg.latency_ns or math.inf) for legs in choices)
    throughout = (
        tuple(max(legs, key=lambda leg: leg.resource.transport == name) for legs in choices)
        for name in sorted({leg.resource.transport for legs in choices for leg in legs})
    )
    return list(
        islice((quickest, *throughout, *islice(product(*choices), MAX_VARIANTS)), MAX_VARIANTS)
    )
