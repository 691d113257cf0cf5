"""The steps that every application's run takes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

from offpath.records import Run
from offpath.results import Results
from offpath_bench import measuring, terminal
from offpath_bench.apps.program import Program
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.site import Site, require_suitable, site_on
from offpath_bench.outcome import Outcome
from offpath_bench.progress import Progress
from offpath_bench.suite import no_suite
from offpath_bench.sweep import Sweeper
from offpath_bench.testbed import Testbed
from offpath_paths.plan_format import Plan
from offpath_paths.planning.workload import Workload

PLAN_FILE = "plan.json"
#: In place of a plan's file.
AUTO = "auto"


class _HasPoint(Protocol):
    @property
    def point(self) -> AppPoint: ...


_Trial = TypeVar("_Trial", bound=_HasPoint)


@contextmanager
def site_for(
    program: Program, testbed: Testbed, who: str, transport: str | None, wants_soc: bool
) -> Iterator[Site]:
    require_suitable(testbed, who)
    has_soc = wants_soc and "soc" in testbed.roles
    with measuring.fleet_on(testbed, ["client-host"], ["soc"] * has_soc) as fleet:
        yield site_on(program, fleet, transport, has_soc, None)


def run_on(site: Site, app: str) -> Run:
    nodes = measuring.machines_of(site.fleet)
    return Run(origin=f"app {app}", testbed=site.fleet.testbed.content, nodes=nodes)


def plan_file_of(given: str) -> Path:
    return Path(given) / PLAN_FILE if Path(given).is_dir() else Path(given)


def measure_plan(site: Site, sweeper: Sweeper, workload: Workload, repeat: int, file: Path) -> Plan:
    """Measures what the workload needs, into the results that `file` is to lie in."""
    from offpath_paths.plan import make_plan
    from offpath_paths.plan_file import write_plan

    terminal.tell("Measuring the paths for a plan.")
    # The model gives the same figures each time.
    suite = replace(no_suite(), repeat=1 if site.is_emulated else repeat)
    measuring.sweep(site.fleet, sweeper, suite, workload, file.parent)
    site.fleet.close_links()
    plan = make_plan(Results(file.parent), workload)
    write_plan(plan, file)
    return plan


def interleaved(groups: Sequence[Sequence[_Trial]], repeat: int) -> list[tuple[_Trial, int]]:
    """Every trial runs once before any runs again, and the groups take turns to go first."""
    return [
        (trial, repetition)
        for repetition in range(repeat)
        for group in groups[:: -1 if repetition % 2 else 1]
        for trial in group
    ]


def run_in_order(
    order: Sequence[tuple[_Trial, int]], run: Callable[[_Trial], Outcome], recorder: Recorder
) -> None:
    with Progress(sum(trial.point.planned_ns for trial, _ in order), len(order)) as progress:
        for trial, repetition in order:
            if not recorder.is_settled(trial.point):
                progress.begin(str(trial.point))
                recorder.add(trial.point, repetition, run(trial))
            progress.finish(trial.point.planned_ns)
