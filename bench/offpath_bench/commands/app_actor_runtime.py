"""`offpath app scheduler` and `migration`: two experiments on the actor runtime itself."""

from functools import partial
from typing import Annotated

from offpath import units, words
from offpath.columns import PARAMETER_BY_COLUMN, PARAMETER_BY_KEY, parse_count
from offpath.tables import within
from offpath_bench import terminal
from offpath_bench.apps.actors import migration as surge
from offpath_bench.apps.actors import scheduler as disciplines
from offpath_bench.apps.actors.ways import ADAPTIVE, ALTERNATIVES, SOC, Way
from offpath_bench.apps.schedule import Schedule
from offpath_bench.commands import app
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags
from offpath_bench.commands.run import new_directory
from offpath_bench.testbed import load_testbed
from offpath_paths.planning.app_settings import TRANSPORT

_SCHEDULE = Schedule(("load",), (0.1, 0.3, 0.5, 0.7, 0.8, 0.9), duration_ns=200_000_000)
_SCHEDULE_FLAGS = {
    "load": "Shares of all the cores' time that the handlers need. Default: 10% to 90%.",
    "duration": "Time measured per repetition. Default: 200ms.",
    **{key: app.SCHEDULE_FLAGS[key] for key in ("warmup", "repeat")},
    "label": "Kept with each point.",
}
_THRESHOLD = PARAMETER_BY_COLUMN["tail_threshold_ns"]
_SCHEDULER_FLAGS = {
    "service": "Of "
    + "; ".join(f"{name} ({its.description})" for name, its in disciplines.SERVICES.items())
    + ". Default: all.",
    "clock": "virtual, where only handlers take time, or real. Default: virtual.",
    "cores": "1 to 256; several, with commas. Default: 8; on the real clock, at most all.",
    "tail_threshold": f"{_THRESHOLD.help} Default: 50us.",
}
_MIGRATION_FLAGS = {
    "load": "Up to 20 stages: shares of what the SoC's threads can serve. Default: 20%,130%,20%.",
    "duration": "Of each stage. Default: 1s.",
    "work": "The CPU time of each request: 1us to 10ms. Default: 50us.",
    "state_size": "The memory of each actor, up to 1GiB. Default: 1MiB.",
    "server_threads": "On the host, and on the SoC. There are four actors for each. Default: 1.",
    "transport": TRANSPORT.help,
    "label": "Kept with each point.",
}
_MOST_STAGES = 20


def scheduler(
    testbed: TestbedOption = "local",
    alternative: Annotated[
        list[str] | None, app.choice_option(disciplines.DISCIPLINES, "all")
    ] = None,
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Measure the actors' scheduler: p99 against load, for FCFS, DRR and the hybrid."""
    flags, timing = (Flags.among(typed, keys) for keys in (_SCHEDULER_FLAGS, _SCHEDULE_FLAGS))
    services = tuple(disciplines.SERVICES)
    job = disciplines.Job(
        app.choices(alternative, disciplines.DISCIPLINES) or disciplines.DISCIPLINES,
        app.listed(flags, "service", partial(words.parse_word, valid=services)) or services,
        flags.value_or("clock", partial(words.parse_word, valid=disciplines.CLOCKS), "virtual"),
        app.listed(flags, "cores", within(1, 256, parse_count, "1 to 256")) or (None,),
        int(flags.value_or("tail_threshold", _THRESHOLD.parse, 50_000)),
        app.read_schedule(timing, _SCHEDULE),
    )
    machines = load_testbed(testbed)
    directory = out or new_directory(f"{machines.name}-scheduler")
    with terminal.interruptible(partial(app.kept, directory)):
        disciplines.measure(machines, job, directory)
        app.conclude(directory, with_report=not no_report)


def _stages(typed: str) -> list[float]:
    loads = [float(PARAMETER_BY_KEY["load"].parse(each)) for each in typed.split(",")]
    if len(loads) > _MOST_STAGES:
        raise ValueError(f"there are {len(loads):,} stages, and the limit is {_MOST_STAGES}")
    return loads


def migration(
    testbed: TestbedOption = "local",
    alternative: Annotated[
        list[str] | None, app.choice_option(ALTERNATIVES, f"{SOC},{ADAPTIVE}")
    ] = None,
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Overload the SoC for a while, and watch actors move to the host and back."""
    flags = Flags.among(typed, _MIGRATION_FLAGS)
    job = surge.Job(
        list(map(Way, app.choices(alternative, ALTERNATIVES) or (SOC, ADAPTIVE))),
        flags.value_or("load", _stages, [0.2, 1.3, 0.2]),
        int(flags.value_or("duration", PARAMETER_BY_KEY["duration"].parse, 10**9)),
        round(flags.value_or("work", within(1e3, 1e7, units.parse_duration, "1us to 10ms"), 5e4)),
        flags.value_or("state_size", within(0, 2**30, units.parse_size, "at most 1GiB"), 2**20),
        flags.value_or("server_threads", within(1, 32, parse_count, "1 to 32"), 1),
        app.transport_in(flags),
        flags.value("label", str),
    )
    machines = load_testbed(testbed)
    directory = out or new_directory(f"{machines.name}-migration")
    with terminal.interruptible(partial(app.kept, directory)):
        surge.measure(machines, job, directory)
        app.conclude(directory, with_report=not no_report)


add_flags(scheduler, _SCHEDULER_FLAGS | _SCHEDULE_FLAGS, str | None)
add_flags(migration, _MIGRATION_FLAGS, str | None)
