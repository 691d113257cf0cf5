"""`offpath app hash-table`, `btree` and `steering`."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from offpath import words
from offpath.columns import PARAMETER_BY_COLUMN, PARAMETER_BY_KEY
from offpath_bench import terminal
from offpath_bench.apps.active import running, ways
from offpath_bench.apps.active import steering as experiment
from offpath_bench.apps.running import AUTO, plan_file_of
from offpath_bench.commands import app
from offpath_bench.commands.options import Flags, OutOption, TestbedOption, add_flags
from offpath_bench.commands.run import new_directory
from offpath_bench.testbed import load_testbed
from offpath_paths.plan_file import load_plan
from offpath_paths.planning.app_settings import TRANSPORT

_KEYS, _SKEW, _FUNCTIONS, _THREADS, _THRESHOLD = (
    PARAMETER_BY_COLUMN[column]
    for column in ("keys", "skew", "functions", "server_threads", "delay_threshold_ns")
)
_SCHEDULE_FLAGS = app.SCHEDULE_FLAGS | {
    "threads": "At the first client. Default: up to 8, as far as each poller has a core.",
    "depth": f"Calls in flight per thread, up to {running.MOST_DEPTH}, which is the default.",
    "label": "Kept with each point.",
}
_TREE_FLAGS = {
    "keys": f"{_KEYS.help} Default: 100,000.",
    "skew": f"{_SKEW.help} Default: 0.99.",
    "functions": f"{_FUNCTIONS.help} Several, with commas. Default: 1.",
    "transport": TRANSPORT.help,
    "server_threads": _THREADS.help,
}
_TABLE_FLAGS = _TREE_FLAGS | {"write_ratio": "The share of Puts. Default: 5%."}
_STEERING_FLAGS = {
    "cause": "hog, a thread that spins on the host's core, or load. Default: both.",
    "duration": "Of each of the three stages. Default: 1s.",
    "threshold": f"{_THRESHOLD.help} Default: 200us.",
    "transport": TRANSPORT.help,
    "label": "Kept with each point.",
}
_STEERING_WAYS = (ways.HOST, ways.STEERED)


def _command(name: str, summary: str, helps: dict[str, str]) -> Callable[..., None]:
    def command(
        testbed: TestbedOption = "local",
        plan: app.PlanOption = None,
        alternative: Annotated[list[str] | None, app.alternative_option(ways.ALTERNATIVES)] = None,
        out: OutOption = None,
        no_report: app.NoReportOption = False,
        **typed: str | None,
    ) -> None:
        flags, timing = (Flags.among(typed, keys) for keys in (helps, _SCHEDULE_FLAGS))
        schedule, machines = app.read_schedule(timing), load_testbed(testbed)
        if (schedule.depth or 0) > running.MOST_DEPTH:
            timing.refuse("depth", f"a node has at most {running.MOST_DEPTH} calls in one place")
        chosen = list(map(ways.Way, app.alternatives(alternative, ways.ALTERNATIVES, plan)))
        if plan not in (None, AUTO):
            chosen.append(ways.planned(load_plan(plan_file_of(plan)), plan_file_of(plan), name))
        job = running.Job(
            name,
            chosen,
            schedule,
            flags.value_or("keys", _KEYS.parse, 100_000),
            flags.value_or("skew", _SKEW.parse, 0.99),
            flags.value_or("write_ratio", app.parse_ratio, 0.05 * ("write_ratio" in helps)),
            app.listed(flags, "functions", _FUNCTIONS.parse) or (1,),
            plan == AUTO,
            app.transport_in(flags),
            flags.value_or("server_threads", _THREADS.parse, None),
        )
        directory = out or new_directory(f"{machines.name}-{name}")
        with terminal.interruptible(partial(app.kept, directory)):
            running.measure(machines, job, directory)
            app.conclude(directory, with_report=not no_report)

    command.__name__, command.__doc__ = name, summary
    add_flags(command, helps | _SCHEDULE_FLAGS, str | None)
    return command


hash_table = _command(
    "hash-table", "Measure a hash table of active messages, in each place.", _TABLE_FLAGS
)
btree = _command(
    "btree", "Measure a B+tree's look-ups as active messages, in each place.", _TREE_FLAGS
)


def steering(
    testbed: TestbedOption = "local",
    alternative: Annotated[list[str] | None, app.choice_option(_STEERING_WAYS, "both")] = None,
    out: OutOption = None,
    no_report: app.NoReportOption = False,
    **typed: str | None,
) -> None:
    """Trouble the host for a while, and watch active messages move to the SoC and back."""
    flags, causes = Flags.among(typed, _STEERING_FLAGS), tuple(experiment.CAUSES)
    job = experiment.Job(
        list(map(ways.Way, app.choices(alternative, _STEERING_WAYS) or _STEERING_WAYS)),
        app.listed(flags, "cause", partial(words.parse_word, valid=causes)) or causes,
        flags.value_or("duration", PARAMETER_BY_KEY["duration"].parse, 10**9),
        round(flags.value_or("threshold", _THRESHOLD.parse, 200e3)),
        app.transport_in(flags),
        flags.value("label", str),
    )
    machines = load_testbed(testbed)
    directory = out or new_directory(f"{machines.name}-steering")
    with terminal.interruptible(partial(app.kept, directory)):
        experiment.measure(machines, job, directory)
        app.conclude(directory, with_report=not no_report)


add_flags(steering, _STEERING_FLAGS, str | None)
