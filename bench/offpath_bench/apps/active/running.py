"""A whole run of the hash table or the tree: from a testbed and what is asked of it to results."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from offpath import store
from offpath.errors import InputError
from offpath_bench.apps import running
from offpath_bench.apps.active import ways
from offpath_bench.apps.active.nodes import Setup, obstacle
from offpath_bench.apps.active.replies import PROGRAM
from offpath_bench.apps.active.runner import Runner, Trial
from offpath_bench.apps.active.ways import HOST, Way
from offpath_bench.apps.active.workload import workload_of
from offpath_bench.apps.recording import AppPoint, Recorder
from offpath_bench.apps.schedule import Schedule
from offpath_bench.apps.site import Site
from offpath_bench.sweep import Sweeper
from offpath_bench.testbed import Testbed

MOST_DEPTH = 64
_VALUE_BYTES = {"hash-table": 64, "btree": 8}
#: At most: the hash table's buckets and its log, or the tree's half-full nodes.
_BYTES_PER_KEY = {"hash-table": 64 + 8 * 88, "btree": 35}
_LOG_ITEMS_PER_KEY = 4


@dataclass(frozen=True)
class Job:
    app: str
    ways: Sequence[Way]
    schedule: Schedule
    keys: int
    skew: float
    write_share: float
    functions: Sequence[int]
    #: Whether to measure the function and the paths first, and add a way that follows the plan.
    makes_plan: bool = False
    transport: str | None = None
    server_threads: int | None = None


def _setup(site: Site, job: Job, functions: int) -> Setup:
    log_items = max(_LOG_ITEMS_PER_KEY * job.keys, 2**14 if site.host.guest else 2**20)
    settings = {"app": job.app, "keys": job.keys, "skew": job.skew, "write_share": job.write_share}
    return Setup(
        settings | {"functions": functions, "log_items": log_items},
        job.server_threads or site.server_threads(),
        job.schedule.threads or site.client_threads(),
    )


def _trials(site: Site, job: Job, way: Way, functions: int) -> list[Trial]:
    setup = _setup(site, job, functions)
    shares = {"read": 1 - job.write_share, "update": job.write_share}
    shared = {
        "app": job.app,
        "alternative": way.name,
        "transport": site.transport,
        "server_threads": setup.server_threads,
        "operations": ", ".join(f"{op} {100 * each:.4g}%" for op, each in shares.items() if each),
        "keys": job.keys,
        "size_bytes": _VALUE_BYTES[job.app],
        "distribution": "zipfian" if job.skew else "uniform",
        "skew": job.skew,
        "functions": functions,
    }
    target = site.soc if way.place == "soc" and site.soc else site.host
    split = " + ".join(f"{share:.0%} {name}" for name, share in way.shares.items() if share)
    settings = {job.app: f"{split} at first"} if split else {}
    return [
        Trial(
            way,
            setup,
            AppPoint(shared | timing, site.clients[:1], target, job.schedule.label, settings),
        )
        for timing in job.schedule.points(setup.client_threads, job.schedule.depth or MOST_DEPTH)
    ]


def measure(testbed: Testbed, job: Job, directory: Path) -> None:
    store.require_unused(directory)
    wants_soc = job.makes_plan or any(way.needs.soc for way in job.ways)
    with running.site_for(PROGRAM, testbed, job.app, job.transport, wants_soc) as site:
        if problem := site.lack_of_memory(job.app, {site.host: job.keys * _BYTES_PER_KEY[job.app]}):
            raise InputError(f"--keys: {problem}")
        if job.makes_plan and (reason := obstacle(site, Way(HOST))):
            raise InputError(f"--plan {running.AUTO} cannot time the function: {reason}")
        run, runner, chosen = running.run_on(site, job.app), Runner(site), list(job.ways)
        workload = workload_of(site, _setup(site, job, 1), runner) if job.makes_plan else None
        run.workload = workload.content if workload else None
        with store.create(directory, run) as writer:
            if workload:
                file, sweeper = directory / running.PLAN_FILE, Sweeper(site.fleet, run.id, writer)
                plan = running.measure_plan(site, sweeper, workload, job.schedule.repeat, file)
                chosen.append(ways.planned(plan, file, job.app))
            trials = [_trials(site, job, way, count) for way in chosen for count in job.functions]
            try:
                order = running.interleaved(trials, job.schedule.repeat)
                running.run_in_order(order, runner.run, Recorder(testbed, run.id, writer))
            finally:
                runner.stop()
