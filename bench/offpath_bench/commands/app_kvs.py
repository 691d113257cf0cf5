"""`offpath app kvs`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from offpath.errors import InputError
from offpath_bench import terminal
from offpath_bench.apps.kvs import running, ways
from offpath_bench.apps.kvs.workloads import read_traffics
from offpath_bench.apps.running import AUTO, plan_file_of
from offpath_bench.commands import app
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags
from offpath_bench.commands.run import new_directory
from offpath_bench.testbed import load_testbed
from offpath_paths.plan_file import load_plan
from offpath_paths.planning import kvs_workload
from offpath_paths.planning.kvs_workload import ALTERNATIVES, Settings

_MAX_DEPTH = 256
_SETTING_FLAGS = {str(each.key): kvs_workload.help_of(each) for each in kvs_workload.SETTINGS}

Many = list[str] | None


def kvs(
    testbed: TestbedOption = "local",
    workload: Annotated[
        Many,
        typer.Option(
            metavar="NAME|FILE",
            help="YCSB's a, b, c, d or f, one of its property files, or a .toml file with a [kvs] "
            "table. Repeatable. Default: the plan's, or kvs.",
        ),
    ] = None,
    files: Annotated[
        Many, typer.Option("-P", metavar="FILE", help="As in YCSB: more properties. Repeatable.")
    ] = None,
    overrides: Annotated[
        Many, typer.Option("-p", metavar="KEY=VALUE", help="As in YCSB: one property. Repeatable.")
    ] = None,
    plan: app.PlanOption = None,
    alternative: Annotated[Many, app.alternative_option(ALTERNATIVES)] = None,
    history: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also record each alternative's ops on a few contended keys, as JSON lines, and "
            "fail unless they are linearizable.",
        ),
    ] = None,
    only_history: Annotated[
        bool, typer.Option("--only-history", help="With --history: time nothing.")
    ] = False,
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Measure the key-value store: each way to serve a Get, and a plan's combination of them."""
    settings, timing = (Flags.among(typed, keys) for keys in (_SETTING_FLAGS, app.SCHEDULE_FLAGS))
    schedule, machines = app.read_schedule(timing), load_testbed(testbed)
    if (schedule.depth or 0) > _MAX_DEPTH:
        timing.refuse("depth", f"a client of the store has at most {_MAX_DEPTH} ops in flight")
    if only_history and not history:
        raise InputError("--only-history needs --history FILE")
    chosen = list(map(ways.single, app.alternatives(alternative, ALTERNATIVES, plan)))
    base = Settings()
    if plan not in (None, AUTO):
        file = plan_file_of(plan)
        chosen.append(ways.planned(load_plan(file), file))
        # Its transport is the default only on a testbed that has it, which `site_on` finds out.
        base = replace(chosen[-1].made_for or base, transport=None)
    traffics = read_traffics(workload or (), files or (), overrides or (), settings, base)
    if plan == AUTO and traffics[1:]:
        raise InputError(f"--plan {AUTO} makes one plan, so it takes one workload")
    directory = out or new_directory(f"{machines.name}-kvs")
    with terminal.interruptible(partial(app.kept, directory)):
        job = running.Job(traffics, chosen, schedule, plan == AUTO, history, not only_history)
        running.measure(machines, job, directory)
        app.conclude(directory, with_report=not no_report)


add_flags(kvs, _SETTING_FLAGS | app.SCHEDULE_FLAGS, str | None)
