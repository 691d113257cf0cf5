"""A whole run of replication: from a testbed and what is asked of it to a results directory."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from offpath import store
from offpath.records import Run
from offpath.tables import Table
from offpath_bench import measuring
from offpath_bench.apps import running
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.replication import ways
from offpath_bench.apps.replication.chain import Setup
from offpath_bench.apps.replication.replies import PROGRAM
from offpath_bench.apps.replication.runner import Runner, Trial
from offpath_bench.apps.replication.ways import Way
from offpath_bench.apps.schedule import Schedule
from offpath_bench.apps.site import Needs, Site, require_suitable, site_on
from offpath_bench.request import Parameters
from offpath_bench.sweep import Sweeper
from offpath_bench.testbed import Testbed
from offpath_paths.planning.replication_workload import Settings
from offpath_paths.planning.workload import Workload, parse_workload

CHUNK_BYTES = 256 * 2**10
_LOG_BYTES = 64 * 2**20
#: The lab's guests are slow, and keep their files in memory.
_LAB_LOG_BYTES = 2**20

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    ways: Sequence[Way]
    sizes: Sequence[int]
    ratios: Sequence[float]
    #: Its compression ratio is not used.
    settings: Settings
    schedule: Schedule
    replicas: int = 1
    log_bytes: int | None = None
    directory: str | None = None
    #: Whether to measure the paths first, and add a way for each ratio that follows its plan.
    makes_plan: bool = False


def _setup(site: Site, job: Job) -> Setup:
    card, in_lab = site.fleet.testbed.card, bool(site.host.guest)
    return Setup(
        job.replicas,
        job.settings.soc_threads or (site.server_threads() if site.soc else 1),
        job.log_bytes or (_LAB_LOG_BYTES if in_lab else _LOG_BYTES),
        job.directory or ("/dev/shm" if in_lab or site.is_emulated else "/var/tmp"),
        card.spec["soc"].get("deflate_rate") if card else None,
    )


def _workload(site: Site, job: Job, setup: Setup, ratio: float) -> Workload:
    """With only the alternatives that can run here."""
    settings = replace(
        job.settings,
        compression_ratio=ratio,
        transport=site.transport,
        soc_threads=0 if site.obstacle(Needs(soc=True, dma=False)) else setup.soc_threads,
        dma=job.settings.dma and not site.obstacle(Needs(soc=True, dma=True)),
    )
    return parse_workload(Table({"replication": settings.as_table()}, "the workload"))


def _trials(site: Site, job: Job, setup: Setup, by_ratio: Mapping[float, Way]) -> list[list[Trial]]:
    """A list for each way. Single alternatives take the plan's chunks, unless a size is given."""
    groups: dict[str, list[Trial]] = {}
    for ratio, size, timing in product(job.ratios, job.sizes, job.schedule.points(1, 1)):
        rivals = [*job.ways, *filter(None, [by_ratio.get(ratio)])]
        planned = next((way.chunk_bytes for way in rivals if way.chunk_bytes), CHUNK_BYTES)
        for way in rivals:
            parameters: Parameters = {
                "app": "replication",
                "alternative": way.name,
                "transport": site.transport,
                "size_bytes": size,
                "data_ratio": ratio,
                "replicas": setup.replicas,
                "chunk_bytes": way.chunk_bytes or job.settings.chunk_bytes or planned,
                "log_bytes": setup.log_bytes,
                **({"soc_threads": setup.soc_threads} if way.needs.soc else {}),
                **{column: value for column, value in timing.items() if column != "depth"},
            }
            point = AppPoint(
                parameters, [site.host], site.clients[0], job.schedule.label, way.shares
            )
            groups.setdefault(way.name, []).append(Trial(way, point))
    return list(groups.values())


def _warn_of_misfit(made_for: Settings, site: Site, job: Job, setup: Setup) -> None:
    differing = {
        f"a compression ratio of {made_for.compression_ratio:g}": list(job.ratios)
        != [made_for.compression_ratio],
        f"{made_for.transport}": made_for.transport not in (None, site.transport),
        f"{made_for.soc_threads} threads on the SoC": made_for.soc_threads
        not in (None, 0, setup.soc_threads),
    }
    if parts := [what for what, differs in differing.items() if differs]:
        _log.warning("the plan is for %s. --plan auto makes one to fit.", "; ".join(parts))


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    require_suitable(testbed, "replication")
    has_soc = "soc" in testbed.roles and (job.makes_plan or any(w.needs.soc for w in job.ways))
    made_for = next((way.made_for for way in job.ways if way.made_for), None)
    with measuring.fleet_on(testbed, ["client-host"], ["soc"] * has_soc) as fleet:
        preferred = made_for.transport if made_for else None
        site = site_on(PROGRAM, fleet, job.settings.transport, has_soc, preferred)
        setup = _setup(site, job)
        if made_for:
            _warn_of_misfit(made_for, site, job, setup)
        workloads = {r: _workload(site, job, setup, r) for r in job.ratios if job.makes_plan}
        run = Run(origin="app replication", testbed=testbed.content)
        run.nodes = measuring.machines_of(fleet)
        run.workload = next((each.content for each in workloads.values()), None)
        with store.create(directory, run) as writer:
            sweeper, planned = Sweeper(fleet, run.id, writer), {}
            for ratio, workload in workloads.items():
                file = directory / (f"plan-{ratio:g}.json" if job.ratios[1:] else running.PLAN_FILE)
                plan = running.measure_plan(site, sweeper, workload, job.schedule.repeat, file)
                planned[ratio] = ways.planned(plan, file)
            order = running.interleaved(_trials(site, job, setup, planned), job.schedule.repeat)
            runner = Runner(site, setup)
            try:
                running.run_in_order(order, runner.run, Recorder(testbed, run.id, writer))
            finally:
                runner.stop()
