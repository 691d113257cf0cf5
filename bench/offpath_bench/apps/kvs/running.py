"""A whole run of the store: from a testbed and what is asked of it to a results directory."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from offpath import store
from offpath.records import Run
from offpath.tables import Table
from offpath_bench import measuring
from offpath_bench.apps import running
from offpath_bench.apps.kvs import history, trials, ways
from offpath_bench.apps.kvs.replies import PROGRAM
from offpath_bench.apps.kvs.runner import Runner
from offpath_bench.apps.kvs.traffic import Traffic
from offpath_bench.apps.kvs.ways import Way
from offpath_bench.apps.recording import Recorder
from offpath_bench.apps.schedule import Schedule
from offpath_bench.apps.site import Needs, Site, require_suitable, site_on
from offpath_bench.sweep import Sweeper
from offpath_bench.testbed import Testbed
from offpath_paths.planning.workload import Workload, parse_workload


@dataclass(frozen=True)
class Job:
    #: They share their transport.
    traffics: Sequence[Traffic]
    ways: Sequence[Way]
    schedule: Schedule
    #: Whether to measure the paths first, and add a way that follows the plan made from them.
    makes_plan: bool = False
    history: Path | None = None
    is_timed: bool = True


def _settled(site: Site, traffic: Traffic) -> Traffic:
    threads = traffic.settings.server_threads or site.server_threads()
    return replace(traffic, settings=replace(traffic.settings, server_threads=threads))


def _workload(site: Site, traffic: Traffic) -> Workload:
    """With only the alternatives that can run here."""
    settings = replace(traffic.settings, transport=site.transport)
    if site.obstacle(Needs(soc=True, dma=False)):
        settings = replace(settings, soc_memory_bytes=0)
    if site.obstacle(Needs(soc=True, dma=True)):
        settings = replace(settings, dma=False)
    return parse_workload(Table(traffic.goal | {"kvs": settings.as_table()}, "the workload"))


def _order(site: Site, job: Job) -> list[tuple[trials.Trial, int]]:
    groups = [g for each in job.traffics for g in trials.timed(site, each, job.ways, job.schedule)]
    order = running.interleaved(groups, job.schedule.repeat if job.is_timed else 0)
    for traffic in job.traffics if job.history else ():
        order += [(trial, 0) for trial in trials.checked(site, traffic, job.ways, job.schedule)]
    return order


def _run_trials(site: Site, job: Job, recorder: Recorder) -> None:
    order = _order(site, job)
    with ExitStack() as stack:
        file = stack.enter_context(history.create(job.history)) if job.history else None
        runner = Runner(site, file)
        stack.callback(runner.stop)
        running.run_in_order(order, runner.run, recorder)


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    require_suitable(testbed, "the store")
    if job.history:
        history.require_new(job.history)
    has_soc = "soc" in testbed.roles and (job.makes_plan or any(w.needs.soc for w in job.ways))
    with measuring.fleet_on(testbed, ["client-host"], ["soc"] * has_soc) as fleet:
        planned = next((way.made_for.transport for way in job.ways if way.made_for), None)
        site = site_on(PROGRAM, fleet, job.traffics[0].settings.transport, has_soc, planned)
        job = replace(job, traffics=[_settled(site, each) for each in job.traffics])
        for way, traffic in product(job.ways, job.traffics):
            ways.warn_of_misfit(way, traffic.settings, site.transport)
        workload = _workload(site, job.traffics[0]) if job.makes_plan else None
        run = Run(origin="app kvs", testbed=testbed.content, nodes=measuring.machines_of(fleet))
        run.workload = workload.content if workload else None
        with store.create(directory, run) as writer:
            if workload:
                sweeper, file = Sweeper(fleet, run.id, writer), directory / running.PLAN_FILE
                plan = running.measure_plan(site, sweeper, workload, job.schedule.repeat, file)
                job = replace(job, ways=[*job.ways, ways.planned(plan, file)])
            _run_trials(site, job, Recorder(testbed, run.id, writer))
