"""A whole run of the store: from a testbed and what is asked of it to a results directory."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from offpath import store
from offpath.records import Run
from offpath.results import Results
from offpath.tables import Table
from offpath_bench import measuring, terminal
from offpath_bench.apps.kvs import history, trials, ways
from offpath_bench.apps.kvs.runner import Runner
from offpath_bench.apps.kvs.site import Site, require_suitable, site_on
from offpath_bench.apps.kvs.traffic import Traffic
from offpath_bench.apps.kvs.ways import Needs, Way
from offpath_bench.apps.recording import Recorder
from offpath_bench.apps.schedule import Schedule
from offpath_bench.progress import Progress
from offpath_bench.suite import no_suite
from offpath_bench.sweep import Sweeper
from offpath_bench.testbed import Testbed
from offpath_paths.planning.workload import Workload, parse_workload

PLAN_FILE = "plan.json"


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


def _make_plan(
    site: Site, sweeper: Sweeper, workload: Workload, repeat: int, directory: Path
) -> Way:
    from offpath_paths.plan import make_plan
    from offpath_paths.plan_file import write_plan

    terminal.tell("Measuring the paths for a plan.")
    # The model gives the same figures each time.
    suite = replace(no_suite(), repeat=1 if site.is_emulated else repeat)
    measuring.sweep(site.fleet, sweeper, suite, workload, directory)
    site.fleet.close_links()
    plan = make_plan(Results(directory), workload)
    write_plan(plan, directory / PLAN_FILE)
    return ways.planned(plan, directory / PLAN_FILE)


def _order(site: Site, job: Job) -> list[tuple[trials.Trial, int]]:
    """Every point runs once before any runs again, and the ways take turns to go first."""
    groups = [g for each in job.traffics for g in trials.timed(site, each, job.ways, job.schedule)]
    order = [
        (trial, repetition)
        for repetition in range(job.schedule.repeat if job.is_timed else 0)
        for group in groups[:: -1 if repetition % 2 else 1]
        for trial in group
    ]
    for traffic in job.traffics if job.history else ():
        order += [(trial, 0) for trial in trials.checked(site, traffic, job.ways, job.schedule)]
    return order


def _run_trials(site: Site, job: Job, recorder: Recorder) -> None:
    order = _order(site, job)
    with ExitStack() as stack:
        file = stack.enter_context(history.create(job.history)) if job.history else None
        runner = Runner(site, file)
        stack.callback(runner.stop)
        planned_ns = sum(trial.point.planned_ns for trial, _ in order)
        progress = stack.enter_context(Progress(planned_ns, len(order)))
        for trial, repetition in order:
            if not recorder.is_settled(trial.point):
                progress.begin(str(trial.point))
                recorder.add(trial.point, repetition, runner.run(trial))
            progress.finish(trial.point.planned_ns)


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    require_suitable(testbed)
    if job.history:
        history.require_new(job.history)
    has_soc = "soc" in testbed.roles and (job.makes_plan or any(w.needs.soc for w in job.ways))
    with measuring.fleet_on(testbed, ["client-host"], ["soc"] * has_soc) as fleet:
        planned = next((way.made_for.transport for way in job.ways if way.made_for), None)
        site = site_on(fleet, job.traffics[0].settings.transport, has_soc, planned)
        job = replace(job, traffics=[_settled(site, each) for each in job.traffics])
        for way, traffic in product(job.ways, job.traffics):
            ways.warn_of_misfit(way, traffic.settings, site.transport)
        workload = _workload(site, job.traffics[0]) if job.makes_plan else None
        run = Run(origin="app kvs", testbed=testbed.content, nodes=measuring.machines_of(fleet))
        run.workload = workload.content if workload else None
        with store.create(directory, run) as writer:
            if workload:
                sweeper = Sweeper(fleet, run.id, writer)
                way = _make_plan(site, sweeper, workload, job.schedule.repeat, directory)
                job = replace(job, ways=[*job.ways, way])
            _run_trials(site, job, Recorder(testbed, run.id, writer))
