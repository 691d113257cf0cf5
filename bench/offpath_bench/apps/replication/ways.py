"""The ways to carry the log that a run compares: single alternatives, and a plan's combination."""

from dataclasses import dataclass, field
from pathlib import Path

from offpath.app_columns import PLANNED
from offpath.errors import InputError
from offpath.tables import Table
from offpath_bench.apps.site import Needs
from offpath_paths.plan_format import Plan
from offpath_paths.planning import replication_workload
from offpath_paths.planning.replication_workload import ALTERNATIVES, CLASS, DIRECT, Settings


@dataclass(frozen=True)
class Way:
    name: str
    #: Those that are meant to carry its chunks.
    alternatives: tuple[str, ...]
    #: The rest is for a plan. This is its text.
    plan: str | None = None
    shares: dict[str, str] = field(default_factory=dict)
    made_for: Settings | None = None
    chunk_bytes: int | None = None

    @property
    def needs(self) -> Needs:
        return Needs(self.alternatives != (DIRECT,), "soc-dma" in self.alternatives)


def single(alternative: str) -> Way:
    return Way(alternative, (alternative,))


def planned(plan: Plan, file: Path) -> Way:
    """Raises `InputError` if it is a plan for something else."""
    listed = next((each.alternatives for each in plan.requests if each.name == CLASS), [])
    used = [each for each in listed if each.share]
    if not used or not all(each.name in ALTERNATIVES and each.steps for each in used):
        raise InputError(
            f'{file} is no plan for replication. Make one with "offpath app replication --plan '
            'auto", or for the workload replication.'
        )
    workload = Table(plan.workload or {}, str(file), "workload.")
    return Way(
        PLANNED,
        tuple(each.name for each in used),
        plan.model_dump_json(),
        {CLASS: " + ".join(f"{each.share:.1%} {each.name}" for each in used)},
        replication_workload.read_settings(workload.table("replication")),
        used[0].steps[0].size_bytes,
    )
