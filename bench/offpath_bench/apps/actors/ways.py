"""Where a run lets the actors be: on the host, on the SoC, or wherever the runtime puts them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.errors import InputError
from offpath.words import DMA_TRANSPORTS
from offpath_bench.apps.site import Needs
from offpath_paths.plan_format import Plan

HOST, SOC, ADAPTIVE = ALTERNATIVES = ("host", "soc", "adaptive")
#: The class of a plan that says how the SoC reaches its host.
CHANNEL = "channel"


@dataclass(frozen=True)
class Way:
    name: str
    #: The rest is for a plan. This is its text.
    plan: str | None = None
    choices: dict[str, str] = field(default_factory=dict)
    partner_transport: str | None = None

    @property
    def needs(self) -> Needs:
        return Needs(self.name != HOST, self.partner_transport in DMA_TRANSPORTS)

    @property
    def moves(self) -> bool:
        return self.name not in (HOST, SOC)


def planned(plan: Plan, file: Path, app: str, actors: Collection[str]) -> Way:
    """Raises `InputError` if it is a plan for something else."""
    chosen = {
        request.name: max(request.alternatives, key=lambda each: each.share)
        for request in plan.requests
        if request.name in (*actors, CHANNEL)
    }
    if CHANNEL not in chosen or not chosen[CHANNEL].steps or len(chosen) == 1:
        raise InputError(
            f'{file} is no plan for {app}. Make one with "offpath app {app} --plan auto".'
        )
    names = {name: each.name + " at first" * (name != CHANNEL) for name, each in chosen.items()}
    return Way(PLANNED, plan.model_dump_json(), names, chosen[CHANNEL].steps[-1].transport)
