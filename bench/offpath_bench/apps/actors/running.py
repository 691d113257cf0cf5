"""A whole run of an actor application: from a testbed and what is asked of it to results."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from offpath import store
from offpath.errors import InputError, OffpathError
from offpath_bench import terminal
from offpath_bench.apps import running
from offpath_bench.apps.actors import ways
from offpath_bench.apps.actors.applications import Analytics, Application
from offpath_bench.apps.actors.groups import Setup, obstacle
from offpath_bench.apps.actors.replies import PROGRAM
from offpath_bench.apps.actors.runner import Probe, Runner, Trial
from offpath_bench.apps.actors.ways import HOST, SOC, Way
from offpath_bench.apps.actors.workload import workload_of
from offpath_bench.apps.program import Processes
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.schedule import Schedule
from offpath_bench.apps.site import Site
from offpath_bench.launcher import NodeError
from offpath_bench.request import Parameters
from offpath_bench.sweep import Sweeper
from offpath_bench.testbed import Testbed

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    application: Application
    ways: Sequence[Way]
    schedule: Schedule
    #: Whether to measure the handlers and the paths first, and add a way that follows the plan.
    makes_plan: bool = False
    transport: str | None = None
    threads: int | None = None
    directory: str | None = None


def _require_pattern(site: Site, pattern: str) -> None:
    processes = Processes(PROGRAM, site.fleet)
    try:
        agent = processes.only_on([site.host])[site.host]
        if problem := agent.call("checking", "pattern", pattern=pattern).get("problem"):
            raise InputError(f"--match: {problem}")
    finally:
        processes.stop()


def _setup(site: Site, job: Job) -> Setup:
    application, parameters = job.application, job.application.parameters
    groups = parameters.get("replicas") or parameters.get("participants") or 1
    return Setup(
        application.settings(site) | {"app": application.name, "groups": groups},
        job.threads or min(site.server_threads(), len(application.actors)),
        groups,
        job.directory or ("/dev/shm" if site.host.guest else "/var/tmp"),
    )


def _timings(job: Job) -> list[Parameters]:
    return list(job.schedule.points(1, job.schedule.depth or job.application.usual_depth))


def _has_shares(job: Job) -> bool:
    return any("load_share" in each for each in _timings(job))


def _probe(site: Site, job: Job, runner: Runner, wanted: Iterable[Way]) -> dict[str, Probe]:
    """A way that fails is left out, and fails again in its turn."""
    depth = job.schedule.depth or job.application.usual_depth
    point = _timings(job)[-1] | {"mode": "throughput", "depth": depth}
    probes = {}
    for way in wanted:
        if not obstacle(site, way):
            terminal.tell(f"Probing {way.name}.")
            try:
                probes[way.name] = runner.probe(way, point)
            except NodeError as error:
                _log.warning("%s", error)
    return probes


def _trials(site: Site, job: Job, setup: Setup, way: Way) -> list[Trial]:
    shared = {
        "app": job.application.name,
        "alternative": way.name,
        "transport": site.transport,
        "server_threads": setup.threads,
        **job.application.parameters,
    }
    timings, target = _timings(job), site.soc if way.needs.soc and site.soc else site.host
    return [
        Trial(
            way,
            AppPoint(shared | timing, site.clients[:1], target, job.schedule.label, way.choices),
            timing is timings[-1],
        )
        for timing in timings
    ]


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    application = job.application
    wants_soc = job.makes_plan or any(way.needs.soc for way in job.ways)
    with running.site_for(PROGRAM, testbed, application.name, job.transport, wants_soc) as site:
        if job.makes_plan and (reason := obstacle(site, Way(SOC))):
            raise InputError(f"--plan {running.AUTO} needs a SoC for the actors: {reason}")
        if isinstance(application, Analytics):
            _require_pattern(site, application.pattern)
        run, setup, chosen = (
            running.run_on(site, application.name),
            _setup(site, job),
            list(job.ways),
        )
        runner = Runner(site, application, setup)
        with store.create(directory, run) as writer:
            probes = _probe(site, job, runner, map(Way, (HOST, SOC) * job.makes_plan))
            if job.makes_plan:
                if not {HOST, SOC} <= probes.keys():
                    raise OffpathError("the handlers could not be timed, so there is no plan")
                workload, file = (
                    workload_of(site, application, setup.threads, probes),
                    directory / running.PLAN_FILE,
                )
                store.write_run(directory, run.model_copy(update={"workload": workload.content}))
                sweeper = Sweeper(site.fleet, run.id, writer)
                plan = running.measure_plan(site, sweeper, workload, job.schedule.repeat, file)
                chosen.append(ways.planned(plan, file, application.name, application.actors))
            unprobed = [way for way in chosen if _has_shares(job) and way.name not in probes]
            probes |= _probe(site, job, runner, unprobed)
            peaks = (probes[way.name].ops_per_s for way in chosen if way.name in probes)
            runner.peak_per_s = min(peaks, default=None)
            trials = [_trials(site, job, setup, way) for way in chosen]
            try:
                order = running.interleaved(trials, job.schedule.repeat)
                running.run_in_order(order, runner.run, Recorder(testbed, run.id, writer))
            finally:
                runner.stop()
