"""`offpath app replication`."""

from dataclasses import replace
from functools import partial
from typing import Annotated

from offpath import units
from offpath.columns import PARAMETER_BY_COLUMN
from offpath.tables import within
from offpath_bench import terminal
from offpath_bench.apps.replication import running, ways
from offpath_bench.apps.running import AUTO, plan_file_of
from offpath_bench.apps.schedule import Schedule
from offpath_bench.commands import app
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags
from offpath_bench.commands.run import new_directory
from offpath_bench.testbed import load_testbed
from offpath_paths.plan_file import load_plan
from offpath_paths.planning import replication_workload
from offpath_paths.planning.replication_workload import ALTERNATIVES, SETTINGS

_SIZES, _RATIOS = (4 * 2**10, 64 * 2**10, 2**20), (1.0, 4.0)
_MODES = ("latency", "throughput")
#: Long enough for a p99 on a quick disk.
_SCHEDULE = Schedule(_MODES, duration_ns=250_000_000)
_RATIO, _REPLICAS, _LOG = (PARAMETER_BY_COLUMN[c] for c in ("data_ratio", "replicas", "log_bytes"))
_WRITE_SIZE = within(1, 64 * 2**20, units.parse_size, "1B to 64MiB")
_SETTING_FLAGS = {str(each.key): each.help for each in SETTINGS if each.key != _RATIO.key}
_OWN_FLAGS = {
    "size": "Of each write; several, with commas. Default: 4KiB,64KiB,1MiB.",
    "compression_ratio": "Of the data; several, with commas. Default: the plan's, or 1,4.",
    "replicas": f"{_REPLICAS.help} They run on the clients. Default: 1.",
    "log_size": f"{_LOG.help} Default: 64MiB, and 1MiB in the lab.",
    "directory": "Where each node keeps its log and files meanwhile. Default: /var/tmp.",
}
_SCHEDULE_FLAGS = {
    "mode": "latency (a write and its fsync) or throughput. Default: both.",
    **{key: app.SCHEDULE_FLAGS[key] for key in ("warmup", "repeat")},
    "duration": "Time measured per repetition, at least. Default: 250ms.",
    "label": "Kept with each point.",
}


def replication(
    testbed: TestbedOption = "local",
    plan: app.PlanOption = None,
    alternative: Annotated[list[str] | None, app.alternative_option(ALTERNATIVES)] = None,
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Measure file replication: each way to carry the log, and a plan's combination of them."""
    given, own, timing = (
        Flags.among(typed, keys) for keys in (_SETTING_FLAGS, _OWN_FLAGS, _SCHEDULE_FLAGS)
    )
    schedule, machines = app.read_schedule(timing, _SCHEDULE), load_testbed(testbed)
    if "load" in schedule.modes:
        timing.refuse("mode", f"replication has {' and '.join(_MODES)}")
    settings = replication_workload.read_settings(given)
    if settings.soc_threads == 0:
        given.refuse("soc_threads", "to leave the SoC out, use --alternative host-direct")
    chosen = list(map(ways.single, app.alternatives(alternative, ALTERNATIVES, plan)))
    ratios = app.listed(own, "compression_ratio", _RATIO.parse)
    if plan not in (None, AUTO):
        chosen.append(ways.planned(load_plan(plan_file_of(plan)), plan_file_of(plan)))
        if made_for := chosen[-1].made_for:
            ratios = ratios or (made_for.compression_ratio,)
            settings = replace(settings, soc_threads=settings.soc_threads or made_for.soc_threads)
    job = running.Job(
        chosen,
        app.listed(own, "size", _WRITE_SIZE) or _SIZES,
        ratios or _RATIOS,
        settings,
        schedule,
        int(own.value("replicas", _REPLICAS.parse) or 1),
        int(own.value("log_size", _LOG.parse) or 0),
        own.value("directory", str),
        plan == AUTO,
    )
    directory = out or new_directory(f"{machines.name}-replication")
    with terminal.interruptible(partial(app.kept, directory)):
        running.measure(machines, job, directory)
        app.conclude(directory, with_report=not no_report)


add_flags(replication, _OWN_FLAGS | _SETTING_FLAGS | _SCHEDULE_FLAGS, str | None)
