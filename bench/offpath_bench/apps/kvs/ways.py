"""The ways to serve Gets that a run compares: single alternatives, and a plan's combination."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.errors import InputError
from offpath.tables import Table
from offpath.words import DMA_TRANSPORTS
from offpath_bench.apps.site import Needs
from offpath_paths.plan_format import Plan
from offpath_paths.planning import kvs_workload
from offpath_paths.planning.kvs_workload import GET_CLASSES, HOST_ALTERNATIVES, Settings

#: The store's threads only limit a plan, and a missing DMA shows as a skipped point.
_NOT_COMPARED = ("server_threads", "transport", "dma")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Way:
    name: str
    #: Those that are meant to serve its Gets.
    alternatives: tuple[str, ...]
    #: The rest is for a plan. This is its text.
    plan: str | None = None
    #: Each Get class's shares, in words.
    shares: dict[str, str] = field(default_factory=dict)
    #: What it was made for, if it says.
    made_for: Settings | None = None
    transports: frozenset[str] = frozenset()

    @property
    def needs(self) -> Needs:
        on_soc = any(name not in HOST_ALTERNATIVES for name in self.alternatives)
        return Needs(on_soc, any(name.endswith("-dma") for name in self.alternatives))

    @property
    def is_all_on_soc(self) -> bool:
        """A plan's router may move any share to the host."""
        return not self.plan and self.needs.soc

    @property
    def uses_cache(self) -> bool:
        """A plan's router may turn to the cache when the load is light."""
        return self.needs.soc if self.plan else self.name in kvs_workload.CACHE_ALTERNATIVES

    @property
    def store(self) -> tuple[Needs, bool]:
        """Ways share one only if this is the same: in a full cache, each Put costs a refill."""
        return self.needs, self.uses_cache


def single(alternative: str) -> Way:
    return Way(alternative, (alternative,))


def _made_for(plan: Plan, file: Path) -> Settings | None:
    if "kvs" not in (plan.workload or {}):
        return None
    return kvs_workload.read_settings(Table(plan.workload, str(file), "workload.").table("kvs"))


def planned(plan: Plan, file: Path) -> Way:
    """Raises `InputError` if it is a plan for something else."""
    classes = {each.name: each.alternatives for each in plan.requests}
    remedy = 'Make one with "offpath app kvs --plan auto", or for the workload kvs.'
    for name in GET_CLASSES:
        if name not in classes:
            raise InputError(f'{file} has no class "{name}", so it is not for this store. {remedy}')
        for each in classes[name]:
            if each.name not in kvs_workload.ALTERNATIVES:
                raise InputError(f'{file}: the store has no alternative "{each.name}". {remedy}')
    used = {name: [each for each in classes[name] if each.share] for name in GET_CLASSES}
    chosen = [each for its in used.values() for each in its]
    return Way(
        PLANNED,
        tuple(dict.fromkeys(each.name for each in chosen)),
        plan.model_dump_json(),
        {n: " + ".join(f"{e.share:.1%} {e.name}" for e in its) for n, its in used.items()},
        _made_for(plan, file),
        frozenset(step.transport for each in chosen for step in each.steps),
    )


def warn_of_misfit(way: Way, settings: Settings, transport: str) -> None:
    differing = []
    for each in kvs_workload.SETTINGS:
        if way.made_for and each.key not in _NOT_COMPARED:
            values = (getattr(one, each.column) for one in (way.made_for, settings))
            then, now = ("as by default" if v is None else each.show(v) for v in values)
            differing += [f"{each.key} {then}, not {now}"] * (then != now)
    others = way.transports - {transport, *DMA_TRANSPORTS}
    differing += [f"{name}, not {transport}" for name in sorted(others)]
    if differing:
        _log.warning("the plan is for %s. --plan auto makes one to fit.", "; ".join(differing))
