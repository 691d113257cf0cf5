"""Where a run's calls go: to one place, or wherever their flows are steered."""

from dataclasses import dataclass, field
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.errors import InputError
from offpath_bench.apps.site import Needs
from offpath_paths.plan_format import Plan

HOST, SOC, SOC_DMA, CLIENT = ALTERNATIVES = ("host", "soc", "soc-dma", "client")
#: All flows start on the host.
STEERED = "steered"


@dataclass(frozen=True)
class Way:
    name: str
    #: The rest is for a plan. This is its text.
    plan: str | None = None
    shares: dict[str, float] = field(default_factory=dict)

    @property
    def needs(self) -> Needs:
        by_dma = self.name == SOC_DMA or self.shares.get(SOC_DMA, 0) > self.shares.get(SOC, 0)
        planned_soc = bool(self.shares.keys() & {SOC, SOC_DMA})
        return Needs(self.name in (SOC, SOC_DMA, STEERED) or planned_soc, by_dma)

    @property
    def place(self) -> str | None:
        return self.name.removesuffix("-dma") if self.name in ALTERNATIVES else None


def planned(plan: Plan, file: Path, app: str) -> Way:
    """Raises `InputError` if it is a plan for something else."""
    listed = next((each.alternatives for each in plan.requests if each.name == app), [])
    if not listed or any(each.share and each.name not in ALTERNATIVES for each in listed):
        raise InputError(
            f'{file} is no plan for {app}. Make one with "offpath app {app} --plan auto".'
        )
    # One without a share is still there for flows to be steered to.
    usable = (each for each in listed if each.name in ALTERNATIVES and not each.excluded)
    return Way(PLANNED, plan.model_dump_json(), {each.name: each.share for each in usable})
